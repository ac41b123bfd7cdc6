#!/usr/bin/env python3
"""Measures how much faster programs get with hotfeed's profiles, beside instrumented PGO. Use a quiet machine."""

import argparse
import json
import random
import shlex
from pathlib import Path
from statistics import geometric_mean

import builds
import suite
import table
from estimates import estimate, round_count
from shell import Failure, note, run_main, timed
from ways import BASELINE, MARK, WAYS


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--way", action="append", choices=WAYS, help="compare this with plain; may be repeated")
    parser.add_argument("--train-seconds", type=float, default=10, help="(default: %(default)s)")
    parser.add_argument("--run-seconds", type=float, default=0.3, help="of one measuring run (default: %(default)s)")
    parser.add_argument("--rounds", type=round_count, default=15, help="2 or more (default: %(default)s)")
    for name, use in (("flags", "compiler flags for every build"), ("use-flags", "for builds with hotfeed's profile"),
                      ("profile-options", "for 'hotfeed profile'")):
        parser.add_argument(f"--{name}", type=shlex.split, default=[], help=f"{use}, as in --{name}='...'")
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("--build-only", type=Path, metavar="FILE", help="train and build, and list the builds there")
    stage.add_argument("--time-only", type=Path, metavar="FILE", help="time the builds that --build-only listed there")
    return parser.parse_args()


def build_all(programs, ways, options):
    """{(program, way): executable}. Training runs alone, so that no build disturbs it."""
    def build(job):
        program, flags, reads = job
        return program.build(options.compiler, [*options.flags, *flags], reads)

    flags = {way: WAYS[way].training_flags(options) for way in ways}
    distinct = list(dict.fromkeys((program, tuple(flags[way]), ()) for program in programs for way in ways if flags[way]))
    trainees = dict(zip(distinct, builds.in_parallel(build, distinct)))
    jobs = {}
    for program in programs:
        for way in ways:
            recipe = WAYS[way].train(program, trainees.get((program, tuple(flags[way] or ()), ())), options)
            jobs[program.name, way] = (program, recipe.flags, recipe.reads)
    return dict(zip(jobs, builds.in_parallel(build, jobs.values())))


def save_builds(binaries, options):
    listed = [[name, way, str(path)] for (name, way), path in binaries.items()]
    options.build_only.write_text(json.dumps({"compiler": options.compiler, "flags": options.flags, "builds": listed},
                                             indent=1) + "\n")
    note(f"time them with --time-only {options.build_only}")


def load_builds(options):
    """As build_all() returns them. The options take on the compiler and flags that the builds were made with."""
    try:
        saved = json.loads(options.time_only.read_text())
        options.compiler, options.flags = saved["compiler"], saved["flags"]
        return {(name, way): Path(path) for name, way, path in saved["builds"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"cannot read {options.time_only} ({error}); --build-only writes such a file") from None


def measure(programs, ways, binaries, options):
    """For each round, {program: {way: CPU seconds}}. A program's builds run back to back, in shuffled order."""
    arguments = {program.name: program.arguments(binaries[program.name, BASELINE], suite.MEASURING, options.run_seconds)
                 for program in programs}
    answers = {name: timed(binaries[name, BASELINE], *arguments[name]).answer for name in arguments}
    shuffler, rounds = random.Random(0), []
    note(f"timing {options.rounds} rounds")
    for _ in range(options.rounds):
        rounds.append({name: {} for name in arguments})
        for name in arguments:
            for way in shuffler.sample(ways, len(ways)):
                timing = timed(binaries[name, way], *arguments[name])
                if timing.answer != answers[name]:
                    raise Failure(f"{binaries[name, way]} ({way}) answered {timing.answer!r}, not {answers[name]!r}")
                rounds[-1][name][way] = timing.cpu
    return rounds


def speedup(rounds, names, way):
    return geometric_mean(times[name][BASELINE] / times[name][way] for times in rounds for name in names)


def summarize(rounds, names, ways):
    """{row: {way: Estimate}} for one group of programs."""
    def speedups(names):
        return {way: estimate(rounds, lambda rounds: speedup(rounds, names, way)) for way in ways}

    def share(way):
        return estimate(rounds, lambda rounds: (speedup(rounds, names, way) - 1) / (speedup(rounds, names, MARK) - 1))

    rows = {name: speedups([name]) for name in names} | {"geometric mean": speedups(names)}
    if MARK in ways and len(ways) > 1:
        rows["share of the gain"] = {way: share(way) for way in ways if way != MARK}
    return rows


def show(title, rows, ways):
    def cell(row, figure):
        if figure is None:
            return ""
        if row == "share of the gain":
            return f"{figure.value:.0%} ± {figure.margin:.0%}"
        return f"{figure.value:.3f} ± {figure.margin:.3f}"

    table.show(title, [["", *ways], *([row, *(cell(row, figures.get(way)) for way in ways)]
                                      for row, figures in rows.items())])


def main():
    options = parse_options()
    programs = suite.chosen(options)
    rivals = [way for way in WAYS if way != BASELINE and way in (options.way or WAYS)]
    if options.time_only:
        binaries = load_builds(options)
        programs = [program for program in (programs if options.only else suite.PROGRAMS)
                    if (program.name, BASELINE) in binaries]
        if not programs:
            raise Failure(f"{options.time_only} lists no build of these programs")
        rivals = [way for way in rivals if (programs[0].name, way) in binaries]
    if not rivals:
        raise Failure(f"name a way to compare with {BASELINE}")
    if not options.time_only:
        binaries = build_all(programs, [BASELINE, *rivals], options)
    if options.build_only:
        save_builds(binaries, options)
        return
    rounds = measure(programs, [BASELINE, *rivals], binaries, options)

    groups = {"tuning": [program.name for program in programs if not program.held_out],
              "held out": [program.name for program in programs if program.held_out]}
    if all(groups.values()):
        groups["all"] = [program.name for program in programs]
    results = {group: summarize(rounds, names, rivals) for group, names in groups.items() if names}
    print(f"\nSpeedups in CPU time over {' '.join([options.compiler, '-O2', *options.flags])}, with 95% intervals "
          f"from {options.rounds} rounds. All answers are unchanged.")
    for group, rows in results.items():
        show(f"Programs: {group}", {row: rows[row] for row in rows if group != "all" or row not in groups[group]}, rivals)
    if options.json:
        figures = {group: {row: {way: figure._asdict() for way, figure in rows[row].items()} for row in rows}
                   for group, rows in results.items()}
        paths = {program.name: {way: binaries[program.name, way] for way in (BASELINE, *rivals)} for program in programs}
        options.json.write_text(json.dumps({"options": vars(options), "compiler": builds.version(options.compiler),
                                            "results": figures, "binaries": paths, "rounds": rounds},
                                           indent=1, default=str) + "\n")


if __name__ == "__main__":
    run_main(main)
