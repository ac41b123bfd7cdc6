"""record --off-cpu, against the times that the program measures itself."""

import json
import os
import re
import shutil
import tempfile

import pytest
from perf_data import SOFTWARE, Event, PerfData
from support import HOTFEED, PROGRAMS, hotfeed, run

PARANOID = int(open("/proc/sys/kernel/perf_event_paranoid").read())
privileged = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 1, reason="sampling in the kernel is not allowed")
WAITS = Event("offcpu-time", type=SOFTWARE, config=3, period=1, chains=True)


@pytest.fixture(scope="module", name="program")
def program_fixture(tmp_path_factory):
    path = tmp_path_factory.mktemp("off_cpu") / "waits"
    run("cc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", PROGRAMS / "waits.c", "-o", path)
    return path


@pytest.fixture(scope="module", name="recorded", params=["timer", "software"])
def recorded_fixture(program, request):
    if request.param == "software" and os.uname().machine != "x86_64":
        pytest.skip("the software source is for x86-64")
    data = program.with_name(f"{request.param}.data")
    # On one CPU, its two threads preempt each other.
    command = ("taskset", "-c", min(os.sched_getaffinity(0)), program)
    more = ("--overhead", 20) if request.param == "software" else ()
    result = hotfeed("record", "--off-cpu", "--source", request.param, *more, "-o", data, "--", *command)
    return data, json.loads(result.stdout)


def report(data, *options):
    return json.loads(hotfeed("report", "--json", *options, data).stdout)


def totals(data, time):
    return {row["function"]: row["total"]["weight"] for row in report(data, "--time", time)["rows"]}


@privileged
def test_naps_have_their_measured_time(recorded):
    data, measured = recorded
    blocked = totals(data, "off-cpu")
    assert 0.095e9 <= blocked["short_nap"] <= measured["short_nap"]
    assert 0.295e9 <= blocked["long_nap"] <= measured["long_nap"]
    assert blocked["main"] >= blocked["short_nap"] + blocked["long_nap"]


@privileged
def test_preemption_and_the_tracers_pauses_are_not_blocking(recorded):
    assert totals(recorded[0], "off-cpu").get("compute", 0) < 0.02e9


@privileged
def test_wall_time_is_the_sum(recorded):
    cpu, blocked, wall = (report(recorded[0], "--time", time) for time in ("cpu", "off-cpu", "wall"))
    assert cpu["rows"][0]["function"] == "compute"
    assert wall["unit"] == "nanoseconds"
    assert wall["samples"] == cpu["samples"] + blocked["samples"]
    assert 0.1e9 < wall["weight"] - blocked["weight"] < 0.7e9
    folded = hotfeed("flame", "--format", "folded", "--time", "wall", "-o", "-", recorded[0]).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == wall["weight"]


@privileged
@pytest.mark.parametrize("source", ["timer", *["software"] * (os.uname().machine == "x86_64")])
def test_waits_have_whole_stacks_without_frame_pointers(tmp_path, source):
    program, data = tmp_path / "waits", tmp_path / "data"
    run("cc", "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread", PROGRAMS / "waits.c", "-o", program)
    hotfeed("record", "--off-cpu", "--source", source, "-o", data, "--", "sh", "-c", '"$0"; true', program)
    folded = hotfeed("flame", "--format", "folded", "--time", "off-cpu", "-o", "-", data).stdout
    naps = re.findall(r"^waits;_start;.*;main;(\w+);nap;syscall (\d+)$", folded, re.MULTILINE)
    assert [name for name, _ in naps] == ["long_nap", "short_nap"] and folded.count(";nap;") == 2
    assert int(naps[0][1]) >= 0.295e9 and int(naps[1][1]) >= 0.095e9
    # The shell waits for all of that, in a process of its own.
    shell = report(data, "--time", "off-cpu", "--pid", "sh")
    assert shell["weight"] >= 0.4e9 and shell["broken"]["share"] < 0.05


@privileged
def test_annotate_does_not_call_waits_cpu_time(recorded):
    [event] = json.loads(hotfeed("annotate", "--json", "--time", "wall", recorded[0]).stdout)["events"]
    assert (event["name"], event["samples"]) == ("wall-clock", report(recorded[0], "--time", "wall")["samples"])


@privileged
def test_perf_reads_the_waits(recorded):
    lines = run("perf", "script", "-f", "-G", "-F", "event,period", "-i", recorded[0]).stdout.splitlines()
    periods = [int(line.split()[0]) for line in lines if "offcpu-time" in line]
    assert sum(periods) == report(recorded[0], "--time", "off-cpu")["weight"]


