"""A program under the software source must not notice it. The programs in tests/programs/unnoticed check themselves."""

import contextlib
import json
import os
import random
import re
import signal
import time
import types
from pathlib import Path

import pytest
from support import HOTFEED, PROGRAMS, hotfeed, ordinary_user, run, started, wait_until

SOFTWARE = ("record", "--source", "software", "--overhead", "30")
CPU_SECONDS = 0.3
ENOUGH_TRACES = 30
MOST_ATTEMPTS = 100

SCENARIOS = [
    "results",
    "memory",
    "waits",
    "waits-with-ignored-signals",
    "alone-with-ignored-signals",
    "parents-and-waiters",
    "all-blocked",
    "trace-me",
    "transfers",
    "locks",
    "raise",
    "thread-kill",
    "queued",
    "own-urgent",
    "late-handler",
    "late-block",
    "signalfd",
    "faults",
    "children",
    "thread-exits",
    "sudden-ends",
    "thread-exec",
    "job-control",
]


@pytest.fixture(scope="module", name="program")
def program_fixture(tmp_path_factory):
    path = tmp_path_factory.mktemp("unnoticed") / "unnoticed"
    run("cc", "-O2", "-pthread", *sorted((PROGRAMS / "unnoticed").glob("*.c")), "-o", path)
    return path


@pytest.fixture(name="data")
def data_fixture(tmp_path):
    return tmp_path / "perf.data"


@contextlib.contextmanager
def endless(program, scenario):
    with started(program, scenario, 0) as target:
        assert target.stdout.readline() == "ready\n"
        yield target


@contextlib.contextmanager
def attached(target, data):
    # In a process group of its own, which is not orphaned, so that SIGTSTP works as it does under a shell.
    with started(HOTFEED, *SOFTWARE, "-o", data, "-p", target.pid, preexec_fn=os.setpgrp) as recorder:
        assert any("press Ctrl-C" in line for line in recorder.stderr)
        yield recorder


def verdict(target):
    target.terminate()
    output, errors = target.communicate(timeout=60)
    return output + errors


def traces(data):
    events = json.loads(hotfeed("inspect", "--json", data).stdout)["events"]
    return sum(event["samples"] for event in events if event["branch_entries"])


def finish(recorder, data):
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=60) == 0, recorder.stderr.read()
    return traces(data)


def repeat_until_well_traced(attempt):
    """Without traces a test would pass for no reason, and a loaded machine gives fewer. Every attempt must pass."""
    total = 0
    for _ in range(MOST_ATTEMPTS):
        total += attempt()
        if total >= ENOUGH_TRACES:
            return
    pytest.fail(f"only {total} traces were taken")


def thread_fields(process, name):
    """The values that a field of /proc/PID/status has among the threads of a process."""
    values = set()
    for path in Path(f"/proc/{process.pid}/task").glob("*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            values.add(re.search(rf"^{name}:\s*(\S+)", path.read_text(), re.M)[1])
    return values


def is_traced(process):
    return thread_fields(process, "TracerPid") != {"0"}


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(process, seconds):
    goal = cpu_seconds(process) + seconds
    wait_until(lambda: cpu_seconds(process) >= goal, pause=0.01)


def next_change(process):
    """Waits until a child stops or continues, as a shell does."""
    change = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WCONTINUED)
    return change.si_code, change.si_status


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_recorded_program_is_undisturbed(program, data, scenario):
    def attempt():
        result = hotfeed(*SOFTWARE, "-o", data, "--", program, scenario, CPU_SECONDS, status=None, timeout=60)
        assert (result.stdout, result.returncode) == ("undisturbed\n", 0), result.stderr
        return traces(data)

    repeat_until_well_traced(attempt)


@pytest.mark.parametrize("scenario", ["waits-with-ignored-signals", "alone-with-ignored-signals", "parents-and-waiters"])
def test_stops_by_an_ordinary_user_go_unnoticed(program, scenario):
    """Without real-time priority, a hold can be lost at any moment."""
    def attempt():
        result = run(recorder, *SOFTWARE, "--verbose", "--", target, scenario, CPU_SECONDS, status=None, **options)
        assert (result.stdout, result.returncode) == ("undisturbed\n", 0), result.stderr
        return int(re.search(r"stops by ptrace: (\d+)", result.stderr)[1])

    with ordinary_user(HOTFEED, program) as (options, recorder, target):
        repeat_until_well_traced(attempt)


