"""The ways to build a program. Each trains, if it needs to, and returns the flags and files for the final build."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import builds
from shell import cached, note, run, scratch
from suite import TRAINING

# Instrumentation counts exactly, so more repeats of the same work would only scale its profile.
INSTRUMENTED_REPEATS = 20


@dataclass
class Recipe:
    flags: list
    reads: list = field(default_factory=list)


def hotfeed_flags(options, *arguments):
    return run(options.hotfeed, "flags", "--compiler", options.compiler, *arguments).stdout.split()


class Plain:
    def training_flags(self, options):
        """The flags of the build to train, or None."""
        return None

    def train(self, program, binary, options):
        return Recipe([])


class Instrumented:
    def training_flags(self, options):
        return ["-fprofile-generate"]

    def train(self, program, binary, options):
        files, is_clang = program.files(TRAINING), builds.is_clang(options.compiler)

        def make(folder):
            places = {"LLVM_PROFILE_FILE": str(folder / "raw"), "GCOV_PREFIX": str(folder), "GCOV_PREFIX_STRIP": "99"}
            run(binary, INSTRUMENTED_REPEATS, *files, env=os.environ | places)
            if is_clang:
                run(builds.sibling(options.compiler, "llvm-profdata"), "merge", "raw", "-o", "profile", cwd=folder)

        folder = cached(f"{program.name}-counts", [binary, INSTRUMENTED_REPEATS, *files], make)
        if is_clang:
            return Recipe([f"-fprofile-use={folder / 'profile'}"], [folder / "profile"])
        return Recipe(["-fprofile-use", "-Werror=missing-profile"], sorted(folder.glob("*.gcda")))


class Sampled:
    """What a user does: 'hotfeed flags', 'hotfeed profile', 'hotfeed flags --use'. It records afresh every time."""

    def __init__(self, *profile_options):
        self.profile_options = profile_options

    def training_flags(self, options):
        return hotfeed_flags(options)

    def train(self, program, binary, options):
        arguments = program.arguments(binary, TRAINING, options.train_seconds)
        with scratch() as folder:
            fresh = Path(folder, "profile")
            gcc_format = [] if builds.is_clang(options.compiler) else ["--format", "gcc"]
            summary = run(options.hotfeed, "profile", *gcc_format, *self.profile_options, *options.profile_options,
                          "-o", fresh, "--", binary, *arguments).stderr
            profile = cached(f"{program.name}-profile", [fresh], lambda kept: fresh.rename(kept / "profile")) / "profile"
        profile.with_name("summary.txt").write_text(summary)
        note(f"trained {program.name}: " + next((line.strip() for line in summary.splitlines() if "source:" in line), ""))
        return Recipe([*hotfeed_flags(options, "--use", profile), *options.use_flags], [profile])


BASELINE, MARK = "plain", "instrumented"
WAYS = {BASELINE: Plain(), MARK: Instrumented(), "timer": Sampled("--source", "timer"), "default": Sampled()}
