"""The command's own signals are its own, and for everybody else hotfeed and the command are one job."""

import contextlib
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from machine import require_perf_events
from support import HOTFEED, hotfeed, inspect, started, wait_until

RECORD = (HOTFEED, "record")
# Says who it is, and counts the signals that come until shortly after the first.
COUNTER = """import os, signal, time
seen = []
for number in signal.SIGINT, signal.SIGTERM: signal.signal(number, lambda *_: seen.append(1))
print(f"pids {os.getpid()} {os.getppid()}.", flush=True)
while not seen: time.sleep(0.01)
time.sleep(0.3)
print(f"signals {len(seen)}.")
exit(9)"""
READER = 'echo "pids $$ $PPID."; read line; echo "got $line."'


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class Terminal:
    """An interactive shell, in which `record` runs hotfeed."""

    def __init__(self, keyboard):
        self.keyboard, self.screen = keyboard, ""

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.screen)):
            assert select.select([self.keyboard], [], [], 30)[0], self.screen
            self.screen += os.read(self.keyboard, 4096).decode()
        self.screen = self.screen[found.end() :]
        return found

    def start(self, line):
        self.type(line + "\n")
        return [int(pid) for pid in self.expect(r"pids (\d+) (\d+)\.").groups()]

    def status(self):
        return int(self.expect(r"\[status (\d+)\]")[1])


@pytest.fixture(name="terminal")
def terminal_fixture(tmp_path):
    require_perf_events()
    keyboard, device = pty.openpty()
    (tmp_path / "counter").write_text(f"#!{sys.executable}\n{COUNTER}")
    (tmp_path / "reader").write_text(f"#!/bin/sh\n{READER}")
    (tmp_path / "record").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, RECORD))} -- "$@"')
    for name in "counter", "reader", "record":
        (tmp_path / name).chmod(0o755)
    environment = {**os.environ, "PS1": "[status $?]", "PATH": f"{tmp_path}:{os.environ['PATH']}", "HISTFILE": ""}
    shell = ["env", "--default-signal", "setsid", "-c", "bash", "--norc", "--noediting", "-i", "-b"]
    with subprocess.Popen(shell, stdin=device, stdout=device, stderr=device, cwd=tmp_path, env=environment):
        os.close(device)
        try:
            terminal = Terminal(keyboard)
            terminal.status()
            yield terminal
        finally:
            os.close(keyboard)


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "TSTP"])
def test_a_signal_to_its_group_hides_no_failure(tmp_path, name):
    script = f"trap '' {name}; sh -c 'kill -{name} 0'; sleep 0.2; exit 3"
    hotfeed(*RECORD[1:], "--", "sh", "-c", script, cwd=tmp_path, status=3, start_new_session=True)
    assert not inspect(tmp_path / "perf.data")["losses"]["cut_short"]


@pytest.mark.parametrize("command", [["record"], ["profile", "-o", "old"], ["agent", "--store", ".", "--service", "s"]])
@pytest.mark.parametrize("script, status", [("kill -KILL 0", 137), ("kill -- -$$", 143)])
def test_a_command_that_kills_its_group_has_failed(tmp_path, command, script, status):
    (tmp_path / "old").write_text("good")
    command = [*command, "--spool", tmp_path / "spool"] if command[0] == "agent" else command
    result = hotfeed(*command, "--", "sh", "-c", script, cwd=tmp_path, status=status, start_new_session=True)
    assert "recorded" in result.stderr and (tmp_path / "old").read_text() == "good"


def test_the_caller_is_spared_and_the_command_can_start_a_session(tmp_path):
    script = '"$@" sh -c "kill 0"; echo $?; "$@" setsid sh -c "exit 4"; echo $?'
    with started("sh", "-c", script, "sh", *RECORD, "--", cwd=tmp_path, start_new_session=True) as caller:
        assert caller.communicate(timeout=60)[0] == "143\n4\n"


@contextlib.contextmanager
def recording(folder, *command, prefix=()):
    with started(*prefix, *RECORD, "--", *command, cwd=folder, start_new_session=True) as process:
        yield process, *map(int, re.findall(r"\d+", process.stdout.readline()))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGUSR1, signal.SIGALRM])
@pytest.mark.parametrize("recorder_dies_first", [False, True])
def test_killing_the_job_leaves_nothing_running(tmp_path, number, recorder_dies_first):
    with recording(tmp_path, "sh", "-c", "sleep 100 & echo $$ $!; wait") as (recorder, shell, child):
        if recorder_dies_first:
            recorder.kill()
            recorder.wait()
        os.killpg(recorder.pid, number)
        wait_until(lambda: state(shell) == state(child) == "Z")


