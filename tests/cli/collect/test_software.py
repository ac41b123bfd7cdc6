"""The software source on live processes, with perf and llvm-profgen as the readers."""

import collections
import errno
import itertools
import json
import os
import re
import shutil
import struct
import subprocess

import pytest
from compiled import compile_program
from support import HOTFEED, PROGRAMS, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, ordinary_user, run, started

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")

SOFTWARE = ("record", "--source", "software")
OFTEN = (*SOFTWARE, "--overhead", "30")
# A sanitized build needs several milliseconds for a whole trace.
UNHURRIED = (*OFTEN, "--max-pause", "20")
DENY = TOOLS / "deny_perf_events"
STACKS, TICKS = "task-clock:u:", "cpu-clock:u:"
Sample = collections.namedtuple("Sample", "event time symbol")


def build(directory, source, *flags):
    path = directory / "program"
    compile_program(path, "cc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", "-Wl,--build-id", *flags, PROGRAMS / source)
    return path


@pytest.fixture(scope="module", name="workload")
def workload_fixture(tmp_path_factory):
    return build(tmp_path_factory.mktemp("software"), "software_workload.c")


@pytest.fixture(name="data")
def data_fixture(tmp_path):
    return tmp_path / "perf.data"


def samples(data, field="period"):
    """A period is the time that a sample stands for, and a weight the time that no branches tell of."""
    result = run("perf", "script", "-i", data, "-f", "-G", "-F", f"{field},event,ip,sym")
    assert "out of order" not in result.stderr
    rows = (line.split() for line in result.stdout.splitlines())
    return [Sample(*((w[1], int(w[0])) if field == "period" else (w[0], int(w[1]))), w[3]) for w in rows]


def symbols(data, event):
    return collections.Counter(sample.symbol for sample in samples(data) if sample.event == event)


def milliseconds(data, event, field="period"):
    time = collections.Counter()
    for sample in samples(data, field):
        time[sample.symbol] += sample.time / 1e6 if sample.event == event else 0
    return time


def figure(pattern, summary):
    return float(re.search(pattern, summary)[1].replace(",", ""))


def until_long_enough(attempt):
    """A hold that is lost gives no stack, so a loaded machine needs a longer run."""
    assert any(attempt(length) for length in (100, 400, 1600))


def skip_with_hardware(summary):
    if "source: hardware" in summary:
        pytest.skip("auto takes this machine's branch hardware")


def test_auto_gives_stacks_that_the_summary_counts(workload, data):
    summary = hotfeed("record", "--verbose", "-o", data, "--", workload, "plain", 300).stderr
    skip_with_hardware(summary)
    inspected = json.loads(hotfeed("inspect", "--json", data).stdout)
    assert inspected["source"] == "software"
    assert inspected["branch_entries"] == figure(r"branches: ([\d,]+);", summary) > 0
    assert sum(map(int, re.findall(r"ended: (\d+) ", summary))) == figure(r"traces: (\d+);", summary)
    assert run("perf", "script", "-i", data, "-F", "brstack").stdout.count("/0x") == inspected["branch_entries"]


def move_a_tick_before_the_first_trace(data):
    """That happens where a process's first holds fail, which a test cannot bring about."""
    content = bytearray(data.read_bytes())
    for name in re.finditer(rb"\[first-trace]", bytes(content)):
        mapping = name.start() - 72
        trace = mapping + struct.unpack_from("<6xH", content, mapping)[0]
        size, time = struct.unpack_from("<6xH24xQ", content, trace)
        struct.pack_into("<Q", content, trace + size + 32, time - 1)
    data.write_bytes(content)


def calls_of_churn(*command):
    return int(re.search(r"^churn:\d+:(\d+)", run(*command, "--format", "text", "-o", "-").stdout, re.M)[1])


def test_llvm_profgen_agrees_behind_a_shell_and_after_a_tick(tmp_path, data):
    program = build(tmp_path, "spin.c")
    hotfeed(*OFTEN, "-o", data, "--", "sh", "-c", f"{program} 6000000; exit 7", status=7)
    move_a_tick_before_the_first_trace(data)
    assert samples(data)[0].event == TICKS
    theirs = calls_of_churn("llvm-profgen-19", "--binary", program, "--perfdata", data)
    assert theirs > 100
    assert calls_of_churn(HOTFEED, "convert", "--raw-counts", "--binary", program, data) == pytest.approx(theirs, rel=0.01)


