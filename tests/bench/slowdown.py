"""How much longer programs take while they are recorded, the recorder's start and finish included."""

from pathlib import Path
from statistics import geometric_mean

from estimates import estimate
from shell import Failure, note, scratch
from suite import TRAINING
from turns import timed_in_turns
from ways import hotfeed_flags

OVERHEAD = 2
BARE = "bare"


def time_program(program, hotfeeds, options):
    """For each round, {BARE or the name of a hotfeed: wall-clock seconds}."""
    note(f"timing {program.name}")
    binary = program.build(options.compiler, hotfeed_flags(options))
    command, rounds = [binary, *program.arguments(binary, TRAINING, options.seconds)], []
    with scratch() as folder:
        commands = [(BARE, command)] + [
            (name, [hotfeed, "record", "--source", "software", "--overhead", OVERHEAD, *options.record_options,
                    "-o", Path(folder, name), "--", *command]) for name, hotfeed in hotfeeds.items()]
        for _ in range(options.rounds):
            rounds.append(timed_in_turns(dict(commands)))
            commands.append(commands.pop(0))
    if len({answer for outcomes in rounds for _, answer in outcomes.values()}) != 1:
        raise Failure(f"{binary} gave another answer while it was recorded")
    return [{name: seconds for name, (seconds, _) in outcomes.items()} for outcomes in rounds]


def mean_slowdown(timings, name):
    """An Estimate over the programs whose rounds time_program() gave."""
    return estimate(list(zip(*timings)), lambda rounds: geometric_mean(
        seconds[name] / seconds[BARE] for programs in rounds for seconds in programs) - 1)
