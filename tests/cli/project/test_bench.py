"""The benchmarks' measuring sticks: a figure is only as good as what measures it."""

import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import ROOT, TOOLS, run

sys.path.append(str(ROOT / "tests" / "bench"))
import builds
import edits
import estimates
import exact
import gains
import hard_targets
import overlap
import shell
import slowdown
import suite
import syntax
import turns
import whole_gains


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


LIBRARY = """static __attribute__((noinline)) int twice(int x) {
    return 2 * x;
}
static __attribute__((noinline)) int sum(int count) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += twice(i);
    return total;
}
int main(int count, char **words) { return sum(count + 98) != 9900; }
"""


@pytest.mark.parametrize("kind", ["-fdebug-info-for-profiling", "-fpseudo-probe-for-profiling"])
def test_the_exact_profile_has_the_known_number_of_calls(tmp_path, kind):
    (tmp_path / "sum.c").write_text(LIBRARY.replace("static ", ""))
    binary = builds.build("sum", [tmp_path / "sum.c"], "clang-19", ["-O1", "-g", kind])
    profile = run("llvm-profdata-19", "merge", "--sample", "--text", exact.profile(binary, []), "-o", "-").stdout
    calls = 100 * exact.SCALE
    assert re.search(rf"^twice:\d+:{calls}\n 1: {calls}$", profile, re.M) and f" {calls} twice:{calls}\n" in profile
    assert ("CFGChecksum" in profile) == ("probe" in kind)


def test_an_edit_keeps_the_answer_and_the_names_of_other_static_functions(tmp_path, monkeypatch):
    source = tmp_path / "sum.c"
    source.write_text("__attribute__((used)) static void untouched(void) {}\n" + LIBRARY)
    edit = edits.Edit(tmp_path, ["sum.c"], ("int sum(", "for ("), ("int twice(", "return"), "sum", ("twice", "int"))
    monkeypatch.setitem(edits.EDITS, "sum", edit)
    flags = ["-g", "-funique-internal-linkage-names"]
    before, after = (builds.build("sum", [source], "clang-19", flags + more) for more in ([], edits.overlay_flags("sum")))
    run(after, "1")
    old, new = (set(re.findall(r"\S+__uniq\S+", run("nm", binary).stdout)) for binary in (before, after))
    assert [name.split(".")[0] for name in old & new] == ["_ZL9untouchedv"]
    assert {name.split(".")[0] for name in new - old} == {"_ZL11sum_renamedi", "_ZL5twiceii"}
    edits.check_applied("sum", after)
    with pytest.raises(shell.Failure, match="did not read"):
        edits.check_applied("sum", before)
    with pytest.raises(shell.Failure, match="absent"):
        edits.apply(edit._replace(rename="absent"), {source: LIBRARY})


def test_every_program_has_an_edit():
    assert set(edits.EDITS) == {program.name for program in suite.PROGRAMS}


@pytest.mark.parametrize("author, parse", [(syntax.Toml, tomllib.loads), (syntax.Xml, ElementTree.fromstring)])
def test_a_generated_document_follows_its_seed_and_suits_another_parser(author, parse):
    first, again, other = ("\n".join(author(random.Random(seed)).document()) for seed in (1, 1, 2))
    assert first == again != other
    assert len(parse(first)) > 10 and len(parse(other)) > 10


def test_turns_give_each_command_its_own_time_and_answer():
    def spin(seconds):
        return [sys.executable, "-Sc", f"import os, time\nwhile time.process_time() < {seconds}: pass\n"
                                       f"print({seconds}, *os.sched_getaffinity(0))"]

    allowed = os.sched_getaffinity(0)
    cpu, seconds = max(allowed), {"short": 0.1, "long": 0.3}
    for name, outcome in turns.cpu_in_turns({name: spin(seconds[name]) for name in seconds}, seconds, cpu).items():
        assert outcome.answer.decode() == f"{seconds[name]} {cpu}\n" and outcome.cpu >= seconds[name]
    assert os.sched_getaffinity(0) == allowed
    with pytest.raises(shell.Failure, match="status 1"):
        turns.cpu_in_turns({"short": ["false"], "long": spin(1000)}, seconds, cpu)


