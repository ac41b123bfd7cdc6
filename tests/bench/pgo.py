#!/usr/bin/env python3
"""Measures how much faster programs get with hotfeed's profiles, beside instrumented PGO. Use a quiet machine."""

import argparse
import json
import os
import queue
import random
import shlex
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path

import builds
import gains
import released
import suite
from build_list import BuildList
from estimates import round_count
from shell import Failure, note, run_main
from turns import cpu_in_turns
from ways import BASELINE, DEFAULT, GCC, USUAL, WAYS, built
from workshop import Workshop


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    released.add_option(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--way", action="append", choices=WAYS,
                        help=f"compare this with plain; may be repeated (default: {', '.join(USUAL[1:])})")
    choice.add_argument("--all-ways", action="store_const", dest="way", const=list(WAYS), help="name every way")
    parser.add_argument("--train-seconds", type=float, default=10, help="(default: %(default)s)")
    parser.add_argument("--run-seconds", type=float, default=0.25, help="of one measuring run (default: %(default)s)")
    parser.add_argument("--rounds", type=round_count, default=10, help="2 or more (default: %(default)s)")
    parser.add_argument("--share-machine", action="store_true",
                        help="keep two cores busy: train beside other work, and time two programs at once")
    for name, use in (("flags", "compiler flags for every build"), ("use-flags", "for builds with hotfeed's profile"),
                      ("profile-options", "for 'hotfeed profile'")):
        parser.add_argument(f"--{name}", type=shlex.split, default=[], help=f"{use}, as in --{name}='...'")
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("--build-only", type=Path, metavar="FILE", help="train and build, and add the builds to this list")
    stage.add_argument("--time-only", type=Path, metavar="FILE", help="time the builds that --build-only listed there")
    return parser.parse_args()


def with_prerequisites(ways):
    needed = {*ways, *(WAYS[way].baseline for way in ways), *(DEFAULT for way in ways if WAYS[way].from_default)}
    return [way for way in WAYS if way in needed]


def build_all(programs, listed, options):
    """Adds to the list. Ways that were named are made afresh, and those that they need only if they are not listed."""
    named, shop, failures = options.way or USUAL, Workshop(options), []
    if not builds.is_clang(options.compiler) and not set(named) <= set(USUAL):
        raise Failure(f"{options.compiler} can only build these ways: {', '.join(USUAL)}")
    training = f"Trained for {options.train_seconds:g} s, {'beside other work' if options.share_machine else 'alone'}."
    listed.trainings = sorted({*listed.trainings, training})
    for program in programs:
        program.files(suite.TRAINING)
        for name, way in WAYS.items():
            if name in named or (way.from_default and DEFAULT in named):
                listed.builds.pop((program.name, name), None)
            elif earlier := listed.builds.get((program.name, name)):
                built(shop, program, name, earlier)
    jobs = [(program, way) for way in with_prerequisites(named) for program in programs]
    with ThreadPoolExecutor(len(jobs)) as pool, closing(shop):
        futures = {pool.submit(built, shop, program, way): (program.name, way) for program, way in jobs}
        for future in as_completed(futures):
            try:
                listed.builds[futures[future]] = future.result()
            except Failure as failure:
                failures.append(", ".join(futures[future]))
                note(f"{failures[-1]}: {failure}")
            if options.build_only:
                listed.save(options.build_only)
    if failures:
        raise Failure(f"could not build: {'; '.join(failures)}")


