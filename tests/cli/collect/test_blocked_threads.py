"""Threads that are already blocked when record --off-cpu attaches."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cgroups import make_cgroup, remove_cgroup
from compiled import compile_program
from support import PROGRAMS, hotfeed

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or os.uname().machine != "x86_64", reason="needs root on x86-64")
SECONDS = 0.4


def wait_for_states(pid, is_reached):
    deadline = time.monotonic() + 30
    while not is_reached([path.read_text().rsplit(") ")[-1][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")]):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            yield process
        finally:
            process.kill()


def record(folder, *options):
    """Seconds by stack, and the time that recording took."""
    start = time.monotonic()
    hotfeed("record", "--off-cpu", *options, "--duration", SECONDS, "-o", folder / "data")
    elapsed = time.monotonic() - start
    folded = hotfeed("flame", "--time", "off-cpu", "--weight", "period", "--format", "folded", "-o", "-", folder / "data").stdout
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) / 1e9 for line in folded.splitlines()}, elapsed


def assert_threads_wait(recorded, pattern, threads=1):
    waits, elapsed = recorded
    seconds = sum(wait for stack, wait in waits.items() if re.search(pattern, stack))
    assert threads * SECONDS <= seconds <= threads * elapsed, (pattern, waits)


@pytest.mark.parametrize("flag, source", [("-fomit-frame-pointer", "timer"), ("-fno-omit-frame-pointer", "software")])
def test_each_wait_counts_from_the_start_and_goes_on(tmp_path, flag, source):
    compile_program(tmp_path / "hung", "cc", "-O1", flag, "-pthread", PROGRAMS / "hung.c")
    with started(tmp_path / "hung") as process:
        wait_for_states(process.pid, lambda states: "D" in states and "R" not in states)
        recorded = record(tmp_path, "-p", process.pid, "--source", source)
        assert process.poll() is None
    thread = r"^hung;(?!\[broken)[^;]+;[^;]+;"
    assert_threads_wait(recorded, r"^hung;_start;.*;main;await_input;[^;]*epoll_wait")
    assert_threads_wait(recorded, thread + "deadlock;", 2)
    assert_threads_wait(recorded, thread + "idle;", 100)
    assert_threads_wait(recorded, thread + "over_stale_frames;in_a_case;")
    assert_threads_wait(recorded, r"clone$")
    assert_threads_wait(recorded, r"^hung;\[broken stack\];with_alloca;")
    assert not any("decoy" in stack for stack in recorded[0])
    # It wakes during the attach, and no time of it counts twice.
    assert 0 < sum(wait for stack, wait in recorded[0].items() if ";restless;" in stack) <= recorded[1]


def test_a_thread_that_was_stopped_in_its_own_code(tmp_path):
    with started("sh", "-c", "echo started; while :; do :; done") as process:
        process.send_signal(signal.SIGSTOP)
        wait_for_states(process.pid, lambda states: states == ["T"])
        assert_threads_wait(record(tmp_path, "-p", process.pid), r"^sh;.*__libc_start_main")
        wait_for_states(process.pid, lambda states: states == ["T"])


def test_a_cgroup(tmp_path):
    cgroup = make_cgroup()
    try:
        with started("sh", "-c", f"echo $$ > {cgroup}/cgroup.procs; echo started; read line") as process:
            wait_for_states(process.pid, lambda states: states == ["S"])
            assert_threads_wait(record(tmp_path, "--cgroup", cgroup), r"^sh;.*__libc_start_main.*read$")
    finally:
        remove_cgroup(cgroup)


def test_a_wait_ends_when_its_thread_wakes(tmp_path):
    with started("sh", "-c", "echo started; read line; while :; do :; done") as process:
        wait_for_states(process.pid, lambda states: states == ["S"])
        # Beside -p, a command bounds the recording.
        waker = f"sleep 0.1; echo > /proc/{process.pid}/fd/0; sleep 0.3"
        start = time.monotonic()
        hotfeed("record", "--off-cpu", "-p", process.pid, "-o", tmp_path / "data", "--", "sh", "-c", waker)
        elapsed = time.monotonic() - start
    folded = hotfeed("flame", "--time", "off-cpu", "--weight", "period", "--format", "folded", "-o", "-", tmp_path / "data").stdout
    assert 0.1 <= sum(int(line.split()[-1]) for line in folded.splitlines() if "read " in line) / 1e9 <= elapsed - 0.25
