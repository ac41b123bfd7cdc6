/* The arms, which print the truth if asked, and an OpenMP runtime of one thread that is quick to single-step. */
#include "arms.h"

#include <stdarg.h>
#include <stdio.h>

unsigned rounds = 64;
static int prints;

void run_constructs(void);

void yes(const char *construct)
{
    if (prints)
        puts(construct);
}

void no(const char *construct)
{
    if (prints)
        puts(construct);
}

int main(int count, char **words)
{
    (void)words;
    prints = count > 1;
    run_constructs();
    return 0;
}

/* What GCC's code calls. */

void GOMP_parallel(void (*body)(void *), void *shared)
{
    body(shared);
}

int omp_get_num_threads(void)
{
    return 1;
}

int omp_get_thread_num(void)
{
    return 0;
}

/* What clang's code calls. The bounds of a loop already give all of it to this thread. */

void __kmpc_fork_call(void *place, int count, void (*body)(int *, int *, void *, void *), ...)
{
    (void)place;
    va_list list;
    va_start(list, body);
    void *first = count > 0 ? va_arg(list, void *) : NULL, *second = count > 1 ? va_arg(list, void *) : NULL;
    va_end(list);
    int thread = 0;
    body(&thread, &thread, first, second);
}

int __kmpc_global_thread_num(void)
{
    return 0;
}

void __kmpc_for_static_init_4u(void)
{
}

void __kmpc_for_static_fini(void)
{
}
