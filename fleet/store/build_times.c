#include "fleet/store/build_times.h"

#include "base/text.h"
#include "fleet/store/keys.h"

#include <inttypes.h>
#include <string.h>

/* The value is words of the form ID:FIRST-LAST, whose times count from the entry's start. */
struct time_range build_times_find(const struct counts_entry *entry, const struct build_id *id)
{
    struct time_range whole = {entry->start, entry->end};
    const char *word = key_label(&entry->labels, BUILD_TIMES_LABEL);
    for (; *word; word += strcspn(word, " "), word += strspn(word, " ")) {
        struct build_id named = build_id_take(&word);
        if (*word != ':' || named.size != id->size || memcmp(named.bytes, id->bytes, id->size) != 0)
            continue;
        char *rest;
        uint64_t since = add_saturating(entry->start, strtoull(word + 1, &rest, 10));
        if (*rest != '-')
            break;
        uint64_t until = add_saturating(entry->start, strtoull(rest + 1, NULL, 10));
        return since <= until && until <= entry->end ? (struct time_range){since, until} : whole;
    }
    return whole;
}

void build_times_add(build_times *times, const struct counts_sum *sum, const struct counts_entry *entry)
{
    const struct module *module;
    for (size_t i = 0; (module = counts_sum_sampled_module(sum, i)); i++) {
        if (module->kind != MODULE_FILE || !module->build_id.size)
            continue;
        struct time_range seen = build_times_find(entry, &module->build_id);
        struct build_time *known = MAP_PUT(times, (uintptr_t)module, 0);
        if (*known->id.text) {
            time_range_widen(&known->seen, seen);
        } else {
            known->id = build_id_format(&module->build_id);
            known->seen = seen;
        }
    }
}

void build_times_write(const build_times *times, const struct counts_entry *total, struct buffer *text)
{
    CLEANUP(string_vector_deinit) string_vector words = {0};
    VECTOR_EACH(build, times)
        if (build->seen.since != total->start || build->seen.until != total->end)
            VECTOR_PUSH(&words, string_format("%s:%" PRIu64 "-%" PRIu64, build->id.text,
                                              build->seen.since - total->start, build->seen.until - total->start));
    VECTOR_SORT(&words, text_compare_at);
    VECTOR_EACH(word, &words)
        buffer_format(text, "%s%s", word == words.items ? "" : " ", *word);
}
