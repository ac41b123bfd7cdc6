/* Whether a name that a user gives stands for a function. */
#pragma once

/* The closer comes later. */
enum spelling {
    SPELLING_OTHER,
    SPELLING_OUTER, /* what comes before a dot that no compiler added, as "main" in Go's "main.work" */
    SPELLING_SAME,
};

/*
 * "work" also stands for "work.constprop.0" and "work<int>", and "ns::work(int)" for "ns::work". `name` is the symbol,
 * demangled.
 */
enum spelling spelling_of(const char *symbol, const char *name, const char *wanted);