@privileged
def test_a_wait_that_outlasts_the_recording_comes_in_slices(program, tmp_path):
    hotfeed("record", "--off-cpu", "--source", "timer", "--duration", 1.6, "-o", tmp_path / "data", "--", program, 60)
    main = next(row for row in report(tmp_path / "data", "--time", "off-cpu")["rows"] if row["function"] == "main")
    assert main["total"]["weight"] > 0.5e9
    assert main["total"]["samples"] >= 1 + (main["total"]["weight"] > 1.5e9)


@privileged
def test_a_range_within_a_wait_has_its_own_length(tmp_path):
    """Nothing runs for long enough to be sampled, so times must count from the start of the wait."""
    hotfeed("record", "--off-cpu", "--source", "timer", "-F", 1, "-o", tmp_path / "data", "--", "sleep", 0.5)
    assert report(tmp_path / "data", "--time", "off-cpu", "--to", 100)["weight"] > 0.49e9
    assert 0.1e9 < report(tmp_path / "data", "--time", "off-cpu", "--from", 0.2, "--to", 0.4)["weight"] <= 0.2e9


@pytest.mark.parametrize(
    "limits, milliseconds, samples",
    [
        ("", 2500, 3),
        ("--from 1.2 --to 1.4", 200, 1),
        ("--from 1.9 --to 2.05", 150, 2),
        ("--from 2", 1000, 1),
        ("--to 2", 1000, 1),
        ("--from 0.5 --to 1.001", 1, 1),
    ],
)
def test_a_range_takes_its_part_of_each_wait(tmp_path, limits, milliseconds, samples):
    """One wait ends at the first sample, and the others last from 1 s to 2 s and on to 3 s."""
    data = PerfData(WAITS)
    data.mmap(7, 0x400000, 0x1000, "/none/lock")
    for end, length in (5, 0.5), (7, 1), (8, 1):
        data.sample(7, 0x400000, chain=[0x400000], period=int(length * 10**9), time=end * 10**9)
    arguments = "--time", "off-cpu", *limits.split(), data.write(tmp_path / "data")
    shown = report(arguments[-1], *arguments[:-1])
    assert (shown["weight"], shown["samples"]) == (milliseconds * 10**6, samples)
    assert hotfeed("flame", "--format", "folded", "-o", "-", *arguments).stdout.split()[-1] == str(shown["weight"])


@pytest.mark.skipif(PARANOID != 2, reason="only the usual setting allows a user all but this")
def test_an_ordinary_user_is_told_the_remedy():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        record = (shutil.copy(HOTFEED, folder), "record", "--source", "timer")
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        if run(*record, "--", "true", cwd=folder, status=None, **user).returncode:
            pytest.skip("an ordinary user may record nothing here")
        assert "perf_event_paranoid=1" in run(*record, "--off-cpu", "--", "true", cwd=folder, status=125, **user).stderr


def synthetic(program, path, cpu, waits):
    """Cycles in compute(), and waits in long_nap()."""
    symbols = {line.split()[-1]: line.split()[0] for line in run("nm", program).stdout.splitlines()}
    data = PerfData(Event(chains=True), WAITS)
    data.comm(7, "waits", exec=True)
    data.mmap(7, 0x400000, 0x10000, program)
    for event, (name, count) in enumerate((("compute", cpu), ("long_nap", waits))):
        address = 0x400000 + int(symbols[name], 16)
        for _ in range(count):
            data.sample(7, address, chain=[address], event=event, period=1000)
    return data.write(path)


def test_waits_never_enter_a_profile(program, tmp_path):
    def convert(cpu, waits, **options):
        data = synthetic(program, tmp_path / "data", cpu, waits)
        return hotfeed("convert", "--binary", program, "--format", "text", "-o", "-", data, **options)

    assert "compute" in convert(20, 0).stdout
    assert convert(20, 500).stdout == convert(20, 0).stdout
    assert "no samples" in convert(0, 500, status=1).stderr


@pytest.mark.parametrize(
    "cpu, waits, time, message",
    [(5, 0, "off-cpu", "Record with --off-cpu"), (0, 5, "cpu", "Add --time off-cpu"), (5, 5, "wall", "how much time")],
)
def test_a_time_that_the_recording_lacks_is_an_error(program, tmp_path, cpu, waits, time, message):
    data = synthetic(program, tmp_path / "data", cpu, waits)
    assert message in hotfeed("report", "--time", time, data, status=1).stderr
