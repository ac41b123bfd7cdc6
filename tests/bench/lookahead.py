#!/usr/bin/env python3
"""Measures software branch stacks beside those of the last release: harm, coverage, accuracy and cost.
The status is 1 unless every figure meets its floor. Run it as root, to measure both root and an ordinary user.
Use a quiet machine: load makes traces dearer, so the budget buys fewer and even the overlap falls."""

import argparse
import functools
import json
import shlex
from dataclasses import dataclass
from typing import Callable, NamedTuple

import hard_targets
import released
import slowdown
import suite
import table
from applications import APPLICATIONS
from estimates import round_count
from shell import run_main
from trial import Trial, application_subject, program_subject, short_runs_subject, single_step

RELEASED, THIS = "released", "this"
SLOWDOWN_FLOOR = 0.03
MEETS_AIM, MEETS_FLOOR, MISSED, UNKNOWN = "aim", "floor", "MISSED", "TOO NOISY"


class Line(NamedTuple):
    subject: str
    figures: dict  # by the build's name
    texts: dict
    judged: float | None = None  # what is held against the floor and the aim
    is_too_noisy: bool = False


class Bench:
    """Each method gives the Lines of a row. The two builds take turns on each subject."""

    def __init__(self, options):
        self.options, self.programs = options, suite.chosen(options)

    @functools.cached_property
    def hotfeeds(self):
        return {RELEASED: released.hotfeed(self.options), THIS: self.options.hotfeed}

    def on_hard_targets(self, measure, targets):
        for target in targets:
            for user in hard_targets.USERS:
                yield f"{target}, as {user}", {name: measure(hotfeed, user, target, self.options)
                                               for name, hotfeed in self.hotfeeds.items()}

    def disturbed(self):
        def text(faults, traces):
            return f"{', '.join(f'{count:,} {kind}' for kind, count in faults.items() if count) or 0} in {traces:,} traces"

        for subject, figures in self.on_hard_targets(hard_targets.disturbances, hard_targets.SIGNALLED):
            yield Line(subject, figures, {name: text(*figures[name]) for name in figures}, sum(figures[THIS][0].values()))

    def untraced(self):
        for subject, shares in self.on_hard_targets(hard_targets.untraced_share, hard_targets.SHAPES):
            yield Line(subject, shares, percentages(shares), abs(shares[THIS]))

    def train(self, subjects):
        return {subject.name: {name: Trial(subject, hotfeed, self.options) for name, hotfeed in self.hotfeeds.items()}
                for subject in subjects}

    @functools.cached_property
    def trials(self):
        options = self.options
        if options.train_suite:
            return self.train([program_subject(program, options) for program in self.programs])
        return self.train([application_subject(APPLICATIONS[name], options) for name in options.application or APPLICATIONS])

    def shares(self, measure, trials=None):
        for subject, pair in (trials or self.trials).items():
            shares = {name: measure(trial) for name, trial in pair.items()}
            yield Line(subject, shares, percentages(shares), shares[THIS])

    def complete(self):
        return self.shares(Trial.complete_share)

    def overlap(self):
        return self.shares(Trial.corrected_overlap)

    def raw(self):
        return (line._replace(judged=None) for line in self.shares(Trial.raw_overlap))

    def short(self):
        return self.shares(Trial.corrected_overlap, self.train([short_runs_subject(self.options)]))

    def speed(self):
        for subject, pair in self.trials.items():
            speeds = {name: trial.branches_per_paused_ms() for name, trial in pair.items()}
            ratio = speeds[THIS] / speeds[RELEASED]
            yield Line(subject, speeds, {RELEASED: f"{speeds[RELEASED]:,.0f}",
                                         THIS: f"{speeds[THIS]:,.0f} ({ratio:.2f} times)"}, ratio)

    def slowdown(self):
        def line(subject, timings):
            figures = {name: slowdown.mean_slowdown(timings, name) for name in self.hotfeeds}
            return Line(subject, figures, {name: f"{value:.1%} ± {margin:.1%}" for name, (value, margin) in figures.items()})

        timings = {program.name: slowdown.time_program(program, self.hotfeeds, self.options) for program in self.programs}
        yield from (line(name, [rounds]) for name, rounds in timings.items())
        mean = line("mean", timings.values())
        value, margin = mean.figures[THIS]
        # A margin wider than the floor would excuse twice the floor.
        yield mean._replace(judged=value - margin, is_too_noisy=value - margin <= SLOWDOWN_FLOOR < margin)

    def paths(self):
        for program in self.programs:
            check = single_step(program, self.options)
            wrong = check["wrong_paths"] + check["wrong_values"]  # a wrong value is a wrong path that no branch took
            yield Line(program.name, {THIS: check}, {THIS: f"{wrong:,} in {check['instructions']:,} instructions"}, wrong)


