#include "collect/perf_script/branch_text.h"

#include "collect/perf_script/scan.h"

enum {
    IN_TRANSACTION = 4,
    ABORTED = 8,
    MOST_CYCLES = 0xffff,
};

static inline bool ends_entry(char character)
{
    return character == 0 || is_blank(character);
}

const char *branch_text_find(const char *line)
{
    for (const char *x = line; (x = strchr(x, 'x')); x++) {
        if (x == line || x[-1] != '0' || (x - 1 > line && !is_blank(x[-2])))
            continue;
        const char *next = x + 1;
        uint64_t address;
        if (take_hex(&next, &address) && (*next == '/' || *next == '('))
            return x - 1;
    }
    return NULL;
}

/* A file name may hold anything, so only what follows its parenthesis tells where it ends. */
static bool take_file_name(const char **text)
{
    for (const char *close = *text; (close = strchr(close, ')')); close++) {
        const char *next = close + 1;
        if (take_text(&next, "/0x") || (take_text(&next, "/") && *next && strchr("PM-", *next) &&
                                        (next[1] == '/' || (next[1] == 'N' && next[2] == '/')))) {
            *text = close + 1;
            return true;
        }
    }
    return false;
}

static inline bool take_address(const char **text, uint64_t *address)
{
    return take_text(text, "0x") && take_hex(text, address) && (**text != '(' || take_file_name(text));
}

static inline bool take_mark(const char **text, char mark, uint64_t bit, uint64_t *flags)
{
    const char *next = *text;
    if (next[0] != '/' || (next[1] != '-' && next[1] != mark))
        return false;
    *flags |= next[1] == mark ? bit : 0;
    *text += 2;
    return true;
}

/* Newer versions add the kind of branch and whether it was speculative. */
static void take_later_flags(const char **text, uint64_t *flags)
{
    static const char *const speculation[] = {"/SPEC_WRONG_PATH", "/NON_SPEC_CORRECT_PATH", "/SPEC_CORRECT_PATH"};
    const char *last = *text;
    for (; !ends_entry(**text); ++*text)
        last = **text == '/' ? *text : last;
    for (uint64_t i = 0; *text - last > 2 && i < COUNT_OF(speculation); i++)
        if (piece_is((struct piece){last, *text}, speculation[i]))
            *flags |= (i + 1) << BRANCH_SPECULATION_SHIFT;
}

static inline bool take_flags(const char **text, uint64_t *flags, bool *taken)
{
    if (!take_mark(text, 'P', BRANCH_PREDICTED, flags) && !take_mark(text, 'M', BRANCH_MISPREDICTED, flags))
        return false;
    *taken = !take_text(text, "N");
    if (!take_mark(text, 'X', IN_TRANSACTION, flags) || !take_mark(text, 'A', ABORTED, flags))
        return false;
    uint64_t cycles = 0;
    if (take_text(text, "/") && !take_decimal(text, &cycles))
        return false;
    *flags |= MIN_OF(cycles, MOST_CYCLES) << BRANCH_CYCLES_SHIFT;
    if (**text == '/')
        take_later_flags(text, flags);
    return ends_entry(**text);
}

bool branch_text_parse(const char *text, bool may_be_cut, script_branches *branches, size_t *untaken_count)
{
    branches->count = *untaken_count = 0;
    bool needs_flags = false;
    for (; text[0] == '0' && text[1] == 'x'; text = skip_blanks(text)) {
        struct branch branch = {0};
        if (!take_address(&text, &branch.from) || !take_text(&text, "/") || !take_address(&text, &branch.to))
            return false;
        /* Hand-written stacks have no flags at all. An entry that has lost them may have lost digits too. */
        bool taken = true;
        needs_flags |= !ends_entry(*text) || (may_be_cut && *text == 0);
        if (needs_flags && !take_flags(&text, &branch.flags, &taken))
            return false;
        if (taken)
            VECTOR_PUSH(branches, branch);
        else
            ++*untaken_count;
    }
    /* Other fields may follow, but more entries mean that something broke into the line. */
    return !strstr(text, "/0x");
}

bool branch_text_is_symbolic(const char *line)
{
    return strstr(line, "/P/-/-/") || strstr(line, "/M/-/-/") || strstr(line, "/-/-/-/");
}