@pytest.mark.parametrize(
    ("scenario", "faults"),
    [
        ("waits", ["epoll_wait was interrupted", "sigtimedwait was interrupted"]),
        ("transfers", ["short write", "short MSG_WAITALL read"]),
    ],
)
def test_the_program_does_notice_a_debugger(program, tmp_path, scenario, faults):
    run("cc", PROGRAMS / "interrupter.c", "-o", tmp_path / "interrupter")
    with endless(program, scenario) as target:
        run(tmp_path / "interrupter", target.pid)
        output = verdict(target)
    assert all(fault in output for fault in faults), output


def test_attaching_and_leaving_go_unnoticed(program, data):
    def attempt():
        with attached(target, data) as recorder:
            let_run(target, CPU_SECONDS)
            return finish(recorder, data)

    with endless(program, "mixture") as target:
        repeat_until_well_traced(attempt)
        assert not is_traced(target)
        assert verdict(target) == "undisturbed\n"


def test_the_target_outlives_killed_recorders(program, data):
    moments = random.Random(3)
    with endless(program, "mixture") as target:
        for attempt in range(15):
            with attached(target, data) as recorder:
                # A third of the kills may come before the first trace, and a third aim at a thread that is held.
                if attempt % 3:
                    wait_until(lambda: is_traced(target), pause=0)
                time.sleep(moments.uniform(0, 0.02))
                if attempt % 3 == 2:
                    wait_until(lambda: "t" in thread_fields(target, "State"), pause=0)
                recorder.kill()
                recorder.wait()
            wait_until(lambda: not is_traced(target))
            assert not thread_fields(target, "State") & {"t", "T"}
        assert verdict(target) == "undisturbed\n"


def test_a_launched_command_outlives_its_killed_recorder(program, data):
    with started(HOTFEED, *SOFTWARE, "-o", data, "--", program, "mixture", 0) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()
        (pid,) = [int(word) for word in children.split() if Path(f"/proc/{word}/exe").resolve() == program]
        target = types.SimpleNamespace(pid=pid)
        try:
            let_run(target, 0.1)
            wait_until(lambda: is_traced(target), pause=0)
            recorder.kill()
            recorder.wait()
            let_run(target, 0.1)
        finally:
            os.kill(pid, signal.SIGTERM)
        assert recorder.stdout.readline() == "undisturbed\n"


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGTTOU])
def test_a_suspended_recorder_holds_no_thread(program, data, stop):
    with endless(program, "mixture") as target, attached(target, data) as recorder:
        for _ in range(6):
            wait_until(lambda: is_traced(target), pause=0)
            recorder.send_signal(stop)
            assert next_change(recorder) == (os.CLD_STOPPED, stop)
            assert not is_traced(target)
            recorder.send_signal(signal.SIGCONT)
            assert next_change(recorder) == (os.CLD_CONTINUED, signal.SIGCONT)
        finish(recorder, data)
        assert verdict(target) == "undisturbed\n"


def test_a_stopped_target_stays_stopped(program, data):
    with endless(program, "locks") as target:
        with attached(target, data) as recorder:
            for _ in range(10):
                wait_until(lambda: is_traced(target), pause=0)
                target.send_signal(signal.SIGSTOP)
                assert next_change(target) == (os.CLD_STOPPED, signal.SIGSTOP)
                target.send_signal(signal.SIGCONT)
                assert next_change(target) == (os.CLD_CONTINUED, signal.SIGCONT)
            wait_until(lambda: is_traced(target), pause=0)
            target.send_signal(signal.SIGSTOP)
            assert next_change(target) == (os.CLD_STOPPED, signal.SIGSTOP)
            finish(recorder, data)
        wait_until(lambda: thread_fields(target, "State") == {"T"})
        target.send_signal(signal.SIGCONT)
        assert verdict(target) == "undisturbed\n"