def test_ticks_before_the_first_trace_keep_their_times(tmp_path, data):
    """With call chains, only one tick in seven can give a trace."""
    program = build(tmp_path, "spin.c")
    hotfeed(*SOFTWARE, "-g", "-o", data, "--", program, 4000000)
    rows = [line.split() for line in run("perf", "script", "-i", data, "-G", "--ns", "-F", "time,event").stdout.splitlines()]
    times = [float(time.rstrip(":")) for time, event in rows if event == TICKS]
    assert len(times) > 7 and sum(later - earlier < 1e-6 for earlier, later in itertools.pairwise(times[:8])) <= 1
    profile = run("llvm-profgen-19", "--binary", program, "--perfdata", data, "--format", "text", "-o", "-").stdout
    assert "churn" in profile


def test_follows_threads_forks_and_execs(tmp_path, data):
    hotfeed(*OFTEN, "-o", data, "--", build(tmp_path, "record_workload.c", "-DBURN_SECONDS=0.2"), input="")
    family = {"in_main", "in_old_thread", "in_old_child", "in_new_thread", "in_new_child", "after_exec"}
    assert family <= set(symbols(data, STACKS))


def test_call_chains(tmp_path, data):
    hotfeed(*OFTEN, "-g", "-o", data, "--", build(tmp_path, "spin.c"), 1500000)
    blocks = run("perf", "script", "-i", data, "-F", "event,ip,sym").stdout.strip().split("\n\n")
    chains = [block.split()[2::2] for block in blocks if block.split()[0] == STACKS]
    callers = collections.Counter(chain[1] for chain in chains if chain[0] == "churn")
    assert callers["main"] > 0.8 * sum(callers.values()) > 0


def test_short_processes_are_traced_from_their_start(workload, data):
    """The first phase ends before the first tick of the clock."""
    hotfeed(*SOFTWARE, "--overhead", "4", "-o", data, "--", workload, "short", 3.5)
    found = symbols(data, STACKS)
    assert found["first_phase"] > 0
    assert found["second_phase"] > 0


@pytest.mark.parametrize("mode", ["pair", "blocked"])
def test_ticks_and_traces_follow_cpu_time(workload, data, mode):
    hotfeed(*OFTEN, "-o", data, "--", workload, mode, 400)
    for event in TICKS, STACKS:
        time = milliseconds(data, event)
        assert time["in_main"] == pytest.approx(800, rel=0.25)
        assert time["in_thread"] == pytest.approx(400, rel=0.25)


@pytest.mark.parametrize("mode", ["many", "brief", "bursts"])
def test_threads_of_every_shape_are_traced(workload, data, mode):
    summary = hotfeed(*OFTEN, "-o", data, "--", workload, mode, 500).stderr
    traced, untraced = (milliseconds(data, *kind)["in_thread"] for kind in [(STACKS,), (TICKS, "weight")])
    assert traced + untraced == pytest.approx(figure(r"worked: (\d+)", summary) / 1000, rel=0.25)
    # Only real-time priority can be counted on beside other tests.
    assert untraced <= 0.15 * traced or os.geteuid() != 0


def test_an_ordinary_user_gets_traces(workload):
    def attempt(length):
        run(recorder, *OFTEN, "--", program, "blocked", length, **options)
        return {"in_main", "in_thread"} <= set(symbols(options["cwd"] / "perf.data", STACKS))

    with ordinary_user(HOTFEED, workload) as (options, recorder, program):
        until_long_enough(attempt)


@pytest.mark.parametrize(("mode", "may_stop"), [("floats", True), ("floats-in-thread", True), ("floats-in-leader", False)])
def test_ptrace_gives_vector_registers_only_where_it_is_harmless(workload, data, mode, may_stop):
    summary = hotfeed(*UNHURRIED, "--verbose", "-o", data, "--", workload, mode, 300).stderr
    assert (figure(r"stops by ptrace: ([\d,]+)", summary) > 0) == may_stop
    assert (figure(r"system call: ([\d.]+)%", summary) > 50) == may_stop
    time = milliseconds(data, STACKS).total() + milliseconds(data, TICKS, "weight").total()
    assert time == pytest.approx(300, rel=0.25)


def test_waiting_for_a_turn_to_stop_does_not_use_up_a_trace(workload, data):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    rival = (*pinned, workload, "floats", 60000)

    def branches_per_stop():
        summary = hotfeed(*OFTEN, "--verbose", "-o", data, "--", *pinned, workload, "floats", 300).stderr
        return figure(r"branches: ([\d,]+)", summary) / figure(r"stops by ptrace: ([\d,]+)", summary)

    alone = branches_per_stop()
    with started(*rival), started(*rival), started(*rival):
        assert branches_per_stop() > alone / 2


