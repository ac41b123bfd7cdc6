#!/usr/bin/env python3
"""The time of hotfeed flame beside that of perf script piped through an awk fold, on one recording."""

import argparse
import statistics
from pathlib import Path

import table
from shell import ROOT, Failure, run, run_main, scratch, timed
from suite import MEASURING, PROGRAMS

FLOOR, AIM = 5, 20
FOLD = r"""
/^\t/ { name = $2; sub(/\+0x[0-9a-f]+$/, "", name); stack = ";" name stack; next }
/^$/ { if (command != "") count[command stack]++; command = stack = ""; next }
{ command = $1 }
END { for (stack in count) print stack, count[stack] }
"""


def record(folder: Path, seconds: float) -> Path:
    """A JavaScript engine gives many different stacks, and deep ones."""
    program = next(program for program in PROGRAMS if program.name == "duktape")
    app, data = program.build("gcc", ["-Og", "-g", "-fno-omit-frame-pointer"]), folder / "perf.data"
    arguments = program.arguments(app, MEASURING, seconds)
    run("perf", "record", "-N", "-g", "-F", 10000, "-e", "cpu-clock:u", "-o", data, app, *arguments)
    return data


def total(folded: str) -> int:
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", default=ROOT / "build/hotfeed")
    parser.add_argument("--recording", type=Path, help="use this perf.data, which needs call graphs of one event")
    parser.add_argument("--seconds", type=float, default=10, help="how long to record")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with scratch() as folder:
        data = options.recording or record(Path(folder), options.seconds)
        # Without --no-inline, perf starts addr2line and is much slower still.
        commands = {
            "perf script | awk": ["sh", "-c", 'perf script --no-inline -i "$0" | awk "$1"', data, FOLD],
            "flame --format folded": [options.hotfeed, "flame", "--format", "folded", "--weight=samples", "-o", "-", data],
            "flame": [options.hotfeed, "flame", "-o", "-", data],
        }
        rounds = [[timed(*command) for command in commands.values()] for _ in range(options.rounds)]
    theirs, ours = (total(timing.answer) for timing in rounds[0][:2])
    if theirs != ours:
        raise Failure(f"perf has {theirs} samples, and hotfeed {ours}")
    rival, *own = columns = list(zip(*rounds))
    table.show(f"{ours:,} samples (floor {FLOOR} times as fast, aim {AIM})",
               [["", *table.SPEED_HEADINGS],
                *([name, *table.speed_cells(rival, column)] for name, column in zip(commands, columns))])
    return int(any(statistics.median(table.speedups(rival, column, "wall")) < FLOOR for column in own))


if __name__ == "__main__":
    run_main(main)
