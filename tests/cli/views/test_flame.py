"""hotfeed flame as folded text: its inputs, weights, names and filters."""

import csv
import gzip
import os
import re
from collections import Counter
from decimal import Decimal

import perf_data as pd
import pytest
from support import PROGRAMS, hotfeed, recording, run

TEXTS = ["inline-noprobe2.perfscript", "cmov_3.perfscript", "perf-js-stacks-01.txt", "perf-dd-stacks-01.txt"]
TEXTS += ["cpp-stacks-std-function.txt", "perf-dd-stacks-01-collapsed-all.txt"]
SCRIPT = b"app 7 1.000001: 1000 cpu-clock: \n\t          401000 work+0x1 (/app)\n\t          402000 main+0x9 (/app)\n\n"


def parse(text):
    stacks = Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[stack] += Decimal(weight)
    return stacks


def flame(*arguments, **options):
    return hotfeed("flame", "--format", "folded", "-o", "-", *arguments, **options)


def folded(*arguments):
    return parse(flame("--weight", "samples", *arguments).stdout)


def periods(*arguments):
    return parse(flame(*arguments).stdout)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / f"input{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def ticks(name, count, period=1000, event="cpu-clock"):
    kind = {"type": pd.SOFTWARE} if event == "cpu-clock" else {}
    data = pd.PerfData(pd.Event(event, period=period, **kind))
    data.comm(7, name)
    data.mmap(7, 0x1000, 0x1000, "/absent/app")
    for _ in range(count):
        data.sample(7, 0x1010)
    return data


@pytest.mark.parametrize("name", TEXTS)
def test_totals_of_real_text(name, saved):
    with recording("text.tsv").open() as table:
        expected = {row["file"]: int(row["samples"]) for row in csv.DictReader(table, delimiter="\t")}[name]
    assert folded(recording(name)).total() == expected
    assert folded(saved(gzip.compress(recording(name).read_bytes()) * 2)).total() == 2 * expected
    assert f"<title>all ({expected:,} samples, 100.00%)" in hotfeed("flame", "--weight=samples", "-o-", recording(name)).stdout


def test_periods_and_marks_are_those_of_stackcollapse_perf():
    expected = parse(recording("perf-dd-stacks-01-collapsed-all.txt").read_text())
    ours = periods("--weight", "period", "--marks", recording("perf-dd-stacks-01.txt"))
    # The published file lacks the last sample, which no blank line follows.
    assert not expected - ours and (ours - expected).total() == 10101010


@pytest.mark.parametrize("name", ["pebs-mem-weight.data", "pipe-group.data", "zstd.data", "intel-pt.data"])
def test_real_recordings_joined(name, saved):
    once, twice = flame(recording(name)), flame(saved(recording(name).read_bytes() * 2))
    assert parse(twice.stdout) == parse(once.stdout) + parse(once.stdout)
    assert "skipped" not in twice.stderr


def test_every_kind_may_follow_every_other(saved):
    kinds = [
        (b"solo 2\na;b c 3\n", {"solo": 2, "a;b c": 3}),
        (b"# ========\n# nrcpus online : 4\n" + SCRIPT, {"app;main;work": 1}),
        (ticks("file", 4).as_file(), {"file;[app]": 4}),
        (ticks("pipe", 5).as_pipe(), {"pipe;[app]": 5}),
        (ticks("killed", 6).as_file(finished=False), {"killed;[app]": 6}),
    ]
    pairs = [kind for first in kinds for second in kinds for kind in (first, second)]
    expected = sum((Counter(stacks) for _, stacks in pairs), Counter())
    contents = [content for content, _ in pairs]
    assert folded(saved(b"".join(contents))) == expected
    assert folded(saved(b"".join(map(gzip.compress, contents)))) == expected
    assert folded(saved(b"".join(contents[:9]) + gzip.compress(b"".join(contents[9:])))) == expected
    assert parse(flame("-", input=b"".join(contents), text=False).stdout.decode()) == expected


def test_fractional_and_large_weights_are_exact(saved):
    text = "a;b 0.25\na;b .5\nc 1.5e3\nd 0.000000001\ne 123456789012345678.125\nzero 0\n" + f"f {2**64 - 1}\n" * 3
    expected = f"a;b 0.75\nc 1500\nd 0.000000001\ne 123456789012345678.125\nf {3 * (2**64 - 1)}\n"
    assert flame(saved(text)).stdout == expected


