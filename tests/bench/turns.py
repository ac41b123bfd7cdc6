"""Times commands while they take short turns, so that a machine whose speed drifts slows all alike."""

import os
import select
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from shell import Failure

TURN_SECONDS = 0.05
CPU_TURN_SECONDS = 0.02


def stop_family(pid: int) -> list[int]:
    """Stops a process and then its descendants, and lists them. A recorder's command may be in another process group."""
    family = [pid]
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(ProcessLookupError, FileNotFoundError):
                for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                    family += stop_family(int(child))
    return family


def signal_family(pid: int, number: int) -> None:
    """Children first, so that no parent wakes to find its child stopped."""
    for member in reversed(stop_family(pid)):
        with suppress(ProcessLookupError):
            os.kill(member, number)


def take_turn(process: subprocess.Popen[bytes]) -> float:
    descriptor = os.pidfd_open(process.pid)
    signal_family(process.pid, signal.SIGCONT)
    start = time.perf_counter()
    ended = select.select([descriptor], [], [], TURN_SECONDS)[0]
    seconds = time.perf_counter() - start
    stop_family(process.pid)
    os.close(descriptor)
    if ended and process.wait() != 0:
        raise Failure(f"{process.args!r} failed with status {process.returncode}")
    return seconds


def end(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        signal_family(process.pid, signal.SIGKILL)
        process.wait()


def timed_in_turns(commands: dict[str, list[object]]) -> dict[str, tuple[float, bytes]]:
    """Each command's wall-clock time and output."""
    with ExitStack() as stack:
        outputs = {name: stack.enter_context(TemporaryFile()) for name in commands}
        processes, seconds = {}, dict.fromkeys(commands, 0.0)
        for name, command in commands.items():
            processes[name] = subprocess.Popen([str(word) for word in command], stdout=outputs[name],
                                               stderr=subprocess.DEVNULL, start_new_session=True)
            stack.callback(end, processes[name])
            seconds[name] += take_turn(processes[name])
        while running := [name for name, process in processes.items() if process.returncode is None]:
            for name in running:
                seconds[name] += take_turn(processes[name])
        return {name: (seconds[name], os.pread(outputs[name].fileno(), 1 << 20, 0)) for name in commands}


class Outcome(NamedTuple):
    cpu: float
    answer: bytes


class Runner:
    """A process that runs only during its turns."""

    def __init__(self, command: list[object], stack: ExitStack) -> None:
        self.output = stack.enter_context(TemporaryFile())
        try:
            self.process = subprocess.Popen([str(word) for word in command], stdout=self.output)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        self.descriptor = os.pidfd_open(self.process.pid)
        stack.callback(os.close, self.descriptor)
        self.cpu = 0.0

    def take_turn(self, seconds: float | None) -> None:
        pid = self.process.pid
        os.kill(pid, signal.SIGCONT)
        if not select.select([self.descriptor], [], [], seconds)[0]:
            os.kill(pid, signal.SIGSTOP)
            self.cpu = time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid() gives, which Python lacks
            return
        _, status, usage = os.wait4(pid, 0)
        self.process.returncode, self.cpu = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        if self.process.returncode != 0:
            raise Failure(f"{self.process.args!r} failed with status {self.process.returncode}")


def cpu_seconds(*command: object) -> float:
    """Of this command alone, whatever other threads run meanwhile."""
    with ExitStack() as stack:
        runner = Runner(list(command), stack)
        runner.take_turn(None)
        return runner.cpu


def cpu_in_turns(commands: dict[str, list[object]], expected: dict[str, float], cpu: int) -> dict[str, Outcome]:
    """Runs all on one CPU. The one that is least far through its expected time goes next, so that all end together."""
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cpu})  # of this thread, and so of its children
        runners = {name: Runner(command, stack) for name, command in commands.items()}
        while running := [name for name, runner in runners.items() if runner.process.returncode is None]:
            runners[min(running, key=lambda name: runners[name].cpu / expected[name])].take_turn(CPU_TURN_SECONDS)
        return {name: Outcome(runner.cpu, os.pread(runner.output.fileno(), 1 << 20, 0))
                for name, runner in runners.items()}
