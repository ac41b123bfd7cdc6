"""The reader of `perf script` text, against real files, and against the perf.data that perf made the text from."""

import csv
import functools
import gzip
import json
import random

import pytest
from script_text import CHAIN, NOISE, STACK
from support import HOTFEED, TOOLS, recording, run

PID_UNKNOWN = -2
CONTEXT_MARKERS = 2**64 - 4095


def dump(path="-", status=0, **options):
    """The records, the summary and the messages."""
    result = run(TOOLS / "dump_recording", path, text=False, status=status, **options)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    return lines[:-1], lines[-1] if lines else None, result.stderr.decode()


def read(text, status=0):
    return dump(input=text.encode() if isinstance(text, str) else text, status=status)


@functools.cache
def stored(name):
    return dump(recording(name))


def script(name, *options):
    return run("perf", "script", "-f", "-i", recording(name), *options, text=False).stdout


def samples(records):
    return [record for record in records if record["kind"] == "sample"]


def project(records, keys):
    """In one order, since records with equal times may come either way. Text holds only the low 20 flag bits."""

    def value(record, key):
        if key == "branches":
            return [(source, target, flags & 0xFFFFF) for source, target, flags in record[key]]
        return record[key]

    return sorted([value(record, key) for key in keys] for record in records)


def test_every_listed_file_gives_its_samples():
    with recording("text.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) >= 5
    for row in rows:
        path = recording(row["file"])
        if row["style"].startswith("folded"):
            assert "folded stacks" in dump(path, status=1)[2]
            continue
        records, info, _ = dump(path)
        assert (len(records), info["skipped_lines"]) == (int(row["samples"]), 0), path
        assert info["branch_entries"] == path.read_text().count("/0x"), path
        frames = sum(line.startswith(("\t", " ")) and line.endswith(")") for line in path.read_text().splitlines())
        assert sum(len(record["chain"]) for record in records) == frames, path


FIELD_LISTS = {
    "ip,brstack": "ip branches",
    "pid,ip,brstack": "ip branches",
    "comm,tid,ip,brstack": "tid ip branches",
    "period,ip,brstack": "period ip branches",
    "event,ip,sym,dso,brstack": "ip branches",
    "comm,pid,tid,period,event,ip,sym,symoff,dso,brstack": "pid tid period ip branches",
    "comm,pid,tid,time,period,ip": "pid tid time period ip",
    "comm,tid,misc,time,event,ip,sym": "tid time ip",
    "time,ip,dso": "time ip",
    "comm,ip": "ip",
    "ip": "ip",
    "+brstack": "tid time period ip branches",
}


@pytest.mark.parametrize("fields", FIELD_LISTS)
@pytest.mark.parametrize("name", ["lbr-zero-entries.data", "lbr-amd.data"])
def test_any_field_list_gives_the_stored_samples(name, fields):
    records, info, _ = read(script(name, "--ns", "-F", fields))
    keys = FIELD_LISTS[fields].split()
    assert project(records, keys) == project(samples(stored(name)[0]), keys)
    assert info["skipped_lines"] == 0


@pytest.mark.parametrize(
    "name, fields, keys",
    [
        ("lbr-skylake-pie.data", "pid,tid,ip,brstack", "pid tid ip branches"),
        ("lbr-amd.data", "brstack", "branches"),
        ("lbr-amd.data", "+brstack,+srcline", "tid time period ip branches"),
        ("lbr-amd.data", "pid,tid,brstack", "pid tid branches"),
        ("lbr-callchain.data", "ip,brstack", "branches"),
        ("pebs-mem-weight.data", "+pid", "pid tid cpu time period ip address source latency"),
        ("pebs-mem-weight.data", "addr,ip", "ip address"),
        ("pebs-group-lost.data", "+pid", "pid tid time period ip"),
        ("hybrid.data", "comm,tid,period,event,ip,sym,dso", "tid period ip"),
        ("i686-multi-event.data", "+pid", "pid tid cpu time period ip"),
    ],
)
def test_other_kinds_of_recording(name, fields, keys):
    records, info, _ = read(script(name, "--ns", "-F", fields))
    assert project(records, keys.split()) == project(samples(stored(name)[0]), keys.split())
    assert info["skipped_lines"] == 0
    if "+" in fields or "event" in fields:
        assert {event["name"] for event in info["events"]} <= {event["name"] for event in stored(name)[1]["events"]}


def test_call_chains_and_mappings_are_those_stored():
    name = "lbr-callchain.data"
    records, info, _ = read(script(name, "--ns", "--show-mmap-events", "--show-task-events", "-F", "+pid,+brstack"))
    expected = stored(name)[0]
    assert info["skipped_lines"] == 0

    def with_frames(records):
        return [dict(s, chain=[a for a in s["chain"] if a < CONTEXT_MARKERS]) for s in samples(records)]

    keys = ["time", "pid", "tid", "cpu", "chain", "branches"]
    assert project(with_frames(records), keys) == project(with_frames(expected), keys)
    for kind, keys in [("mapping", "pid start length offset path executable"), ("fork", "pid tid parent")]:
        found, wanted = ([r for r in each if r["kind"] == kind] for each in (records, expected))
        assert found and project(found, keys.split()) == project(wanted, keys.split())


@pytest.mark.parametrize("form", ["crlf", "cr", "bom", "utf-16", "utf-16-be", "gzip", "spaces", "no last line feed"])
@pytest.mark.parametrize("name", ["cmov_3.perfscript", "perf-dd-stacks-01.txt"])
def test_the_way_a_file_was_saved_changes_nothing(name, form):
    text = recording(name).read_text()
    saved = {
        "crlf": text.replace("\n", "\r\n"),
        "cr": text.replace("\n", "\r"),
        "bom": "\ufeff" + text,
        "utf-16": text.replace("\n", "\r\n").encode("utf-16"),
        "utf-16-be": ("\ufeff" + text).encode("utf-16-be"),
        "gzip": gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
        "spaces": text.expandtabs(4),
        "no last line feed": text.rstrip(),
    }[form]
    assert read(saved)[:2] == read(text)[:2]


@pytest.mark.parametrize("sample", [STACK, CHAIN])
@pytest.mark.parametrize("noise", NOISE)
def test_noise_is_skipped_and_counted_wherever_it_stands(sample, noise):
    text = "".join(f"{noise}\n{line}" for line in (2 * sample).splitlines(keepends=True)) + noise + "\n"
    records, info, _ = read("# a header\n\n" + text)
    assert records == read(2 * sample)[0] and len(records) == 2
    assert info["skipped_lines"] == 2 * sample.count("\n") + 1


def test_a_broken_branch_stack_is_dropped_whole():
    records, info, _ = read(STACK + STACK.replace("/P/-/-/3 ", "/P/-/-/3 Warning: lost") + STACK[:-12])
    assert (len(records), info["skipped_lines"], info["cut_short"]) == (1, 2, 1)


def test_the_rest_of_a_split_line_does_not_fail_the_file():
    records, info, _ = read(STACK + "b0/P/-/-/3\n")
    assert (len(records), info["skipped_lines"]) == (1, 1)


def test_a_cut_never_gives_a_wrong_address():
    for text in (STACK, CHAIN):
        whole = read(text)[0][0]
        for size in range(1, len(text)):
            for record in read(text + text[:size])[0]:
                assert record["ip"] == whole["ip"], size
                assert record["chain"] == whole["chain"][: len(record["chain"])], size
                assert all(got[:2] == wanted[:2] for got, wanted in zip(record["branches"], whole["branches"])), size


def test_cut_compressed_text_gives_its_whole_lines():
    packed = gzip.compress(recording("cmov_3.perfscript").read_bytes())
    records, info, _ = read(packed[: len(packed) // 2])
    assert records and records == dump(recording("cmov_3.perfscript"))[0][: len(records)]
    assert info["cut_short"]


def test_repeat_counts_and_bare_call_chains():
    records, info, _ = read("3\n\t4005dc\n\t400634\n 0x4005dc/0x4005b0/P/-/-/0\n2\n" + STACK + STACK)
    assert [record["chain"] for record in records] == 3 * [[0x4005DC, 0x400634]] + 3 * [[]]
    assert (info["branch_entries"], info["skipped_lines"]) == (9, 0)
    assert "limit" in read("999999999999\n" + STACK, status=1)[2]


def test_a_short_file_cannot_repeat_a_deep_stack_for_hours():
    assert "limit of 4,000,000,000" in read("100000000\n" + 5000 * " 0x4005dc/0x4005b0/P/-/-/0" + "\n", status=1)[2]


def test_events_are_as_limited_as_in_perf_data():
    text = "".join(f"e{number}:u:            4005dc\n" for number in range(2**16 + 1))
    assert "more than 65,536 events" in run(TOOLS / "dump_recording", "-", "--summary", input=text, status=1).stderr


def test_a_data_address_with_its_own_symbol_is_not_the_ip():
    text = "    7f12827a3000 _rtld_global     7f1282773010 _start\n              dd            4005dc main\n"
    records = read(text)[0]
    assert project(records, ["ip", "address"]) == [[0x4005DC, 0], [0x7F1282773010, 0x7F12827A3000]]


def test_branch_flags():
    line = " 0x1/0x2/M/X/A/7/COND/SPEC_WRONG_PATH  0x3/0x4/PN/-/-/1/COND/-  0x5(/a (b))/0x6(/a (b))/-/-/-/0/ \n"
    assert read(line)[0][0]["branches"] == [[1, 2, 1 | 4 | 8 | 7 << 4 | 1 << 24], [5, 6, 0]]


def test_an_event_has_branches_from_its_first_sample():
    text = "cycles:u:            4005dc\ncycles:u: " + STACK + "cpu-clock: " + STACK + "faults:            4005dc\n"
    info = read(text)[1]
    assert [(event["name"], event["source"], event["measures_time"]) for event in info["events"]] == [
        ("cycles:u", "hardware", 1),
        ("cpu-clock", "software", 1),
        ("faults", "timer", 0),
    ]


def test_threads_find_their_process_and_offsets_their_mapping():
    records, info, messages = read(
        "PERF_RECORD_COMM exec: a: b 1:70/70\n"
        "PERF_RECORD_MMAP2 70/70: [0x550000001000(0x1000) @ 0x1000 <0a0b0c>]: r-xp /my app (1)\n"
        "PERF_RECORD_MMAP2 70/70: [0x7f0000005000(0x1000) @ 0x1000 fe:00 33 0]: r-xp /lib/c.so\n"
        "PERF_RECORD_FORK(70:71):(70:70)\n"
        "PERF_RECORD_LOST lost 12\n"
        "a: b 1    71     1.000001: cycles: \n"
        "\t            1010 f(int) (/lib/c.so)\n"
        "\t            1020 main (/my app (1))\n"
        "\n"
        "       worker 12    99     1.000002: cycles:      550000001030\n"
    )
    assert [record["kind"] for record in records] == ["exec", "mapping", "mapping", "fork", "sample", "sample"]
    assert records[0]["command"] == "a: b 1"
    assert (records[1]["path"], records[1]["build_id"], records[2]["inode"]) == ("/my app (1)", "0a0b0c", 33)
    assert (records[4]["pid"], records[4]["tid"], records[4]["time"]) == (70, 71, 1_000_001_000)
    assert records[4]["chain"] == [0x7F0000005010, 0x550000001020]
    assert (records[5]["pid"], records[5]["tid"]) == (PID_UNKNOWN, 99)
    assert (info["lost"], info["skipped_lines"], messages) == (12, 0, "")


def test_offsets_without_mappings_are_reported():
    assert "file offsets" in dump(recording("perf-dd-stacks-01.txt"))[2]


@pytest.mark.parametrize(
    "content, description",
    [
        ("main:100:5\n 1: 100\n 2: 40 leaf:40\n 3: leaf:20\n  1: 20\n", "LLVM text profile"),
        (b"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53\x67", "LLVM sample profile"),
        ("Dear reader:\n\tadd a face\n\n  dead\n12\n13\nThe end: 12\n", "text without samples"),
        (b"\0" + random.Random(1).randbytes(100_000), "binary data"),
        (" ffffffff9dd022bd f+0x1/g+0x2/P/-/-/0/ \n", "name symbols"),
    ],
    ids=["text profile", "binary profile", "prose", "random", "brstacksym"],
)
def test_other_input_is_named(content, description):
    assert description in read(content, status=1)[2]


def test_a_binary_is_named():
    assert "ELF binary" in dump(HOTFEED, status=1)[2]


@pytest.mark.parametrize("path", [" (/bin/app)", ""])
def test_frames_that_lost_their_indentation(path):
    whole = CHAIN.replace(" (/bin/app)", path).replace("4005dc", "ffffffff81000010").replace("app  4321", "dd 4321") * 2
    records, info, _ = read("".join(line.strip() + "\n" for line in whole.splitlines()))
    assert [record["chain"] for record in records] == [[0xFFFFFFFF81000010, 0x400634]] * 2
    assert info["skipped_lines"] == 0


def test_offsets_do_not_matter_to_a_view_of_named_frames(tmp_path):
    text = CHAIN.replace("4005dc leaf+0xc (/bin/app)", " 2724a [unknown] (/lib/libc.so.6)")
    result = run(HOTFEED, "flame", "--format", "folded", "-o", "-", "-", input=text)
    assert result.stdout.startswith("app;main;[libc.so.6] ") and "offsets" not in result.stderr
    assert "offsets" in run(HOTFEED, "convert", "--format", "counts", "-o", tmp_path / "counts", "-", input=text).stderr


def test_build_ids_before_addresses_keep_binaries_apart(tmp_path):
    """Two binaries with the same code at the same addresses, each against text that holds its samples alone."""
    (tmp_path / "a.c").write_text("volatile int sink;\nint main(void)\n{\nfor (int i = 0; i < 999; i++)\nsink = i;\n}\n")
    repeats = {"11223344556677aa": 30, "11223344556677bb": 500}
    for name in repeats:
        run("clang-19", "-O2", "-g", "-fno-unroll-loops", f"-Wl,--build-id=0x{name}", "a.c", "-o", name, cwd=tmp_path)
    code = run("objdump", "-d", "--no-show-raw-insn", "--disassemble=main", tmp_path / name).stdout
    source, _, target, _ = next(line for line in code.splitlines() if "jne" in line).replace(":", "").split()

    def sample(prefix, count):
        return f"{count}\n\t{prefix}0x{target}\n" + f" {prefix}0x{source}/{prefix}0x{target}/P/-/-/0 " * 3 + "\n"

    def profile(binary, text):
        return run(HOTFEED, "convert", "--binary", tmp_path / binary, "--format", "text", "-o", "-", "-", input=text).stdout

    both = "".join(sample(f"{name}:", count) for name, count in repeats.items())
    for name, count in repeats.items():
        assert profile(name, both) == profile(name, sample("", count)) and f": {2 * count}\n" in profile(name, both)
