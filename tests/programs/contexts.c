/* Calls of every kind that a context-sensitive profile has to tell apart. The argument is the number of rounds. */
#include <stdlib.h>

#define OUTLINED __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned sink;

OUTLINED unsigned shared_leaf(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++) {
        if (sink & 1)
            sink += i;
        else
            sink ^= 7;
    }
    return sink;
}

INLINED unsigned inner_inlined(unsigned n)
{
    if (n % 3)
        return shared_leaf(2) + 1;
    sink += n;
    return n;
}

INLINED unsigned outer_inlined(unsigned n)
{
    sink++;
    return inner_inlined(n) + inner_inlined(n + 1);
}

OUTLINED unsigned busy_caller(unsigned n)
{
    return shared_leaf(9) + outer_inlined(n);
}

OUTLINED unsigned idle_caller(unsigned n)
{
    return shared_leaf(0) + n;
}

OUTLINED unsigned tree(unsigned depth)
{
    if (depth < 2)
        return shared_leaf(1) + 1;
    unsigned left = tree(depth - 1), right = tree(depth - 2);
    sink = left;
    return left ^ right;
}

unsigned pong(unsigned depth);

OUTLINED unsigned ping(unsigned depth)
{
    sink = depth ? pong(depth - 1) : shared_leaf(3);
    return depth;
}

OUTLINED unsigned pong(unsigned depth)
{
    sink = ping(depth);
    return depth;
}

OUTLINED unsigned tail_end(unsigned n)
{
    return shared_leaf(n % 5) + 1;
}

OUTLINED unsigned tail_middle(unsigned n)
{
    sink++;
    return tail_end(n + 1);
}

OUTLINED unsigned tail_start(unsigned n)
{
    sink++;
    return tail_middle(n + 1);
}

/* Two ways lead to tail_end, so neither may be assumed. */
OUTLINED unsigned tail_fork(unsigned n)
{
    if (n & 1)
        return tail_middle(n);
    sink++;
    return tail_end(n);
}

static int compare(const void *a, const void *b)
{
    shared_leaf(2);
    return *(const int *)a - *(const int *)b;
}

OUTLINED void sort(unsigned n)
{
    int items[] = {5, (int)n, 3, 9, 1, 7};
    qsort(items, sizeof items / sizeof *items, sizeof *items, compare);
    sink += (unsigned)items[0];
}

static unsigned (*volatile const indirect[])(unsigned) = {busy_caller, idle_caller, tail_start};

int main(int argc, char **argv)
{
    unsigned rounds = argc > 1 ? (unsigned)atoi(argv[1]) : 12;
    for (unsigned i = 0; i < rounds; i++) {
        sink += busy_caller(i);
        sink += idle_caller(i);
        sink += tree(5);
        /* Deeper than the 127 frames that a call chain holds. */
        sink += ping(i % 16 == 1 ? 80 : 3);
        sink += tail_start(i);
        sink += tail_fork(i);
        sink += indirect[i % 3](i);
        sort(i);
    }
    return 0;
}
