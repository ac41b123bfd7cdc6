#include "fleet/store/companions.h"

#include "base/file.h"
#include "binary/bolt_map.h"
#include "convert/select/bolt_original.h"
#include "fleet/store/debug_package.h"
#include "fleet/store/scratch_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct companion companion_of(int descriptor)
{
    struct stat status;
    return (struct companion){.descriptor = descriptor,
                              .modified = fstat(descriptor, &status) == 0 ? (uint64_t)file_modified_ns(&status) : 0};
}

bool companion_was_overwritten(const struct companion *file)
{
    return companion_of(file->descriptor).modified != file->modified;
}

static void close_binaries(struct subject *subject)
{
    binary_destroy(subject->binary);
    binary_destroy(subject->original);
}

static struct error *lack_of(const struct subject *found)
{
    struct subject translated = {.binary = subject_described(found),
                                 .rewritten = found->original ? found->binary : NULL};
    struct subject *subjects[] = {&translated};
    TRY(bolt_original_check(&(struct selection){.subjects = {subjects, 1, 1}}));
    if (!binary_has_debug_info(translated.binary)) {
        if (binary_is_from_bolt(translated.binary))
            return bolt_original_missing(translated.binary, "debug info");
        struct error *error = error_new("%s has no debug info", binary_path(translated.binary));
        error->system_code = ENODATA;
        return error;
    }
    CLEANUP(debug_parts_deinit) struct debug_parts parts;
    debug_parts_find(&parts, translated.binary);
    struct error *lack = parts.lack;
    parts.lack = NULL;
    return error_context(lack, "%s", binary_path(translated.binary));
}

struct error *companions_lack(const struct held_files *held, const struct build_id *id, const char *path)
{
    const struct held_file *file = held_files_find(held, id, (struct inode){0});
    struct conversion conversion = {.options = {.binaries.stays_in_file = true, .source.held = held}};
    CLEANUP(close_binaries) struct subject subject = {0};
    TRY(held_file_open(file, path, &conversion.options.binaries, &subject.binary));
    bolt_original_find(&subject, &conversion, (string_list){0});
    return lack_of(&subject);
}

static struct error *add_file(companions *found, const char *path, const struct build_id *id)
{
    int descriptor = file_open_to_read(path);
    if (descriptor < 0)
        return error_from_errno(errno, "cannot open %s", path);
    struct companion file = companion_of(descriptor);
    struct error *error = binary_key_of_part(descriptor, path, id, &file.key);
    if (error) {
        close(descriptor);
        return error;
    }
    file.name = string_copy(path);
    VECTOR_PUSH(found, file);
    return NULL;
}

static struct error *add_loose_units(companions *found, const struct debug_parts *parts, const struct build_id *id,
                                     const char *scratch)
{
    AUTO_CLOSE int descriptor = -1;
    TRY(scratch_file_create(scratch, &descriptor));
    TRY(debug_package_write(parts, descriptor));
    struct companion file = companion_of(descriptor);
    TRY(binary_key_of_part(descriptor, "a temporary file", id, &file.key));
    file.name = string_format("the split units of %s", binary_path(parts->file.binary));
    VECTOR_PUSH(found, file);
    descriptor = -1;
    return NULL;
}

static void offer_named(struct binary *binary, const struct companion_search *search)
{
    VECTOR_EACH(path, &search->packages)
        binary_offer_package(binary, *path);
    VECTOR_EACH(path, &search->named) {
        binary_offer_part(binary, *path);
        if (!binary_has_debug_info(binary) && !file_is_same(*path, binary_path(binary)))
            binary_try_debug_file(binary, *path);
    }
}

static struct error *add_debug_info(companions *found, const struct binary *binary, const struct build_id *id,
                                    const char *scratch)
{
    if (binary_debug_path(binary))
        TRY(add_file(found, binary_debug_path(binary), id));
    if (!debug_parts_may_exist(binary))
        return NULL;
    CLEANUP(debug_parts_deinit) struct debug_parts parts;
    debug_parts_find(&parts, binary);
    struct build_id supplement = debug_parts_supplement_id(binary);
    if (parts.file.supplement_path)
        TRY(add_file(found, parts.file.supplement_path, &supplement));
    VECTOR_EACH(path, &parts.packages)
        TRY(add_file(found, *path, id));
    return parts.loose_units.count ? add_loose_units(found, &parts, id, scratch) : NULL;
}

struct error *companions_find(int descriptor, const char *path, const struct build_id *id,
                              const struct companion_search *search, companions *found, struct error **lack)
{
    struct conversion conversion = {.options.binaries.symfs = search->root};
    CLEANUP(close_binaries) struct subject subject = {0};
    TRY(binary_open_from(descriptor, path, &conversion.options.binaries, &subject.binary));
    offer_named(subject.binary, search);
    bolt_original_find(&subject, &conversion, search->named);
    TRY(add_debug_info(found, subject.binary, id, search->scratch));
    if (subject.original) {
        struct build_id original = *binary_build_id(subject.original);
        if (!original.size)
            original = bolt_other_build_id(id);
        offer_named(subject.original, search);
        TRY(add_file(found, binary_path(subject.original), &original));
        TRY(add_debug_info(found, subject.original, &original, search->scratch));
    }
    if (lack)
        *lack = lack_of(&subject);
    return NULL;
}

void companions_deinit(companions *all)
{
    VECTOR_EACH(file, all) {
        close_descriptor_at(&file->descriptor);
        free(file->name);
    }
    VECTOR_DEINIT(all);
}
