/* Calls that may go through stubs. Two indirect calls reach the same functions, in opposite proportions. */
#define KEPT __attribute__((noinline))

extern volatile unsigned sink;

void red(void);
void blue(void);
void direct(void);
void chosen(void);
void mostly_red(unsigned round);
void mostly_blue(unsigned round);
void play(unsigned round);

#ifndef ONLY_MAIN
volatile unsigned sink;

KEPT void red(void)
{
    sink += 3;
}

KEPT void blue(void)
{
    sink ^= 5;
}

KEPT void direct(void)
{
    sink *= 7;
}

#ifdef WITH_IFUNC
KEPT static void choice(void)
{
    sink *= 9;
}

static void (*choose(void))(void)
{
    return choice;
}

void chosen(void) __attribute__((ifunc("choose")));
#endif

static void (*volatile colours[])(void) = {red, blue};

KEPT void mostly_red(unsigned round)
{
    colours[round % 4 == 0]();
    sink++;
}

/* By a tail call. */
KEPT void mostly_blue(unsigned round)
{
    colours[round % 5 != 0]();
}

KEPT void play(unsigned round)
{
    mostly_red(round);
    mostly_blue(round);
    direct();
#ifdef WITH_IFUNC
    chosen();
#endif
    sink++;
}
#endif

#ifndef ONLY_LIBRARY
int main(int count, char **arguments)
{
    (void)arguments;
    for (volatile unsigned round = 0; round < (count > 1 ? 8000000U : 40U); round++)
        play(round);
    return 0;
}
#endif
