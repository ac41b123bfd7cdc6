"""Targets that a recorder easily disturbs or misses. Each measures itself, so hotfeed's summary is not trusted."""

import json
import shutil
from contextlib import contextmanager

import builds
from shell import SOURCES, Failure, number, run
from users import AS_ORDINARY_USER, IS_ROOT, ordinary_folder

USERS = {"root": [], "user": AS_ORDINARY_USER} if IS_ROOT else {"user": []}
SIGNALLED = {f"{threads} thread{'s' * (threads > 1)}, {kind}": (threads, kind)
             for threads in (1, 3) for kind in ("integer", "floating")}
SHAPES = {"64 busy threads": "busy", "bursts of 0.1 ms": "bursts", "threads of 0.2 ms": "brief",
          "all signals blocked": "blocked"}
SIGNALLED_OVERHEAD = 30
PATIENCE_SECONDS = 120
TIMED_OUT = (124, -9)  # timeout's SIGKILL ends timeout too


def build(name, compiler):
    return builds.build(name, [SOURCES / f"{name}.c"], compiler, ["-O2", "-g", "-D_GNU_SOURCE", "-pthread"])


@contextmanager
def recorded(hotfeed, record_options, user, binary, arguments):
    """The finished recorder and its recording. It runs copies, since an ordinary user may not reach the originals."""
    with ordinary_folder() as folder:
        output = folder / "perf.data"
        yield run("timeout", "-k", 5, PATIENCE_SECONDS, *USERS[user], shutil.copy(hotfeed, folder), "record", "--source",
                  "software", *record_options, "-o", output, "--", shutil.copy(binary, folder), *arguments,
                  cwd=folder, statuses=(0, *TIMED_OUT)), output


def disturbances(hotfeed, user, target, options):
    """{kind of fault: count}, and the number of traces that were taken meanwhile."""
    binary, arguments = build("ignored_signals", options.compiler), [*SIGNALLED[target], options.signals]
    with recorded(hotfeed, ["--overhead", SIGNALLED_OVERHEAD], user, binary, arguments) as (recorder, _):
        if recorder.returncode in TIMED_OUT:
            return {"hangs": 1}, 0
        if not (traces := int(number(r"traces: ([\d,]+)", recorder.stderr))):
            raise Failure(f"{hotfeed} took no trace of {target}, so the run says nothing:\n{recorder.stderr}")
        return json.loads(recorder.stdout)["faults"], traces


def traced_nanoseconds(recording):
    """The CPU time that the branch stacks stand for."""
    samples = run("perf", "script", "--force", "-i", recording, "-F", "period,event").stdout.splitlines()
    return sum(int(period) for period, event in map(str.split, samples) if event == "task-clock:u:")


def untraced_share(hotfeed, user, target, options):
    """Below 0 if the traces claim more time than there was."""
    binary, arguments = build("thread_shapes", options.compiler), [SHAPES[target], options.seconds]
    with recorded(hotfeed, options.record_options, user, binary, arguments) as (recorder, output):
        if recorder.returncode in TIMED_OUT:
            raise Failure(f"{hotfeed} hung on {target}")
        return 1 - traced_nanoseconds(output) / int(recorder.stdout)
