#include "emit/profile/facts_word.h"
#include "emit/profile/gcc_afdo.h"
#include "emit/profile/llvm_order.h"
#include "profile/summary.h"

#include <string.h>

enum {
    WORD = 4,
    MOST_FIELD = 0xffff,
    INDIRECT_CALL_HISTOGRAM = 7,
};

/* GCC adds counts up in 61 bits. */
static const uint64_t MOST_COUNT = (uint64_t)1 << 56;

struct name_file {
    uint64_t name, unused_key;
    const char *file; /* NULL if functions of several files bear the name */
};

struct writer {
    uint32_t version;
    struct interner names, files; /* numbered as in the file */
    MAP(struct name_file) name_files;
};

/* Readers of versions 1 and 2 cut a name at its first dot, and keep only the last function of each name. */
static char *name_in_version(const char *name, enum consumer consumer)
{
    return string_format(
        "%.*s", (int)(consumer_takes_files(consumer) ? strlen(name) : strcspn(name + !!*name, ".") + !!*name), name);
}

struct adaptation {
    struct profile *profile;
    bool keeps_discriminators;
};

static struct location adapt_location(const struct adaptation *adaptation, struct location at)
{
    return (struct location){at.offset & MOST_FIELD,
                             adaptation->keeps_discriminators ? at.discriminator & MOST_FIELD : 0};
}

/* Records that come to share a line are parts of it, so the largest stands for it. */
static void adapt_function(const struct adaptation *adaptation, struct function_profile *to,
                           const struct function_profile *from)
{
    struct profile *profile = adaptation->profile;
    to->head = MIN_OF(from->head, MOST_COUNT);
    to->file = from->file;
    VECTOR_EACH(old, &from->lines) {
        struct profile_line *line = profile_line(to, adapt_location(adaptation, old->at));
        line->count = MAX_OF(line->count, MIN_OF(old->count, MOST_COUNT));
        VECTOR_EACH(old_target, &old->targets) {
            AUTO_FREE char *name = name_in_version(old_target->name, profile->consumer);
            struct call_target *target = profile_target(profile, line, name);
            target->count = MIN_OF(add_saturating(target->count, old_target->count), MOST_COUNT);
        }
    }
    VECTOR_EACH(call, &from->inlined) {
        AUTO_FREE char *name = name_in_version(call->callee->name, profile->consumer);
        adapt_function(adaptation, profile_inlined(profile, to, adapt_location(adaptation, call->at), name),
                       call->callee);
    }
}

/* LLVM's discriminators mean nothing to GCC. All totals stay 0, so functions are ordered by name. */
static void adapt(struct profile *adapted, const struct profile *profile)
{
    VECTOR_EACH(function, &profile->functions) {
        CLEANUP(profile_deinit) struct profile scratch = {.consumer = adapted->consumer};
        struct adaptation adaptation = {&scratch, consumer_is_gcc(profile->consumer) &&
                                                      consumer_takes_gcc_discriminators(adapted->consumer)};
        AUTO_FREE char *name = name_in_version((*function)->name, adapted->consumer);
        struct function_profile *copy = profile_function(&scratch, name);
        adapt_function(&adaptation, copy, *function);
        profile_add_function(adapted, profile_function(adapted, name), copy, 1);
    }
}

static void write_string(const struct writer *writer, const char *text, struct buffer *bytes)
{
    size_t size = strlen(text) + 1, words = (size + WORD - 1) / WORD;
    buffer_u32(bytes, (uint32_t)(writer->version == 1 ? words : size));
    buffer_string(bytes, text);
    if (writer->version == 1)
        buffer_zeros(bytes, words * WORD - size);
}

static uint32_t number_name(struct writer *writer, const char *name, const char *file)
{
    size_t number = interner_add(&writer->names, name, strlen(name));
    struct name_file *known = MAP_FIND(&writer->name_files, number, 0);
    if (file && !known)
        MAP_PUT(&writer->name_files, number, 0)->file = file;
    else if (file && known->file && strcmp(known->file, file) != 0)
        known->file = NULL;
    return (uint32_t)number;
}

static uint32_t pack_location(struct location at)
{
    return at.offset << 16 | at.discriminator;
}

static void write_function(struct writer *writer, const struct function_profile *function, struct buffer *bytes)
{
    buffer_u32(bytes, number_name(writer, function->name, function->file));
    buffer_u32(bytes, (uint32_t)function->lines.count);
    buffer_u32(bytes, (uint32_t)function->inlined.count);
    target_list targets = {0};
    VECTOR_EACH(line, &function->lines) {
        buffer_u32(bytes, pack_location(line->at));
        buffer_u32(bytes, (uint32_t)line->targets.count);
        buffer_u64(bytes, line->count);
        llvm_order_targets(line, &targets);
        VECTOR_EACH(target, &targets) {
            buffer_u32(bytes, INDIRECT_CALL_HISTOGRAM);
            buffer_u64(bytes, number_name(writer, target->name, NULL));
            buffer_u64(bytes, target->count);
        }
    }
    VECTOR_DEINIT(&targets);
    VECTOR_EACH(call, &function->inlined) {
        buffer_u32(bytes, pack_location(call->at));
        write_function(writer, call->callee, bytes);
    }
}

