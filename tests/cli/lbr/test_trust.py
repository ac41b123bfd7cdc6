"""The counter series, the phases of a run, --skip-warmup, and whether there are enough samples."""

import errno
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter

import perf_data as pd
import pytest
from support import HOTFEED, PROGRAMS, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, inspect, run, started

SECOND, START, BASE = 10**9, 5 * 10**9, 0x400000


def code(number, size=200):
    """Addresses of a body of code, with a few hot places and a long tail."""
    return [BASE + number * 0x10000 + 24 * i for i in range(size)], [1 / (i + 1) for i in range(size)]


def mix(*parts):
    return [a for (addresses, _), _ in parts for a in addresses], [w * s for (_, weights), s in parts for w in weights]


A, B, C = code(0), code(1), code(2)


def synthetic(*phases, rate=40, seed=0, depth=0, path="/bin/app"):
    """Each phase is (seconds, code)."""
    chance, data, now = random.Random(seed), pd.PerfData(pd.Event(branches=depth > 0)), START
    data.mmap(7, BASE, 0x100000, path)
    for seconds, (addresses, weights) in phases:
        for address in chance.choices(addresses, weights, k=round(seconds * rate)):
            data.sample(7, address, branches=[(address + 8, address)] * depth, time=now)
            now += SECOND // rate
    return data


@pytest.fixture
def judge(tmp_path):
    return lambda data: inspect(data.write(tmp_path / "perf.data"))


@pytest.mark.parametrize("depth", [0, 16])
def test_a_warm_up_is_found_with_forty_samples_a_second(judge, depth):
    for seed in range(10):
        found = judge(synthetic((1.5, A), (4, B), seed=seed, depth=depth))
        assert found["steady_state"]["start_seconds"] == pytest.approx(1.5, abs=0.15)
        assert [phase["role"] for phase in found["phases"]] == ["warm-up", "steady"]
        assert sum(phase["samples"] for phase in found["phases"]) == found["samples"]


@pytest.mark.parametrize("rate, size", [(40, 3), (40, 2000), (1000, 200)])
def test_noise_is_no_phase(judge, rate, size):
    for seed in range(8):
        found = judge(synthetic((4, code(0, size)), rate=rate, seed=seed))
        assert found["steady_state"] == {"verdict": "throughout", "start_seconds": 0}
        assert len(found["phases"]) == 1


@pytest.mark.parametrize(
    "phases, start",
    [
        ([(1, A), (1, B), (5, C)], 2),
        ([(7, A), (5, B)], 7),
        ([(1, A), (6, B), (1, C)], 1),
        ([(8, A), (1, B)], 0),
        ([(2, mix((A, 1), (B, 1))), (6, B)], 2),
        ([(2, mix((A, 1), (B, 19))), (6, B)], 0),
        ([(1, A), (1, B)] * 4, 0),
        ([(0.3, A), (0.3, B)] * 15, 0),
        ([(1, C)] + [(1, A), (1, B)] * 4, 1),
        ([(1, A), (4, B), (1, A), (4, B)], 0),
        ([(1, code(number)) for number in range(6)], None),
    ],
    ids="two-steps long teardown only-teardown partial slight cycle fast-cycle before-cycle uneven-cycle never".split(),
)
def test_where_steady_state_begins(judge, phases, start):
    found = judge(synthetic(*phases, rate=200))["steady_state"]["start_seconds"]
    assert found == (pytest.approx(start, abs=0.15) if start else start)


def test_a_long_recording_is_cut_as_well(judge):
    found = judge(synthetic((600, A), (6600, B), rate=1))
    assert found["steady_state"]["start_seconds"] == pytest.approx(600, abs=7200 / 128)


