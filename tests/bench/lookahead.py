#!/usr/bin/env python3
"""Measures software branch stacks: accuracy, yield and cost. The status is 1 unless every figure meets its floor.
Use a quiet machine: load makes stops dearer, so the budget buys fewer traces and even the overlap falls."""

import argparse
import json
import shlex
from dataclasses import dataclass
from statistics import fmean
from typing import Callable

import builds
import suite
import table
from estimates import round_count
from shell import run_main
from trial import SLOWDOWN_FLOOR, Trial, short_runs


@dataclass
class Row:
    title: str
    measure: Callable  # of a Trial
    form: str
    floor: float
    aim: float
    less_is_better: bool = False
    mean_floor: float = None

    def meets(self, value, limit):
        return value <= limit if self.less_is_better else value >= limit

    def text(self, value):
        return "too noisy" if value is None else self.form.format(value)

    def verdict(self, values):
        if None in values:
            return "UNKNOWN"
        if self.mean_floor and not self.meets(fmean(values), self.mean_floor):
            return "MISSED"
        return next((name for name, limit in (("aim", self.aim), ("floor", self.floor))
                     if all(self.meets(value, limit) for value in values)), "MISSED")


ROWS = {
    "paths": Row("wrong paths or values", Trial.wrong_paths, "{:,.0f}", 0, 0, less_is_better=True),
    "complete": Row("traces full or at a system call", Trial.complete_share, "{:.2%}", 0.98, 0.999),
    "overlap": Row("overlap with callgrind", Trial.overlap, "{:.1%}", 0.80, 0.97, mean_floor=0.90),
    "short": Row("overlap, many short runs", short_runs, "{:.1%}", 0.80, 0.95),
    "speed": Row("branches per paused ms", Trial.branches_per_paused_ms, "{:,.0f}", 2000, 5000),
    "rate": Row("branches per second", Trial.branches_per_second, "{:,.0f}", 35000, 100000),
    "slowdown": Row("slowdown beyond noise", Trial.slowdown_beyond_noise, "{:.1%}", SLOWDOWN_FLOOR, 0.02,
                    less_is_better=True),
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--row", action="append", choices=ROWS, help="measure this; may be repeated")
    for name, kind, default, meaning in (
            ("seconds", float, 4, "length of a recording"),
            ("short-runs", int, 1000, "runs of the two-phase program"),
            ("instructions", int, 1_000_000, "single steps in each program"),
            ("pairs", round_count, 5, "runs with and without recording, for the slowdown")):
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: %(default)s)")
    parser.add_argument("--record-options", type=shlex.split, default=[], help="as in --record-options='--overhead 5'")
    parser.add_argument("--explain", action="store_true",
                        help="show the recorder's summary, and the functions where overlap is lost")
    return parser.parse_args()


def show(results, names):
    lines = [["", *names, "mean", "floor", "aim", "meets"]]
    for key, figures in results.items():
        row = ROWS[key]
        text, values = row.text, list(figures.values())
        floor = f"mean {row.mean_floor:.0%}, each {row.floor:.0%}" if row.mean_floor else text(row.floor)
        lines.append([row.title, *(text(figures[name]) if name in figures else "" for name in names),
                      "" if None in values else text(fmean(values)), floor, text(row.aim), row.verdict(values)])
    table.show("Software branch stacks", lines)


def main():
    options = parse_options()
    keys = [key for key in ROWS if key in (options.row or ROWS) and (key != "short" or options.row or not options.only)]
    programs = suite.chosen(options) if keys != ["short"] else []
    trials = builds.in_parallel(lambda program: Trial(program, options), programs)
    short = [Trial(suite.TWO_PHASES, options)] if "short" in keys else []
    results = {key: {trial.program.name: ROWS[key].measure(trial) for trial in (short if key == "short" else trials)}
               for key in keys}
    show(results, [program.name for program in programs])
    if options.json:
        details = {trial.program.name: trial.details for trial in trials + short}
        options.json.write_text(json.dumps({"options": vars(options), "results": results, "details": details},
                                           indent=1, default=str) + "\n")
    return int(any(ROWS[key].verdict(figures.values()) not in ("floor", "aim") for key, figures in results.items()))


if __name__ == "__main__":
    run_main(main)
