"""Times commands by the wall clock while they take short turns, so that a machine whose speed drifts slows all alike."""

import os
import select
import signal
import subprocess
import time
from contextlib import ExitStack
from tempfile import TemporaryFile

from shell import Failure

TURN_SECONDS = 0.05


def take_turn(process: subprocess.Popen[bytes]) -> float:
    descriptor = os.pidfd_open(process.pid)
    start = time.perf_counter()
    os.killpg(process.pid, signal.SIGCONT)
    ended = select.select([descriptor], [], [], TURN_SECONDS)[0]
    os.killpg(process.pid, signal.SIGSTOP)
    seconds = time.perf_counter() - start
    os.close(descriptor)
    if ended and process.wait() != 0:
        raise Failure(f"{process.args!r} failed with status {process.returncode}")
    return seconds


def end(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def timed_in_turns(commands: dict[str, list[object]]) -> dict[str, tuple[float, bytes]]:
    """Each command's running time and output."""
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
