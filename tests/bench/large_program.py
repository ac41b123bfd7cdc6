"""A generated C++ program with 100,000 functions, all with inlined calls, of which 200 run."""

import random
from pathlib import Path

import builds
from shell import cached, note, run

COMPILER = "clang++-19"
FLAGS = ("-O1", "-gline-tables-only", "-fdebug-info-for-profiling", "-fno-exceptions")
UNITS, FUNCTIONS_PER_UNIT, HOT_PER_UNIT = 50, 2000, 4
COLD_DEPTH, HOT_DEPTH = 6, 24

HEADER = """\
#define INLINE static inline __attribute__((always_inline))
namespace generated::pipeline {
extern volatile unsigned sink;
template <int Depth, int Kind> struct Filter {
    INLINE unsigned apply(unsigned value)
    {
        if constexpr (Depth == 0)
            return value + sink;
        else
            return Filter<Depth - 1, Kind>::apply(value);
    }
};
template <int Depth, int Kind> struct Stage {
    INLINE unsigned apply(unsigned value)
    {
        value = value * 1664525 + Kind;
        if (value >> (Depth + Kind) % 8 + 20 & 1)
            sink = value;
        if constexpr (Depth == 0)
            return value;
        else
            return Stage<Depth - 1, Kind>::apply(value) ^ value >> 7;
    }
};
"""


def unit_text(unit, hot):
    def function(number):
        callee = f"Stage<{HOT_DEPTH}, {number % 16}>" if number in hot else f"Filter<{COLD_DEPTH}, {number % 4}>"
        return f"unsigned step_{unit}_{number}(unsigned value) {{ return {callee}::apply(value + {number}); }}\n"

    return HEADER + "".join(map(function, range(FUNCTIONS_PER_UNIT))) + "}\n"


def main_text(names):
    return ("#include <stdlib.h>\nnamespace generated::pipeline {\nvolatile unsigned sink;\n"
            + "".join(f"unsigned {name}(unsigned);\n" for name in names)
            + f"unsigned (*steps[])(unsigned) = {{{', '.join(names)}}};\n}}\n"
            + "int main(int, char **words)\n{\n    unsigned value = 1;\n"
            + "    for (long left = atol(words[1]) * 400000; left > 0; left--)\n"
            + f"        value = generated::pipeline::steps[(value >> 9) % {len(names)}](value + left);\n}}\n")


def build() -> Path:
    """The executable. Its argument is a repeat count."""
    seeded = random.Random(1)
    hot = [sorted(seeded.sample(range(FUNCTIONS_PER_UNIT), HOT_PER_UNIT)) for _ in range(UNITS)]
    texts = {f"unit_{unit}": unit_text(unit, hot[unit]) for unit in range(UNITS)}
    texts["main"] = main_text([f"step_{unit}_{number}" for unit in range(UNITS) for number in hot[unit]])

    def make(folder):
        def compile_unit(name):
            (folder / f"{name}.cpp").write_text(texts[name])
            run("nice", COMPILER, "-std=c++17", *FLAGS, "-c", f"{name}.cpp", cwd=folder)
            return f"{name}.o"

        note(f"building a program of {UNITS * FUNCTIONS_PER_UNIT:,} functions")
        objects = builds.in_parallel(compile_unit, texts)
        run(COMPILER, "-Wl,--build-id", *objects, "-o", "large", cwd=folder)
        for name in objects:
            (folder / name).unlink()

    return cached("large", [builds.version(COMPILER), FLAGS, texts], make) / "large"
