"""hotfeed inspect, on real recordings and against perf and llvm-profdata."""

import collections
import csv
import json
import os
import re

import pytest
from support import RECORDINGS, hotfeed, inspect, recording, run

PROFILE = "cold:100:1\n 1: 10\nhot:900:7\n 1: 90 cold:1\n 2: inner:40\n  1: 4\n"


def rows_of(table):
    """The table's rows; where it is absent, one that skips or fails as recording() decides."""
    if not (RECORDINGS / table).exists():
        return [pytest.param({"file": table}, id=table)]
    with open(RECORDINGS / table, encoding="utf-8") as lines:
        rows = csv.DictReader(lines, delimiter="\t")
        return [pytest.param(row, id=row["file"]) for row in rows if not row.get("style", "").startswith("folded")]


def assert_adds_up(found):
    losses = found["losses"]
    assert sum(event["samples"] for event in found["events"]) == found["samples"]
    assert sum(event["branch_entries"] for event in found["events"]) == found["branch_entries"]
    assert sum(binary["samples"] for binary in found["binaries"]) + losses["unmapped_samples"] == found["samples"]
    dropped = sum(count for key, count in losses.items() if key.endswith("_ranges"))
    assert sum(binary["ranges"] for binary in found["binaries"]) + dropped == found["ranges"]


@pytest.mark.parametrize("row", rows_of("expected.tsv"))
def test_perf_data_gives_the_listed_counts(row):
    path = recording(row["file"])
    found = inspect(path)
    assert (found["samples"], found["branch_entries"]) == (int(row["samples"]), int(row["branch_entries"]))
    assert {event["name"] for event in found["events"]} == set(row["events"].split(";"))
    assert found["source"] == ("hardware" if found["branch_entries"] else "timer")
    assert (found["ranges"] > 0) == (found["branch_entries"] > 0)
    if zeros := re.search(r"zero_branch_entries=(\d+)", row["features"]):
        assert found["losses"]["zero_entries"] == int(zeros[1])
    assert_adds_up(found)
    assert json.loads(hotfeed("inspect", "--json", "-", input=path.read_bytes(), text=False).stdout) == found


@pytest.mark.parametrize("row", rows_of("text.tsv"))
def test_perf_script_gives_the_listed_counts(row):
    found = inspect(recording(row["file"]))
    assert found["samples"] == int(row["samples"])
    assert_adds_up(found)


@pytest.mark.parametrize(
    "name", ["lbr-skylake-pie.data", "lbr-callchain.data", "i686-multi-event.data", "pebs-group-lost.data"]
)
def test_shares_agree_with_perf_report(name, tmp_path):
    path = recording(name)
    options = "--stdio --force --no-branch-stack --no-children --no-group -g none --sort dso -F sample,dso -t ;".split()
    report = run("perf", "report", "-i", path, *options, env={**os.environ, "HOME": str(tmp_path)}).stdout

    def label(binary):
        return "kernel" if re.match(r"\[kernel\.kallsyms\]|vmlinux", binary) else binary

    expected = collections.Counter()
    for samples, binary in re.findall(r"^ *(\d+) *;(.*?) *$", report, re.MULTILINE):
        expected[label(binary)] += int(samples)
    if name == "pebs-group-lost.data":
        # Three precise IPs lie across the kernel's border from their interrupts. perf goes by the interrupt's mode.
        expected += collections.Counter({"kernel": 2, "ld-2.23.so": 1, "[unknown]": -3})
    found = inspect(path)
    actual = collections.Counter({"[unknown]": found["losses"]["unmapped_samples"]})
    for binary in found["binaries"]:
        base = os.path.basename(binary["path"])
        if base.endswith(".ko"):
            base = f"[{base[:-3].replace('-', '_')}]"
        actual[label(base)] += binary["samples"]
        assert binary["share"] == pytest.approx(binary["samples"] / found["samples"])
    assert +actual == expected


def test_build_ids_agree_with_perf_and_reach_the_text():
    path = recording("lbr-skylake-pie.data")
    found = inspect(path)
    hottest = found["binaries"][0]
    assert f"{hottest['build_id']} {hottest['path']}" in run("perf", "buildid-list", "-f", "-i", path).stdout
    text = hotfeed("inspect", path).stdout
    for part in ("3,740", "119,424", "cycles:u", "hardware", "throttled", hottest["build_id"], hottest["path"]):
        assert part in text


def test_odd_bytes_in_names_stay_text(tmp_path):
    script = tmp_path / "script"
    script.write_bytes(
        b'PERF_RECORD_MMAP2 7/7: [0x400000(0x1000) @ 0 08:01 5 0]: r-xp /a\xff"\x1b[2J\n'
        b"  400010 0x400020/0x400010/P/-/-/0  0x400020/0x400010/P/-/-/0\n"
    )
    document = hotfeed("inspect", "--json", script, text=False).stdout.decode("utf-8")
    assert json.loads(document)["binaries"][0]["path"] == '/a\ufffd"\x1b[2J'
    assert '/a\\xff"\\x1b[2J' in hotfeed("inspect", script).stdout


@pytest.mark.parametrize("form", ["text", "extbinary"])
def test_a_profile_shows_totals_and_top_functions(form, tmp_path):
    source, profile = tmp_path / "source", tmp_path / "profile"
    source.write_text(PROFILE)
    run("llvm-profdata-19", "merge", "--sample", f"--{form}", source, "-o", profile)
    found = inspect(profile)
    assert (found["kind"], found["format"], found["profile_kind"]) == ("profile", form, "lines")
    assert (found["samples"], found["function_count"]) == (1000, 2)
    assert found["top_functions"][0] == {"name": "hot", "samples": 900, "head_samples": 7, "share": 0.9}
    assert re.search(r"900 +90(\.0)?% +7 +hot\n.*cold\n", hotfeed("inspect", profile).stdout)


@pytest.mark.parametrize("content", [None, b"", b"Dear diary,\nnothing ran.\n", bytes(range(256)), b"PERFILE2"])
def test_other_files_are_refused_by_name(content, tmp_path):
    path = tmp_path / "odd-file"
    if content is not None:
        path.write_bytes(content)
    result = hotfeed("inspect", "--json", path, status=1)
    assert result.stdout == ""
    assert "odd-file" in result.stderr


def test_it_takes_exactly_one_file():
    assert "needs a file" in hotfeed("inspect", status=2).stderr
    assert "one file" in hotfeed("inspect", "a", "b", status=2).stderr