def measure_program(program, binaries, options, cpu):
    """For each round, {way: CPU seconds}. A first, uncounted round tells how long each build takes."""
    arguments = program.arguments(next(iter(binaries.values())), suite.MEASURING, options.run_seconds)
    shuffler, rounds = random.Random(0), [dict.fromkeys(binaries, 1.0)]
    note(f"timing {program.name}")
    for _ in range(1 + options.rounds):
        commands = {way: [binaries[way], *arguments] for way in shuffler.sample(list(binaries), len(binaries))}
        outcomes = cpu_in_turns(commands, rounds[-1], cpu)
        for way, outcome in outcomes.items():
            if outcome.answer != (right := outcomes[WAYS[way].baseline if way in WAYS else BASELINE].answer):
                raise Failure(f"{binaries[way]} ({way}) answered {outcome.answer!r}, not {right!r}")
        rounds.append({way: outcomes[way].cpu for way in binaries})
    return rounds[2:]


def measure(programs, binaries, options):
    """For each round, {program: {way: CPU seconds}}."""
    free_cpus = queue.SimpleQueue()
    for cpu in sorted(os.sched_getaffinity(0))[-(builds.WORKERS if options.share_machine else 1):]:
        free_cpus.put(cpu)

    def on_a_free_cpu(program):
        cpu = free_cpus.get()
        try:
            return measure_program(program, binaries[program.name], options, cpu)
        finally:
            free_cpus.put(cpu)

    return [dict(zip(binaries, times)) for times in zip(*builds.in_parallel(on_a_free_cpu, programs))]


def report(programs, binaries, rivals, rounds, trainings, options):
    groups = {"tuning": [program.name for program in programs if not program.held_out],
              "held out": [program.name for program in programs if program.held_out]}
    if all(groups.values()):
        groups["all"] = [program.name for program in programs]
    results = {group: gains.summarize(rounds, names, rivals) for group, names in groups.items() if names}
    gcc_rows = f" (gcc rows: {GCC})" if any(WAYS[way].compiler for way in rivals) else ""
    print(f"\nSpeedups in CPU time over {' '.join([options.compiler, '-O2', *options.flags])}{gcc_rows}, with 95% "
          f"intervals from {options.rounds} rounds. All answers are unchanged.")
    print(*trainings, f"Timed {'two programs' if options.share_machine else 'one program'} at a time.")
    for group, rows in results.items():
        gains.show(f"Programs: {group}", {row: rows[row] for row in rows if group != "all" or row not in groups[group]},
                   rivals)
    gains.show_goals(results)
    if options.json:
        figures = {group: {row: {way: figure._asdict() for way, figure in rows[row].items()} for row in rows}
                   for group, rows in results.items()}
        options.json.write_text(json.dumps({"options": vars(options), "compiler": builds.version(options.compiler),
                                            "trainings": trainings, "results": figures, "binaries": binaries,
                                            "rounds": rounds}, indent=1, default=str) + "\n")


def main():
    options = parse_options()
    programs, listed = suite.chosen(options), BuildList(options)
    if options.time_only:
        listed.load(options.time_only)
        vars(options).update(listed.settings)
        programs = [program for program in (programs if options.only else suite.PROGRAMS)
                    if any(name == program.name for name, _ in listed.builds)]
        if not programs:
            raise Failure(f"{options.time_only} lists no build of these programs")
    else:
        if options.build_only:
            listed.resume(options.build_only)
        build_all(programs, listed, options)
    if options.build_only:
        note(f"time them with --time-only {options.build_only}")
        return

    ways = with_prerequisites(options.way or {way for _, way in listed.builds})
    for way in list(ways):
        if lacking := [program.name for program in programs if (program.name, way) not in listed.builds]:
            if options.way or way == WAYS[way].baseline:
                raise Failure(f"{options.time_only} lists no {way} build of {', '.join(lacking)}")
            note(f"leaving out {way}, which is not built for {', '.join(lacking)}")
            ways.remove(way)
    if not (rivals := [way for way in ways if way != WAYS[way].baseline]):
        raise Failure(f"name a way to compare with {BASELINE}")
    binaries = {program.name: {way: listed.builds[program.name, way].binary for way in ways} for program in programs}
    report(programs, binaries, rivals, measure(programs, binaries, options), listed.trainings, options)


if __name__ == "__main__":
    run_main(main)
