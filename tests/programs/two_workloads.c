/* usage: two_workloads sort|search|sorted SEED ROUNDS. Three workloads over the same code. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COUNT = 512
};

static uint64_t state;
static uint32_t items[COUNT];

static uint32_t next_random(void)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

__attribute__((noinline)) static void fill(int in_order)
{
    for (uint32_t i = 0; i < COUNT; i++)
        items[i] = in_order ? i << 22 | next_random() >> 8 : next_random();
}

__attribute__((noinline)) static void sort(void)
{
    for (int gap = 121; gap; gap /= 3)
        for (int i = gap; i < COUNT; i++) {
            uint32_t item = items[i];
            int j = i;
            for (; j >= gap && items[j - gap] > item; j -= gap)
                items[j] = items[j - gap];
            items[j] = item;
        }
}

__attribute__((noinline)) static int search(uint32_t wanted)
{
    int low = 0, high = COUNT;
    while (low < high) {
        int middle = (low + high) / 2;
        if (items[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    int searches = strcmp(arguments[1], "search") == 0 ? 1500 : 300, in_order = strcmp(arguments[1], "sorted") == 0;
    state = strtoull(arguments[2], NULL, 10);
    long sum = 0;
    for (long rounds = strtol(arguments[3], NULL, 10); rounds > 0; rounds--) {
        fill(in_order);
        sort();
        for (int i = 0; i < searches; i++)
            sum += search(next_random());
    }
    printf("%ld\n", sum);
    return 0;
}