static void write_functions(struct writer *writer, const struct profile *profile, struct buffer *bytes)
{
    AUTO_VECTOR function_list functions = {0};
    llvm_order_functions(profile, &functions);
    buffer_u32(bytes, (uint32_t)functions.count);
    VECTOR_EACH(function, &functions) {
        buffer_u64(bytes, (*function)->head);
        if (writer->version >= 3)
            buffer_u64(bytes, 0); /* when it first ran: unknown */
        write_function(writer, *function, bytes);
    }
}

static void write_names(struct writer *writer, struct buffer *bytes)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    buffer_u32(&names, (uint32_t)writer->names.entries.count);
    for (size_t i = 0; i < writer->names.entries.count; i++) {
        write_string(writer, writer->names.entries.items[i].bytes, &names);
        const struct name_file *known = MAP_FIND(&writer->name_files, i, 0);
        const char *file = known ? known->file : NULL;
        if (writer->version >= 3)
            buffer_u32(&names, file ? (uint32_t)interner_add(&writer->files, file, strlen(file)) : GCOV_NO_FILE);
    }
    if (writer->version >= 3)
        buffer_u32(bytes, (uint32_t)writer->files.entries.count);
    VECTOR_EACH(file, &writer->files.entries)
        write_string(writer, file->bytes, bytes);
    buffer_append(bytes, names.items, names.count);
}

static void write_summary(const struct profile *profile, struct buffer *bytes)
{
    struct summary summary = summary_of(profile);
    const uint64_t figures[] = {summary.total,  summary.most_count, summary.most_head,
                                summary.counts, summary.functions,  SUMMARY_CUTOFFS};
    buffer_u32(bytes, GCOV_TAG_SUMMARY);
    buffer_append(bytes, figures, sizeof figures);
    for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
        buffer_u32(bytes, (uint32_t)summary.cutoffs[i].millionths);
        buffer_u64(bytes, summary.cutoffs[i].least_count);
        buffer_u64(bytes, summary.cutoffs[i].counts);
    }
}

static void write_section(uint32_t tag, const struct buffer *content, struct buffer *bytes)
{
    buffer_u32(bytes, tag);
    buffer_u32(bytes, (uint32_t)((content->count + WORD - 1) / WORD));
    buffer_append(bytes, content->items, content->count);
}

static void add_program_marks(struct writer *writer, const struct buffer *marks)
{
    if (!marks->count)
        return;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_text(&name, GCOV_PROGRAMS_PREFIX);
    VECTOR_EACH(byte, marks)
        buffer_format(&name, "%02x", *byte);
    number_name(writer, buffer_as_string(&name), NULL);
}

static void write_source_marks(const struct buffer *marks, struct buffer *bytes)
{
    if (!marks->count)
        return;
    buffer_u32(bytes, GCOV_TAG_SOURCE_MARKS);
    buffer_u64(bytes, marks->count);
    buffer_append(bytes, marks->items, marks->count);
}

struct error *gcc_afdo_write(const struct profile *profile, uint32_t version, struct buffer *bytes)
{
    if (profile->kind != PROFILE_LINES || profile->contexts != CONTEXTS_NONE || profile->has_md5_names)
        return error_detail(error_new("GCC's format holds only plain line profiles"),
                            "It has no probes, contexts, flow-sensitive discriminators or MD5 names.");
    struct writer writer = {.version = version ? version : profile->consumer};
    writer.version = writer.version ? writer.version : consumer_of_gcc(0);
    CLEANUP(profile_deinit) struct profile adapted = {.consumer = (enum consumer)writer.version};
    adapt(&adapted, profile);

    CLEANUP(buffer_deinit) struct buffer functions = {0};
    CLEANUP(buffer_deinit) struct buffer names = {0};
    number_name(&writer, "", NULL); /* GCC stops on a function with name 0 */
    write_functions(&writer, &adapted, &functions);
    add_program_marks(&writer, &profile->program_marks);
    write_names(&writer, &names);

    /* GCC skips the third word, where other tools write 0. */
    const uint32_t header[] = {GCOV_MAGIC, writer.version, facts_to_word(profile->facts)};
    const uint32_t no_modules[] = {GCOV_TAG_MODULES, 0, 0};
    buffer_append(bytes, header, sizeof header);
    if (writer.version >= 3)
        write_summary(&adapted, bytes);
    write_section(GCOV_TAG_NAMES, &names, bytes);
    write_section(GCOV_TAG_FUNCTIONS, &functions, bytes);
    buffer_append(bytes, no_modules, sizeof no_modules);
    write_source_marks(&profile->source_marks, bytes);
    interner_deinit(&writer.names);
    interner_deinit(&writer.files);
    MAP_DEINIT(&writer.name_files);
    return NULL;
}
