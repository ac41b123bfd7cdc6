#!/usr/bin/env python3
"""Measures how much faster whole applications get with hotfeed, beside instrumented PGO. Use a quiet machine."""

import argparse
import json
import os
import queue
import random
import shlex
import shutil
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path

import builds
import debian
import whole_gains
from build_list import BuildList
from estimates import round_count
from exercises import SUBJECTS, UNTRAINED, Subject
from shell import CACHE, ROOT, Failure, note, number, run, run_main
from turns import cpu_in_turns
from users import ordinary_folder
from ways import BASELINE
from whole_ways import WAYS, Job
from workshop import Workshop

Times = dict[str, float]  # CPU seconds, by way


def parse_options() -> Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", nargs="?", choices=("build", "time"), help="(default: both)")
    parser.add_argument("--only", action="append", choices=SUBJECTS, help="this application; may be repeated")
    parser.add_argument("--way", action="append", help=f"may be repeated: {', '.join(WAYS)}, or a name for a variant "
                                                       "(default: all; to time, all that are listed)")
    parser.add_argument("--list", type=Path, default=CACHE / "whole-builds.json", metavar="FILE",
                        help="where builds wait to be timed; named ways are made afresh (default: %(default)s)")
    parser.add_argument("--compiler", default="clang-19", help="(default: %(default)s)")
    parser.add_argument("--hotfeed", type=lambda path: Path(path).resolve(), default=ROOT / "build/hotfeed")
    parser.add_argument("--rounds", type=round_count, default=10, help="2 or more (default: %(default)s)")
    parser.add_argument("--trained-only", action="store_true", help="do not time the work that the training never ran")
    parser.add_argument("--agent-seconds", type=int, default=600, help="(default: %(default)s)")
    parser.add_argument("--share-machine", action="store_true",
                        help="keep two cores busy: train beside other work, and time two applications at once")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    for name, use in (("flags", "compiler flags for every build"), ("use-flags", "for a variant's release build"),
                      ("flags-options", "for 'hotfeed flags', in a variant's training build"),
                      ("profile-options", "for a variant's 'hotfeed profile'"),
                      ("convert-options", "for a variant that converts the default's recording")):
        parser.add_argument(f"--{name}", type=shlex.split, default=[], help=f"{use}, as in --{name}='...'")
    return parser.parse_args()


def build_all(subjects: list[Subject], options: Namespace) -> None:
    shop, named, failures = Workshop(options), options.way or list(WAYS), []
    listed = BuildList(options)
    listed.resume(options.list)
    for (name, way), build in listed.builds.items():
        if way not in named:
            Job(shop, SUBJECTS[name]).built(way, build)
    jobs = [(subject, way) for way in dict.fromkeys([BASELINE, *named]) for subject in subjects
            if subject.name in (way in WAYS and WAYS[way].only or SUBJECTS)]
    with ThreadPoolExecutor(len(jobs)) as pool, closing(shop):
        futures = {pool.submit(Job(shop, subject).built, way): (subject.name, way) for subject, way in jobs}
        for future in as_completed(futures):
            try:
                listed.add(options.list, futures[future], future.result())
            except Failure as failure:
                failures.append(", ".join(futures[future]))
                note(f"{failures[-1]}: {failure}")
    if failures:
        raise Failure(f"could not build: {'; '.join(failures)}")


def time_round(subject: Subject, purpose: str, binaries: dict[str, Path], pace: Times, cpu: int) -> tuple[Times, Times]:
    """The times of the builds, and those of the commands that took turns: for a server, its clients."""
    with ExitStack() as stack:
        exercises = {}
        for way, binary in binaries.items():
            # Where a file's pages lie in memory moves its speed by a percent or two, so each round has new ones.
            copy = shutil.copy(binary, debian.new_home(binary, stack.enter_context(ordinary_folder())))
            exercises[way] = stack.enter_context(subject.exercise(Path(copy), purpose))
        servers = {way: stack.enter_context(exercise.serving()) for way, exercise in exercises.items() if exercise.load}
        outcomes = cpu_in_turns({way: exercise.load or exercise.command for way, exercise in exercises.items()}, pace, cpu)
    for way, outcome in outcomes.items():
        if not servers and subject.answer(outcome.answer) != subject.answer(outcomes[BASELINE].answer):
            raise Failure(f"{binaries[way]} ({way}) answered otherwise than the plain build")
    return {way: (servers or outcomes)[way].cpu for way in binaries}, {way: outcomes[way].cpu for way in binaries}


def time_all(binaries: dict[str, dict[str, Path]], options: Namespace) -> list[dict[str, Times]]:
    """For each round, the times by 'application purpose'."""
    free_cpus: queue.SimpleQueue[int] = queue.SimpleQueue()
    for cpu in sorted(os.sched_getaffinity(0))[-(builds.WORKERS if options.share_machine else 1):]:
        free_cpus.put(cpu)

    def time_work(work: str) -> list[Times]:
        (name, purpose), cpu, shuffler = work.split(), free_cpus.get(), random.Random(0)
        rounds, pace = [], dict.fromkeys(binaries[name], 1.0)
        try:
            os.sched_setaffinity(0, {cpu})  # of this thread, and so of the servers
            note(f"timing {work}")
            for _ in range(1 + options.rounds):  # the first only sets the pace
                order = dict(shuffler.sample(list(binaries[name].items()), len(pace)))
                times, pace = time_round(SUBJECTS[name], purpose, order, pace, cpu)
                rounds.append(times)
            return rounds[1:]
        finally:
            free_cpus.put(cpu)

    works = [f"{name} {purpose}" for name in binaries
             for purpose in (*SUBJECTS[name].measured, *([] if options.trained_only else [UNTRAINED]))]
    return [dict(zip(works, times)) for times in zip(*builds.in_parallel(time_work, works))]


def code_size(binary: Path) -> float:
    """With the section in which BOLT leaves the old code, since what it did not move runs from there."""
    lines = run("size", "-A", binary).stdout.splitlines()
    return sum(number(r" (\d+)", line) for line in lines if line.startswith((".text", ".bolt.org.text")))


def main() -> int:
    options = parse_options()
    subjects = [SUBJECTS[name] for name in options.only or SUBJECTS]
    if options.action != "time":
        build_all(subjects, options)
    if options.action == "build":
        return 0
    listed = BuildList(options)
    listed.load(options.list)
    binaries = {subject.name: {way: build.binary for (name, way), build in listed.builds.items()
                               if name == subject.name and (not options.way or way in (BASELINE, *options.way))}
                for subject in subjects}
    if not (binaries := {name: ways for name, ways in binaries.items() if len(ways) > 1}):
        raise Failure(f"{options.list} lists nothing to compare with {BASELINE}")
    rounds = time_all(binaries, options)
    sizes = {name: {way: code_size(binary) for way, binary in ways.items()} for name, ways in binaries.items()}
    results = whole_gains.Results(rounds, sizes)
    print(f"\nOver {shlex.join([listed.settings['compiler'], '-O2', *listed.settings['flags']])}, in CPU time, with 95% "
          f"intervals from {options.rounds} rounds.")
    all_hold = results.show()
    if options.json:
        options.json.write_text(json.dumps({**listed.settings, "rounds": rounds, "sizes": sizes}, indent=1) + "\n")
    return int(not all_hold)


if __name__ == "__main__":
    run_main(main)
