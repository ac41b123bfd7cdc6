#!/usr/bin/env python3
"""Measures the share of call stacks that reach main, in builds without frame pointers.
The status is 1 unless every figure meets the floor."""

import argparse
import json
import platform
from collections import Counter
from pathlib import Path

import suite
import table
from shell import run, run_main, scratch

FLOOR, AIM = 95.0, 99.9
SOURCES = ("timer", "software")


def measure(hotfeed: Path, source: str, command: list) -> dict:
    """perf names the frames. The loader runs before main, so its stacks count as misses too."""
    with scratch() as folder:
        data = Path(folder, "perf.data")
        run(hotfeed, "record", "-g", "--source", source, "-o", data, "--", *command)
        text = run("perf", "script", "-i", data, "-F", "ip,sym", "--no-inline", "--max-stack", 4096).stdout
    stacks = [[line.split()[-1] for line in block.splitlines() if line.strip()] for block in text.strip().split("\n\n")]
    misses = Counter(stack[-1] if stack else "[no frames]" for stack in stacks if "main" not in stack)
    return {"stacks": len(stacks), "percent": 100 * (1 - misses.total() / len(stacks)), "misses_by_root": dict(misses)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--seconds", type=float, default=5, help="for each run (default: %(default)s)")
    options = parser.parse_args()
    flags = run(options.hotfeed, "flags", "--compiler", options.compiler).stdout.split()
    if platform.machine() != "x86_64":  # there -O2 implies it, and the other benchmarks' builds serve
        flags.append("-fomit-frame-pointer")
    results = {}
    for program in suite.chosen(options):
        binary = program.build(options.compiler, flags)
        command = [binary, *program.arguments(binary, suite.TRAINING, options.seconds)]
        results[program.name] = {source: measure(options.hotfeed, source, command) for source in SOURCES}
    rows = [[name, *(f"{each['percent']:.2f}% of {each['stacks']:,}" for each in result.values())]
            for name, result in results.items()]
    table.show(f"Stacks that reach main (floor {FLOOR}%, aim {AIM}%)", [["program", *SOURCES], *rows])
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return int(any(each["percent"] < FLOOR for result in results.values() for each in result.values()))


if __name__ == "__main__":
    run_main(main)
