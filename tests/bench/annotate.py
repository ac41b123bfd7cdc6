#!/usr/bin/env python3
"""The speed of `hotfeed annotate` beside `perf annotate --stdio -l`, on the same recordings.

Both list every sampled function, whole. The two take turns, and each round gives one ratio.
"""

import argparse
import json
import statistics
from pathlib import Path

import shell
import suite
import table

FLOOR, AIM = 3, 10


def compare(options: argparse.Namespace, program: suite.Program, data: Path) -> dict[str, list[shell.Timing]]:
    flags = shell.run(options.hotfeed, "flags", "--compiler", options.compiler).stdout.split()
    binary = program.build(options.compiler, flags)
    command = [binary, *program.arguments(binary, suite.TRAINING, options.seconds)]
    shell.run(options.hotfeed, "record", "--source", "timer", "-o", data, "--", *command)
    commands = {
        "hotfeed": [options.hotfeed, "annotate", "--no-fold", "--top", 1_000_000, data],
        "perf": ["perf", "annotate", "--stdio", "-l", "-i", data],
    }
    times: dict[str, list[shell.Timing]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, words in commands.items():
            timing = shell.timed(*words)
            if not timing.answer:
                raise shell.Failure(f"{name} listed nothing:\n{timing.messages}")
            times[name].append(timing)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="how long each recording is")
    options = parser.parse_args()
    results, rows = {}, []
    with shell.scratch() as folder:
        for program in suite.chosen(options):
            times = compare(options, program, Path(folder, "perf.data"))
            result = {name: statistics.median(timing.wall for timing in column) for name, column in times.items()}
            result["ratio"] = statistics.median(table.speedups(times["perf"], times["hotfeed"], "wall"))
            results[program.name] = result
            rows.append([program.name, f"{result['perf']:.3f}", *table.speed_cells(times["perf"], times["hotfeed"])])
    table.show("hotfeed annotate beside perf", [["program", "perf's wall s", *table.SPEED_HEADINGS], *rows])
    least = min(times["ratio"] for times in results.values())
    print(f"at least {least:.1f} times as fast (floor {FLOOR}, aim {AIM})")
    if options.json:
        Path(options.json).write_text(json.dumps(results, indent=2) + "\n")
    return int(least < FLOOR)


if __name__ == "__main__":
    shell.run_main(main)
