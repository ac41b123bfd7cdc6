"""The perf.data reader, against real recordings, perf's own reading of them, and synthetic ones."""

import csv
import gzip
import random
import re
import struct

import perf_data as pd
import pytest
from dumped import DUMP, pick, read
from perf_data import Event, PerfData, record, small_recording, words, zstd
from support import recording, run


def refusal(content):
    return run(DUMP, "-", input=content, text=False, status=1).stderr.decode()


def test_every_real_recording_gives_its_counts_and_names():
    rows = list(csv.DictReader(recording("expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        path = recording(row["file"])
        records, info, warnings = read(path)
        assert (records, info, warnings) == read(path.read_bytes()), path
        found = (info["samples"], info["branch_entries"], ";".join(event["name"] for event in info["events"]))
        assert found == (int(row["samples"]), int(row["branch_entries"]), row["events"]), path
        assert (info["damaged"], info["cut_short"], warnings) == (0, 0, ""), path
        assert bool(info["throttles"]) == ("throttle" in row["features"]), path
        assert bool(info["lost"]) == ("lost_samples" in row["features"]), path
        assert info["architecture"] == row["features"].split(",")[0], path
        times = [entry["time"] for entry in records if entry["time"]]
        assert times == sorted(times), path


def numbers(pattern, text, base):
    return [int(number, base) for number in re.findall(pattern, text, re.M)]


def samples_by_perf(dump):
    head = r"(\d+) \S+ \S+ PERF_RECORD_SAMPLE\(IP, 0x(\w+)\): (-?\d+)/(-?\d+): (\w+) period: (\d+) addr: (\w+)\n"
    for time, misc, pid, tid, ip, period, address, rest in re.findall(head + r"((?:.+\n)*)", dump):
        branches = re.findall(r"^\.+ +\d+: (\w{16}) -> (\w{16}) (\d+) cycles (.)", rest, re.M)
        yield (
            *(int(time), int(pid), int(tid), int(ip, 16), int(period), int(address, 16), int(misc, 16) & 7 == 1),
            sum(numbers(r"\.\.\. weight: (\d+)", rest, 10)),
            sum(numbers(r"data_src: (\w+)", rest, 16)),
            numbers(r"^\.+ +\d+: (\w{16})$", rest, 16),
            [(int(start, 16), int(end, 16), int(cycles), mark == "M") for start, end, cycles, mark in branches],
        )


def assert_agrees_with_perf(path):
    records, info, _ = read(path)
    dump = run("perf", "report", "-D", "-f", "-i", path).stdout
    keys = ("time", "pid", "tid", "ip", "period", "address", "kernel", "latency", "source", "chain", "branches")
    ours = [
        (*fields, [(start, end, flags >> 4 & 0xFFFF, bool(flags & 1)) for start, end, flags in branches])
        for *fields, branches in pick(records, "sample", *keys)
    ]
    assert ours and sorted(ours) == sorted(samples_by_perf(dump))

    mappings = re.findall(r"PERF_RECORD_MMAP2? (-?\d+)/\S+ \[(\w+)\((\w+)\) @ (\w+).*?\]: (\S+) (.*)", dump)
    assert sorted(pick(records, "mapping", "pid", "start", "length", "offset", "executable", "path")) == sorted(
        (int(pid), int(start, 16), int(length, 16), int(offset, 16), "x" in mode, name)
        for pid, start, length, offset, mode, name in mappings
    )
    for kind, mark in (("exec", "COMM exec"), ("rename", "COMM")):
        commands = re.findall(rf"PERF_RECORD_{mark}: (.*):(\d+)/(\d+)$", dump, re.M)
        expected = sorted((name, int(pid), int(tid)) for name, pid, tid in commands)
        assert sorted(pick(records, kind, "command", "pid", "tid")) == expected
    for kind in ("fork", "exit"):
        tasks = re.findall(rf"PERF_RECORD_{kind.upper()}\((\d+):(\d+)\)", dump)
        assert sorted(pick(records, kind, "pid", "tid")) == sorted((int(pid), int(tid)) for pid, tid in tasks)
    return records, info


@pytest.mark.parametrize(
    "name",
    ["lbr-amd", "lbr-callchain", "etm-branches-hw-idx", "pebs-group-lost", "pebs-mem-weight", "i686-multi-event"],
)
def test_fields_of_real_recordings_agree_with_perf(name):
    path = recording(f"{name}.data")
    _, info = assert_agrees_with_perf(path)
    listed = [line.split(None, 1) for line in run("perf", "buildid-list", "-f", "-i", path).stdout.splitlines()]
    expected = {entry[0].ljust(40, "0") for entry in listed if len(entry) == 2}
    assert {entry["id"].ljust(40, "0") for entry in info["build_ids"]} == expected


@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock:u -e task-clock:u -g --buildid-mmap",
        "-e cpu-clock:u --call-graph dwarf,512 -d -W -R --sample-cpu -z",
        "-e cpu-clock:uS -g -s",
    ],
)
def test_fields_of_a_fresh_recording_agree_with_perf(options, tmp_path):
    path = tmp_path / "perf.data"
    work = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; /bin/true; :"]
    result = run("perf", "record", "-N", "--no-bpf-event", *options.split(), "-o", path, "--", *work, status=None)
    if result.returncode and "perf_event_paranoid" in result.stderr:
        pytest.skip("this kernel does not let perf record")
    assert result.returncode == 0, result.stderr
    records, _ = assert_agrees_with_perf(path)
    assert any(build_id for (build_id,) in pick(records, "mapping", "build_id")) == ("--buildid-mmap" in options)


@pytest.mark.parametrize("pipe", [False, True])
def test_perf_reads_the_builders_files_as_we_do(pipe, tmp_path):
    records, info = assert_agrees_with_perf(small_recording().write(tmp_path / "perf.data", pipe))
    assert pick(records, "mapping", "build_id", "inode") == [("ab" * 16, 0), ("", 42), ("", 0)]
    assert pick(records, "fork", "pid", "parent") == [(8, 7)]
    assert pick(records, "sample", "event") == [(0,), (1,)] * 3
    assert info["build_ids"] == [{"id": "cd" * 8, "path": "/lib/a b.so"}]
    assert (info["first_time"], info["last_time"]) == (1_000_006_000, 1_000_011_000)


def test_sources():
    data = PerfData(Event(branches=True), Event(type=pd.SOFTWARE, branches=True), Event("instructions", config=1))
    events = read(data.as_file())[1]["events"]
    assert [(e["source"], e["measures_time"]) for e in events] == [("hardware", 1), ("software", 1), ("timer", 0)]


def test_a_sample_with_every_field():
    fields = pd.ADDR | pd.READ | pd.ID | pd.CPU | pd.STREAM_ID | pd.RAW | pd.REGS_USER | pd.STACK_USER
    fields |= pd.WEIGHT_STRUCT | pd.DATA_SRC | 1 << 40
    event = Event(branches=True, chains=True, more_fields=fields, read_format=31, user_registers=0b1011)
    event.branch_filter |= 1 << 17 | 1 << 19
    data = PerfData(event)
    body = words(1, 0x10, 5 | 6 << 32, 99, 0xADD, 1, 1, 3, 77)
    body += words(2, 0, 0, *[9] * 6) + words(2, 0x10, 0x20) + struct.pack("<I12x", 12)  # counters, chain, raw
    body += words(2, 9, 1, 2, 3, 4, 5, 6, 9, 9) + words(2, 9, 9, 9) + words(16, 9, 9, 8)  # branches, registers, stack
    data.records.append(record(9, body + words(9 << 32 | 250, 0x142, 9), pd.USER))
    assert read(data.as_file())[0] == [
        {"kind": "sample", "time": 99, "pid": 5, "tid": 6, "event": 0, "cpu": 3, "kernel": 0, "ip": 0x10, "period": 77}
        | {"address": 0xADD, "source": 0x142, "latency": 250, "chain": [0x10, 0x20], "branches": [[1, 2, 3], [4, 5, 6]]}
    ]


def test_newer_attrs_and_records_and_trace_data_change_nothing():
    expected = read(small_recording().as_file())
    data = small_recording(attr_size=400)
    strangers = [record(40, bytes(24)), record(200, bytes(13)), record(66, words(16)) + b"\xff" * 16]
    strangers.append(record(71, words(700_000, 0, 0, 0, 0)) + b"\xff" * 700_000)
    longer = [record(9, r[8:] + words(9, 9), pd.USER) if r[0] == 9 else r for r in data.records]
    data.records = longer[:6] + strangers + longer[6:]
    assert read(data.as_file()) == read(data.as_pipe()) == expected


@pytest.mark.parametrize(
    "wrap", [lambda part: record(81, part), lambda part: record(83, words(len(part)) + part + bytes(-len(part) % 8))]
)
def test_compressed_records_are_one_stream(wrap):
    data = small_recording()
    for i in range(300):
        data.sample(7, i, [(i, 2)] * 100)
    expected = read(data.as_file())
    packed = zstd(b"".join(data.records))
    data.records = [wrap(packed[start : start + 501]) for start in range(0, len(packed), 501)]
    assert read(data.as_file()) == read(data.as_pipe()) == expected
    data.records = [wrap(b"no zstd data")]
    assert "damaged record" in read(data.as_file())[2]


def test_a_loss_told_twice_counts_once():
    data = PerfData(Event(read_format=16))
    data.lost(5)
    data.lost(6)
    data.add(13, words(100))  # dropped by the hardware
    data.add(13, words(13), time=0)  # the total at the end: both losses above, and two more
    data.add(13, words(1000), misc=1 << 15, time=0)  # filtered out on purpose
    data.throttle()
    info = read(data.as_file())[1]
    assert (info["lost"], info["throttles"]) == (113, 1)


@pytest.mark.parametrize("rounds", [True, False])
def test_records_come_in_time_order(rounds):
    chance = random.Random(1)
    data, stored = PerfData(), []
    for number in range(40):
        for _ in range(3):  # a ring of each CPU, reaching back into the previous round
            for time in sorted(chance.randrange(100 * number + 1, 100 * number + 200) for _ in range(60)):
                data.sample(7, len(stored), time=time)
                stored.append((time, len(stored)))
        if rounds:
            data.round()
    assert pick(read(data.as_file())[0], "sample", "time", "ip") == sorted(stored)


def long_recording(megabytes, mapped):
    data = PerfData()
    if mapped:
        data.mmap(7, 0x1000, 0x1000, "/bin/app")
    for _ in range(megabytes * 32):
        data.sample(7, 0x1000, tail=bytes(32768))
    return data


def test_a_mapping_behind_a_large_ring_still_comes_first():
    data = long_recording(12, mapped=False)
    data.mmap(7, 0x1000, 0x1000, "/bin/app", time=5)
    records, _, warnings = read(data.as_file())
    assert (records[0]["kind"], warnings) == ("mapping", "")


def test_a_long_file_without_rounds_is_not_held_and_says_what_came_late():
    data = long_recording(12, mapped=True)
    data.comm(7, "late", time=5)
    records, info, warnings = read(data.as_file())
    assert (records[0]["kind"], info["samples"]) == ("mapping", 12 * 32)
    assert "1 record too far out of time order" in warnings


@pytest.mark.parametrize("pipe", [False, True])
def test_a_cut_file_gives_its_whole_records(pipe):
    data = small_recording()
    whole = data.as_pipe() if pipe else data.as_file()
    sample_ends = [whole.index(entry) + len(entry) for entry in data.records if entry[0] == 9]
    for size in range(whole.index(data.records[0]) + 1, len(whole), 24):
        _, info, warnings = read(whole[:size])
        assert info["samples"] == sum(end <= size for end in sample_ends), size
        assert info["cut_short"] and "is cut short" in warnings, size


def test_a_cut_gzip_file_is_cut_short():
    _, info, warnings = read(gzip.compress(small_recording().as_pipe())[:-4])
    assert (info["samples"], info["cut_short"]) == (6, 1) and "is cut short" in warnings


def test_an_unfinished_header_gives_all_records_and_names_from_attrs():
    data = small_recording()
    records, info, warnings = read(data.as_file(finished=False))
    assert records == read(data.as_file())[0]
    assert [event["name"] for event in info["events"]] == ["cycles:u", "cpu-clock:u"]
    assert info["cut_short"] and "never finished" in warnings


def test_damaged_records_are_counted():
    data = small_recording()
    data.records.insert(5, record(9, words(1, 0, 0, 5, 1, 2**61)))  # an endless call chain
    data.records.insert(5, record(9, words(99, 0, 0, 5, 1)))  # of no event
    info = read(data.as_file())[1]
    assert (info["samples"], info["damaged"], info["cut_short"]) == (6, 2, 0)
    data.records.insert(9, bytes(8))
    _, info, warnings = read(data.as_file())
    assert (info["samples"], info["cut_short"]) == (2, 1) and "hides all later ones" in warnings


def test_files_that_cannot_be_read_say_why():
    whole = small_recording().as_file()
    assert "big-endian" in refusal(b"2ELIFREP" + whole[8:])
    assert "perf.data directory" in refusal(whole[:75] + b"\1" + whole[76:])
    assert "header is cut short" in refusal(whole[:50])
    assert "header is cut short" in refusal(whole[:200])
    assert "before it describes any event" in refusal(b"PERFILE2" + words(16))
    assert "unknown format" in refusal(PerfData(Event(more_fields=pd.READ, read_format=64)).as_file())


def test_wild_numbers_cause_no_crash():
    chance = random.Random(2)
    for whole in (small_recording().as_file(), small_recording().as_pipe()):
        for _ in range(60):
            changed = bytearray(whole)
            for start in chance.sample(range(8, len(whole) - 8, 4), 4):
                changed[start : start + 8] = words(chance.choice([0, 1, 2**31, 2**61, 2**64 - 1, 2**64 - 8]))
            assert run(DUMP, "-", input=bytes(changed), text=False, status=None).returncode in (0, 1)
