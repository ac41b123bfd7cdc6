#include "emit/page/page_data.h"

#include "base/clock.h"
#include "emit/page/page_listings.h"
#include "emit/stacks/flame_svg.h"

enum {
    LEAST_TICK_NS = 1000,
    MOST_TICKS = 1000000
};

/* Times are cut to a power of ten, on which the page's ranges end too. So it takes the same samples as --from does. */
static uint64_t choose_tick(const struct page_model *model)
{
    if (model->store_labels)
        return 3600 * SECOND_NS;
    uint64_t tick = LEAST_TICK_NS, last = model->samples.count ? VECTOR_LAST(&model->samples)->time : 0;
    while (last / tick > MOST_TICKS)
        tick *= 10;
    return tick;
}

static void write_texts(struct json_object *owner, const char *key, const string_list *texts)
{
    struct json_object *array = json_set_array(owner, key);
    VECTOR_EACH(text, texts)
        json_append_text(array, *text);
}

static void write_sides(const struct page_model *model, struct json_object *array)
{
    for (const struct page_side *side = model->sides; side < model->sides + PAGE_SIDES && side->unit; side++) {
        struct json_object *object = json_append_object(array);
        json_set_text(object, "title", side->title);
        json_set_text(object, "unit", side->unit);
        json_set_flag(object, "hasUntimed",
                      side->has_untimed || (side->view && side->view->counts.call_stacks.has_unknown_times));
        write_texts(object, "events", &side->events);
    }
}

static void write_functions(const struct page_model *model, struct json_object *array)
{
    for (size_t i = 0; i < model->facts.count; i++) {
        const struct page_function *function = model->functions.entries.items[i].bytes;
        const struct page_function_facts *facts = &model->facts.items[i];
        struct json_object *object = json_append_object(array);
        json_set_text(object, "name", function->name);
        if (function->symbol != function->name)
            json_set_text(object, "symbol", function->symbol);
        json_set_text(object, "binary", facts->binary);
        json_set_text(object, "file", facts->file);
        json_set_text(object, "kind", facts->in_kernel ? "kernel" : facts->is_called ? "called" : "inlined");
        enum frame_kind kind = facts->in_kernel ? FRAME_KERNEL : facts->is_called ? FRAME_PLAIN : FRAME_INLINED;
        json_set_text(object, "colour", flame_colour(function->name, kind).text);
    }
}

static void write_lanes(const struct page_model *model, struct json_object *array)
{
    VECTOR_EACH(entry, &model->lanes.entries) {
        const struct page_lane *lane = entry->bytes;
        struct json_object *object = json_append_object(array);
        json_set_text(object, "process", lane->process);
        json_set_text(object, "thread", lane->thread);
        json_set_text(object, "program", lane->program);
        json_set_text(object, "build", lane->build);
        json_set_number(object, "pid", (double)lane->pid);
        json_set_number(object, "tid", (double)lane->tid);
        json_set_count(object, "debut", lane->debut);
        json_set_count(object, "side", lane->side);
    }
}

static void write_phases(const struct phases *phases, struct json_object *array)
{
    for (size_t i = 0; i < phases->list.count; i++) {
        const struct phase *phase = &phases->list.items[i];
        struct json_object *object = json_append_object(array);
        json_set_number(object, "start", phase->start);
        json_set_number(object, "end", phase->end);
        bool is_steady = phases->steadiness != STEADY_NEVER && i == phases->first_steady;
        json_set_text(object, "kind", i < phases->first_steady ? "warm-up" : is_steady ? "steady" : "phase");
        json_set_text(object, "evidence", i ? phase_evidence_text(phase->evidence) : NULL);
    }
}

static void write_counters(const struct trust *trust, struct json_object *array)
{
    uint64_t elapsed = 0;
    VECTOR_EACH(interval, &trust->usage.intervals) {
        struct json_object *object = json_append_object(array);
        json_set_number(object, "start", trust_counter_seconds(trust, elapsed));
        add_to_count(&elapsed, interval->duration);
        json_set_number(object, "end", trust_counter_seconds(trust, elapsed));
        for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++)
            if (usage_has(interval, counter))
                json_set_count(object, usage_key(counter), interval->values[counter]);
    }
}