@pytest.mark.parametrize("weight", ["-3", "1,234", "nan", "0x10", "1e99", str(2**64), "1e-12", ""])
def test_a_bad_weight_names_its_line(weight, saved):
    assert ", line 2: " in flame(saved(f"a;b 1\na;c {weight}\n"), status=1).stderr


def test_stray_text_is_reported(saved):
    result = flame(saved("a;b 1\nDone!\na;c 2\n"))
    assert result.stdout == "a;b 1\na;c 2\n" and "first at line 2" in result.stderr
    assert "Folded stacks" in flame(saved("Dear diary,\nnothing ran.\n"), status=1).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_forms(end, encoding, saved):
    text = end.join(["größe;block in <main> - a.rb:3 2", "a;b\t3", ""])
    assert folded(saved(text.encode(encoding))) == {"größe;block in <main> - a.rb:3": 2, "a;b": 3}


def test_names(saved):
    text = "main;<[u8; 4] as Eq>::eq;Ljava/io/File;::open 1\n_ZN4core3fmt5write17h0123456789abcdefE;_RNvC5hello4main 2\n"
    assert folded(saved(text + "a\x1b[2J;_ZN1a1bEi 3\n")) == {
        "main;<[u8: 4] as Eq>::eq;Ljava/io/File:::open": 1,
        "core::fmt::write;hello::main": 2,
        "a\\x1b[2J;a::b": 3,
    }
    assert folded(saved(SCRIPT.replace(b"app 7", b"my app 7").replace(b"work", b"x;y"))) == {"my_app;main;x:y": 1}


def test_inlined_frames_of_perf_script(saved):
    text = SCRIPT.replace(b"\n", b"\n\t          401000 step+0x1 (inlined)\n", 1)
    assert folded("--marks", saved(text)) == {"app;main;work;step_[i]": 1}


def test_reverse_and_diff(saved):
    before, after = saved("m;a 10\nm;b 20\nm;gone 10\n"), saved("m;a 3\nm;b 1\n")
    assert folded("--reverse", after) == {"a;m": 3, "b;m": 1}
    assert flame("--diff", before, after).stdout == "m;a 1 3\nm;b 2 1\nm;gone 1 0\n"


def test_recordings_at_different_rates_share_a_scale(saved):
    inputs = saved(ticks("fast", 40, 1000).as_file()), saved(ticks("slow", 10, 4000).as_file())
    assert folded(*inputs) == {"fast;[app]": 40, "slow;[app]": 40}
    assert periods(*inputs) == periods("--weight", "period", *inputs) == {"fast;[app]": 40000, "slow;[app]": 40000}
    assert "no common unit" in flame(inputs[0], saved(ticks("other", 3, event="cycles").as_file())).stderr


def test_equal_periods_are_given_as_samples(saved):
    path = saved(ticks("app", 3).as_file())
    assert periods(path) == {"app;[app]": 3} and periods("--weight=period", path) == {"app;[app]": 3000}