def test_thread_local_variables_need_no_stop(workload, data):
    summary = run(DENY, "--ptrace", "kill", HOTFEED, *UNHURRIED, "-o", data, "--", workload, "pair", 100,
                  env=WITHOUT_LEAK_CHECK).stderr
    assert figure(r"system call: ([\d.]+)%", summary) > 80


def test_a_cpu_that_the_recorder_may_not_use_gives_timer_samples(workload, data):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it takes two CPUs")
    with started("taskset", "-c", cpus[1], workload, "crowd", 300) as target:
        assert target.stdout.readline() == "ready\n"
        confined = ["taskset", "-c", cpus[0], DENY, "--pinning", errno.EINVAL]
        with started(*confined, HOTFEED, *OFTEN, "-o", data, "-p", target.pid) as recorder:
            assert any("press Ctrl-C" in line for line in recorder.stderr)
            target.stdin.close()
            summary = recorder.stderr.read()
    assert figure(r"not traced: ([\d.]+)% .* cpuset", summary) > 90
    assert not symbols(data, STACKS)["in_main"]
    assert milliseconds(data, TICKS, "weight")["in_main"] == pytest.approx(300, rel=0.25)


def test_a_thread_that_outranks_the_recorder_keeps_its_own_time(workload, data):
    if run("chrt", "-f", 2, "true", status=None).returncode:
        pytest.skip("real-time priority is refused")
    summary = hotfeed(*OFTEN, "-o", data, "--", "chrt", "-f", 2, workload, "plain", 100).stderr
    assert "could not be held" in summary
    assert not symbols(data, STACKS)["in_main"]
    assert milliseconds(data, TICKS, "weight")["in_main"] == pytest.approx(100, rel=0.25)


def test_call_stacks_come_by_the_hundred_a_second(workload, data):
    hotfeed(*SOFTWARE, "-g", "-o", data, "--", workload, "plain", 500)
    assert symbols(data, TICKS)["in_main"] >= 180


def test_ticks_that_wake_nobody_are_accounted_for(workload, data):
    """Every second tick is one. The default's few traces would each stand for a fifth of so short a run."""
    hotfeed(*SOFTWARE, "-g", "--overhead", "12", "-o", data, "--", workload, "plain", 1000)
    assert milliseconds(data, STACKS)["in_main"] + milliseconds(data, TICKS, "weight")["in_main"] == pytest.approx(1000, rel=0.25)


def test_untraceable_program_behind_a_traced_shell(tmp_path):
    program = build(tmp_path, "spin_32.c", "-m32", "-nostdlib", "-static")
    script = f"i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; {program}"
    profile = tmp_path / "profile"
    summary = hotfeed("profile", *OFTEN[1:], "--format", "text", "-o", profile, "--", "sh", "-c", script).stderr
    assert figure(r"traces: ([\d,]+);", summary) > 0
    assert "do not run x86-64 code" in summary
    assert figure(r"estimated: +([\d.]+)%", summary) > 10
    assert re.search(r"^_start:[1-9]", profile.read_text(), re.M)


def test_a_target_under_a_debugger_is_traced(workload, data):
    def attempt(length):
        hotfeed(*OFTEN, "-o", data, "--", "strace", "-o", os.devnull, workload, "plain", length)
        return symbols(data, STACKS)["in_main"]

    until_long_enough(attempt)


@pytest.mark.parametrize("has_perf_events", [True, False])
def test_profile_covers_a_library_opened_later(tmp_path, has_perf_events):
    library = build(tmp_path, "library.c", "-DLIBRARY", "-shared", "-fPIC").rename(tmp_path / "plugin.so")
    recorder = [HOTFEED, "profile"] if has_perf_events else [DENY, errno.EPERM, HOTFEED, "profile", "--force-stops"]
    profile, host = tmp_path / "profile", build(tmp_path, "plugin_host.c")

    def attempt(length):
        run(*recorder, *OFTEN[1:], "--format", "text", "-o", profile, "--", host, library, 2 * length)
        return re.search(r"^library_mix:[1-9]\d*:[1-9]", profile.read_text(), re.M)

    until_long_enough(attempt)


@pytest.mark.parametrize("action", [errno.EPERM, "kill"])
def test_force_stops_without_perf_events(workload, data, action):
    assert "--force-stops" in run(DENY, action, HOTFEED, "record", "-o", data, "--", "true", status=125).stderr

    def attempt(length):
        command = ["-o", data, "--", "sh", "-c", f"{workload} pair {length}; exit 4"]
        summary = run(DENY, action, HOTFEED, "record", "--overhead", "30", "--force-stops", *command, status=4).stderr
        assert "without perf events" in summary
        return {"in_main", "in_thread"} <= set(symbols(data, STACKS))

    until_long_enough(attempt)


