#!/usr/bin/env python3
"""Measures how much instrumentation slows each program's training, which `profile`'s default overhead must stay under."""

import argparse
import os
import time
from statistics import median

import suite
import table
from shell import run, run_main, scratch


def seconds(binary, arguments, folder):
    start = time.perf_counter()
    run(binary, *arguments, env=os.environ | {"LLVM_PROFILE_FILE": f"{folder}/raw"})
    return time.perf_counter() - start


def slowdown(program, options):
    plain, instrumented = (program.build(options.compiler, flags) for flags in ([], ["-fprofile-generate"]))
    arguments = program.arguments(plain, suite.TRAINING, options.seconds)
    with scratch() as folder:
        ratios = [seconds(instrumented, arguments, folder) / seconds(plain, arguments, folder) - 1 for _ in range(options.pairs)]
    return [program.name, f"{median(ratios):.0%}", f"{min(ratios):.0%} to {max(ratios):.0%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--seconds", type=float, default=0.25, help="length of a run (default: %(default)s)")
    parser.add_argument("--pairs", type=int, default=5, help="runs of each build (default: %(default)s)")
    options = parser.parse_args()
    table.show("Slowdown by instrumentation", [["", "median", "range"], *(slowdown(each, options) for each in suite.chosen(options))])
    return 0


if __name__ == "__main__":
    run_main(main)
