"""The ways to build a program. Each is a function of a Job, and returns a Build."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

import builds
import edits
import exact
import released
from shell import cached, run
from suite import TRAINING, Program
from workshop import Workshop

# Instrumentation counts exactly, so more repeats of the same work would only scale its profile.
INSTRUMENTED_REPEATS = 20
BOLT_OPTIONS = ["-reorder-blocks=ext-tsp", "-split-functions", "-reorder-functions=cdsort"]
BASELINE, MARK, DEFAULT, RELEASED, GCC = "plain", "instrumented", "default", "released", "gcc-12"


class Build(NamedTuple):
    binary: Path
    profile: Path | None = None


def hotfeed_flags(options, *arguments, compiler=None, hotfeed=None):
    return run(hotfeed or options.hotfeed, "flags", "--compiler", compiler or options.compiler, *arguments).stdout.split()


@dataclass
class Job:
    """One program and one compiler, with the steps that a user takes."""
    shop: Workshop
    program: Program
    compiler: str
    hotfeed: Path

    def build(self, flags, reads=()):
        return self.shop.build(self.program, self.compiler, flags, reads)

    def flags(self, *arguments):
        return hotfeed_flags(self.shop.options, *arguments, compiler=self.compiler, hotfeed=self.hotfeed)

    def training_build(self):
        return self.build(self.flags())

    def profile(self, binary, *profile_options):
        gcc_format = [] if builds.is_clang(self.compiler) else ["--format", "gcc"]
        return self.shop.profile(self.hotfeed, self.program, binary, *gcc_format, *profile_options,
                                 *self.shop.options.profile_options)

    def build_with(self, profile, *flags_options, more_flags=()):
        flags = self.flags("--use", profile, *flags_options)
        used = [Path(flag.partition("=")[2]) for flag in flags if flag.startswith(("-fprofile-sample-use=", "-fauto-profile="))]
        return Build(self.build([*flags, *self.shop.options.use_flags, *more_flags], used), profile)

    def default(self):
        return built(self.shop, self.program, DEFAULT)


def plain(job):
    return Build(job.build([]))


def instrumented(job):
    binary, files, is_clang = job.build(["-fprofile-generate"]), job.program.files(TRAINING), builds.is_clang(job.compiler)

    def make(folder):
        places = {"LLVM_PROFILE_FILE": str(folder / "raw"), "GCOV_PREFIX": str(folder), "GCOV_PREFIX_STRIP": "99"}
        run(binary, INSTRUMENTED_REPEATS, *files, env=os.environ | places)
        if is_clang:
            run(builds.sibling(job.compiler, "llvm-profdata"), "merge", "raw", "-o", "profile", cwd=folder)

    with job.shop.cores():
        folder = cached(f"{job.program.name}-counts", [binary, INSTRUMENTED_REPEATS, *files], make)
    if is_clang:
        return Build(job.build([f"-fprofile-use={folder / 'profile'}"], [folder / "profile"]))
    return Build(job.build(["-fprofile-use", "-Werror=missing-profile"], sorted(folder.glob("*.gcda"))))


def timer(job):
    return job.build_with(job.profile(job.training_build(), "--source", "timer"))


def default(job):
    # The relocations are never loaded. Keeping them saves the bolt way a compilation.
    return job.build_with(job.profile(job.training_build()), more_flags=["-Wl,--emit-relocs"])


def trained_apart(job):
    return job.build_with(job.profile(job.build(job.flags("--training"))))


def last_release(job):
    job = replace(job, hotfeed=job.shop.once("released hotfeed", lambda: released.hotfeed(job.shop.options)))
    return job.build_with(job.shop.profile(job.hotfeed, job.program, job.training_build()))


def edited_plain(job):
    return Build(job.build(edits.overlay_flags(job.program.name)))


def edited(job, flags_options=()):
    build = job.build_with(job.default().profile, *edits.source_maps(job.program.name), *flags_options,
                           more_flags=edits.overlay_flags(job.program.name))
    edits.check_applied(job.program.name, build.binary)
    return build


def third_round(job):
    second = job.build_with(job.profile(job.default().binary))
    return job.build_with(job.profile(second.binary))


def exact_counts(job):
    binary = job.training_build()
    with job.shop.cores():
        profile = exact.profile(binary, job.program.files(TRAINING))
    return job.build_with(profile)


def bolt(job):
    binary = job.default().binary
    profile = job.shop.profile(job.hotfeed, job.program, binary, "--format", "bolt")
    with job.shop.cores():
        folder = cached(f"{job.program.name}-bolt", [binary, profile, BOLT_OPTIONS], lambda folder: run(
            "llvm-bolt-19", binary, "-o", folder / binary.name, "-data", profile, *BOLT_OPTIONS))
    return Build(folder / binary.name, profile)


class Way(NamedTuple):
    make: Callable
    mark: str | None = None  # its gain is given as a part of this way's
    baseline: str = BASELINE
    compiler: str | None = None  # in place of --compiler
    from_default: bool = False  # starts from the default way's profile or build


WAYS = {
    BASELINE: Way(plain),
    MARK: Way(instrumented),
    "timer": Way(timer, MARK),
    DEFAULT: Way(default, MARK),
    "training": Way(trained_apart, MARK),
    RELEASED: Way(last_release, MARK),
    "exact": Way(exact_counts, MARK),
    "bolt": Way(bolt, MARK, from_default=True),
    "third-round": Way(third_round, DEFAULT, from_default=True),
    "edited": Way(edited, DEFAULT, from_default=True),
    "edited-ignored": Way(partial(edited, flags_options=["--ignore-edits"]), DEFAULT, from_default=True),
    "edited-stale": Way(partial(edited, flags_options=["--ignore-edits", "--stale"]), DEFAULT, from_default=True),
    "edited-plain": Way(edited_plain),
    "gcc-plain": Way(plain, None, "gcc-plain", GCC),
    "gcc-instrumented": Way(instrumented, None, "gcc-plain", GCC),
    "gcc-default": Way(default, "gcc-instrumented", "gcc-plain", GCC),
}
USUAL = [BASELINE, MARK, "timer", DEFAULT]


def built(shop, program, name, earlier=None):
    """The way's Build, made once in a workshop. An earlier Build stands in for it from then on."""
    way = WAYS[name]
    job = Job(shop, program, way.compiler or shop.options.compiler, shop.options.hotfeed)
    return shop.once(("way", program.name, name), lambda: earlier or way.make(job))
