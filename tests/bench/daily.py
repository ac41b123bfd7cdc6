#!/usr/bin/env python3
"""Ten builds of a source that is edited daily, pulled as one and applied to an eleventh: the gain kept of a fresh profile's."""

import argparse
import json
import os
import random
import re
import shutil
from pathlib import Path
from statistics import geometric_mean

import builds
import edits
import suite
import table
from estimates import estimate, round_count
from pgo import measure_program
from shell import SOURCES, Failure, note, run, run_main, scratch
from ways import BASELINE, hotfeed_flags

DAYS, FLOOR, AIM = 10, 0.9, 1.0
# These compile in seconds, and their libraries are headers.
USUAL = ["c_lexer", "truetype", "xml"]
FRESH, MARKED, BARE, OTHER = "fresh", "stored marks", "no marks", "other hotfeed"
NAMED_EDIT_DAY = 4
# Each day, the chance of each edit above any one `if` or `for`.
CHANCES = [(0.03, "/* Why this is so. */\n"), (0.02, "/* Why this is so,\n   at more length. */\n\n"),
           (0.003, edits.CHECK_LINES)]
REMOVED_BLANKS = 0.03
STATEMENT = re.compile(r"(?<=[;{}]\n)(?=[ \t]+(?:if|for) ?\(.*[^\\\n]\n)")


def edit_for_a_day(texts, rng):
    def insertion(_):
        return "".join(lines for chance, lines in CHANCES if rng.random() < chance)

    def blank(match):
        return "" if rng.random() < REMOVED_BLANKS else match[0]

    return {path: re.sub(r"(?<=;\n)\n", blank, STATEMENT.sub(insertion, text)) for path, text in texts.items()}


class Checkout:
    """One program's library, in a folder where it is edited and built."""

    def __init__(self, program, folder, options):
        self.program, self.folder, self.options, self.edit = program, folder, options, edits.EDITS[program.name]
        paths = [Path(self.edit.folder, file) for file in self.edit.files]
        self.texts = {path: edits.TOP_LINES + path.read_text(encoding="latin-1") for path in paths}
        self.rng = random.Random(f"{program.name} {options.seed}")

    def pass_day(self, day):
        self.texts = edit_for_a_day(self.texts, self.rng)
        if day == NAMED_EDIT_DAY:
            self.texts = edits.apply(self.edit, self.texts)
        for path, text in self.texts.items():
            copy = self.folder / "include" / path.relative_to("/usr/include")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text, encoding="latin-1")

    def flags(self, *arguments, hotfeed=None):
        return hotfeed_flags(self.options, *arguments, hotfeed=hotfeed)

    def build(self, name, flags):
        driver, binary = SOURCES / self.program.driver, self.folder / name / self.program.name
        compiler = builds.cxx_driver(self.options.compiler) if driver.suffix == ".cpp" else self.options.compiler
        binary.parent.mkdir()
        run(compiler, "-O2", "-DNDEBUG", "-w", f"-I{self.folder / 'include'}", *flags, driver, "-lm", "-o", binary)
        return binary

    def record(self, store, binary, arguments):
        run(self.options.hotfeed, "agent", "--store", self.folder / store, "--spool", self.folder / "spool",
            "--service", "app", "--overhead", 20, "--", binary, *arguments)

    def flags_with_pull(self, store, hotfeed=None):
        profile = self.folder / f"{store}{'-other' if hotfeed else ''}.prof"
        gcc_format = [] if builds.is_clang(self.options.compiler) else ["--format", "gcc"]
        report = run(hotfeed or self.options.hotfeed, "pull", "--store", self.folder / store, *gcc_format, "-o", profile, "app")
        profile.with_suffix(".txt").write_text(report.stderr)
        return self.flags("--use", profile, hotfeed=hotfeed)


