/* usage: rewrite_profile (text | extbinary) INPUT OUTPUT. Lets tests put the readers and writers beside LLVM's. */
#include "base/file.h"
#include "cli/frame/print.h"
#include "emit/profile/profile_file.h"

#include <string.h>

static struct error *rewrite(enum profile_format format, const char *from, const char *to)
{
    struct input *input = NULL;
    TRY(input_open(from, &input));
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct error *error = profile_file_read(input, &profile, NULL);
    input_destroy(input);
    TRY(error);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    TRY(profile_file_write(&profile, &(struct profile_file_options){.format = format}, &bytes));
    return file_write_atomically(to, bytes.items, bytes.count);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct error *error = rewrite(strcmp(argv[1], "text") == 0 ? FORMAT_TEXT : FORMAT_EXTBINARY, argv[2], argv[3]);
    return error ? print_failure(error, 1) : 0;
}
