/* Gives each file of code that a target maps an identity, and picks those that go to the store. */
#pragma once

#include "base/interner.h"
#include "collect/live/sink.h"

struct upload_rules {
    bool takes_targets; /* all but system libraries */
    string_list globs;  /* for the whole path, or for the file's name if they have no slash */
};

struct identified_file {
    uint64_t device, inode, generation;
    uint64_t version; /* a hash of its size and time of change */
    struct build_id id;
};

struct offered_binary {
    int descriptor;
    int root; /* the root folder of the process, in which debug files are sought; or -1 */
    const char *path;
    struct build_id id;
    uint32_t pid; /* of the process, if only the opener can reach its root; else 0 */
};

/* Set the first four; the rest starts as zeros. */
struct mapped_files {
    struct upload_rules rules;
    bool (*offer)(void *context, struct offered_binary binary); /* takes the descriptors; false if it has no room */
    void *context;
    struct warnings *warnings;
    MAP(struct identified_file) identified; /* those whose records have no build ID */
    struct interner offered, unreadable, code_hashes;
};

bool upload_rules_take(const struct upload_rules *rules, const char *path);
/* Puts the build ID, or else a hash of the code, into a record that lacks it, and offers the file once. */
void mapped_files_note(struct mapped_files *files, struct mmap2_record *mapping, const char *path);
bool mapped_files_is_code_hash(const struct mapped_files *files, const struct build_id *id);
void mapped_files_deinit(struct mapped_files *files);
