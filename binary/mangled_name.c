#include "binary/mangled_name.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#include <libiberty/demangle.h>
#include <string.h>

/* Each prefix of a name gets demangled, so the work is quadratic. */
enum {
    MOST_NAME_BYTES = 2048
};

/* Of 64-bit Linux. */
static const struct {
    const char *type;
    char code;
} arithmetic_types[] = {
    {"bool", 'b'},
    {"_Bool", 'b'},
    {"char", 'c'},
    {"unsigned char", 'h'},
    {"short", 's'},
    {"unsigned short", 't'},
    {"int", 'i'},
    {"unsigned", 'j'},
    {"unsigned int", 'j'},
    {"long", 'l'},
    {"unsigned long", 'm'},
    {"long long", 'x'},
    {"unsigned long long", 'y'},
    {"float", 'f'},
    {"double", 'd'},
    {"long double", 'e'},
    {"size_t", 'm'},
    {"ssize_t", 'l'},
    {"ptrdiff_t", 'l'},
    {"int8_t", 'a'},
    {"uint8_t", 'h'},
    {"int16_t", 's'},
    {"uint16_t", 't'},
    {"int32_t", 'i'},
    {"uint32_t", 'j'},
    {"int64_t", 'l'},
    {"uint64_t", 'm'},
};

/* Whether these bytes spell the function's own name, as against that of a scope or a type, or a part of another. */
static bool spells_own_name(const char *name, const char *place, size_t length)
{
    const char *rest = place + length;
    AUTO_FREE char *probe = string_format("%.*s1@%.*s", (int)(place - name), name, (int)strcspn(rest, "."), rest);
    AUTO_FREE char *plain = cplus_demangle_v3(probe, DMGL_NO_OPTS);
    bool is_last = false;
    size_t depth = 0;
    for (const char *at = plain; at && *at; at++) {
        depth += strchr("<([", *at) != NULL;
        depth -= depth && strchr(">)]", *at);
        if (!depth && (*at == '@' || *at == ':'))
            is_last = *at == '@' && (at == plain || at[-1] == ':' || at[-1] == '~');
    }
    return is_last;
}

/* Where the identifier is spelt in the name, and at what length. */
static const char *find_identifier(const char *name, const char *identifier, size_t *length)
{
    *length = strlen(identifier);
    if (!text_starts_with(name, "_Z"))
        return strcspn(name, ".@") == *length && text_starts_with(name, identifier) ? name : NULL;
    AUTO_FREE char *spelling = string_format("%zu%s", *length, identifier);
    *length = strlen(spelling);
    const char *first = strstr(name, spelling);
    if (!first)
        return NULL;
    AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(name, ".@"), name);
    AUTO_FREE char *plain = cplus_demangle_v3(bare, DMGL_NO_OPTS);
    /* The demangler refuses very long names, and those of newer compilers. */
    if (!plain)
        return strstr(first + 1, spelling) ? NULL : first;
    for (const char *place = first; place; place = strstr(place + 1, spelling))
        if (spells_own_name(name, place, *length))
            return place;
    return NULL;
}

bool mangled_name_has(const char *name, const char *identifier)
{
    size_t length;
    return find_identifier(name, identifier, &length);
}

char *mangled_name_identifier(const char *name)
{
    AUTO_FREE char *bare = string_copy_length(name, strcspn(name, ".@"));
    AUTO_FREE char *plain = text_starts_with(bare, "_Z") ? cplus_demangle_v3(bare, DMGL_NO_OPTS) : NULL;
    const char *last = plain ? plain : bare;
    size_t depth = 0;
    for (const char *at = last; *at; at++) {
        depth += strchr("<([{", *at) != NULL;
        depth -= depth && strchr(">)]}", *at);
        if (!depth && (*at == ':' || (*at == '~' && at == last)))
            last = at + 1;
    }
    return string_copy_length(last, strcspn(last, " !\"%&()*+,-/<=>[^{|~"));
}

char *mangled_name_rename(const char *name, const char *identifier, const char *new_identifier)
{
    size_t length;
    const char *place = find_identifier(name, identifier, &length);
    if (!place)
        return NULL;
    if (place == name)
        return string_format("%s%s", new_identifier, name + length);
    return string_format("%.*s%zu%s%s", (int)(place - name), name, strlen(new_identifier), new_identifier,
                         place + length);
}

static char code_of_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(arithmetic_types); i++)
        if (strcmp(type, arithmetic_types[i].type) == 0)
            return arithmetic_types[i].code;
    return 0;
}

static char code_of_parameter(const char *declaration)
{
    AUTO_FREE char *words = string_format("%.*s", (int)strcspn(declaration, "="), declaration);
    if (strpbrk(words, "*&[("))
        return 0;
    CLEANUP(buffer_deinit) struct buffer type = {0};
    size_t before_last = 0;
    for (char *rest = words, *word; (word = strtok_r(rest, " \t", &rest));) {
        if (strcmp(word, "const") == 0)
            continue;
        before_last = type.count;
        buffer_format(&type, "%s%s", type.count ? " " : "", text_starts_with(word, "std::") ? word + 5 : word);
    }
    char code = code_of_type(buffer_as_string(&type));
    if (code)
        return code;
    type.count = before_last; /* the last word was the parameter's name */
    return code_of_type(buffer_as_string(&type));
}

static char *demangle_prefix(const char *name, size_t length, const char *ending)
{
    AUTO_FREE char *prefix = string_format("%.*s%s", (int)length, name, ending);
    return cplus_demangle_v3(prefix, DMGL_PARAMS);
}

/* Cut there and given "v", the name is that of a function without parameters. */
static size_t find_parameters(const char *name, size_t length)
{
    for (size_t start = length - 1; start > 2; start--) {
        AUTO_FREE char *plain = demangle_prefix(name, start, "v");
        const char *close = plain ? strrchr(plain, ')') : NULL;
        if (close && close > plain && close[-1] == '(' && !strpbrk(close, ":>"))
            return start;
    }
    return 0;
}

char *mangled_name_add_parameter(const char *name, size_t index, const char *declaration)
{
    if (!text_starts_with(name, "_Z"))
        return string_copy(name);
    size_t length = strcspn(name, ".");
    char code = code_of_parameter(declaration);
    size_t place = code && length <= MOST_NAME_BYTES ? find_parameters(name, length) : 0;
    if (!place)
        return NULL;
    /* A name that is cut after a whole parameter is still a name. "I" opens the arguments of a template. */
    while (index && place < length) {
        AUTO_FREE char *plain = demangle_prefix(name, ++place, "");
        index -= plain && name[place] != 'I';
    }
    bool had_none = name[place] == 'v' && place + 1 == length;
    return index ? NULL : string_format("%.*s%c%s", (int)place, name, code, name + place + had_none);
}
