#include "collect/perf_script/other_formats.h"

#include <regex.h>
#include <string.h>

enum {
    BYTES_TO_JUDGE = 512
};

static const struct format {
    const char *sign, *description;
} magic_numbers[] =
    {
        {"\177ELF", "an ELF binary"},
        {"2ELIFREP", "perf.data from a big-endian machine"},
        {"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8", "an LLVM sample profile"},
        {"\xff\xe5\xd0\xb1\xf4\xc9\x94\xa8", "an LLVM sample profile"},
        {"\x81rforpl\xff", "an LLVM instrumentation profile"},
        {"\xfflprofi\x81", "an LLVM instrumentation profile"},
        {"BC\xc0\xde", "LLVM bitcode"},
        {"\3757zXZ", "xz data, which must be decompressed first"},
        {"BZh91AY", "bzip2 data, which must be decompressed first"},
        {"PK\3\4", "a zip archive, which must be unpacked first"},
},
  line_patterns[] = {
      {"^[^ ].*:[0-9]+:[0-9]+\r?\n [0-9!]", "an LLVM text profile"},
      {"^[^ ].*;.* [0-9]+\r?$", "folded stacks, which hold no addresses"},
      {"^# +(Overhead|Children) ", "the output of perf report"},
      {"^version https://git-lfs", "a Git LFS pointer, whose file was never fetched"},
};

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        memory_exhausted();
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

const char *other_format_guess(struct byte_span start, bool *certain)
{
    size_t size = MIN_OF(start.size, BYTES_TO_JUDGE);
    AUTO_FREE char *text = string_copy_length((const char *)start.bytes, size);
    *certain = true;
    for (size_t i = 0; i < COUNT_OF(magic_numbers); i++)
        if (strncmp(text, magic_numbers[i].sign, strlen(magic_numbers[i].sign)) == 0)
            return magic_numbers[i].description;
    *certain = false;
    if (strlen(text) < size)
        return "binary data of another kind";
    for (size_t i = 0; i < COUNT_OF(line_patterns); i++)
        if (matches(line_patterns[i].sign, text))
            return line_patterns[i].description;
    return "text without samples";
}

struct error *other_format_error(const char *name, const char *guess)
{
    return error_detail(error_new("%s is not a recording: it looks like %s", name, guess),
                        "Give a perf.data file, or the output of: perf script --show-mmap-events -F +pid,+brstack");
}
