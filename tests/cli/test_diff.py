"""hotfeed diff, on seeded runs whose truth is known."""

import json
import random
import re
from collections import Counter

import pytest
from perf_data import SOFTWARE, Event, PerfData
from replay import build_id, symbols, user_mapping
from support import PROGRAMS, hotfeed, run

SOURCE = """
volatile int sink;
void choose(int n) {
    while (n--) {
        if (sink)
            sink = 1;
        sink = 2;
    }
}
void other(void) { sink = 3; }
int main(void) { return 0; }
"""
ZIPF = [1 / rank for rank in range(1, 201)]


def diff(*arguments, **options):
    return json.loads(hotfeed("diff", "--json", *arguments, **options).stdout)


def folded(path, counts):
    path.write_text("".join(f"main;{name} {count}\n" for name, count in counts.items()))
    return path


def drawn(path, seed, weights, samples, period=1):
    counts = Counter(random.Random(seed).choices(range(len(weights)), weights, k=samples))
    return folded(path, {f"f{number}": count * period for number, count in counts.items()})


@pytest.mark.parametrize("sizes", [(400, 400), (300, 20000)])
def test_verdicts_are_right_19_times_in_20(tmp_path, sizes):
    changed = [ZIPF[9], *ZIPF[1:9], ZIPF[0], *ZIPF[10:]]
    same, other = [], []
    for seed in range(20):
        a = drawn(tmp_path / "a", seed, ZIPF, sizes[0])
        same.append(diff(a, drawn(tmp_path / "b", 100 + seed, ZIPF, sizes[1])))
        other.append(diff(a, drawn(tmp_path / "c", 200 + seed, changed, sizes[1])))
    assert sum(report["verdict"] == "alike" and not report["functions"] for report in same) >= 19
    assert sum(report["verdict"] == "different" for report in other) >= 19
    assert sum({row["function"] for row in report["functions"]} == {"f0", "f9"} for report in other) >= 19
    # The floor lies just under what such runs really score.
    assert 0 < sum(report["similarity"] - report["noise_floor"] for report in same) / 20 < 0.11


def test_the_gate_fails_and_still_reports(tmp_path):
    a, b = folded(tmp_path / "a", {"x": 6000, "y": 4000}), folded(tmp_path / "b", {"x": 300, "y": 400, "z\x1b[m": 300})
    report = diff("--min-similarity", "71", a, b, status=3)
    assert report["similarity"] == pytest.approx(0.7) and report["verdict"] == "different"
    assert {row["function"]: (row["a"], row["b"]) for row in report["functions"]} == {"x": (0.6, 0.3), "z\x1b[m": (0, 0.3)}
    text = hotfeed("diff", "--min-similarity", "70", a, "-", input=b.read_text()).stdout
    assert "different" in text and "z\\x1b[m" in text and "\x1b" not in text


def test_periods_in_folded_text_are_not_taken_for_samples(tmp_path):
    a, b = (drawn(tmp_path / name, name, ZIPF, 500, period=1010101) for name in "ab")
    report = diff(a, b)
    assert (report["verdict"], report["a"]["samples"], report["a"]["samples_are_guessed"]) == ("alike", 500, True)
    assert diff("--samples", "1e6,1e6", a, b)["verdict"] == "different"


