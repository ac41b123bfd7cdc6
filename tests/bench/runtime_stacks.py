#!/usr/bin/env python3
"""Measures the share of whole call stacks through the generated code of CPython, Node and the JVM.
The status is 1 unless every share meets the floor and no whole stack lacks a caller."""

import argparse
import re
from pathlib import Path

import table
from shell import run, run_main, scratch

FLOOR = 95.0
ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs/runtimes"
# For each runtime: its arguments, a frame of the inner functions, and the callers that the program always has there.
RUNTIMES = {
    "python": (["-X", "perf", PROGRAMS / "work.py"], r";py::leaf:", r";py::outer:.*;py::middle:.*;py::leaf:"),
    "node": (["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", PROGRAMS / "work.js"],
             r"\b(leaf|fibonacci) /", r"\bouter /.*\bmiddle /.*\b(leaf|fibonacci) /"),
    "java": (["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", ".", "Work"],
             r"Work\.(leaf|fibonacci)", r";JavaMain;.*;Interpreter;(Interpreter|[^;]*Work\.outer[^;]*);.*Work\.(leaf|fibonacci)"),
}


def measure(options: argparse.Namespace, runtime: str, program: str) -> tuple[int, int, int]:
    """All stacks, the whole ones, and the whole ones that lack a caller."""
    arguments, inner, callers = RUNTIMES[runtime]
    with scratch() as folder:
        data = Path(folder, "perf.data")
        if runtime == "java":
            run(program + "c", "-d", folder, PROGRAMS / "Work.java")
        run(options.hotfeed.resolve(), "record", "-g", "--source", options.source, "-o", data, "--", program, *arguments,
            options.seconds, cwd=folder)
        lines = run(options.hotfeed, "flame", "--format", "folded", "--weight", "samples", "-o", "-", data).stdout.splitlines()
    stacks = [(line, int(line.split()[-1])) for line in lines]
    whole = [(stack, count) for stack, count in stacks if "[broken stack]" not in stack]
    wrong = [count for stack, count in whole if re.search(inner, stack) and not re.search(callers, stack)]
    return sum(count for _, count in stacks), sum(count for _, count in whole), sum(wrong)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build/hotfeed")
    parser.add_argument("--source", default="timer")
    parser.add_argument("--seconds", type=float, default=3, help="for each run (default: %(default)s)")
    for runtime in RUNTIMES:
        parser.add_argument(f"--{runtime}", action="append", default=[], metavar="PROGRAM", help="may be repeated")
    options = parser.parse_args()
    results = {program: measure(options, runtime, program) for runtime in RUNTIMES for program in getattr(options, runtime)}
    if not results:
        parser.error("name a runtime with --python (3.12 or later), --node or --java")
    rows = [[program, f"{total:,}", f"{100 * whole / total:.1f}%", str(wrong)] for program, (total, whole, wrong) in results.items()]
    table.show(f"Whole stacks (floor {FLOOR}%)", [["runtime", "stacks", "whole", "whole, but lacking a caller"], *rows])
    return int(any(100 * whole < FLOOR * total or wrong for total, whole, wrong in results.values()))


if __name__ == "__main__":
    run_main(main)
