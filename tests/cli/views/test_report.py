"""hotfeed report, against perf report and on recordings whose answers are known."""

import collections
import json
import re
import struct

import pytest
from perf_data import ADDR, DATA_SRC, WEIGHT, Event, PerfData, record, words
from support import PROGRAMS, hotfeed, recording, report, run

BASE = 0x550000000000


@pytest.fixture(scope="module", name="program")
def program_fixture(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "reported"
    run("cc", "-O0", "-g", "-fPIE", "-pie", "-Wl,--build-id", PROGRAMS / "reported.c", "-o", path)
    return path


@pytest.fixture(scope="module", name="at")
def at_fixture(program):
    lines = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    return {name: BASE + int(address, 16) for address, _, name in lines}


def self_and_total(result, key="function"):
    return {row[key]: (row["self"]["samples"], row["total"]["samples"]) for row in result["rows"]}


def samples_in(result, table):
    return {row["name"]: row["samples"] for row in result[table]}


def perf_rows(data, *options):
    text = run("perf", "report", "-f", "--stdio", "-q", "-g", "none", "-t", "|", "-i", data, *options).stdout
    return [[field.strip() for field in line.split("|")] for line in text.splitlines() if "|" in line]


def started(program, *events):
    data = PerfData(*events)
    data.comm(7, "app", exec=True)
    data.mmap(7, BASE + 0x1000, 0x1000, program, offset=0x1000)
    return data


def test_callers_of_equal_weight_are_in_order_of_call(tmp_path):
    (tmp_path / "folded").write_text("main;serve;acquire;sleep;poll 5\n")
    for order in "self", "total":
        rows = report("--sort", order, tmp_path / "folded")["rows"]
        assert [row["function"] for row in rows] == ["poll", "sleep", "acquire", "serve", "main"]


def test_self_and_total_are_perfs(program, tmp_path):
    data = tmp_path / "perf.data"
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-c", 250000, "-g", "-o", data, program)
    ours = {row["function"]: row for row in report(data)["rows"]}
    theirs = {row[3].split()[-1]: row for row in perf_rows(data, "--children", "--no-inline", "-n", "--sort", "sym")}
    for name in ("leaf", "descend"):
        assert ours[name]["self"]["samples"] == int(theirs[name][2]) > 0
        assert 100 * ours[name]["total"]["share"] == pytest.approx(float(theirs[name][0].rstrip("%")), abs=0.01)


def test_recursion_counts_once_and_periods_weigh(program, at, tmp_path):
    data = started(program, Event(chains=True))
    data.comm(7, "worker", tid=8)
    data.sample(7, at["leaf"], chain=[at["leaf"], at["descend"] + 1, at["descend"] + 1, at["main"] + 1], period=30)
    data.sample(7, at["descend"], chain=[at["descend"], at["descend"] + 1, at["main"] + 1], period=10, tid=8)
    path = data.write(tmp_path / "data")
    assert self_and_total(report(path)) == {"leaf": (1, 1), "descend": (1, 2), "main": (0, 2)}
    assert self_and_total(report("--by", "binary", path, path), "binary") == {str(program): (4, 4)}
    assert self_and_total(report("--by", "thread", path), "thread") == {"app": (1, 1), "worker": (1, 1)}
    assert self_and_total(report("--thread", "worker", path)) == {"descend": (1, 1), "main": (0, 1)}
    hotfeed("report", "--top", 1, "-o", tmp_path / "out", path)
    assert re.search(r"75.0% +75.0% +1  leaf  \(reported\)\nand 2 more", (tmp_path / "out").read_text())
    assert "also an input" in hotfeed("report", "-o", path, path, status=1).stderr


def test_lines_and_inlined_frames_are_the_symbolizers(program, at, tmp_path):
    addresses = range(at["main"], at["main"] + 400, 7)
    data = started(program)
    for address in addresses:
        data.sample(7, address)
    text = run("llvm-symbolizer-19", "--output-style=JSON", "-e", program, *(hex(each - BASE) for each in addresses))
    stacks = [[(frame["FunctionName"], frame["Line"]) for frame in each["Symbol"]] for each in json.loads(text.stdout)]
    own = collections.Counter(stack[0] for stack in stacks)
    total = collections.Counter(frame for stack in stacks for frame in stack)
    rows = report("--by", "line", data.write(tmp_path / "data"))["rows"]
    ours = {(row["function"], row["line"]): (row["self"]["samples"], row["total"]["samples"]) for row in rows}
    assert ours == {frame: (own[frame], count) for frame, count in total.items()}
    assert any(function == "touch" for function, _ in ours)


@pytest.mark.parametrize("options", [["--top", "x"], ["--top=-1"], ["--by", "file"], ["--memory", "--by", "line"]])
def test_wrong_usage(options):
    hotfeed("report", *options, "perf.data", status=2)


def test_jit_code_is_named_by_its_own_process(tmp_path):
    data = PerfData(Event(chains=True))
    for pid in (7, 8):
        data.mmap(pid, 0x7000, 0x1000, "//anon")
        data.sample(pid, 0x7010, chain=[0x7010, 0x7200])
    data.sample(7, 0x7020, chain=[0x7020])
    (tmp_path / "tmp").mkdir()
    lines = "7000 100 replaced\n0x7000 0x20 JS:*hot <a>\x1b[1m\r\n7100 100 caller\n\nbad\n7000 10\n-1 5 x\n7000 " + "f" * 16
    (tmp_path / "tmp" / "perf-7.map").write_text(lines + " wraps\n")
    (tmp_path / "tmp" / "perf-8.map").write_text("7000 1000 other\n")
    arguments = ("--symfs", tmp_path, data.write(tmp_path / "data"))
    expected = {"JS:*hot <a>\x1b[1m": (1, 1), "caller": (0, 1), "replaced": (1, 1), "other": (1, 1)}
    assert self_and_total(report(*arguments)) == expected
    result = hotfeed("report", *arguments)
    assert "skipped 4 bad lines" in result.stderr
    assert "hot <a>\\x1b[1m" in result.stdout


def source(bits=0, number=0, remote=0, hops=0, operation=2):
    return operation | bits << 5 | number << 33 | remote << 37 | hops << 43


def memory_report(program, path, accesses, mappings=()):
    data = started(program, Event("mem-loads:pp", precise=2, more_fields=ADDR | WEIGHT | DATA_SRC))
    for start, length, name in mappings:
        data.mmap(7, start, length, name, executable=False)
    for address, latency, word in accesses:
        body = struct.pack("<QQii", 1, BASE + 0x1100, 7, 7) + words(2 * 10**9, address, 1000, latency, word)
        data.records.append(record(9, body, 2))
    return report("--memory", data.write(path))


HIT, MISS, L1, LFB, L2, L3, RAM, REMOTE_RAM, _, REMOTE_CACHE = (2 << n for n in range(10))


@pytest.mark.parametrize(
    "word, level, locality, access",
    [
        (source(HIT | L1), "L1", "local", "load"),
        (source(HIT | LFB), "LFB", "local", "load"),
        (source(MISS | L1, operation=4), "L1 miss", "unknown", "store"),
        (source(HIT | RAM), "RAM", "local", "load"),
        (source(HIT | REMOTE_RAM), "RAM", "remote", "load"),
        (source(HIT | REMOTE_CACHE), "other cache", "remote", "load"),
        (source(HIT | L2, number=15), "L2", "local", "load"),
        (source(MISS | L3, number=13, remote=1), "RAM", "remote", "load"),
        (source(number=3), "L3", "local", "load"),
        (source(HIT | REMOTE_CACHE, number=11, remote=1, hops=1), "other cache", "local", "load"),
        (source(number=9, remote=1, hops=2), "CXL", "remote", "load"),
        (source(1, number=15, operation=1), "unknown", "unknown", "unknown"),
    ],
)
def test_data_sources(program, tmp_path, word, level, locality, access):
    result = memory_report(program, tmp_path / "data", [(0x1000, 5, word)])
    assert [samples_in(result, key) for key in ("levels", "localities", "accesses")] == [{level: 1}, {locality: 1}, {access: 1}]


def test_data_is_named_with_and_without_data_mappings(program, at, tmp_path):
    addresses = [at["big_table"], at["big_table"] + 96 * 4096 - 1, at["small_table"], at["constants"] + 4]
    addresses += [0x10000, 0x20000, 0x30000, 0x40000, 0x41000, 2**64 - 4096]
    accesses = [(address, 1 << n, source(HIT | L1)) for n, address in enumerate(addresses)]
    not_an_access = [(0, 9, source(1, operation=1))]
    mappings = [(0x10000, 8, "[heap]"), (0x20000, 8, "[stack]"), (0x30000, 8, "/old"), (0x30000, 8, "//anon"), (0x40000, 8, "/db")]
    named = {"big_table": 2, "small_table": 1, "constants": 1, "[kernel]": 1}
    result = memory_report(program, tmp_path / "data", accesses + not_an_access, mappings)
    assert samples_in(result, "data") == named | dict.fromkeys(["[heap]", "[stack]", "[anonymous]", "/db", "[unknown]"], 1)
    assert [(row["least"], row["most"]) for row in result["latencies"]] == [(1 << n, (2 << n) - 1) for n in range(10)]
    assert result["data"][-1] == {"name": "big_table", "binary": str(program), "samples": 2, "timed_samples": 2, "latency": 3}
    assert samples_in(memory_report(program, tmp_path / "data", accesses), "data") == named | {"[unknown]": 5}


def test_live_data_addresses(program, tmp_path):
    hotfeed("record", "-d", "-e", "page-faults", "-c", 1, "-o", tmp_path / "data", "--", program)
    data = samples_in(report("--memory", tmp_path / "data"), "data")
    assert (data["big_table"], data["small_table"]) == (96, 32)
    # The kernel reports the heap as anonymous until it has grown a second time.
    assert data["[stack]"] >= 45 and data.get("[heap]", 0) + data["[anonymous]"] >= 223


def test_real_pebs_samples_agree_with_perf_mem():
    data = recording("pebs-mem-weight.data")
    theirs = perf_rows(data, "--mem-mode", "-n", "--sort", "mem")
    ours = report("--memory", data)
    assert ours["samples"] == sum(int(row[1]) for row in theirs)
    for level in ours["levels"]:
        rows = [row for row in theirs if level["name"] in re.split("[ /]", row[2])]
        assert level["samples"] == sum(int(row[1]) for row in rows)
        share = sum(float(row[0].rstrip("%")) for row in rows)
        assert 100 * level["latency"] / ours["latency"] == pytest.approx(share, abs=0.02)


def test_a_recording_without_memory_samples_says_how_to_get_them():
    message = hotfeed("report", "--memory", recording("lbr-skylake-pie.data"), status=1).stderr
    assert "holds no memory samples" in message and "mem-loads" in message