def test_profiles_are_compared_by_line(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    a.write_text("_Z1fv:1000000:1\n 1: 900000\n 2: 100000\n")
    b.write_text("main:2000000:1\n 7: _Z1fv:2000000\n  1: 200000\n  2: 1800000\n")
    report = diff(a, b)
    assert report["similarity"] == pytest.approx(0.2) and report["verdict"] == "different" and not report["functions"]
    hotfeed("merge", "--md5", "-o", b, a)
    assert diff(a, b)["similarity"] == pytest.approx(1)


@pytest.mark.parametrize("arguments", [["a"], ["-", "-"], ["--work", "1", "a", "b"], ["--work", "0,1", "a", "b"], ["--samples", "nan,1", "a", "b"]])
def test_wrong_usage(arguments):
    assert not hotfeed("diff", *arguments, status=2).stdout


def test_bad_input_names_its_side(tmp_path):
    assert "B: " in hotfeed("diff", folded(tmp_path / "a", {"x": 1}), tmp_path / "absent", status=1).stderr


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """One source, and the same further down its file."""
    folder = tmp_path_factory.mktemp("builds")
    for name, start in (("old", ""), ("new", "int added(int x) { return x * x; }\n\n\n")):
        (folder / f"{name}.c").write_text(start + SOURCE)
        run("clang-19", "-g", "-O0", "-no-pie", "-o", folder / name, folder / f"{name}.c")
    return folder / "old", folder / "new"


def jumps_of(binary):
    listing = run("llvm-objdump-19", "--disassemble-symbols=choose", "--no-show-raw-insn", binary).stdout
    _, skip, back = ((int(a, 16), int(b, 16)) for a, b in re.findall(r"(\w+):\s+j\w+\s+0x(\w+)", listing))
    return skip, back


def traced(path, binary, jumps, seed, chance, stacks=80, architecture="x86_64"):
    """Within a stack the `if` always goes one way, so its 60 outcomes are worth one."""
    data = PerfData(Event(name="cpu-clock", type=SOFTWARE, branches=True), architecture=architecture)
    data.comm(7, "app", exec=True)
    data.mmap(**user_mapping(binary, build_id=build_id(binary)))
    chooser = random.Random(seed)
    for _ in range(stacks):
        data.sample(7, jumps[1][1], [jumps[1], jumps[0]] * 60 + [jumps[1]] if chooser.random() < chance else [jumps[1]] * 61)
    return data.write(path)


def test_a_stack_is_one_sample_of_a_branch(tmp_path, builds):
    old, new = builds
    first = traced(tmp_path / "a", old, jumps_of(old), 0, 0.25)
    jumps = jumps_of(new)
    same = [diff(first, traced(tmp_path / "b", new, jumps, seed, 0.25)) for seed in range(1, 6)]
    assert [(report["verdict"], report["branches"], report["branches_compared"]) for report in same] == [("alike", [], 2)] * 5
    report = diff(first, traced(tmp_path / "b", new, jumps, 6, 0.75))
    [branch] = report["branches"]
    assert (report["verdict"], branch["function"], branch["line"], branch["target_line"]) == ("different", "choose", 5, 7)
    assert (branch["a"], branch["b"]) == pytest.approx((0.25, 0.75), abs=0.12)


def test_two_builds_two_sources_and_mixed_kinds(tmp_path, builds):
    old, new = builds
    stacks = traced(tmp_path / "a", old, jumps_of(old), 0, 0.5)
    data = PerfData(Event(), architecture="i686")
    data.mmap(**user_mapping(new, build_id=build_id(new), path="/gone/new"))
    for place in [jumps_of(new)[1][1]] * 300 + [symbols(new)["other"][0]] * 100:
        data.sample(7, place)
    report = diff("--binary", new, stacks, data.write(tmp_path / "b"))
    assert report["similarity"] == pytest.approx(0.75) and report["compared_by"] == "line"
    warnings = " ".join(warning["message"] for warning in report["warnings"])
    assert "sources differ" in warnings and "architectures differ" in warnings
    assert "is not a binary that A or B recorded" in hotfeed("diff", "--binary", new, stacks, stacks, status=1).stderr
    hotfeed("convert", "-o", tmp_path / "a.prof", stacks)
    assert diff(tmp_path / "a.prof", stacks)["similarity"] == pytest.approx(1)
    assert diff(folded(tmp_path / "c", {"choose": 90, "other": 10}), stacks)["similarity"] == pytest.approx(0.9)


def test_counters_are_compared_per_request(tmp_path):
    program, data = tmp_path / "work", tmp_path / "a.data"
    run("clang-19", "-O2", "-g", "-o", program, PROGRAMS / "two_workloads.c")
    hotfeed("record", "--source", "timer", "-o", data, "--", program, "sort", "1", "4000")
    counters = {row["name"]: row for row in diff("--work", "100,400", data, data)["counters"]}
    time = next(row for name, row in counters.items() if name.startswith("cpu"))
    assert time["basis"] == "per request" and time["a"] == pytest.approx(4 * time["b"]) and time["b"] > 0
