#!/usr/bin/env python3
"""Measures conversion beside llvm-profgen-19: speed, memory and agreement, and how they follow a recording's length.
The status is 1 unless every figure meets its floor. Use a quiet machine, with 4 GB free on its disk."""

import argparse
import json
import re
import subprocess
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import large_program
import table
from estimates import round_count
from shell import ROOT, SOURCES, Failure, cached, note, run, run_main, scratch

PYTHON = Path("/usr/bin/python3.11d")
RECORD_OPTIONS = ("--source", "software", "--overhead", 60, "--max-pause", 20)
LONGER = 10
ENDLESS = 10 ** 9  # repeats
BYTES_PER_BRANCH = 24.2
SPEEDS = {"python": (50, 100), "large": (20, 50), "contexts": (20, 50)}  # times as fast: floor and aim
PYTHON_MEGABYTES = 78.5  # on two cores; speed must not be bought with more
COMMANDS = {"python": lambda: (PYTHON, SOURCES / "python_work.py"), "large": lambda: (large_program.build(),)}
COMMANDS["contexts"] = COMMANDS["python"]  # with call chains, which llvm-profgen takes as a request for contexts


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass
class Figure:
    title: str
    values: list  # one for each round
    form: str
    floor: float
    aim: float
    less_is_better: bool = False

    def verdict(self):
        sign = -1 if self.less_is_better else 1
        return next((name for name, limit in (("aim", self.aim), ("floor", self.floor))
                     if sign * median(self.values) >= sign * limit), "MISSED")

    def cells(self):
        text = self.form.format
        spread = f"{text(min(self.values))} to {text(max(self.values))}" if len(self.values) > 1 else ""
        return [self.title, text(median(self.values)), spread, text(self.floor), text(self.aim), self.verdict()]


def branches_in(options, data):
    return json.loads(run(options.hotfeed, "inspect", "--json", data).stdout)["branch_entries"]


def recording(options, command, branches, *more):
    """A perf.data with about so many branches. It is kept, so that one build of hotfeed compares with the next."""
    def make(folder):
        note(f"recording {branches:,} branches of {command[0].name}")
        data = folder / "perf.data"
        words = (options.hotfeed, "record", *RECORD_OPTIONS, *more, "-o", data, "--", *command, ENDLESS)
        with subprocess.Popen(list(map(str, words)), stderr=subprocess.PIPE, text=True) as recorder:
            while not data.exists() or data.stat().st_size < branches * BYTES_PER_BRANCH:
                if recorder.poll() is not None:
                    raise Failure(f"the recorder ended early:\n{recorder.stderr.read()}")
                time.sleep(0.05)
            recorder.terminate()  # which it passes on to the program
            recorder.communicate()
        if (found := branches_in(options, data)) < 0.8 * branches:
            raise Failure(f"the recording of {command[0]} has only {found:,} branches")

    return cached(f"{command[0].name}-recording", [*command, RECORD_OPTIONS, branches, *more], make) / "perf.data"


def measure(folder, *command):
    """GNU time starts the command, because a child of this script would inherit the script's peak memory."""
    start = time.perf_counter()
    run("time", "-f", "%U %S %M", "-o", folder / "cost", *command, cwd=folder)
    seconds = time.perf_counter() - start
    user, system, kibibytes = map(float, (folder / "cost").read_text().split())
    return Cost(seconds, user + system, kibibytes * 1024 / 1e6)


def convert(options, folder, binary, data, *more):
    jobs = ["--jobs", options.jobs] if options.jobs else []
    return measure(folder, options.hotfeed, "convert", *jobs, "--binary", binary, *more, "--format=text",
                   "-o", "ours", data)


def profgen(folder, binary, data):
    return measure(folder, "llvm-profgen-19", f"--binary={binary}", f"--perfdata={data}", "--format=text",
                   "--output=theirs")


def agreement(folder):
    report = run("llvm-profdata-19", "overlap", "--sample", folder / "theirs", folder / "ours").stdout
    return float(re.search(r"Whole program profile similarity: ([\d.]+)%", report)[1]) / 100


def typical(costs):
    """Stands for several short runs, of which any one may be disturbed."""
    return Cost(*(median(values) for values in zip(*(asdict(cost).values() for cost in costs))))


