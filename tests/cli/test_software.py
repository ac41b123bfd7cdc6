"""The software source on live processes, with perf and llvm-profgen as the readers."""

import collections
import errno
import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest
from compiled import compile_program
from support import HOTFEED, PROGRAMS, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")

SOFTWARE = ("record", "--source", "software")
OFTEN = (*SOFTWARE, "--overhead", "30")
DENY = TOOLS / "deny_perf_events"
STACKS, TICKS = "task-clock:u:", "cpu-clock:u:"
Sample = collections.namedtuple("Sample", "period event symbol")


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


def samples(data):
    result = run("perf", "script", "-i", data, "-G", "-F", "period,event,ip,sym")
    assert "out of order" not in result.stderr
    return [Sample(int(w[0]), w[1], w[3]) for w in map(str.split, result.stdout.splitlines())]


def symbols(data, event):
    return collections.Counter(sample.symbol for sample in samples(data) if sample.event == event)


def figure(pattern, summary):
    return float(re.search(pattern, summary)[1].replace(",", ""))


def until_long_enough(attempt):
    """A stop that has to wait for a CPU gives no stack, so a loaded machine needs a longer run."""
    assert any(attempt(milliseconds) for milliseconds in (100, 400, 1600))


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
    assert samples(data)[0].event == STACKS


def test_llvm_profgen_agrees_behind_a_shell(tmp_path, data):
    program = build(tmp_path, "spin.c")
    hotfeed(*OFTEN, "-o", data, "--", "sh", "-c", f"{program} 6000000; exit 7", status=7)
    run("llvm-profgen-19", "--binary", program, "--perfdata", data, "--format", "text", "-o", tmp_path / "theirs")
    hotfeed("convert", "--binary", program, "--format", "text", "-o", tmp_path / "ours", data)
    theirs, ours = (re.search(r"^churn:(\d+):(\d+)", (tmp_path / name).read_text(), re.M) for name in ("theirs", "ours"))
    assert int(theirs[2]) > 100
    assert int(ours[2]) == pytest.approx(int(theirs[2]), rel=0.01)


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
def test_ticks_follow_cpu_time_whether_traced_or_not(workload, data, mode):
    summary = hotfeed(*OFTEN, "-o", data, "--", workload, mode, 750).stderr
    time = collections.Counter()
    for sample in samples(data):
        time[sample.symbol] += sample.period / 1e6 if sample.event == TICKS else 0
    assert time["in_main"] == pytest.approx(1500, rel=0.35)
    assert time["in_thread"] == pytest.approx(750, rel=0.35)
    assert ("in_thread" in symbols(data, STACKS)) == (mode == "pair")
    if mode == "blocked":
        assert 20 < figure(r"not traced: ([\d.]+)% .* block or handle", summary) < 50


@pytest.mark.parametrize("mode", ["pair", "blocked"])
def test_convert_accounts_for_untraced_time(workload, data, tmp_path, mode):
    recorded = hotfeed(*OFTEN, "-o", data, "--", workload, mode, 300).stderr
    converted = hotfeed("convert", "-o", tmp_path / "profile", data).stderr
    time = collections.Counter()
    for sample in samples(data):
        time[sample.event] += sample.period
    omitted = figure(r"omitted: <?([\d.]+)%", converted) if "omitted:" in converted else 0
    assert omitted == pytest.approx(100 * (1 - time[STACKS] / time[TICKS]), abs=0.2)
    assert omitted > 20 or mode == "pair"
    assert figure(r"stacks, ([\d,]+) samples", converted) == sum(symbols(data, STACKS).values())
    assert figure(r"with ([\d,]+) branches", converted) == figure(r"branches: ([\d,]+);", recorded)