def test_processes_with_other_addresses_run_the_same_code(judge):
    data = pd.PerfData()
    for pid in range(1, 5):
        data.mmap(pid, pid << 32, 0x1000, "/bin/app")
    for number in range(400):
        pid = 1 + number // 100
        data.sample(pid, (pid << 32) + 0x100, time=START + number * SECOND // 100)
    assert len(judge(data)["phases"]) == 1


CALM, FAULTING, SLOW = (SECOND, 5, 100, 1 << 20, 10**9, 10**9), (SECOND, 5, 200_000), (SECOND, 5, 100, 1, 10**8, 10**9)


@pytest.mark.parametrize(
    "seconds, start, evidence",
    [
        ([FAULTING] * 2 + [CALM] * 6, 2, "page_faults"),
        ([SLOW] * 3 + [CALM] * 5, 3, "cycles_per_instruction"),
        ([(SECOND, 5, 3000)] + [CALM] * 7, 0, None),
        ([FAULTING, CALM] * 4, 0, None),
    ],
)
def test_counters_show_a_warm_up_in_unchanged_code(judge, seconds, start, evidence):
    data = synthetic((8, A))
    data.counters(START, seconds)
    found = judge(data)
    assert found["steady_state"]["start_seconds"] == pytest.approx(start, abs=0.05)
    assert found["phases"][-1]["evidence"] == evidence
    assert found["counters"]["total"]["page_faults"] == sum(second[2] for second in seconds)
    assert found["counters"]["total"]["cache_misses"] is None


def late_start(idle):
    """Idles, faults for two seconds in one body of code, and then serves in another for six."""
    data = synthetic((2, A), (6, B))
    data.counters(START - idle * SECOND, [(0, 0, 0)] * idle + [FAULTING] * 2 + [CALM] * 6)
    return data


def test_counters_phases_and_filters_count_from_the_first_sample(tmp_path):
    paths = [late_start(idle).write(tmp_path / f"{idle}.data") for idle in (3, 1)]
    (joined := tmp_path / "joined").write_bytes(b"".join(path.read_bytes() for path in paths))
    for found, idle in zip([inspect(paths[0]), *inspect(joined)["recordings"]], (3, 3, 1), strict=True):
        series = found["counters"]["series"]
        assert [(each["start_seconds"], each["end_seconds"]) for each in series] == [(t, t + 1) for t in range(-idle, 8)]
        assert [each["start_seconds"] for each in series if each["page_faults"] == FAULTING[2]] == [0, 1]
        assert found["steady_state"]["start_seconds"] == pytest.approx(2, abs=0.05)
    text = hotfeed("inspect", paths[0]).stdout
    assert re.search(r"-3.00 s +-2.00 s +0.00 s", text) and re.search(r" 1.00 s +2.00 s +1.00 s +5 +200,000", text)
    for start, faults in (1, FAULTING[2]), (2, CALM[2]):
        result = json.loads(hotfeed("diff", "--json", "--from", start, "--to", start + 1, paths[0], joined).stdout)
        assert (result["a"]["samples"], result["b"]["samples"]) == (40, 80)
        assert [(each["a"], each["b"]) for each in result["counters"] if each["name"] == "page_faults"] == [(faults, faults)]
    said = re.findall(r"drops the first ([\d.]+) s", hotfeed("report", "--skip-warmup", joined).stderr)
    assert said and all(float(seconds) == pytest.approx(2, abs=0.05) for seconds in said)


def test_counters_without_samples_count_from_their_start(judge):
    data = synthetic()
    data.counters(START, [CALM] * 2)
    assert [each["start_seconds"] for each in judge(data)["counters"]["series"]] == [0, 1]


def test_phases_end_where_to_would_in_text_out_of_order(tmp_path):
    times = [100 + number / 20 for number in range(41)] + [50]
    (text := tmp_path / "text").write_text("".join(f"app 7 {time:.6f}: 1000 cpu-clock: 401000 f (/bin/app)\n" for time in times))
    assert [(phase["end_seconds"], phase["samples"]) for phase in inspect(text)["phases"]] == [(2, 42)]
    assert json.loads(hotfeed("report", "--json", "--to", 2.01, text).stdout)["samples"] == 42


def test_a_damaged_series_is_counted_and_left_out(judge):
    data = synthetic((2, A))
    data.counters(START, [CALM] * 2)
    data.usage = data.usage[:16] + b"\xff" * 4 + data.usage[20:]
    found = judge(data)
    assert (found["counters"], found["samples"], found["losses"]["damaged_records"]) == (None, 80, 1)


def test_recording_as_long_as_advised_is_enough(judge):
    short = judge(synthetic((2, A), rate=500))["sufficiency"]
    assert not short["enough"] and 0.6 < short["agreement"] < 0.9
    needed = 2 + short["more_seconds"]
    assert judge(synthetic((needed, A), rate=500, seed=1))["sufficiency"]["enough"]
    assert not judge(synthetic((needed / 1.6, A), rate=500, seed=2))["sufficiency"]["enough"]


@pytest.mark.parametrize("depth", [0, 16, 400])
@pytest.mark.parametrize("count", [500, 4000])
def test_agreement_is_that_of_real_halves(judge, depth, count):
    """Each stack stays in one loop, so it tells no more than an address does."""
    addresses, weights = [BASE + 32 * i for i in range(200)], A[1]
    chance = random.Random(1)
    halves = [Counter(chance.choices(addresses, weights, k=count // 2)) for _ in range(2)]
    real = sum((halves[0] & halves[1]).values()) / (count // 2)
    data = synthetic((1, (addresses, weights)), rate=count, depth=depth)
    assert judge(data)["sufficiency"]["agreement"] == pytest.approx(real, abs=0.04)


def test_a_few_samples_that_agree_are_not_enough(tmp_path):
    text = hotfeed("inspect", synthetic((0.5, code(0, 1))).write(tmp_path / "perf.data")).stdout
    assert "unknown: too few samples" in text and "by chance" in text and "Record at least 3 s longer" in text


def test_text_without_times_has_no_phases():
    found = json.loads(hotfeed("inspect", "--json", "-", input="401000 0x401008/0x401000/P/-/-/0\n" * 200).stdout)
    assert (found["steady_state"], found["phases"]) == ({"verdict": "no_times", "start_seconds": None}, [])
    assert found["sufficiency"]["enough"]


def test_a_pipe_cannot_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for name in ("-", tmp_path / "fifo"):
        result = hotfeed("convert", "--skip-warmup", "-o", tmp_path / "out", name, input="", status=1)
        assert "can be read only once" in result.stderr
        assert "only once" in hotfeed("flame", "--skip-warmup", "-o", "-", name, input="", status=1).stderr


def test_a_view_cuts_each_of_several_joined_recordings(tmp_path):
    def samples(*arguments):
        folded = hotfeed("flame", "--format", "folded", "-o", "-", *arguments).stdout
        return sum(int(line.split()[-1]) for line in folded.splitlines())

    joined, steady = tmp_path / "joined", synthetic((3, B), rate=125).write(tmp_path / "steady")
    joined.write_bytes(b"".join(synthetic((warmup, A), (3, B), rate=125).as_file() for warmup in (1.024, 2.048)))
    assert samples(joined) > samples("--skip-warmup", joined) == 2 * samples(steady)
    (tmp_path / "folded").write_text("main;work 12\n")
    assert "folded stacks" in hotfeed("flame", "--skip-warmup", "-o", "-", tmp_path / "folded", status=1).stderr


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    path = tmp_path_factory.mktemp("warm_up") / "app"
    run("clang-19", "-O1", "-g", "-no-pie", "-Wl,--build-id", PROGRAMS / "warm_up.c", "-o", path)
    return path


def totals(profile):
    found = {name: int(total) for name, total in re.findall(r"^(\w+):(\d+):", profile.read_text(), re.MULTILINE)}
    return found.get("warm_up", 0), found.get("serve", 0)


def test_each_input_is_cut_on_its_own(app, tmp_path):
    symbols = {line.split()[-1]: line.split()[0] for line in run("nm", app).stdout.splitlines()}
    cold, hot = (([int(symbols[name], 16)], [1]) for name in ("warm_up", "serve"))

    def write(name, *phases):
        return synthetic(*phases, rate=125, path=app).write(tmp_path / name)

    def convert(*arguments):
        result = hotfeed("convert", "--format", "text", "-o", tmp_path / "out", *arguments)
        return totals(tmp_path / "out"), result.stderr

    inputs = [write("a", (1.024, cold), (3, hot)), write("b", (3, hot)), write("c", (2.048, cold), (3, hot))]
    (before, steady), _ = convert(*inputs)
    after, said = convert("--skip-warmup", *inputs)
    assert before > 0 and after == (0, steady)
    assert f"first 1.02 s of {inputs[0]} (25.4% of its samples)" in said and f"first 2.05 s of {inputs[2]}" in said
    assert f"drops nothing from {inputs[1]}: it is steady" in said


def serving(app):
    return [int(re.search(r"(\w+) . serve", run("nm", app).stdout)[1], 16)], [1]


def verdict_of(*arguments):
    said = hotfeed(*arguments).stderr
    found = re.search(r"warning: too few samples for \S+: (.*)\n  (Record .*)\n\Z", said)
    assert found or "too few" not in said
    return found and found.groups()


def test_every_kind_of_input_gets_the_verdict_of_inspect(app, tmp_path):
    data, counts, out = tmp_path / "perf.data", tmp_path / "counts", tmp_path / "out"
    synthetic((2, serving(app)), rate=20, path=app).write(data)
    hotfeed("convert", "--format", "counts", "-o", counts, data)
    reason, advice = verdict = verdict_of("convert", "-o", out, data)
    assert "40 samples" in reason and advice == "Record at least 4 s longer: 2.9 times as long."
    for path in data, counts:
        assert f"no; {reason}\n{'':16}{advice}\n" in hotfeed("inspect", path).stdout
    assert verdict_of("convert", "-o", out, counts) == verdict
    assert verdict_of("convert", "--format", "pprof", "-o", out, data) == verdict
    assert "80 samples" in verdict_of("convert", "-o", out, data, counts)[0]
    assert not verdict_of("convert", "-o", out, data, counts, data)


def test_only_the_code_in_the_profile_is_judged(app, tmp_path):
    def recording(in_app, elsewhere):
        data = synthetic((1, serving(app)), rate=in_app, path=app)
        data.mmap(7, 0x7000000, 0x100000, "/lib/libother.so")
        for number in range(1000):
            data.sample(7, 0x7000000 + number % elsewhere * 64, time=START + SECOND + number)
        return data.write(tmp_path / "perf.data")

    convert = ("convert", "--binary", app, "-o", tmp_path / "out")
    assert inspect(data := recording(10, 1))["sufficiency"]["enough"] and "10 samples" in verdict_of(*convert, data)[0]
    assert not inspect(data := recording(200, 1000))["sufficiency"]["enough"] and not verdict_of(*convert, data)


@pytest.fixture(scope="module")
def live(app):
    data, profile = app.with_name("perf.data"), app.with_name("app.prof")
    options = ["--skip-warmup", "--format", "text", "--overhead", "5", "--save-recording", data, "-o", profile]
    result = hotfeed("profile", *options, "--", app)
    return data, profile, result


def test_a_live_warm_up_is_cut_at_the_right_place(live):
    data, profile, result = live
    warm_up, serve = totals(profile)
    assert serve > 0 and warm_up < serve / 10 and "drops the first" in result.stderr
    found = inspect(data)
    # Times count from the first sample, which comes late on a loaded machine.
    late = -found["counters"]["series"][0]["start_seconds"]
    known, slack = float(result.stdout), found["duration_seconds"] / 10
    assert known - late - slack < found["steady_state"]["start_seconds"] < known + slack


def test_samples_are_the_same_in_every_summary(live, tmp_path):
    found = inspect(live[0])
    samples = f"{found['samples']:,} samples"
    assert f"recorded {samples}" in live[2].stderr
    assert samples in hotfeed("convert", "-o", tmp_path / "out", live[0]).stderr
    for view in ["report"], ["annotate"], ["flame", "-o", tmp_path / "svg"], ["diff", live[0]]:
        result = hotfeed(*view, live[0])
        named = re.findall(r"[\d,]+ (?:samples|ticks)", result.stdout + result.stderr)
        assert named and all(each == samples or each.endswith("ticks") for each in named)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")
@pytest.mark.parametrize(
    "arguments, budget",
    [("profile", 15), ("profile --overhead 3", 3), ("profile -p PID", 2), ("record", 2), ("record --training", 15)],
)
def test_training_is_denser(tmp_path, arguments, budget):
    with started("sleep", "100") as idle:
        words = [*arguments.replace("PID", str(idle.pid)).split(), "--source", "software", "-o", tmp_path / "out"]
        said = subprocess.run([HOTFEED, *words, "--", "true"], stderr=subprocess.PIPE, text=True, check=False).stderr
    assert f"budget {budget}%" in said


def test_the_live_series_adds_up_and_disturbs_no_other_reader(app, live):
    counters = inspect(live[0])["counters"]
    series, total = counters["series"], counters["total"]
    assert len(series) >= 2 and series[0]["start_seconds"] <= 0 and series[1]["start_seconds"] - series[0]["start_seconds"] >= 1
    assert total["cpu_nanoseconds"] == sum(second["cpu_nanoseconds"] for second in series) > 1.9 * SECOND
    assert total["page_faults"] > 0 and total["context_switches"] > 0 and series[0]["resident_bytes"] > 0
    assert run("perf", "script", "-F", "ip", "-i", live[0]).stderr == ""
    if inspect(live[0])["branch_entries"]:
        output = app.with_name("llvm.prof")
        run("llvm-profgen-19", "--format=text", f"--binary={app}", f"--perfdata={live[0]}", f"--output={output}", cwd=app.parent)
        assert min(totals(output)) > 0


def test_a_recording_of_perf_is_cut_too(app, tmp_path):
    data = tmp_path / "perf.data"
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-F", "500", "-o", data, "--", app)
    found = inspect(data)
    assert found["counters"] is None and found["steady_state"]["verdict"] == "after_warmup"
    warm = sum(phase["samples"] for phase in found["phases"] if phase["role"] == "warm-up")
    expected = run("perf", "script", "-F", "ip,sym", "-i", data).stdout.count("warm_up")
    assert warm == pytest.approx(expected, rel=0.1)


TOUCH = "import time\nheld = b'x' * (64 << 20)\nfor _ in range(120): time.sleep(0.01)"


@pytest.mark.parametrize("prefix", [[], [TOOLS / "deny_perf_events", errno.EACCES]], ids=["events", "proc"])
def test_children_are_counted(tmp_path, prefix):
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, TOUCH]
    options = ["--force-stops"] if prefix else []
    run(*prefix, HOTFEED, "record", *options, "-o", tmp_path / "perf.data", "--", *command, env=WITHOUT_LEAK_CHECK)
    total = inspect(tmp_path / "perf.data")["counters"]["total"]
    assert total["resident_bytes"] > 64 << 20 and total["context_switches"] >= 120 and total["page_faults"] > 500


def test_attaching_counts_only_from_then_on(tmp_path):
    script = "import sys, time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\nsys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        hotfeed("record", "-o", tmp_path / "perf.data", "-p", process.pid, "--duration", "0.2")
    total = inspect(tmp_path / "perf.data")["counters"]["total"]
    assert total["cpu_nanoseconds"] < 0.1 * SECOND and total["page_faults"] < 100 and total["resident_bytes"] > 1 << 20
