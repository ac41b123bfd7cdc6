#include "collect/events/syntax.h"

#include "base/text.h"
#include "collect/events/names.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define MODIFIER_LETTERS "ukhpPGHDIW"

static bool parse_digits(const char *text, int base, uint64_t *value)
{
    if (!*text || text[strspn(text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(text, NULL, base);
    return errno == 0;
}

bool event_number_parse(const char *text, uint64_t *value)
{
    return text_starts_with(text, "0x") ? parse_digits(text + 2, 16, value) : parse_digits(text, 10, value);
}

bool event_raw_parse(const char *text, uint64_t *config)
{
    return text[0] == 'r' && parse_digits(text + (text_starts_with(text, "r0x") ? 3 : 1), 16, config);
}

static char *copy_trimmed(struct arena *arena, const char *text, size_t length)
{
    for (; length && *text == ' '; length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;
    return arena_copy(arena, text, length);
}

struct error *event_terms_parse(const char *text, struct arena *arena, struct event_terms *terms)
{
    *terms = (struct event_terms){.items = arena_alloc(arena, (strlen(text) / 2 + 1) * sizeof *terms->items)};
    if (!*text)
        return NULL;
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, ","), name_length = strcspn(at, ",=");
        struct event_term term = {.name = copy_trimmed(arena, at, name_length)};
        if (name_length < length)
            term.value = copy_trimmed(arena, at + name_length + 1, length - name_length - 1);
        if (!*term.name || (term.value && !*term.value))
            return error_new("a term is incomplete");
        terms->items[terms->count++] = term;
        at += length;
        if (!*at)
            return NULL;
    }
}

static struct error *parse_modifiers(const char *text, struct event_modifiers *modifiers)
{
    if (text[strspn(text, MODIFIER_LETTERS)])
        return error_new("'%s' holds an unknown modifier (known: u, k, h, p, P, G, H, D, I, W)", text);
    for (; *text; text++) {
        modifiers->user |= *text == 'u';
        modifiers->kernel |= *text == 'k';
        modifiers->hypervisor |= *text == 'h';
        modifiers->guest |= *text == 'G';
        modifiers->host |= *text == 'H';
        modifiers->pinned |= *text == 'D';
        modifiers->not_idle |= *text == 'I';
        modifiers->most_precise |= *text == 'P';
        modifiers->precision += *text == 'p';
    }
    return modifiers->precision > 3 ? error_new("the highest precision is ppp") : NULL;
}

/* libpfm4 puts unit masks after colons too, so only endings made of modifier letters are taken. */
static struct error *parse_named(char *text, struct event_spec *spec)
{
    for (char *colon; (colon = strrchr(text, ':')) && !colon[1 + strspn(colon + 1, MODIFIER_LETTERS)];) {
        TRY(parse_modifiers(colon + 1, &spec->modifiers));
        *colon = '\0';
    }
    spec->name = text;
    char *rest = strchr(text, ':');
    if (rest) {
        /* The kernel's own events have no unit masks, so what is left is a mistyped modifier. */
        AUTO_FREE char *stem = string_copy_length(text, (size_t)(rest - text));
        uint64_t config;
        if (event_name_find_generic(stem, &(struct perf_event_attr){0}) || event_raw_parse(stem, &config))
            return parse_modifiers(rest + 1, &spec->modifiers);
    }
    return *text ? NULL : error_new("an event has no name");
}

static struct error *parse_with_pmu(char *text, char *slash, struct arena *arena, struct event_spec *spec)
{
    char *closing = strchr(slash + 1, '/');
    if (slash == text)
        return error_new("a PMU has no name");
    if (!closing)
        return error_new("the closing / is missing");
    *slash = *closing = '\0';
    spec->pmu = text;
    TRY(event_terms_parse(slash + 1, arena, &spec->terms));
    return parse_modifiers(closing + 1 + (closing[1] == ':'), &spec->modifiers);
}

static struct error *parse_event(const char **position, struct parsed_request *parsed)
{
    const char *start = *position, *end = start;
    for (bool in_terms = false; *end && (in_terms || !strchr(",{}", *end)); end++)
        in_terms ^= *end == '/';
    *position = end;

    struct event_spec spec = {.text = copy_trimmed(&parsed->arena, start, (size_t)(end - start))};
    char *text = arena_copy(&parsed->arena, spec.text, strlen(spec.text));
    char *slash = strchr(text, '/');
    TRY(slash ? parse_with_pmu(text, slash, &parsed->arena, &spec) : parse_named(text, &spec));
    VECTOR_PUSH(&parsed->specs, spec);
    return NULL;
}

static struct error *parse_group(const char **position, struct parsed_request *parsed)
{
    size_t first = parsed->specs.count;
    do {
        ++*position;
        TRY(parse_event(position, parsed));
    } while (**position == ',');
    if (**position != '}')
        return error_new("the closing } is missing");
    for (size_t i = first; i < parsed->specs.count; i++)
        parsed->specs.items[i].group = first + 1;
    if (*++*position != ':')
        return NULL;

    size_t length = strcspn(++*position, ",");
    const char *modifiers = copy_trimmed(&parsed->arena, *position, length);
    *position += length;
    for (size_t i = first; i < parsed->specs.count; i++)
        TRY(parse_modifiers(modifiers, &parsed->specs.items[i].modifiers));
    return NULL;
}

static struct error *parse_list(const char *text, struct parsed_request *parsed)
{
    for (;; text++) {
        text += strspn(text, " ");
        TRY(*text == '{' ? parse_group(&text, parsed) : parse_event(&text, parsed));
        if (!*text)
            return NULL;
        if (*text != ',')
            return error_new("a comma is missing before '%s'", text);
    }
}

/* By bit number, since older kernel headers lack the last few. */
static const char *const branch_filter_names[] = {
    "u",    "k",     "hv",      "any",  "any_call", "any_ret",   "ind_call",  "abort_tx", "in_tx", "no_tx",
    "cond", "stack", "ind_jmp", "call", "no_flags", "no_cycles", "save_type", "hw_index", "priv",  "counter",
};

static struct error *explain_unknown_filter(const char *word, size_t length)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t bit = 0; bit < COUNT_OF(branch_filter_names); bit++)
        buffer_format(&names, "%s%s", bit ? ", " : "", branch_filter_names[bit]);
    return error_detail(error_new("-j: unknown branch filter '%.*s'", (int)length, word), "Choose from: %s.",
                        buffer_as_string(&names));
}