def ratios(tops, bottoms, field, scale=1):
    return [scale * getattr(top, field) / getattr(bottom, field) for top, bottom in zip(tops, bottoms)]


def compare(options, name, folder):
    """(branches, costs by converter, figures) of one program."""
    command = COMMANDS[name]()
    chains, contexts = (["-g"], ["--context"]) if name == "contexts" else ([], [])
    binary, data = command[0], recording(options, command, options.branches, *chains)
    long_data = recording(options, command, LONGER * options.branches, *chains) if name != "large" and options.long else None
    # Counting also brings the files into the page cache.
    branches, long_branches = branches_in(options, data), long_data and branches_in(options, long_data)
    ours, raw, theirs, longer = [], [], [], []
    for _ in range(options.rounds):
        if long_data:
            longer.append(convert(options, folder, binary, long_data, *contexts))
        before = [convert(options, folder, binary, data, *contexts) for _ in range(2)]
        theirs.append(profgen(folder, binary, data))
        ours.append(typical([*before, convert(options, folder, binary, data, *contexts)]))
        # Only raw counts can agree with llvm-profgen's, so they are written last.
        raw.append(typical([convert(options, folder, binary, data, *contexts, "--raw-counts") for _ in range(3)]))
    identical = (folder / "ours").read_bytes() == (folder / "theirs").read_bytes()
    figures = [Figure("times as fast", ratios(theirs, ours, "seconds"), "{:.1f}", *SPEEDS[name]),
               Figure("times as fast, with --raw-counts", ratios(theirs, raw, "seconds"), "{:.1f}", *SPEEDS[name]),
               Figure("share of the memory", ratios(ours, theirs, "megabytes"), "{:.1%}", 0.5, 0.25, True)]
    # llvm-profgen misreads the chains that perf prints. tests/cli/convert/test_contexts.py mends them, and compares.
    if not contexts:
        figures += [Figure("overlap", [agreement(folder)], "{:.3%}", 0.995, 1),
                    Figure("identical text (1 is yes)", [int(identical)], "{}", 0, 1)]
    costs = {"llvm-profgen-19": theirs, "hotfeed": ours, "hotfeed --raw-counts": raw}
    if name == "python":
        figures.append(Figure("peak MB", [cost.megabytes for cost in ours], "{:.1f}", PYTHON_MEGABYTES,
                              PYTHON_MEGABYTES, True))
    if long_data:
        costs[f"hotfeed, {long_branches:,} branches"] = longer
        to_tenfold = LONGER * branches / long_branches
        figures += [Figure("ten times as long: time", ratios(longer, ours, "seconds", to_tenfold), "{:.1f}", 11, 10, True),
                    Figure("ten times as long: memory", ratios(longer, ours, "megabytes"), "{:.2f}", 1.3, 1, True)]
    return branches, costs, figures


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=COMMANDS, help="run this program; may be repeated")
    parser.add_argument("--branches", type=int, default=12_000_000, help="in a recording (default: %(default)s)")
    parser.add_argument("--no-long", dest="long", action="store_false", help="leave out the long recording")
    parser.add_argument("--rounds", type=round_count, default=3, help="2 or more (default: %(default)s)")
    parser.add_argument("--jobs", type=int, help="for hotfeed (default: all cores)")
    parser.add_argument("--hotfeed", type=lambda path: Path(path).resolve(), default=ROOT / "build/hotfeed")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    return parser.parse_args()


def main():
    options, results, missed = parse_options(), {}, False
    for name in options.only or COMMANDS:
        with scratch() as folder:
            branches, costs, figures = compare(options, name, Path(folder))
        rows = [[who, *(f"{value:.3f}" for value in asdict(typical(runs)).values())] for who, runs in costs.items()]
        table.show(f"{name}, {branches:,} branches", [["", "seconds", "CPU seconds", "peak MB"], *rows])
        table.show("Paired by round", [["", "median", "range", "floor", "aim", "meets"], *map(Figure.cells, figures)])
        results[name] = {"branches": branches, "costs": costs, "figures": figures}
        missed |= any(figure.verdict() == "MISSED" for figure in figures)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1, default=asdict) + "\n")
    return int(missed)


if __name__ == "__main__":
    run_main(main)
