"""What lookahead.py measures in one training run of one program."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import overlap
from shell import Failure, note, number, run, scratch
from suite import TRAINING, TWO_PHASES
from ways import hotfeed_flags


@dataclass
class Subject:
    name: str
    binary: Path
    exact_counts: Callable
    record: Callable  # of the recorder's command; gives its summary

    @functools.cached_property
    def listing(self):
        return overlap.Listing(self.binary)

    @functools.cached_property
    def exact_shares(self):
        return self.listing.shares(self.exact_counts())


def application_subject(application, options):
    binary = application.build(options.compiler, hotfeed_flags(options))
    return Subject(application.name, binary, lambda: application.exact_counts(binary),
                   lambda recorder: application.record(binary, recorder, options.train_seconds))


def program_subject(program, options, command=None):
    """command(binary) replaces one long run."""
    binary = program.build(options.compiler, hotfeed_flags(options))
    command = command or (lambda binary: [binary, *program.arguments(binary, TRAINING, options.train_seconds)])
    return Subject(program.name, binary, lambda: overlap.exact_counts(binary, program.files(TRAINING)),
                   lambda recorder: run(*recorder, "--", *command(binary)).stderr)


def short_runs_subject(options):
    """A shell that starts the program again and again."""
    loop = 'runs=$1; shift; while [ "$((runs -= 1))" -ge 0 ]; do "$@" || exit; done'
    return program_subject(TWO_PHASES, options, lambda binary: [
        "sh", "-c", loop, "sh", options.short_runs, binary, 1, *TWO_PHASES.files(TRAINING)])


class Trial:
    """One recording by one build of hotfeed. It lasts as long as this object."""

    def __init__(self, subject, hotfeed, options):
        self.subject, self.hotfeed, self.options, self.folder = subject, hotfeed, options, scratch()
        self.recording = Path(self.folder.name, "perf.data")
        note(f"recording {subject.name} with {hotfeed}")
        self.summary = subject.record([hotfeed, "record", "--source", "software", "--verbose", "--overhead",
                                       options.train_overhead, *options.record_options, "-o", self.recording])
        if options.explain:
            print(self.summary, end="", flush=True)

    def overlap_of(self, counts, kind):
        listing, exact = self.subject.listing, self.subject.exact_shares
        sampled = listing.shares(counts)
        if self.options.explain:
            overlap.show_misses(f"{self.subject.name}, {kind} counts of {self.hotfeed}", listing, exact, sampled)
        return overlap.overlap(exact, sampled)

    def corrected_overlap(self):
        return self.overlap_of(overlap.corrected_counts(self.hotfeed, self.recording, self.subject.binary), "corrected")

    def raw_overlap(self):
        listing = self.subject.listing
        return self.overlap_of(overlap.Stacks(self.recording, listing).counts(listing), "raw")

    def complete_share(self):
        return number(r"full or to a system call: ([\d.]+)%", self.summary) / 100

    def branches_per_paused_ms(self):
        return number(r"per paused ms: ([\d,]+)", self.summary)


def single_step(program, options):
    """check_traces' figures for traces from random moments. It ends the program once it has enough."""
    checker, binary = options.hotfeed.parent / "tests/check_traces", program.build(options.compiler, hotfeed_flags(options))
    output = run(checker, "-n", options.instructions, binary, 10 ** 9, *program.files(TRAINING), statuses=(0, 1))
    if output.returncode:
        note(output.stderr[:3000])
    check = json.loads(output.stdout)
    if check["instructions"] < options.instructions:
        raise Failure(f"{binary} ended before {options.instructions:,} instructions were checked")
    return check
