"""hotfeed record on live processes, with perf as the reader."""

import collections
import json
import os
import pty
import re
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from cgroups import cgroup  # noqa: F401
from support import HOTFEED, PROGRAMS, build_id, hotfeed, run, started, wait_until

FAMILY = {"in_main", "in_old_thread", "in_old_child", "in_new_thread", "in_new_child", "after_exec"}
TIMER = ("record", "--source", "timer")


def build_workload(folder, *flags):
    path = folder / "workload"
    source = PROGRAMS / "record_workload.c"
    run("cc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", "-Wl,--build-id", *flags, source, "-o", path)
    return path


@pytest.fixture(scope="module", name="workload")
def workload_fixture(tmp_path_factory):
    return build_workload(tmp_path_factory.mktemp("record"))


@pytest.fixture(name="data")
def data_fixture(tmp_path):
    return tmp_path / "perf.data"


def wait_for_recording(recorder):
    seen = ""
    while "press Ctrl-C" not in seen:
        line = recorder.stderr.readline()
        assert line, seen
        seen += line


def symbols(data):
    return collections.Counter(run("perf", "script", "-f", "-G", "-F", "ip,sym", "-i", data).stdout.split()[1::2])


def assert_has_build_id(data, program):
    assert f"{build_id(program)} {program}" in run("perf", "buildid-list", "-f", "-i", data).stdout


def reported(pattern, summary):
    return int(re.search(pattern, summary)[1].replace(",", ""))


def test_follows_threads_forks_and_execs(workload, data):
    summary = hotfeed(*TIMER, "-o", data, "--", workload, input="").stderr
    assert FAMILY <= set(symbols(data))
    assert reported(r"recorded ([\d,]+)", summary) == run("perf", "script", "-F", "ip", "-i", data).stdout.count("\n")
    assert "source: timer" in summary
    inspected = hotfeed("inspect", "--json", data)
    assert json.loads(inspected.stdout)["samples"] == reported(r"recorded ([\d,]+)", summary) and not inspected.stderr
    assert_has_build_id(data, workload)
    header = run("perf", "report", "--header-only", "-i", data).stdout
    assert os.uname().release in header and f"-- {workload}" in header


def test_several_events_and_call_chains(workload, data):
    hotfeed("record", "-g", "-e", "cpu-clock:u,task-clock:u", "-o", data, "--", workload, "exec")
    text = run("perf", "script", "-F", "event,ip,sym", "-i", data).stdout
    assert "cpu-clock" in text and "task-clock" in text
    assert re.search(r"after_exec\n\s+\w+ main\n", text)


def test_attaches_to_present_and_future_threads_and_children(workload, data):
    with started(workload) as first, started(workload) as second, started(workload) as bystander:
        for process in first, second, bystander:
            assert process.stdout.readline() == "ready\n"
        with started(HOTFEED, *TIMER, "-o", data, "-p", f"{first.pid},{second.pid}") as recorder:
            wait_for_recording(recorder)
            for process in bystander, first, second:
                process.communicate("")
            assert recorder.wait(60) == 0
    assert FAMILY <= set(symbols(data))
    pids = set(map(int, run("perf", "script", "-F", "pid", "-i", data).stdout.split()))
    assert {first.pid, second.pid} <= pids and bystander.pid not in pids
    assert_has_build_id(data, workload)


@pytest.mark.parametrize("bound", [("--duration", "0.2"), ("--", "sleep", "0.2")])
def test_an_attached_process_runs_on(workload, data, bound):
    with started(workload) as process:
        hotfeed(*TIMER, "-o", data, "-p", process.pid, *bound)
        assert process.poll() is None
    assert_has_build_id(data, workload)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")
def test_cgroup_with_software_source(tmp_path, data, cgroup):
    with started(build_workload(tmp_path, "-DBURN_SECONDS=0.2")) as member:
        member.stdout.readline()
        (cgroup / "cgroup.procs").write_text(str(member.pid))
        software = ("record", "--source", "software", "--overhead", "30")
        with started(HOTFEED, *software, "-o", data, "--cgroup", cgroup) as recorder:
            wait_for_recording(recorder)
            member.communicate("")
            recorder.terminate()
            assert recorder.wait(60) == 0
    stacks = run("perf", "script", "-i", data, "-F", "brstacksym").stdout
    assert {name for name in FAMILY if name in stacks} == FAMILY - {"in_old_child"}