def test_each_gain_is_a_part_of_its_own_mark():
    speedups = {"plain": 1, "instrumented": 1.5, "default": 1.4, "edited": 1.1,
                "gcc-plain": 2, "gcc-instrumented": 2.4, "gcc-default": 2.2}
    rounds = [{"program": {way: drift / speedup for way, speedup in speedups.items()}} for drift in (1, 3)]
    rows = gains.summarize(rounds, ["program"], [way for way in speedups if "plain" not in way])
    parts = {(row, way): figure.value for row in (gains.SHARE, gains.KEPT) for way, figure in rows[row].items()}
    assert parts == pytest.approx({(gains.SHARE, "default"): 0.8, (gains.SHARE, "gcc-default"): 0.5,
                                   (gains.KEPT, "edited"): 0.25})


def test_the_share_beyond_the_last_release_is_the_difference_of_the_shares():
    speedups = {"plain": 1, "instrumented": 1.5, "default": 1.4, "released": 1.45}
    rounds = [{"program": {way: drift / speedup for way, speedup in speedups.items()}} for drift in (1, 3)]
    assert gains.summarize(rounds, ["program"], list(speedups)[1:])[gains.AHEAD]["default"].value == pytest.approx(-0.1)


def test_the_mean_slowdown_is_geometric_over_programs():
    timings = [[{slowdown.BARE: drift, "this": drift * ratio} for drift in (1, 3)] for ratio in (1, 1.21)]
    assert slowdown.mean_slowdown(timings, "this") == pytest.approx((0.1, 0))


def test_turns_also_stop_a_child_in_another_process_group():
    """Each child needs 0.2 s of CPU time, which it must not get during the other's turns."""
    spin = [sys.executable, "-Sc", "import os, time\nos.setpgid(0, 0)\nwhile time.process_time() < 0.2: pass"]
    command = ["sh", "-c", '"$@"; echo $?', "sh", *spin]
    for seconds, answer in turns.timed_in_turns({"first": command, "second": command}).values():
        assert seconds > 0.15 and answer == b"0\n"


@pytest.mark.parametrize("threads, kind", [(1, "integer"), (3, "floating")])
def test_ignored_signals_disturb_no_bare_target(threads, kind):
    report = json.loads(run(hard_targets.build("ignored_signals", "gcc"), threads, kind, 1000).stdout)
    assert report == {"sent": 1000, "faults": {"short transfers": 0, "EINTR": 0, "stray signals": 0, "hangs": 0}}


def test_the_signalled_target_sees_each_kind_of_harm():
    with subprocess.Popen([hard_targets.build("ignored_signals", "gcc"), "1", "integer", "10000"], stdout=subprocess.PIPE) as sender:
        while not (children := Path(f"/proc/{sender.pid}/task/{sender.pid}/children").read_text()):
            time.sleep(0.001)
        target = os.pidfd_open(int(children))
        with pytest.raises(ProcessLookupError):
            while True:
                for number in (signal.SIGSTOP, signal.SIGCONT):
                    signal.pidfd_send_signal(target, number)
                    time.sleep(0.0005)
        os.close(target)
        faults = json.load(sender.stdout)["faults"]
    assert faults["short transfers"] and faults["EINTR"] and faults["stray signals"], faults


def test_the_rival_is_the_better_instrumented_build_of_each_application():
    def times(plain, tuned, default):
        return {"plain": 1, "instrumented": 1 / plain, "instrumented-tuned": 1 / tuned, "default": 1 / default}

    one_round = {"a measuring": times(1.44, 1.1, 1.21), "b packing": times(1, 1.2 * 1.44, 1.21), "b unpacking": times(1, 1.2, 1.21),
                 "a untrained": times(0.9, 1, 0.9), "b untrained": times(1, 1.2, 0.95)}
    sizes = {"a": times(1 / 100, 1 / 400, 1 / 110), "b": times(1 / 50, 1 / 200, 1 / 220)}
    results = whole_gains.Results([one_round] * 3, sizes)
    assert results.share("default").value == pytest.approx(0.21 / 0.44)
    assert results.size(["a", "b"], "default") == pytest.approx(1.1)
    *_, untrained = results.goals(has_untrained=True)
    assert untrained[1].startswith("0.950") and untrained[-1] == "FLOOR MISSED"