def make_builds(program, folder, options):
    """Leaves the eleventh build of each way in the folder. Both stores hold the same windows, and the fresh profile has as many."""
    checkout, arguments = Checkout(program, folder, options), None
    for day in range(DAYS):
        note(f"{program.name}: day {day + 1}")
        checkout.pass_day(day)
        binary = checkout.build(f"day-{day + 1}", checkout.flags_with_pull("bare") if day and options.with_profiles
                                else checkout.flags())
        arguments = arguments or program.arguments(binary, suite.TRAINING, options.train_seconds)
        run(options.hotfeed, "store", "add-binary", "--store", folder / "marked", binary)
        checkout.record("bare", binary, arguments)
    shutil.copytree(folder / "bare/windows", folder / "marked/windows")
    checkout.pass_day(DAYS)
    binary = checkout.build("last", checkout.flags())
    edits.check_applied(program.name, binary)
    checkout.record("fresh", binary, [DAYS * arguments[0], *arguments[1:]])
    flags = {BASELINE: [], FRESH: checkout.flags_with_pull("fresh"), MARKED: checkout.flags_with_pull("marked"),
             BARE: checkout.flags_with_pull("bare")}
    if options.other:
        flags[OTHER] = checkout.flags_with_pull("bare", options.other)
    for way, own in flags.items():
        checkout.build(f"with-{way}", own)


def report(rounds, names, ways):
    """Returns the lower part of the gain that is kept, with stored marks or without."""
    def speedup(rounds, names, way):
        return geometric_mean(times[name][BASELINE] / times[name][way] for times in rounds for name in names)

    def kept(way):
        return estimate(rounds, lambda rounds: (speedup(rounds, names, way) - 1) / (speedup(rounds, names, FRESH) - 1))

    def row(title, names):
        figures = [estimate(rounds, lambda rounds, way=way: speedup(rounds, names, way)) for way in ways]
        return [title, *(f"{figure.value:.3f} ± {figure.margin:.3f}" for figure in figures)]

    table.show(f"Speedups over plain, with 95% intervals from {len(rounds)} rounds (floor {FLOOR:.0%} kept, aim {AIM:.0%})",
               [["", *ways], *(row(name, [name]) for name in names), row("geometric mean", names),
                ["gain kept", "", *(f"{kept(way).value:.0%} ± {kept(way).margin:.0%}" for way in ways[1:])]])
    return min(kept(MARKED).value, kept(BARE).value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--train-seconds", type=float, default=1, help="of each day's build (default: %(default)s)")
    parser.add_argument("--run-seconds", type=float, default=0.2, help="of one measuring run (default: %(default)s)")
    parser.add_argument("--rounds", type=round_count, default=10, help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the edits")
    parser.add_argument("--with-profiles", action="store_true", help="build each day with what the days before gave")
    parser.add_argument("--other", type=Path, metavar="HOTFEED", help="also pull with this one, such as the last release")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build there, and use the builds that it has")
    parser.add_argument("--build-only", action="store_true", help="with --keep")
    options = parser.parse_args()
    programs = [program for program in suite.PROGRAMS if program.name in (options.only or USUAL)]
    if any(program.library for program in programs):
        raise Failure("only programs whose library is in headers can be edited daily")
    with scratch() as temporary:
        binaries = {}
        for program in programs:
            folder = Path(options.keep or temporary, program.name).resolve()
            if not (folder / f"with-{BARE}" / program.name).exists():
                folder.mkdir(parents=True)
                make_builds(program, folder, options)
            binaries[program.name] = {way: path for way in (BASELINE, FRESH, MARKED, BARE, OTHER)
                                      if (path := folder / f"with-{way}" / program.name).exists()}
        if options.build_only:
            return 0
        times = [measure_program(program, binaries[program.name], options, max(os.sched_getaffinity(0))) for program in programs]
    rounds = [dict(zip(binaries, each)) for each in zip(*times)]
    if options.json:
        options.json.write_text(json.dumps(rounds, indent=1) + "\n")
    return int(report(rounds, list(binaries), list(binaries[programs[0].name])[1:]) < FLOOR)


if __name__ == "__main__":
    run_main(main)