@pytest.mark.parametrize("joins_late", [False, True])
def test_cgroup(workload, data, cgroup, joins_late):
    with started(workload) as member:
        member.stdout.readline()
        if not joins_late:
            (cgroup / "cgroup.procs").write_text(str(member.pid))
        with started(HOTFEED, *TIMER, "-o", data, "--cgroup", cgroup.name if joins_late else cgroup) as recorder:
            wait_for_recording(recorder)
            if joins_late:
                (cgroup / "cgroup.procs").write_text(str(member.pid))
                wait_until(lambda: bytes(workload) in data.read_bytes())
            member.communicate("")
            recorder.terminate()
            assert recorder.wait(60) == 0
    # The old child was forked outside the cgroup.
    assert FAMILY & set(symbols(data)) == FAMILY - {"in_old_child"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_is_a_normal_end_and_arrives_once(workload, data, number, send):
    with started(HOTFEED, *TIMER, "-o", data, "--", workload, "signals", start_new_session=True) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        assert recorder.communicate(timeout=60)[0] == "signals: 1\n"
        assert recorder.returncode == 0
    assert symbols(data)["in_main"]
    assert_has_build_id(data, workload)


def test_ctrl_c_at_a_terminal(workload, data):
    keyboard, terminal = pty.openpty()
    with started("setsid", "-c", HOTFEED, *TIMER, "-o", data, "--", workload, "signals", stdin=terminal) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert recorder.communicate(timeout=60)[0] == "signals: 1\n"
        assert recorder.returncode == 0
    os.close(keyboard)
    os.close(terminal)
    assert_has_build_id(data, workload)


def test_duration_ends_a_script_and_its_program(data):
    # A surviving sleep would hold the pipes open until the timeout.
    hotfeed(*TIMER, "-o", data, "--duration", "1", "--", "sh", "-c", "sleep 100; exit 7", timeout=60)


def test_duration_kills_a_command_that_ignores_sigterm(data):
    def ignore():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    hotfeed(*TIMER, "-o", data, "--duration", "0.1", "--", "sleep", "100", timeout=60, preexec_fn=ignore)


def test_the_file_survives_a_killed_recorder(workload, data):
    with started(workload, "signals") as process, started(HOTFEED, *TIMER, "-o", data, "-p", process.pid) as recorder:
        wait_for_recording(recorder)
        wait_until(lambda: int.from_bytes(data.read_bytes()[48:56], "little") > 10000)  # the header's data size
        recorder.kill()
        recorder.wait()
    assert symbols(data)["in_main"]
    assert "never finished" in hotfeed("inspect", data).stderr


def test_counts_what_a_full_ring_lost(data):
    # With the recorder stopped, far more page faults come than its rings hold.
    faults = "import mmap\nm = mmap.mmap(-1, 4096)\nfor _ in range(200000): m[0] = 1; m.madvise(mmap.MADV_DONTNEED)"
    script = 'kill -STOP $PPID; /usr/bin/python3 -c "$0"; kill -CONT $PPID'
    summary = hotfeed("record", "-e", "page-faults:u", "-c", "1", "-g", "-o", data, "sh", "-c", script, faults).stderr
    lost = reported(r"lost: ([\d,]+)", summary)
    assert lost and lost + reported(r"recorded ([\d,]+)", summary) >= 200000
    text = run("perf", "script", "--show-lost-events", "-G", "-F", "tid", "-i", data).stdout
    assert lost == sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137)])
def test_passes_on_the_status(data, script, status):
    hotfeed(*TIMER, "-o", data, "--", "sh", "-c", script, status=status)


def test_the_command_keeps_its_streams(data):
    result = hotfeed(*TIMER, "-o", data, "--", "sh", "-c", "cat; echo oops >&2", input="in\n")
    assert result.stdout == "in\n" and result.stderr.startswith("oops\n")


@pytest.mark.parametrize(
    "command",
    [("grep", "^Sig[BI]", "/proc/self/status"), ("cat", "/proc/self/limits"), ("ls", "/proc/self/fd"), ("env",)],
)
def test_the_command_keeps_its_surroundings(data, command):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    expected = run(*command, preexec_fn=prepare).stdout
    actual = hotfeed(*TIMER, "-o", data, "--", *command, preexec_fn=prepare).stdout
    # AddressSanitizer turns off core dumps in hotfeed itself.
    assert re.sub("Max core.*", "", actual) == re.sub("Max core.*", "", expected)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (("--", "./absent"), 127, "cannot run ./absent"),
        (("--", "/"), 126, "Permission denied"),
        (("-p", "2147483647"), 125, "no process 2147483647"),
        (("--cgroup", "hotfeed-absent"), 125, "cgroup"),
        (("-o", "-", "echo", "ran"), 125, "name of a file"),
        (("-o", "absent/perf.data", "echo", "ran"), 125, "absent/perf.data"),
        (("-o", ".", "echo", "ran"), 125, "irectory"),
        ((), 2, "nothing to record"),
        (("-p", "1,x"), 2, "not a list of process IDs"),
        (("--duration", "0", "true"), 2, "--duration"),
    ],
)
def test_a_failure_to_start_leaves_the_old_file(data, arguments, status, message):
    data.write_text("old")
    result = hotfeed(*TIMER, *arguments, status=status, cwd=data.parent)
    assert message in result.stderr and not result.stdout
    assert data.read_text() == "old" and os.listdir(data.parent) == [data.name]


def test_an_earlier_recording_is_kept(data):
    data.write_text("old")
    hotfeed(*TIMER, "true", cwd=data.parent)
    assert Path(f"{data}.old").read_text() == "old" and data.read_bytes().startswith(b"PERFILE2")


def test_a_failed_write_is_an_error(workload, data):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    assert "cannot write" in hotfeed(*TIMER, "-o", data, workload, "exec", status=125, preexec_fn=limit).stderr


def test_an_ordinary_user_without_locked_memory(workload):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf_event_paranoid lets no ordinary user record")
    user = {"user": 200000 + os.getpid(), "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o777)
        recorder, program = shutil.copy(HOTFEED, directory), shutil.copy(workload, directory)
        run("prlimit", "--memlock=0", recorder, *TIMER, "--", program, input="", cwd=directory, **user)
        assert FAMILY <= set(symbols(Path(directory) / "perf.data"))


def test_hardware_branch_stacks(workload, data):
    result = hotfeed("record", "--source", "hardware", "-o", data, "--", workload, input="", status=None)
    if result.returncode == 125:
        perf = run("perf", "record", "-j", "any,u", "-o", data, "--", "true", status=None)
        assert perf.returncode != 0, f"perf records branches here, but hotfeed said:\n{result.stderr}"
        pytest.skip(f"no branch hardware: {' '.join(result.stderr.split())}")
    assert result.returncode == 0 and "source: hardware" in result.stderr
    assert re.search(r"in_main\+0x\w+/in_main\+", run("perf", "script", "-F", "brstacksym", "-i", data).stdout)
