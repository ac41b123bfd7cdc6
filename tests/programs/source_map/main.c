#include "shared.h"

#include <stdio.h>

int main(int count, char **arguments)
{
#ifndef __clang__
    __attribute__((noinline)) int nested(int value)
    {
        return walk(value, count);
    }
    count += nested(count);
#endif
    int sum = twin_one(count) + twin_two(count + 1);
    for (int i = 0; i < count; i++)
        sum += walk(arguments[0][i], i) + other_work(i);
    printf("%d\n", sum);
    return 0;
}