def test_the_command_outlives_a_recorder_that_alone_is_killed(tmp_path):
    with recording(tmp_path, "sh", "-c", "echo; read line; sleep 0.2; echo $line") as (recorder,):
        recorder.kill()
        recorder.wait()
        assert recorder.communicate("alive\n", timeout=60)[0] == "alive\n"


def test_timeout_ends_the_command_once(tmp_path):
    with recording(tmp_path, sys.executable, "-c", COUNTER, prefix=["timeout", "--preserve-status", "100"]) as (timer, *_):
        timer.send_signal(signal.SIGALRM)
        assert (timer.communicate(timeout=60)[0], timer.returncode) == ("signals 1.\n", 0)


def test_a_service_manager_ends_the_command_once(tmp_path):
    with recording(tmp_path, sys.executable, "-c", COUNTER) as (recorder, command, _):
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        assert str(command) in children
        for pid in [*map(int, children), recorder.pid]:
            os.kill(pid, signal.SIGTERM)
        assert (recorder.communicate(timeout=60)[0], recorder.returncode) == ("signals 1.\n", 0)


def test_nohup_outlasts_a_hangup(tmp_path):
    with recording(tmp_path, "sh", "-c", "echo; sleep 0.3; exit 3", prefix=["nohup"]) as (recorder,):
        os.killpg(recorder.pid, signal.SIGHUP)
        assert recorder.wait(60) == 3


# In the first two the command gets the terminal at once, and in the last only if it asks.
LINES = ["record %s", "bash -c 'record %s; exit $?'", "set -o pipefail; record %s | (trap '' INT; cat)"]


@pytest.mark.parametrize("line", LINES)
def test_ctrl_z_fg_and_ctrl_c(terminal, line):
    pids = terminal.start(line % "counter")
    terminal.type("\x1a")
    assert terminal.status() == 128 + signal.SIGTSTP
    wait_until(lambda: [state(pid) for pid in pids] == ["T", "T"])
    terminal.type("fg\n")
    wait_until(lambda: "T" not in map(state, pids))
    terminal.type("\x03")
    assert terminal.expect(r"signals (\d+)\.")[1] == "1" and terminal.status() == 0


@pytest.mark.parametrize("line", LINES)
def test_the_command_reads_the_terminal(terminal, line):
    terminal.start(line % "reader")
    terminal.type("words\n")
    terminal.expect(r"got words\.")
    assert terminal.status() == 0


def test_ctrl_c_that_kills_the_command_is_no_failure(terminal):
    terminal.start("record reader")
    terminal.type("\x03")
    assert terminal.status() == 0


def test_the_caller_gets_the_terminal_back(terminal):
    terminal.start("""sh -c 'record sh -c "kill -KILL 0"; reader'""")
    terminal.type("words\n")
    terminal.expect(r"got words\.")


@pytest.mark.parametrize("command", ["echo", "read line; echo"])
def test_a_pager_reads_the_terminal(terminal, command):
    terminal.type(f"record sh -c '{command}; exec yes' | (read start; reader </dev/tty)\n")
    terminal.type("first\n" if "read" in command else "")
    terminal.expect(r"pids \d+")
    terminal.type("words\n")
    terminal.expect(r"got words\.")
    assert terminal.status() == 0


def test_a_background_job_stops_for_input(terminal):
    terminal.start("record reader &")
    terminal.expect("Stopped")
    terminal.type("fg\nwords\n")
    terminal.expect(r"got words\.")
    assert terminal.status() == 0


def test_its_own_sigint_is_not_ctrl_c(terminal):
    terminal.type("record sh -c 'kill -INT 0'\n")
    assert terminal.status() == 130


def test_ctrl_c_ends_a_command_that_stopped_its_group(terminal):
    command, recorder = terminal.start("""record sh -c 'echo "pids $$ $PPID."; kill -STOP 0'""")
    wait_until(lambda: state(command) == "T")
    assert state(recorder) != "T"
    terminal.type("\x03")
    assert terminal.status() == 0


def test_ctrl_z_without_a_shell_stops_nothing(terminal):
    terminal.start("exec record reader")
    terminal.type("\x1a")
    terminal.expect(r"\^Z")
    terminal.type("words\n")
    terminal.expect(r"got words\.")
