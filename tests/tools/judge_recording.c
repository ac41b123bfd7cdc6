/*
 * Judges a recording of the built-in workload as `hotfeed doctor --verify` does, and prints the same lines.
 *
 *     judge_recording WORKLOAD                      writes the workload
 *     judge_recording WORKLOAD SOURCE RECORDING     exits with 0 if the recording is right
 */
#include "base/file.h"
#include "cli/frame/command.h"
#include "verify/check_text.h"
#include "verify/workload/image.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc == 2)
        return command_end(file_write_atomically(argv[1], workload_image, workload_image_size), NULL);
    if (argc != 4)
        return STATUS_USAGE;
    enum sample_source source = strcmp(argv[2], "hardware") == 0   ? SOURCE_HARDWARE
                                : strcmp(argv[2], "software") == 0 ? SOURCE_SOFTWARE
                                                                   : SOURCE_TIMER;
    CLEANUP(source_check_deinit) struct source_check check = {0};
    source_check_judge(&check, argv[3], argv[1], source);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    check_text_append(&text, argv[2], &check, temporary_folder());
    fputs(buffer_as_string(&text), stdout);
    return check.outcome == CHECK_RIGHT ? STATUS_SUCCESS : STATUS_FAILURE;
}
