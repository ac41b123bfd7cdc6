#include "convert/llvm/source_marking.h"

#include "base/file.h"
#include "convert/gcc/gcc_names.h"
#include "convert/llvm/function_names.h"
#include "convert/select/main_source.h"
#include "profile/edits/program_marks.h"
#include "profile/edits/source_marks.h"
#include "profile/homes.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    FUNCTIONS_AT_ONCE = 20000 /* that are described, when a whole binary is marked */
};

struct named_function {
    uint64_t name, place; /* the latter is 0 unless the whole binary is marked */
    size_t file;          /* its number in the texts, with `line` */
    uint32_t line, last_offset;
    bool is_doubtful; /* the name has two definitions, or one that cannot be read */
};

struct found_file {
    uint64_t number, unused_key;
    const char *path, *container;
    uint32_t hash;
};

/* A function of a GCC profile whose name has a home or a suffix, by the hashes of its plain name and its file. */
struct gcc_namesake {
    uint64_t plain, file;
    const char *name;
};

struct marker {
    struct profile *profile;
    bool is_whole; /* it marks every definition, and not the functions of the profile */
    struct source_texts texts;
    struct interner paths;
    const char *unit; /* the file that was compiled into the function at hand */
    const char *home; /* of that function */
    const struct source_function *function;
    struct gcc_namer namer;
    MAP(struct gcc_namesake) namesakes;
    MAP(struct named_function) functions;
    MAP(struct found_file) files;
};

static void list_functions(struct marker *marker, const struct function_profile *function)
{
    MAP_PUT(&marker->functions, (uintptr_t)function->name, 0);
    VECTOR_EACH(call, &function->inlined)
        list_functions(marker, call->callee);
}

static uint32_t note_file(struct marker *marker, size_t number, const char *path, const char *container)
{
    struct found_file *file = MAP_PUT(&marker->files, number, 0);
    if (!file->path) {
        CLEANUP(file_hashes_deinit) struct file_hashes hashes = {0};
        file_hashes_read_lines(&hashes, &marker->texts.files.items[number]);
        *file = (struct found_file){.number = number,
                                    .path = interner_string(&marker->paths, path),
                                    .container = interner_string(&marker->paths, container),
                                    .hash = hashes.whole};
    }
    return file->hash;
}

static void note_named_line(struct marker *marker, const char *name, const struct source_frame *frame, const char *file,
                            uint32_t line, int64_t built)
{
    uintptr_t key = (uintptr_t)interner_string(&marker->profile->names, name);
    uint64_t place = marker->is_whole ? hash_bytes(frame->file, strlen(frame->file)) + frame->declaration_line : 0;
    struct named_function *function =
        marker->is_whole ? MAP_PUT(&marker->functions, key, place) : MAP_FIND(&marker->functions, key, 0);
    if (!function)
        return;
    const struct source_text *text = source_texts_find(&marker->texts, frame->file);
    const char *container = text->is_found ? "" : marker->unit;
    if (*container)
        text = source_texts_find_within(&marker->texts, container, frame->file);
    if (text->modified > built || frame->declaration_line > text->lines.count) {
        function->is_doubtful = true;
        return;
    }
    size_t number = (size_t)(text - marker->texts.files.items);
    uint32_t hash = note_file(marker, number, frame->file, container);
    if (!function->line) {
        function->file = number;
        function->line = frame->declaration_line;
    }
    /* Units may reach one header by different paths. */
    function->is_doubtful |=
        function->line != frame->declaration_line || MAP_PUT(&marker->files, function->file, 0)->hash != hash;
    if (file && strcmp(file, frame->file) == 0 && line - function->line <= MOST_FORWARD_OFFSET)
        function->last_offset = MAX_OF(function->last_offset, line - function->line);
}

static void list_gcc_namesake(struct marker *marker, const struct function_profile *function)
{
    AUTO_FREE char *homeless = home_remove(function->name),
                   *plain = gcc_name_of_symbol(homeless, marker->profile->consumer);
    const char *file = function->file;
    if (file && strcmp(plain, function->name) != 0)
        MAP_PUT(&marker->namesakes, hash_bytes(plain, strlen(plain)), hash_bytes(file, strlen(file)))->name =
            function->name;
}

/* A GCC profile repeats the counts of an inlined function under its own name, so such a frame may have two. */
static void note_gcc_line(struct marker *marker, const struct source_frame *frame, const char *file, uint32_t line,
                          int64_t built)
{
    AUTO_FREE char *plain = gcc_namer_name(&marker->namer, marker->function, frame);
    const char *base = path_base_name(frame->file);
    const struct gcc_namesake *own =
        MAP_FIND(&marker->namesakes, hash_bytes(plain, strlen(plain)), hash_bytes(base, strlen(base)));
    if (own)
        note_named_line(marker, own->name, frame, file, line, built);
    if (!own || frame->caller)
        note_named_line(marker, plain, frame, file, line, built);
}

static void note_line(struct marker *marker, const struct source_frame *frame, const char *file, uint32_t line,
                      int64_t built)
{
    if (!frame->file || !frame->declaration_line)
        return;
    if (consumer_is_gcc(marker->profile->consumer)) {
        note_gcc_line(marker, frame, file, line, built);
        return;
    }
    AUTO_FREE char *plain = function_name_canonical(frame->name),
                   *own = home_add(plain, frame->caller ? NULL : marker->home);
    note_named_line(marker, profile_find(marker->profile, own) ? own : plain, frame, file, line, built);
}

