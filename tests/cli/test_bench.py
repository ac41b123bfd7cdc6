"""The benchmarks' measuring sticks: a figure is only as good as what measures it."""

import statistics
import sys

import pytest
from support import ROOT, TOOLS, run

sys.path.append(str(ROOT / "tests" / "bench"))
import builds
import estimates
import overlap
import shell


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "CACHE", tmp_path / "cache")


def test_exact_stacks_overlap_with_callgrind_and_other_work_does_not(tmp_path):
    binary = builds.build("two_phases", [shell.SOURCES / "two_phases.c"], "clang-19", ["-O2", "-g"])
    words, digits = tmp_path / "words", tmp_path / "digits"
    words.write_text("To be, or not to be: 2 questions. ")
    digits.write_text("1234567890" * 3)
    run(TOOLS / "step_tracer", "-o", tmp_path / "perf.data", binary, overlap.EXACT_REPEATS, words)

    listing = overlap.Listing(binary)
    stepped = listing.shares(overlap.Stacks(tmp_path / "perf.data", listing).counts(listing))
    assert overlap.overlap(listing.shares(overlap.exact_counts(binary, [words])), stepped) > 0.999
    assert overlap.overlap(listing.shares(overlap.exact_counts(binary, [digits])), stepped) < 0.6


def test_the_interval_of_a_mean_is_students():
    # The standard deviation is 2.5 ** 0.5, and t is 2.776 at four degrees of freedom.
    assert estimates.estimate([1, 2, 3, 4, 5], statistics.fmean) == pytest.approx((3, 1.963), abs=0.005)


def test_a_build_is_reused_until_a_header_or_a_flag_changes(tmp_path):
    source, header = tmp_path / "main.c", tmp_path / "status.h"
    source.write_text('#include "status.h"\nint main(void) { return STATUS; }\n')

    def build(status, flag):
        header.write_text(f"#define STATUS {status}\n")
        return builds.build("main", [source], "gcc", [flag])

    first = build(3, "-O0")
    assert build(3, "-O0") == first != build(3, "-O1")
    run(build(4, "-O0"), status=4)
