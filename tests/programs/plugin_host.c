/* Works for a while, then opens the library of library.c and works in that. Usage: plugin_host LIBRARY MILLISECONDS. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile unsigned sink;

static unsigned step(unsigned x)
{
    return x + sink;
}

int main(int argc, char **argv)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        for (unsigned i = 0; i < 50000; i++)
            sink = step(i);
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "library_fold") : NULL;
    if (!symbol)
        return 2;
    unsigned (*fold)(unsigned, unsigned (*)(unsigned));
    memcpy((void *)&fold, (const void *)&symbol, sizeof fold);
    while (clock() < CLOCKS_PER_SEC / 1000 * strtol(argv[2], NULL, 10))
        sink = fold(50000, step);
    return 0;
}
