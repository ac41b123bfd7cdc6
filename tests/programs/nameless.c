/* Runs a copy of a program from a file that has no name. Usage: nameless memfd|tmpfile|deleted PROGRAM ARGUMENT... */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 1;
    int copy = strcmp(argv[1], "memfd") == 0     ? memfd_create("copy", 0)
               : strcmp(argv[1], "tmpfile") == 0 ? open(".", O_TMPFILE | O_WRONLY, 0700)
                                                 : open("copy", O_CREAT | O_WRONLY, 0700);
    unlink("copy");
    if (sendfile(copy, open(argv[2], O_RDONLY), NULL, 1 << 30) <= 0)
        return 1;
    /* A file that is open for writing cannot be run. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    int readable = open(path, O_RDONLY);
    close(copy);
    return fexecve(readable, argv + 2, environ);
}