def percentages(shares):
    return {name: f"{share:.1%}" for name, share in shares.items()}


@dataclass
class Row:
    title: str
    measure: Callable  # of a Bench
    form: str = "{:.0%}"  # of the floor and the aim
    floor: float | None = None
    aim: float | None = None
    less_is_better: bool = False

    def verdict(self, line):
        if line.judged is None:
            return ""
        if line.is_too_noisy:
            return UNKNOWN
        return next((name for name, limit in ((MEETS_AIM, self.aim), (MEETS_FLOOR, self.floor))
                     if (line.judged <= limit if self.less_is_better else line.judged >= limit)), MISSED)

    def show(self, lines):
        goals = "" if self.floor is None else f" (floor {self.form.format(self.floor)}, aim {self.form.format(self.aim)})"
        table.show(self.title + goals, [
            ["", released.COMMIT, "this build", "meets" if goals else ""],
            *([line.subject, line.texts.get(RELEASED, ""), line.texts[THIS], self.verdict(line)] for line in lines)])


ROWS = {
    "disturbed": Row("Faults that a target sees among ignored signals", Bench.disturbed, "{}", 0, 0, less_is_better=True),
    "untraced": Row("CPU time without traces", Bench.untraced, floor=0.15, aim=0.05, less_is_better=True),
    "complete": Row("Traces that are whole or reach a system call", Bench.complete, floor=0.85, aim=0.98),
    "overlap": Row("Overlap with callgrind, after corrections", Bench.overlap, floor=0.88, aim=0.97),
    "raw": Row("Overlap of the raw stacks with callgrind", Bench.raw),
    "speed": Row("Branches per paused ms", Bench.speed, "{:g} times", 1.5, 4),
    "short": Row("Overlap with callgrind, over many short runs", Bench.short, floor=0.80, aim=0.95),
    "slowdown": Row(f"Slowdown at --overhead {slowdown.OVERHEAD}; the mean is judged beyond noise", Bench.slowdown,
                    floor=SLOWDOWN_FLOOR, aim=0.02, less_is_better=True),
    "paths": Row("Wrong paths or values, by single-stepping", Bench.paths, "{}", 0, 0, less_is_better=True),
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    released.add_option(parser)
    parser.add_argument("--row", action="append", choices=ROWS,
                        help="measure this; may be repeated. complete, overlap, raw and speed share their training runs")
    trained = parser.add_mutually_exclusive_group()
    trained.add_argument("--application", action="append", choices=APPLICATIONS, help="train only this; may be repeated")
    trained.add_argument("--train-suite", action="store_true", help="train the suite's programs, not the applications")
    for name, kind, default, meaning in (
            ("train-seconds", float, 20, "length of a training run"),
            ("train-overhead", float, 15, "its --overhead, which is that of 'hotfeed profile'"),
            ("seconds", float, 3, "CPU time of a run, for untraced and slowdown"),
            ("signals", int, 100_000, "ignored signals for each target"),
            ("short-runs", int, 1000, "runs of the two-phase program"),
            ("instructions", int, 1_000_000, "single steps in each program"),
            ("rounds", round_count, 4, "runs with and without recording, for the slowdown")):
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{meaning} (default: %(default)s)")
    parser.add_argument("--record-options", type=shlex.split, default=[], help="as in --record-options='--max-pause 2'")
    parser.add_argument("--explain", action="store_true",
                        help="show the summary of each training run, and the functions where overlap is lost")
    return parser.parse_args()


def main():
    options = parse_options()
    bench, results = Bench(options), {}
    for key, row in ROWS.items():
        if key in (options.row or ROWS):
            lines = list(row.measure(bench))
            row.show(lines)
            results[key] = {line.subject: {**line.figures, "meets": row.verdict(line)} for line in lines}
            if options.json:  # after each row, so that a later failure loses nothing
                options.json.write_text(json.dumps({"options": vars(options), "results": results}, indent=1, default=str) + "\n")
    return int(any(line["meets"] in (MISSED, UNKNOWN) for lines in results.values() for line in lines.values()))


if __name__ == "__main__":
    run_main(main)