static const char *unit_of(struct marker *marker, const struct source_function *function)
{
    const char *name = function->unit_name ? function->unit_name : "", *directory = function->unit_directory;
    if (!*name || *name == '/' || !directory)
        return name;
    AUTO_FREE char *path = string_format("%s/%s", directory, name);
    return interner_string(&marker->paths, path);
}

static void note_function(struct marker *marker, const struct source_function *function, int64_t built)
{
    AUTO_MAP key_set seen = {0}; /* frames and lines */
    marker->function = function;
    marker->unit = unit_of(marker, function);
    VECTOR_EACH(interval, &function->intervals) {
        const char *file = interval->file;
        uint32_t line = interval->line;
        for (const struct source_frame *frame = interval->frame; frame && !MAP_FIND(&seen, (uintptr_t)frame, line);
             frame = frame->caller) {
            MAP_PUT(&seen, (uintptr_t)frame, line);
            note_line(marker, frame, file, line, built);
            file = frame->call_file;
            line = frame->call_line;
        }
    }
}

static void note_subject(struct marker *marker, const struct subject *subject)
{
    struct stat status;
    if (stat(binary_path(subject->binary), &status) != 0)
        return;
    if (consumer_is_gcc(marker->profile->consumer))
        gcc_namer_init(&marker->namer, subject->binary, &subject->hot.source, marker->profile->consumer);
    VECTOR_EACH(function, &subject->hot.source.functions) {
        const struct flow_graph *graph = hot_code_graph_at(&subject->hot, (*function)->entry);
        marker->home = graph ? graph->home : NULL;
        note_function(marker, *function, file_modified_ns(&status));
    }
    gcc_namer_deinit(&marker->namer);
}

static void put_marks(struct marker *marker, const char *directory)
{
    AUTO_MAP MAP(struct source_definition) definitions = {0};
    VECTOR_EACH(function, &marker->functions) {
        if (!function->line || function->is_doubtful)
            continue;
        struct source_definition *definition = MAP_PUT(&definitions, function->file, function->line);
        definition->last_offset = MAX_OF(definition->last_offset, function->last_offset);
        VECTOR_PUSH(&definition->names, (const char *)function->name);
    }
    MAP_SORT(&definitions);
    struct buffer *bytes = &marker->profile->source_marks;
    if (definitions.count)
        source_marks_put_header(bytes, directory, false);
    for (size_t first = 0, end = 0; first < definitions.count; first = end) {
        const struct found_file *file = MAP_PUT(&marker->files, definitions.items[first].file, 0);
        while (end < definitions.count && definitions.items[end].file == file->number)
            end++;
        source_marks_put_file(bytes, file->path, file->container, &marker->texts.files.items[file->number],
                              definitions.items + first, end - first);
    }
    VECTOR_EACH(definition, &definitions)
        VECTOR_DEINIT(&definition->names);
}

void program_marks_make(struct profile *profile, const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        AUTO_FREE char *source = main_source_find((*subject)->binary);
        if (source)
            program_marks_add(profile, subject_program_name(*subject), source);
    }
}

static void marker_deinit(struct marker *marker)
{
    MAP_DEINIT(&marker->namesakes);
    MAP_DEINIT(&marker->functions);
    MAP_DEINIT(&marker->files);
    source_texts_deinit(&marker->texts);
    interner_deinit(&marker->paths);
}

void source_marks_make(struct profile *profile, const struct selection *selection, const char *directory)
{
    if (!source_marks_suit(profile))
        return;
    CLEANUP(marker_deinit) struct marker marker = {.profile = profile};
    VECTOR_EACH(function, &profile->functions) {
        list_functions(&marker, *function);
        if (consumer_is_gcc(profile->consumer))
            list_gcc_namesake(&marker, *function);
    }
    VECTOR_EACH(subject, &selection->subjects)
        note_subject(&marker, *subject);
    put_marks(&marker, directory);
}

static void note_start(void *starts, const struct symbol *symbol)
{
    VECTOR_PUSH((u64_vector *)starts, symbol->start);
}

struct error *marks_make_of_binary(struct profile *marked, const struct binary *binary, const char *directory)
{
    struct stat status;
    if (stat(binary_path(binary), &status) != 0)
        return error_from_errno(errno, "cannot read %s", binary_path(binary));
    CLEANUP(u64_vector_deinit) u64_vector starts = {0};
    binary_visit_functions(binary, note_start, &starts);
    u64_vector_sort_unique(&starts);
    CLEANUP(marker_deinit) struct marker marker = {.profile = marked, .is_whole = true};
    for (size_t first = 0; first < starts.count; first += FUNCTIONS_AT_ONCE) {
        CLEANUP(source_map_deinit) struct source_map map = {0};
        size_t count = MIN_OF(starts.count - first, (size_t)FUNCTIONS_AT_ONCE);
        TRY(source_map_build(&map, binary, starts.items + first, count, 0, NULL));
        VECTOR_EACH(function, &map.functions)
            note_function(&marker, *function, file_modified_ns(&status));
    }
    put_marks(&marker, directory);
    AUTO_FREE char *source = main_source_find(binary);
    if (source)
        program_marks_add(marked, path_base_name(binary_path(binary)), source);
    return NULL;
}
