"""convert --format counts, and counts files in the place of recordings."""

import gzip
import json
import os
import random

import counts_reader
import perf_data as pd
import pytest
from counts_reader import OUTSIDE
from support import PROGRAMS, hotfeed, recording, run

BASE, MARKER = 0x400000, 0x5EC2E75EC2E7
FOLDED = ("flame", "--format", "folded", "-o", "-")


def output(*arguments, **options):
    return hotfeed(*arguments, text=False, **options).stdout


def counts_of(*inputs):
    return output("convert", "--format", "counts", "-o", "-", *inputs)


def saved(path, content):
    path.write_bytes(content)
    return path


def small():
    data = pd.PerfData(pd.Event(branches=True, chains=True))
    data.comm(7, "app", exec=True)
    data.mmap(7, BASE, 0x1000, "/bin/app", offset=0x1000, build_id=b"\xab" * 20)
    data.mmap(7, 0x700000, 0x1000, "/lib/libc.so", inode=42)
    loop = [(BASE + 0x30, BASE + 0x10, 1 | 9 << 4)] * 2 + [(BASE + 0x28, BASE + 0x20), (0x700008, BASE + 0x10)]
    for _ in range(3):
        data.sample(7, BASE + 0x18, [(BASE + 0x14, BASE + 0x18), *loop], [BASE + 0x18, 0x700100, MARKER])
    data.lost(5)
    return data


@pytest.fixture(scope="module", name="packed")
def packed_fixture(tmp_path_factory):
    return counts_of(small().write(tmp_path_factory.mktemp("small") / "perf.data"))


def test_the_documented_layout_holds_what_was_recorded(packed):
    (entry,) = counts_reader.read(packed).entries
    counts = entry.counts
    assert (entry.labels, entry.windows, counts.totals.samples, counts.totals.lost_samples) == ({}, 1, 3, 5)
    assert [(each.path, each.build_id, each.inode) for each in counts.modules] == [
        ("/bin/app", "ab" * 20, 0),
        ("/lib/libc.so", "", 42),
    ]
    assert [(each.name, each.source, each.period_sum) for each in counts.series] == [("cycles:u", 1, 3000)]
    app, libc = counts.tallies
    assert app.ranges == {(0x1010, 0x1014): (3,), (0x1010, 0x1028): (3,), (0x1010, 0x1030): (3,), (0x1020, 0x1030): (3,)}
    assert app.branches[0x1030, 0x1010] == (6, 6, 54)
    assert app.branches[OUTSIDE, 0x1010] == libc.branches[8, OUTSIDE] == (3, 0, 0)
    assert app.addresses == {0x1018: (3, 3000, 0)}
    branches = [(0x1014, 0x1018), (0x1030, 0x1010), (0x1030, 0x1010), (0x1028, 0x1020), (OUTSIDE, 0x1010)]
    assert app.paths == [([0x1018, OUTSIDE], branches, 3)]
    (stack,) = counts.stacks
    assert (stack.process, stack.pid, stack.samples) == ("app", 7, 3)
    # The stray word on the stack is gone.
    assert [(each.module and each.module.path, each.place) for each in stack.frames] == [
        (None, 0),
        ("/lib/libc.so", 0x100),
        ("/bin/app", 0x1018),
    ]


@pytest.mark.parametrize(
    "name",
    ["lbr-skylake-pie.data", "lbr-zero-entries.data", "pebs-group-lost.data", "hybrid.data", "cmov_3.perfscript"],
)
def test_real_recordings_survive(name, tmp_path):
    packed = counts_of(recording(name))
    file = saved(tmp_path / "counts", packed)
    assert counts_of(file) == packed
    assert output(*FOLDED, file) == output(*FOLDED, recording(name))
    direct, stored = (json.loads(output("inspect", "--json", path)) for path in (recording(name), file))
    assert stored["kind"] == "counts"
    for key in ("source", "samples", "branch_entries", "ranges", "duration_seconds", "machine", "binaries", "losses"):
        assert stored[key] == direct[key]
    counts = counts_reader.read(packed).entries[0].counts
    assert sum(each.samples for each in counts.stacks) == counts.totals.samples == direct["samples"]
    assert all(getattr(counts.totals, key) == value for key, value in direct["losses"].items())
    ranges = sum(count for tally in counts.tallies for (count,) in tally.ranges.values())
    assert ranges == sum(binary["ranges"] for binary in direct["binaries"])


def test_data_addresses_stay_out(tmp_path):
    def sampled_at(address):
        data = pd.PerfData(pd.Event(more_fields=pd.REGS_USER | pd.WEIGHT_STRUCT | pd.DATA_SRC, user_registers=1))
        data.mmap(7, BASE, 0x1000, "/bin/app")
        data.mmap(7, address, 0x1000, f"/data/{address}", executable=False)
        data.sample(7, BASE + 8, tail=pd.words(2, address, 250, 0x142))
        return counts_of(data.write(tmp_path / "perf.data"))

    packed = sampled_at(MARKER)
    assert packed == sampled_at(0x900000)
    assert counts_reader.read(packed).entries[0].counts.tallies[0].loads == {(8, 0x142): (1, 250, 1)}
    assert "holds no data addresses" in hotfeed("report", "--memory", saved(tmp_path / "counts", packed), status=1).stderr