def test_untraceable_program_behind_a_traced_shell(tmp_path):
    program = build(tmp_path, "spin_32.c", "-m32", "-nostdlib", "-static")
    script = f"i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; {program}"
    profile = tmp_path / "profile"
    summary = hotfeed("profile", *OFTEN[1:], "--format", "text", "-o", profile, "--", "sh", "-c", script).stderr
    assert figure(r"traces: ([\d,]+);", summary) > 0
    assert "do not run x86-64 code" in summary
    assert "timer samples are used" in summary
    assert re.search(r"^_start:[1-9]", profile.read_text(), re.M)


def test_target_under_strace_gets_timer_samples(workload, data):
    for _ in range(5):
        result = hotfeed(*OFTEN, "-o", data, "--", "strace", "-o", os.devnull, workload, "plain", 100, status=None)
        # A debugger cannot attach to a thread that hotfeed holds. The manual states that race.
        if not re.search(r"^strace: .*Operation not permitted", result.stderr, re.M):
            break
    assert result.returncode == 0 and "already traced" in result.stderr, result.stderr
    assert symbols(data, TICKS)["in_main"]
    assert not symbols(data, STACKS)["in_main"]


@pytest.mark.parametrize("has_perf_events", [True, False])
def test_profile_covers_a_library_opened_later(tmp_path, has_perf_events):
    library = build(tmp_path, "library.c", "-DLIBRARY", "-shared", "-fPIC").rename(tmp_path / "plugin.so")
    recorder = [HOTFEED, "profile"] if has_perf_events else [DENY, errno.EPERM, HOTFEED, "profile", "--force-stops"]
    profile, host = tmp_path / "profile", build(tmp_path, "plugin_host.c")

    def attempt(length):
        run(*recorder, *OFTEN[1:], "--format", "text", "-o", profile, "--", host, library, 2 * length)
        return re.search(r"^library_mix:[1-9]\d*:[1-9]", profile.read_text(), re.M)

    until_long_enough(attempt)


def test_force_stops_reach_threads_that_block_signals(workload, data):
    def attempt(length):
        assert "block or handle" not in hotfeed(*OFTEN, "--force-stops", "-o", data, "--", workload, "blocked", length).stderr
        return symbols(data, STACKS)["in_thread"]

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
def test_refused_ptrace(workload, data, action):
    def denied(*arguments, status=0):
        return run(DENY, "--ptrace", action, HOTFEED, *arguments, status=status, env=WITHOUT_LEAK_CHECK)

    assert "SYS_PTRACE" in denied(*SOFTWARE, "-o", data, "true", status=125).stderr
    assert re.search(r"^Software stacks +no .*seccomp.*\n.*SYS_PTRACE", denied("doctor").stdout, re.M)
    summary = denied("record", "-o", data, "--", workload, "plain", 20).stderr
    skip_with_hardware(summary)
    assert re.search(r"source: timer.*\n.*ptrace is refused", summary)


def test_undumpable_target_gets_timer_samples(workload):
    user = 200000 + os.getpid()
    options = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        recorder, program = shutil.copy(HOTFEED, folder), shutil.copy(workload, folder)
        summary = run(recorder, *OFTEN, "--", program, "undumpable", 600, cwd=folder, **options).stderr
    assert figure(r"not traced: ([\d.]+)% .* not dumpable", summary) > 50
    assert figure(r"recorded ([\d,]+) samples", summary) > 20


def test_refusal_is_not_blamed_on_idleness(workload):
    user = 200000 + os.getpid()
    options = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        deny, recorder, program = (shutil.copy(path, folder) for path in (DENY, HOTFEED, workload))
        command = [deny, errno.EPERM, recorder, *OFTEN, "--force-stops", "--", program, "undumpable", 100]
        summary = run(*command, cwd=folder, **options).stderr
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


def test_leak_check_keeps_ptrace_for_itself(tmp_path, data):
    program = build(tmp_path, "software_workload.c", "-fsanitize=address")
    summary = hotfeed(*OFTEN, "-o", data, "--", program, "plain", 100).stderr
    assert "leak check" in summary
    assert symbols(data, TICKS)["in_main"]
    assert not symbols(data, STACKS)["in_main"]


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
