/* LLVM's extensible binary format for sample profiles: a table of sections, whose numbers are ULEB128. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "emit/profile/profile_file.h"

/* "SPROF42", then a byte that tells LLVM's binary formats apart. */
#define EXTBINARY_MAGIC UINT64_C(0x5350524f46343204)
#define RAW_BINARY_MAGIC (EXTBINARY_MAGIC | 0xff)

enum {
    EXTBINARY_VERSION = 103
};

enum extbinary_section_type {
    EXTBINARY_SUMMARY = 1,
    EXTBINARY_NAMES = 2,
    EXTBINARY_SYMBOLS = 3,
    EXTBINARY_OFFSETS = 4,
    EXTBINARY_METADATA = 5,
    EXTBINARY_CONTEXTS = 6,
    EXTBINARY_FUNCTIONS = 32,
    EXTBINARY_SOURCE_MARKS = 0x4846,  /* our own, "HF". LLVM skips the types that it does not know. */
    EXTBINARY_FACTS = 0x4847,         /* our own too */
    EXTBINARY_PROGRAM_MARKS = 0x4848, /* and this */
};

enum extbinary_flag {
    /* In common_flags. */
    EXTBINARY_COMPRESSED = 1,
    /* In own_flags, each for one type of section. */
    EXTBINARY_SUMMARY_PARTIAL = 1,
    EXTBINARY_SUMMARY_CONTEXTS = 2,
    EXTBINARY_SUMMARY_FLOW_SENSITIVE = 4,
    EXTBINARY_SUMMARY_PRE_INLINED = 16,
    EXTBINARY_SUMMARY_VTABLES = 32,
    EXTBINARY_NAMES_MD5 = 1,
    EXTBINARY_NAMES_FIXED_MD5 = 2,
    EXTBINARY_NAMES_UNIQUE = 4,
    EXTBINARY_OFFSETS_ORDERED = 1,
    EXTBINARY_METADATA_PROBES = 1,
    EXTBINARY_METADATA_ATTRIBUTES = 2,
};

/* An entry of the table, as it lies in the file. */
struct extbinary_section {
    uint64_t type;
    uint32_t common_flags, own_flags;
    uint64_t offset, size;
};

void llvm_extbinary_write(const struct profile *profile, const struct profile_file_options *options,
                          struct buffer *bytes);
/* Also true of LLVM's older formats: the reader takes the plain binary one, and refuses the compact one. */
bool llvm_extbinary_detect(struct byte_span start);
/* A name that is stored as its MD5 hash becomes that number in decimal, as in llvm-profdata's output. */
MUST_USE struct error *llvm_extbinary_read(struct byte_span file, struct profile *profile);
