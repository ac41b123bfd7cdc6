#!/usr/bin/env python3
"""The speed of `hotfeed annotate` beside `perf annotate --stdio -l`, on the same recordings.

Both list every sampled function, whole. Times are the medians of runs that take turns.
"""

import argparse
import json
import statistics
from pathlib import Path

import shell
import suite

FLOOR, AIM = 3, 10


def compare(options: argparse.Namespace, program: suite.Program, data: Path) -> dict[str, float]:
    flags = shell.run(options.hotfeed, "flags", "--compiler", options.compiler).stdout.split()
    binary = program.build(options.compiler, flags)
    command = [binary, *program.arguments(binary, suite.TRAINING, options.seconds)]
    shell.run(options.hotfeed, "record", "--source", "timer", "-o", data, "--", *command)
    commands = {
        "hotfeed": [options.hotfeed, "annotate", "--no-fold", "--top", 1_000_000, data],
        "perf": ["perf", "annotate", "--stdio", "-l", "-i", data],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, words in commands.items():
            timing = shell.timed(*words)
            if not timing.answer:
                raise shell.Failure(f"{name} listed nothing:\n{timing.messages}")
            times[name].append(timing.wall)
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="how long each recording is")
    options = parser.parse_args()
    results = {}
    with shell.scratch() as folder:
        for program in suite.chosen(options):
            times = results[program.name] = compare(options, program, Path(folder, "perf.data"))
            ratio = times["ratio"] = times["perf"] / times["hotfeed"]
            print(f"{program.name:10} hotfeed {times['hotfeed']:7.3f} s   perf {times['perf']:7.3f} s   {ratio:6.1f} times")
    least = min(times["ratio"] for times in results.values())
    print(f"at least {least:.1f} times as fast (floor {FLOOR}, aim {AIM})")
    if options.json:
        Path(options.json).write_text(json.dumps(results, indent=2) + "\n")
    return int(least < FLOOR)


if __name__ == "__main__":
    shell.run_main(main)
