#include "base/file.h"
#include "cli/frame/print.h"
#include "cli/generate/generate.h"

static struct error *write_all(const char *date, char *const *paths)
{
    CLEANUP(buffer_deinit) struct buffer manual = {0}, bash = {0}, zsh = {0};
    generate_manual(&manual, date);
    generate_bash(&bash);
    generate_zsh(&zsh);
    TRY(file_write_atomically(paths[0], manual.items, manual.count));
    TRY(file_write_atomically(paths[1], bash.items, bash.count));
    return file_write_atomically(paths[2], zsh.items, zsh.count);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return print_failure(error_new("usage: hotfeed_generate DATE MANUAL BASH_FILE ZSH_FILE"), STATUS_USAGE);
    struct error *error = write_all(argv[1], argv + 2);
    return error ? print_failure(error, STATUS_FAILURE) : STATUS_SUCCESS;
}