static struct error *parse_branch_filter(const char *text, uint64_t *filter)
{
    for (;; text++) {
        size_t length = strcspn(text, ","), bit = 0;
        while (bit < COUNT_OF(branch_filter_names) &&
               (strlen(branch_filter_names[bit]) != length || strncasecmp(branch_filter_names[bit], text, length) != 0))
            bit++;
        if (bit == COUNT_OF(branch_filter_names))
            return explain_unknown_filter(text, length);
        *filter |= UINT64_C(1) << bit;
        text += length;
        if (!*text)
            break;
    }
    if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

static struct error *check_combination(const struct event_request *request)
{
    if (request->frequency && request->period)
        return error_detail(error_new("-F and -c exclude each other"), "Give either a frequency or a period.");
    if (request->period > INT64_MAX)
        return error_new("-c: the period must be below 2^63");
    if (request->any_branches && request->branch_filter)
        return error_detail(error_new("-b and -j exclude each other"), "-b is short for -j any.");
    if ((request->any_branches || request->branch_filter) && request->source == CHOOSE_TIMER)
        return error_detail(error_new("%s asks for branch stacks, which --source timer does not record",
                                      request->any_branches ? "-b" : "-j"),
                            "Leave out one of the two.");
    return NULL;
}

struct error *event_request_parse(const struct event_request *request, struct parsed_request *parsed)
{
    *parsed = (struct parsed_request){0};
    TRY(check_combination(request));
    VECTOR_EACH(text, &request->events) {
        TRY(error_detail(error_context(parse_list(*text, parsed), "-e '%s'", *text),
                         "Events look like cycles:pp, r20c4:u or cpu/event=0xc4,umask=0x20/u."));
    }
    if (request->branch_filter)
        return parse_branch_filter(request->branch_filter, &parsed->branch_filter);
    if (request->any_branches || request->source == CHOOSE_HARDWARE)
        parsed->branch_filter = PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

void parsed_request_deinit(struct parsed_request *parsed)
{
    VECTOR_DEINIT(&parsed->specs);
    arena_deinit(&parsed->arena);
}

struct error *event_request_check(const struct event_request *request)
{
    CLEANUP(parsed_request_deinit) struct parsed_request parsed;
    return event_request_parse(request, &parsed);
}
