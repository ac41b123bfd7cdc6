"""Up to the limits of docs/formats.md input is read. Past them it is refused, within a cap on memory and CPU time."""

import gzip
import json
import os
import resource
from pathlib import Path

import pytest
from perf_data import Event, PerfData, record, zstd
from support import HOTFEED, hotfeed

MIB = 1 << 20
MOST_MIB, MOST_CPU_SECONDS = 256, 20
SANITIZED = b"__asan_init" in Path(HOTFEED).read_bytes()


def inspect(content, status):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
        if not SANITIZED:  # whose shadow memory takes terabytes of addresses
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MIB * MIB, MOST_MIB * MIB))

    options = f"exitcode=99:hard_rss_limit_mb={2 * MOST_MIB}:max_allocation_size_mb={MOST_MIB}:quarantine_size_mb=16"
    environment = {**os.environ, "ASAN_OPTIONS": options}
    result = hotfeed("inspect", "--json", "-", input=content, text=False, status=status, preexec_fn=cap, env=environment)
    return result.stderr.decode() if status else json.loads(result.stdout)


def test_the_largest_record_is_read_and_a_false_depth_is_damage():
    data = PerfData(Event(branches=True))
    data.sample(7, 1, [(2, 1)] * 2728)
    assert len(data.records[0]) > 65536 - 24
    data.records.append(data.records[0][:48] + (1 << 60).to_bytes(8, "little") + data.records[0][56:])
    found = inspect(data.as_file(), 0)
    assert (found["samples"], found["branch_entries"]) == (1, 2728)


def test_line_length():
    sample = b"\n          401000 0x401010/0x401000/P/-/-/0\n"
    assert inspect(b"#" * (16 * MIB) + sample, 0)["samples"] == 1
    assert "longer than 16 MiB" in inspect(b"#" * (16 * MIB + 1) + sample, 1)
    assert "longer than 16 MiB" in inspect(gzip.compress(b"x" * MIB) * 4096, 1)


@pytest.mark.parametrize(
    "start, entry", [(b"          401000", b" 0x401010/0x401000/P/-/-/0"), (b"app 7 1.0: 1 cycles:", b"\n\t          401000")]
)
def test_stack_depth(start, entry):
    assert inspect(start + entry * 65536 + b"\n\n", 0)["samples"] == 1
    assert "deeper than 65,536" in inspect(start + entry * 65537 + b"\n\n", 1)


def test_inline_depth():
    def profile(depth):
        return b"f:1:1\n" + b"".join(b" " * level + b"1: f:1\n" for level in range(1, depth + 1))

    assert inspect(profile(1000), 0)
    assert "line 1002: calls are inlined more than 1000 deep" in inspect(profile(1001), 1)


def test_a_compressed_file_that_expands_without_end():
    assert "more than 1000 times" in inspect(zstd((b"#" * 4095 + b"\n") * 4096) * 4096, 1)


@pytest.mark.parametrize("around", [bytes, gzip.compress])
def test_compressed_records_that_expand_without_end(around):
    data = PerfData()
    data.records = [record(81, zstd(record(200, bytes(4088)) * 4096))] * 4096
    assert "compressed records of standard input expand" in inspect(around(data.as_file()), 1)
