/* Opens each library in turn, prints where its function lies, works in it and closes it. Usage: reload [LIBRARY
 * NAME]... */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void *symbol = library ? dlsym(library, argv[i + 1]) : NULL;
        if (!symbol)
            return 1;
        printf("%p\n", symbol);
        unsigned (*work)(unsigned);
        memcpy((void *)&work, (const void *)&symbol, sizeof work);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
            for (unsigned j = 0; j < 10000; j++)
                work(j);
        dlclose(library);
    }
    return 0;
}
