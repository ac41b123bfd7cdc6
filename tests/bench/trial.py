"""What lookahead.py measures on one program."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import overlap
import table
from estimates import estimate
from shell import Failure, run, scratch, timed
from suite import TRAINING
from turns import timed_in_turns
from ways import hotfeed_flags

FULL_DEPTH = 256
SLOWDOWN_FLOOR = 0.025


def number(pattern, text):
    """The number that a tool printed at the pattern's group."""
    if not (match := re.search(pattern, text)):
        raise Failure(f"found nothing like '{pattern}' in:\n{text}")
    return float(match[1].replace(",", ""))


@dataclass
class Recording:
    summary: str
    stacks: overlap.Stacks

    def cpu_seconds(self):
        return number(r"of ([\d.]+) s of CPU time", self.summary)


class Trial:
    def __init__(self, program, options):
        self.program, self.options = program, options
        self.binary = program.build(options.compiler, hotfeed_flags(options))
        self.details = {}

    def tell(self, text, **details):
        print(f"{self.program.name}: {text}", flush=True)
        self.details |= details

    @functools.cached_property
    def command(self):
        return [self.binary, *self.program.arguments(self.binary, TRAINING, self.options.seconds)]

    @functools.cached_property
    def listing(self):
        return overlap.Listing(self.binary)

    def recorder(self, output):
        return [self.options.hotfeed, "record", "--source", "software", *self.options.record_options, "-o", output]

    def record(self, command):
        with scratch() as folder:
            output = Path(folder, "perf.data")
            timing = timed(*self.recorder(output), "--verbose", "--", *command)
            self.details["summary"] = timing.messages
            if self.options.explain:
                self.tell(timing.messages.rstrip())
            return Recording(timing.messages, overlap.Stacks(output, self.listing))

    @functools.cached_property
    def recording(self):
        return self.record(self.command)

    def overlap(self, recording=None):
        stacks = (recording or self.recording).stacks
        exact = self.listing.shares(overlap.exact_counts(self.binary, self.program.files(TRAINING)))
        sampled = self.listing.shares(stacks.counts(self.listing))
        if self.options.explain:
            table.show(f"{self.program.name}: where overlap is lost, in {len(stacks.depths):,} stacks", [
                ["", "exact", "sampled", "lost"],
                *([function[:80], *(f"{share:.1%}" for share in shares)]
                  for function, *shares in overlap.misses(self.listing, exact, sampled)[:8])])
        return overlap.overlap(exact, sampled)

    def branches_per_second(self):
        return sum(self.recording.stacks.depths) / self.recording.cpu_seconds()

    def slowdown_beyond_noise(self):
        """The whole recorder's wall-clock time against the bare program's, less the margin of that figure.
        None where the noise is so wide that it would excuse twice the floor."""
        pairs = []
        with scratch() as folder:
            commands = {"bare": self.command, "recorded": [*self.recorder(Path(folder, "perf.data")), "--", *self.command]}
            for pair in range(self.options.pairs):
                pairs.append(timed_in_turns(dict(sorted(commands.items(), reverse=pair % 2 == 1))))
        if len({answer for pair in pairs for _, answer in pair.values()}) != 1:
            raise Failure(f"{self.binary} gave another answer while it was recorded")
        slowdown = estimate(pairs, lambda pairs: geometric_mean(
            pair["recorded"][0] / pair["bare"][0] for pair in pairs) - 1)
        self.tell(f"slowdown {slowdown.value:.1%} ± {slowdown.margin:.1%} (95%, {len(pairs)} pairs)",
                  slowdown=slowdown._asdict())
        beyond_noise = max(0, slowdown.value - slowdown.margin)
        return None if beyond_noise <= SLOWDOWN_FLOOR < slowdown.margin else beyond_noise

    def complete_share(self):
        """Traces with FULL_DEPTH branches or more, or that the recorder saw reach a system call. It also tells the
        stricter share that ran to the recorder's own length."""
        depths = self.recording.stacks.depths
        deep = sum(depth >= FULL_DEPTH for depth in depths) / number(r"traces: ([\d,]+)", self.recording.summary)
        uncut = number(r"full or to a system call: ([\d.]+)%", self.recording.summary) / 100
        self.tell(f"{len(depths):,} stacks; {deep:.2%} have {FULL_DEPTH} branches or more, and {uncut:.2%} were not cut short",
                  deep_share=deep, uncut_share=uncut)
        return max(deep, uncut)

    def branches_per_paused_ms(self):
        return sum(self.recording.stacks.depths) / number(r"paused: ([\d.]+) ms", self.recording.summary)

    def wrong_paths(self):
        """Single-steps traces from random moments. The checker ends the program once it has enough."""
        checker, wanted = self.options.hotfeed.parent / "tests/check_traces", self.options.instructions
        output = run(checker, "-n", wanted, self.binary, 10 ** 9, *self.program.files(TRAINING), statuses=(0, 1))
        check = json.loads(output.stdout)
        self.tell(f"{check['instructions']:,} instructions single-stepped in {check['traces']:,} traces; "
                  f"wrong paths: {check['wrong_paths']}; wrong values: {check['wrong_values']}", check=check)
        if output.returncode:
            self.tell(output.stderr[:3000])
        if check["instructions"] < wanted:
            raise Failure(f"{self.binary} ended before {wanted:,} instructions were checked")
        # A wrong value is a wrong path that no branch happened to take.
        return check["wrong_paths"] + check["wrong_values"]


def short_runs(trial):
    """One recording of a shell that starts the program again and again."""
    once = [trial.binary, 1, *trial.program.files(TRAINING)]
    loop = 'runs=$1; shift; while [ "$((runs -= 1))" -ge 0 ]; do "$@" || exit; done'
    recording = trial.record(["sh", "-c", loop, "sh", trial.options.short_runs, *once])
    milliseconds = 1000 * recording.cpu_seconds() / trial.options.short_runs
    # What one long run loses too is the timer's bias toward the slower phase, and no fault of short processes.
    in_one_run = trial.overlap(trial.record([trial.binary, trial.options.short_runs, *once[2:]]))
    trial.tell(f"{trial.options.short_runs:,} runs of {milliseconds:.0f} ms; the same work in one process overlaps by "
               f"{in_one_run:.1%}", run_milliseconds=milliseconds, overlap_in_one_run=in_one_run)
    trial.details["summary"] = recording.summary
    return trial.overlap(recording)