static void write_outline(const struct page_model *model, uint64_t tick, struct buffer *bytes)
{
    struct json_object *root = json_new_object();
    json_set_count(root, "tickNs", tick);
    json_set_count(root, "thinning", model->thinning);
    json_set_text(root, "time", view_time_name(model->time));
    json_set_text(root, "view", model->opens_at_listing ? "code" : "flame");
    json_set_count(root, "nodeCount", model->nodes.count);
    json_set_count(root, "siteCount", model->sites.entries.count);
    json_set_count(root, "sampleCount", model->samples.count);
    write_texts(root, "notes", &model->notes);
    if (model->store_labels)
        write_texts(root, "labels", model->store_labels);
    write_sides(model, json_set_array(root, "sides"));
    write_functions(model, json_set_array(root, "functions"));
    write_lanes(model, json_set_array(root, "lanes"));
    struct json_object *recordings = json_set_array(root, "recordings");
    for (size_t i = 0; i < model->recording_count; i++) {
        struct json_object *recording = json_append_object(recordings);
        write_phases(&model->recordings[i].phases, json_set_array(recording, "phases"));
        write_counters(&model->recordings[i], json_set_array(recording, "counters"));
    }
    CLEANUP(buffer_deinit) struct buffer code = {0};
    page_listings_write(model, tick, json_set_array(root, "listings"), &code);
    json_set_count(root, "codeSize", code.count);
    json_finish_for_page(root, bytes);
    buffer_append(bytes, code.items, code.count);
}

/* A function has few callees. So a node names its own by rank, from 1, or is 0 and has it in a list of new ones. */
static void write_nodes(const struct page_model *model, struct buffer *bytes)
{
    for (size_t i = 0; i < model->nodes.count; i++)
        buffer_uleb(bytes, i - model->nodes.items[i].parent);
    AUTO_MAP number_map ranks = {0}, callee_counts = {0};
    VECTOR_EACH(node, &model->nodes) {
        uint64_t caller = node->parent ? model->nodes.items[node->parent - 1].function : UINT64_MAX;
        struct map_number *rank = MAP_PUT(&ranks, caller, node->function);
        buffer_uleb(bytes, rank->number);
        if (!rank->number)
            rank->number = ++MAP_PUT(&callee_counts, caller, 0)->number;
    }
    VECTOR_EACH(rank, &ranks)
        buffer_uleb(bytes, rank->second_key);
}

static void write_sites(const struct page_model *model, struct buffer *bytes)
{
    VECTOR_EACH(site, &model->sites.entries)
        buffer_uleb(bytes, ((const struct page_site *)site->bytes)->node);
    VECTOR_EACH(site, &model->sites.entries)
        buffer_uleb(bytes, ((const struct page_site *)site->bytes)->instruction);
    VECTOR_EACH(site, &model->sites.entries)
        buffer_uleb(bytes, ((const struct page_site *)site->bytes)->is_off_cpu);
}

/* Like numbers stand together, and small ones where they can, since that compresses best. */
void page_data_write(const struct page_model *model, struct buffer *bytes)
{
    uint64_t tick = choose_tick(model), before = 0;
    write_outline(model, tick, bytes);
    write_nodes(model, bytes);
    write_sites(model, bytes);
    VECTOR_EACH(sample, &model->samples) {
        buffer_uleb(bytes, sample->time / tick - before);
        before = sample->time / tick;
    }
    /* Low bytes, which are noise, apart from the rest. */
    VECTOR_EACH(sample, &model->samples)
        buffer_u8(bytes, (uint8_t)sample->site);
    VECTOR_EACH(sample, &model->samples)
        buffer_uleb(bytes, sample->site >> 8);
    VECTOR_EACH(sample, &model->samples)
        buffer_uleb(bytes, sample->lane);
    VECTOR_EACH(sample, &model->samples)
        buffer_uleb(bytes, sample->weight);
    VECTOR_EACH(sample, &model->samples)
        buffer_uleb(bytes, sample->count);
    /* A range takes a part of a wait, for which its end must be exact. */
    VECTOR_EACH(sample, &model->samples)
        if (!model->store_labels &&
            ((const struct page_site *)model->sites.entries.items[sample->site].bytes)->is_off_cpu)
            buffer_uleb(bytes, sample->time % tick);
}