@pytest.fixture(scope="module", name="recorded", params=["software", "timer"])
def recorded_fixture(request, tmp_path_factory):
    if request.param == "software" and os.uname().machine != "x86_64":
        pytest.skip("the software source needs x86-64")
    folder = tmp_path_factory.mktemp(request.param)
    program, data = folder / "app", folder / "perf.data"
    run("clang-19", "-O2", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id", PROGRAMS / "contexts.c", "-o", program)
    more = ("--overhead", 20) if request.param == "software" else ()
    hotfeed("record", "-g", "--source", request.param, *more, "-o", data, "--", program, "000000000003000000")
    return request.param, data, saved(folder / "counts", counts_of(data))


def test_every_output_is_that_of_the_recording(recorded):
    source, data, file = recorded
    commands = [("convert", "--format", name, "-o", "-") for name in ("extbinary", "text", "gcc", "bolt")]
    commands += [("convert", "--context", "-o", "-")] * (source == "software")
    for command in (*commands, FOLDED, ("report", "--json"), ("annotate", "--json")):
        assert output(*command, file) == output(*command, data), command
    assert output("convert", "-o", "-", file, data) == output("convert", "-o", "-", data, data)
    assert output("diff", file, file).replace(bytes(file), bytes(data)).split() == output("diff", data, data).split()


def test_pprof_is_that_of_the_recording(tmp_path):
    data = recording("lbr-zero-entries.data")
    pprof = ("convert", "--format", "pprof", "-o", "-")
    assert output(*pprof, saved(tmp_path / "counts", counts_of(data))) == output(*pprof, data)


def test_arguments_stay_out(recorded):
    _, data, file = recorded
    assert b"000000000003000000" in data.read_bytes()
    assert b"000000000003000000" not in counts_reader.unpack(file.read_bytes())


def test_the_order_of_inputs_does_not_show():
    one, other = recording("hybrid.data"), recording("lbr-zero-entries.data")
    assert counts_of(one, other) == counts_of(other, one)


def test_time_off_the_cpu_shows_only_when_asked_for(tmp_path):
    clock = pd.Event("cpu-clock", type=pd.SOFTWARE, chains=True)
    data = pd.PerfData(clock, pd.Event("offcpu-time", type=pd.SOFTWARE, config=3, period=1, chains=True))
    data.mmap(7, BASE, 0x1000, "/bin/app")
    data.sample(7, BASE, chain=[BASE])
    for address in (BASE + 8, 0x10):
        data.sample(7, address, chain=[address], event=1, period=70000)
    data = data.write(tmp_path / "perf.data")
    file = saved(tmp_path / "counts", counts_of(data))
    for time in ("cpu", "off-cpu", "wall"):
        assert output("report", "--json", "--time", time, file) == output("report", "--json", "--time", time, data)
    direct, stored = (json.loads(output("inspect", "--json", path)) for path in (data, file))
    assert (stored["binaries"], stored["losses"]) == (direct["binaries"], direct["losses"])


def test_it_may_be_unpacked_packed_again_or_piped(packed):
    plain = counts_reader.unpack(packed)
    for form in (packed, plain, gzip.compress(plain)):
        assert output("convert", "--format", "counts", "-o", "-", "-", input=form) == packed


def test_a_newer_version_is_refused_by_name(tmp_path):
    file = saved(tmp_path / "counts", run("zstd", input=counts_reader.MAGIC + b"\2anything", text=False).stdout)
    for command in (("inspect",), ("report",), ("convert", "-o", "-")):
        assert "version 2, and this hotfeed reads up to version 1" in hotfeed(*command, file, status=1).stderr


def test_damage_is_an_error(packed, tmp_path):
    places = random.Random(1).sample(range(len(packed) - 100, len(packed)), 6)
    flipped = [packed[:at] + bytes([packed[at] ^ 4]) + packed[at + 1 :] for at in places]
    for damaged in (*flipped, *(packed[:at] for at in places), packed[:-1], packed + packed[:-1]):
        message = hotfeed("inspect", saved(tmp_path / "counts", damaged), status=1).stderr
        assert "is damaged" in message or "cannot decompress" in message or "cut short" in message


def test_strict_remembers_a_cut_recording(tmp_path):
    file = saved(tmp_path / "counts", counts_of(saved(tmp_path / "cut", small().as_pipe()[:-4])))
    assert "is not whole" in hotfeed("convert", "--strict", "--format", "counts", "-o", "-", file, status=1).stderr


@pytest.mark.parametrize("words", ["report --pid 7", "report --from 1", "report --skip-warmup", "convert --skip-warmup -o -"])
def test_filters_that_need_samples_are_refused(packed, tmp_path, words):
    message = hotfeed(*words.split(), saved(tmp_path / "counts", packed), status=1).stderr
    assert f"{words.split()[1]} chooses samples one by one" in message