@pytest.mark.parametrize("source", ["software", "auto"])
def test_running_process_is_paused_only_on_request(workload, data, source):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([workload, "crowd", "150"], **pipes) as target:
        assert target.stdout.readline() == "ready\n"
        command = [HOTFEED, "record", "--source", source, "--overhead", "20", "-o", data, "-p", str(target.pid)]
        with subprocess.Popen(command, **pipes) as recorder:
            assert any("press Ctrl-C" in line for line in recorder.stderr)
            target.stdin.close()
            summary = recorder.stderr.read()
    skip_with_hardware(summary)
    assert (target.returncode, recorder.returncode) == (0, 0)
    assert bool(symbols(data, STACKS)["in_main"]) == (source == "software")
    assert ("--source software would" in summary) == (source == "auto")


def test_short_max_pause_shortens_traces(workload, data):
    def instructions_a_trace(pause):
        summary = hotfeed(*OFTEN, "--max-pause", pause, "--verbose", "-o", data, "--", workload, "plain", 100).stderr
        return figure(r"instructions: ([\d,]+);", summary) / figure(r"traces: ([\d,]+);", summary)

    assert instructions_a_trace("250us") < 0.36 * instructions_a_trace("20ms")


@pytest.mark.parametrize("action", [errno.EPERM, "kill"])
def test_refused_reading(workload, data, action):
    def denied(*arguments, status=0):
        return run(DENY, "--reading", action, HOTFEED, *arguments, status=status)

    assert "SYS_PTRACE" in denied(*SOFTWARE, "-o", data, "true", status=125).stderr
    assert re.search(r"^Software stacks +no .*seccomp.*\n.*SYS_PTRACE", denied("doctor").stdout, re.M)
    summary = denied("record", "-o", data, "--", workload, "plain", 20).stderr
    skip_with_hardware(summary)
    assert re.search(r"source: timer.*\n.*process_vm_readv is refused", summary)


def test_undumpable_target_gets_timer_samples(workload):
    with ordinary_user(HOTFEED, workload) as (options, recorder, program):
        summary = run(recorder, *OFTEN, "--", program, "undumpable", 600, **options).stderr
    assert figure(r"not traced: ([\d.]+)% .* not dumpable", summary) > 50
    assert figure(r"recorded ([\d,]+) samples", summary) > 20


def test_refusal_is_not_blamed_on_idleness(workload):
    with ordinary_user(DENY, HOTFEED, workload) as (options, deny, recorder, program):
        summary = run(deny, errno.EPERM, recorder, *OFTEN, "--force-stops", "--", program, "undumpable", 100, **options).stderr
    assert "not dumpable" in summary
    assert "too little work" not in summary


def test_setuid_program_is_named_as_a_cause_of_no_samples(workload, data, tmp_path):
    identity, program = (shutil.copy(path, tmp_path / name) for path, name in [("/usr/bin/id", "id"), (workload, "work")])
    if os.geteuid() != 0:
        pytest.skip("only root can give a file to another user")
    for path in identity, program:
        os.chown(path, 200000 + os.getpid(), -1)
        os.chmod(path, 0o4700)
    if run(identity, "-u").stdout.strip() == "0":
        pytest.skip("setuid has no effect here")
    assert "setuid" in hotfeed(*SOFTWARE, "-o", data, "--", program, "plain", 30).stderr.replace(str(data), "")


def test_a_sanitized_program_is_traced_and_keeps_ptrace_for_its_leak_check(tmp_path, data):
    program = build(tmp_path, "software_workload.c", "-fsanitize=address")
    hotfeed(*OFTEN, "-o", data, "--", program, "plain", 200)
    assert symbols(data, STACKS)["in_main"]
    summary = hotfeed(*OFTEN, "--verbose", "-o", data, "--", program, "floats-in-thread", 200).stderr
    assert figure(r"\(([\d.]+)%\) unknown branch", summary) > 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--source software -a", "-a or -C"),
        ("--source software -C 0 -p 1", "-a or -C"),
        ("--source software -F 99 true", "with -F"),
        ("--force-stops -p 1", "needs --source software"),
        ("--force-stops --source timer true", "--source timer"),
        ("--overhead 91 true", "from 0.01 to 90"),
        ("--max-pause 2s true", "from 0.01 to 1000"),
        ("--max-pause soon true", "milliseconds"),
    ],
)
def test_usage(tmp_path, arguments, message):
    assert message in hotfeed("record", *arguments.split(), status=2, cwd=tmp_path).stderr
