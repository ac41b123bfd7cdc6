/* Inlined into both units, in C and in C++. */
#pragma once

int twin_one(int value);
int twin_two(int value);
int other_work(int count);

static inline int mix(int value)
{
    return value & 1 ? value * 3 + 1 : value / 2;
}

static inline int walk(int value, int steps)
{
    for (int i = 0; i < steps; i++)
        value = value > 1000 ? mix(value) : mix(mix(value + i));
    return value;
}

#ifdef __cplusplus
/* Each unit has a copy, and the linker keeps one. */
template <typename Number> __attribute__((noinline)) Number in_both_units(Number value)
{
    return walk(value, value & 7);
}
#else
#define in_both_units(value) walk(value, 3)
#endif