def test_rare_events_beside_frequent_ones_stay_visible(saved):
    data = pd.PerfData(pd.Event("instructions", config=1, period=10**6), pd.Event("cache-misses", config=3, period=10))
    data.comm(7, "app")
    for event in 0, 0, 0, 1:
        data.sample(7, 0x1010, event=event)
    path = saved(data.as_file())
    assert sorted(periods(path).values()) == [10, 3 * 10**6]
    assert "<title>[cache-misses] (1 samples, 25.00%)" in hotfeed("flame", "-o-", path).stdout


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Each kind of sample occurs a power of two times, so that a total tells which were taken."""
    data = pd.PerfData(pd.Event("cycles:u"), pd.Event("branch-misses:pp", config=5))
    for pid, name in (7, "server"), (20, "client"):
        data.comm(pid, name)
        data.mmap(pid, 0x1000, 0x1000, f"/absent/{name}")
        data.mmap(pid, 0x5000, 0x1000, "/absent/libz.so")
    data.fork(7, 7, tid=8)
    data.comm(7, "worker", tid=8)
    kinds = [(7, 7, 0x1010, 0), (7, 8, 0x1010, 0), (7, 7, 0x5010, 0), (20, 20, 0x1010, 0), (20, 20, 0x5010, 1)]
    for second, (pid, tid, address, event) in enumerate(kinds):
        for _ in range(2**second):
            data.sample(pid, address, tid=tid, event=event, time=(second + 2) * 10**9)
    return data.write(tmp_path_factory.mktemp("mixed") / "data")


FILTERS = {"": 15, "--pid 7": 7, "--pid client": 8, "--pid 7 --pid 20": 15, "--thread 8": 2, "--thread worker": 2}
FILTERS |= {"--in libz.so": 4, "--in /absent/server": 3, "--event branch-misses": 16, "--from 1.5": 12, "--to 1.5": 3}
FILTERS |= {"--event cycles --event branch-misses": 31, "--from 500ms --to 2.5 --in server": 2}


@pytest.mark.parametrize("options", FILTERS)
def test_filters(mixed, options):
    assert folded(*options.split(), mixed).total() == FILTERS[options]


def test_an_event_is_found_on_each_kind_of_core(saved):
    # The upper half of a generic event's config is the type of its PMU.
    configs = {"cpu_core/cycles/": 4 << 32, "cpu_atom/cycles:u/": 8 << 32, "cpu_core/cycles-t/u": 5}
    data = pd.PerfData(*(pd.Event(name, config=config) for name, config in configs.items()))
    data.comm(7, "server")
    data.mmap(7, 0x1000, 0x1000, "/absent/server")
    for event in 0, 1, 1, 2, 2, 2, 2:
        data.sample(7, 0x1010, event=event)
    path = saved(data.as_file())
    for word, total in {"cycles": 3, "cpu_core/cycles/": 1, "cpu_atom": 2, "cycles-t": 4}.items():
        assert folded("--event", word, path).total() == total


def test_refusals(mixed, saved):
    text = saved("a;b 1\n")
    assert "no sample passes" in flame("--pid", "9", mixed, status=1).stderr
    assert "recorded: cycles:u" in flame("--event", "cache-misses", mixed, status=1).stderr
    assert "filters cannot" in flame("--pid", "9", text, status=1).stderr
    assert "also an input" in hotfeed("flame", "-o", text, text, status=2).stderr
    assert "is a recording" in hotfeed("flame", "-o", mixed, text, status=1).stderr
    assert "--minwidth takes" in flame("--minwidth", "wide", text, status=2).stderr


def test_stacks_are_those_of_perf_script(tmp_path, saved):
    app, data = tmp_path / "app", tmp_path / "data"
    run("g++", "-O0", "-g", PROGRAMS / "flame_names.cpp", "-o", app)
    run("perf", "record", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock:u", "-o", data, app, 20_000_000)
    text = run("perf", "script", "--no-inline", "-i", data).stdout
    expected = Counter()
    for sample in text.strip().split("\n\n"):
        expected[";".join(reversed(re.findall(r"^\t *\w+ (.*?)(?:\+0x\w+)? \(", sample, re.MULTILINE)))] += 1

    def from_main(stacks):
        """What lies below main depends on the C library's debug info."""
        kept = Counter()
        for stack, weight in stacks.items():
            if match := re.search(r"\bmain;descend.*fill", stack):
                kept[match[0]] += weight
        return kept

    ours = folded("--marks", data)
    assert ours.total() == expected.total() and all(stack.startswith("app;") for stack in ours)
    assert from_main(ours) == from_main(expected) == from_main(folded(saved(text)))
    assert any(re.search(r";main;descend;shapes::Grid<char, 4>::fill;(shapes::)?mix_\[i\]$", stack) for stack in ours)


def test_stackprof(tmp_path, saved):
    dump = tmp_path / "dump"
    work = "def spin = 3_000_000.times { |i| i * i }; StackProf.run(mode: :cpu, raw: true, out: ARGV[0]) { spin }"
    run("ruby", "-rstackprof", "-e", work, dump)
    text = run("stackprof", "--stackcollapse", dump).stdout
    assert "Object#spin" in text and folded(saved(text)) == parse(text)


def test_jeprof(tmp_path, saved):
    app = tmp_path / "app"
    source = "#include <stdlib.h>\nvoid *grow(int size) { return malloc(size); }\nint main() { grow(4096); malloc(64); }"
    run("gcc", "-g", "-w", "-x", "c", "-", "-o", app, "-ljemalloc", input=source)
    run(app, env={**os.environ, "MALLOC_CONF": f"prof:true,prof_final:true,lg_prof_sample:0,prof_prefix:{tmp_path}/heap"})
    text = run("jeprof", "--collapsed", app, *tmp_path.glob("heap*")).stdout
    assert re.search(r"main[^;]*;grow", text) and folded(saved(text)) == parse(text)
