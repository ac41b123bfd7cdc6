#include "views/stacks/spelling.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* `suffix` follows the dot. */
static bool marks_a_copy(const char *suffix)
{
    static const char *const marks[] = {"constprop", "isra",   "part",       "cold",        "lto_priv",
                                        "llvm",      "__uniq", "localalias", "specialized", "__part"};
    size_t length = strcspn(suffix, ".");
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strlen(marks[i]) == length && text_starts_with(suffix, marks[i]))
            return true;
    return isdigit((unsigned char)*suffix);
}

enum spelling spelling_of(const char *symbol, const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    if (text_starts_with(name, wanted) && (!name[length] || (name[length] == '<' && text_ends_with(name, ">"))))
        return SPELLING_SAME;
    if (text_starts_with(wanted, name) && wanted[strlen(name)] == '(')
        return SPELLING_SAME;
    if (!text_starts_with(symbol, wanted) || (symbol[length] && symbol[length] != '.'))
        return SPELLING_OTHER;
    return !symbol[length] || marks_a_copy(symbol + length + 1) ? SPELLING_SAME : SPELLING_OUTER;
}
