"""hotfeed diff, on seeded runs whose truth is known."""

import json
import random
import re
from collections import Counter

import pytest
from perf_data import SOFTWARE, Event, PerfData
from replay import build_id, symbols, user_mapping
from support import PROGRAMS, hotfeed, hotfeed_json, run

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


def test_few_samples_are_not_called_alike(tmp_path):
    def halves(name, x, y):
        return folded(tmp_path / name, {"x": x, "y": y})

    few, many = halves("few", 15, 15), halves("many", 500, 500)
    assert diff(few, few)["verdict"] == diff(few, many)["verdict"] == "too_few_samples"
    assert "verdict:     too few samples to tell" in hotfeed("diff", "--min-similarity", "90", few, few).stdout
    assert diff(few, folded(tmp_path / "other", {"z": 30}))["verdict"] == "different"
    (tmp_path / "profile").write_text("f:40000:1\n 1: 40000\n")
    assert diff(tmp_path / "profile", tmp_path / "profile")["verdict"] == "too_few_samples"
    assert diff("--samples", "2000,2000", tmp_path / "profile", tmp_path / "profile")["verdict"] == "alike"


def test_a_move_as_large_as_the_resolution_is_found(tmp_path):
    even = drawn(tmp_path / "even", 0, [1, 1], 200)
    report = diff(even, even)
    assert report["verdict"] == "alike" and 0.2 < report["resolution"] < 0.3
    shares = [(1 + sign * report["resolution"]) / 2 for sign in (1, -1)]
    moved = [diff(drawn(tmp_path / "a", seed, shares, 200), drawn(tmp_path / "b", 50 + seed, shares[::-1], 200)) for seed in range(20)]
    assert sum(report["verdict"] == "different" for report in moved) >= 19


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


def profile_of(folder, binary, stacks, *options):
    data, profile = traced(folder / "data", binary, jumps_of(binary), 0, 0.25, stacks), folder / f"{stacks}.prof"
    hotfeed("convert", *options, "-o", profile, data)
    return profile


def samples_behind(profile):
    side = diff(profile, profile)["a"]
    return None if side["samples_are_guessed"] else side["samples"]


@pytest.mark.parametrize("options", [[], ["--md5", "--compress"], ["--format", "gcc"]])
def test_a_profile_tells_how_many_samples_made_it(tmp_path, builds, options):
    few, many = (profile_of(tmp_path, builds[0], stacks, *options) for stacks in (100, 300))
    assert (samples_behind(few), samples_behind(many)) == (100, 300)
    assert "guess" not in hotfeed("diff", few, many).stderr
    assert hotfeed_json("inspect", few)["recorded_samples"] == 100
    hotfeed("merge", "-o", tmp_path / "sum", few, many)
    assert samples_behind(tmp_path / "sum") == pytest.approx(400, abs=2)
    # Each half of this sum has the same weight, so the thinner one sets most of the noise: 4 / (1/100 + 1/300).
    hotfeed("merge", "-o", tmp_path / "sum", "--weighted-input", f"3,{few}", many)
    assert samples_behind(tmp_path / "sum") == pytest.approx(300, rel=0.05)


def test_a_sum_with_text_does_not_claim_to_know_its_samples(tmp_path, builds):
    known, text = profile_of(tmp_path, builds[0], 100), profile_of(tmp_path, builds[0], 300, "--format", "text")
    hotfeed("merge", "-o", tmp_path / "sum", known, text)
    assert samples_behind(text) is None and samples_behind(tmp_path / "sum") is None


def test_raw_counts_are_known_even_if_they_are_large(tmp_path, builds):
    corrected = profile_of(tmp_path, builds[0], 100, "--format", "gcc")
    raw = profile_of(tmp_path, builds[0], 300, "--format", "gcc", "--raw-counts")
    hotfeed("merge", "-o", raw, "--weighted-input", f"1000,{raw}")
    assert [hotfeed_json("inspect", each)["corrected"] for each in (corrected, raw)] == [True, False]
    assert "raw counts" in hotfeed("diff", corrected, raw).stderr
    assert "raw counts" in hotfeed("merge", "-o", tmp_path / "sum", corrected, raw).stderr
    assert "corrected" not in hotfeed_json("inspect", tmp_path / "sum")


def dispatched(path, binary, seed, weights, stacks=30, detours=0):
    """An interpreter: all ticks fall on one line, and each stack jumps to a few handlers many times over."""
    data = PerfData(Event(name="cpu-clock", type=SOFTWARE, branches=True))
    data.mmap(**user_mapping(binary, build_id=build_id(binary)))
    chooser, start = random.Random(seed), symbols(binary)["choose"][0]
    for _ in range(stacks):
        handlers = chooser.choices(range(len(weights)), weights, k=4)
        data.sample(7, start, [(start, start + 1 + handler) for handler in handlers] * 50 + [(start, start + 20)] * detours)
    return data.write(path)


def test_a_few_deep_stacks_tell_what_their_ticks_cannot(tmp_path, builds):
    old, new = builds
    mix, other_mix = [6] * 4 + [1] * 4, [1] * 4 + [6] * 4
    same, other = [], []
    for seed in range(20):
        a = dispatched(tmp_path / "a", old, seed, mix)
        same.append(diff(a, dispatched(tmp_path / "b", old, 100 + seed, mix))["verdict"])
        other.append(diff(a, dispatched(tmp_path / "c", old, 200 + seed, other_mix)))
    assert same.count("too_few_samples") >= 19
    assert sum((report["verdict"], report["paths_differ"], report["similarity"]) == ("different", True, 1) for report in other) >= 19
    assert "going by the paths" in hotfeed("diff", a, tmp_path / "c").stdout
    # A detour that every stack of one run takes is sure, but matters only if it is long.
    assert [diff(a, dispatched(tmp_path / "b", old, 19, mix, detours=count))["paths_differ"] for count in (12, 100)] == [False, True]
    # More stacks than are dealt, and addresses that mean nothing in another build.
    assert diff(a, dispatched(tmp_path / "b", old, 1, other_mix, stacks=900))["paths_differ"]
    assert not diff(a, dispatched(tmp_path / "b", new, 1, other_mix))["paths_differ"]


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


def clocked(path, stacks, period=1_000_000):
    """perf script text with so many samples of each stack, root first."""
    lines, now = [], 100
    for stack, count in stacks.items():
        frames = "".join(f"\t{0x1000 + 16 * level:x} {name} (/bin/app)\n" for level, name in enumerate(reversed(stack.split(";"))))
        lines += [f"app 7 {now + number * period / 1e9:.6f}: {period} cpu-clock:\n{frames}\n" for number in range(count)]
        now += count * period / 1e9
    path.write_text("".join(lines))
    return path


def in_milliseconds(pair):
    return tuple(round(pair[side] / 1e6, 3) for side in "ab")


def test_a_run_that_is_slower_everywhere_shows(tmp_path):
    stacks = {"main;x": 600, "main;y;y": 400}
    a, b = clocked(tmp_path / "a", stacks), clocked(tmp_path / "b", stacks, period=2_000_000)
    report = diff(a, b)
    assert (report["verdict"], report["functions"], report["totals"]) == ("alike", [], [])
    assert in_milliseconds(report["cpu_time"]) == (1000, 2000) and report["b"]["cpu_nanoseconds"] == 2e9
    times = [(row["function"], in_milliseconds(row["self"]), in_milliseconds(row["total"])) for row in report["times"]]
    assert times == [("x", (600, 1200), (600, 1200)), ("y", (400, 800), (400, 800)), ("main", (0, 0), (1000, 2000))]
    text = hotfeed("diff", a, b).stdout
    assert "1.00 s in A and 2.00 s in B, +100.0%" in text and "give --work" in text
    assert re.search(r"600 ms +1.20 s +\+600 ms +600 ms +1.20 s +\+600 ms  x\n", text)
    busier = diff("--work", "100,200", a, b)
    assert (in_milliseconds(busier["cpu_time"]), busier["times"], busier["warnings"]) == ((10, 10), [], [])
    assert (busier["time_basis"], busier["b"]["cpu_nanoseconds"]) == ("per request", 2e9)


def test_a_new_caller_shows_though_no_own_share_moves(tmp_path):
    a = clocked(tmp_path / "a", {"main;old;copy": 500, "main;x": 500})
    b = clocked(tmp_path / "b", {"main;old;copy": 300, "main;new;new;copy": 200, "main;x": 500})
    report = diff(a, b)
    assert report["similarity"] == pytest.approx(1) and not report["functions"]
    totals = {row["function"]: (row["a"], row["b"], in_milliseconds(row["cpu_time"])) for row in report["totals"]}
    assert totals == {"new": (0, 0.2, (0, 200)), "old": (0.5, 0.3, (500, 300))}
    assert re.search(r"total share that moved.*\n.*\n +0.0% +20.0% +\+20.0 +[\d.]+ +0 +200 ms  new\n", hotfeed("diff", a, b).stdout)
    hotfeed("flame", "--format", "folded", "-o", tmp_path / "folded", a)
    mixed = diff(tmp_path / "folded", b)
    assert {row["function"] for row in mixed["totals"]} == {"new", "old"}
    assert (mixed["cpu_time"], mixed["times"], mixed["a"]["cpu_nanoseconds"]) == (None, [], None)


def waiting(path, waits):
    """A thread that runs for a second, and another that waits, each time for so many seconds in a function."""
    lines, now = [], 100
    for name, seconds in waits:
        now += seconds
        frames = f"\t1000 {name} (/bin/app)\n\t2000 main (/bin/app)\n"
        lines.append(f"app 8 {now:.6f}: {round(seconds * 1e9)} offcpu-time:\n{frames}\n")
    path.write_text(clocked(path, {"main;x": 1000}).read_text() + "".join(lines))
    return path


def test_waits_and_wall_time_are_compared(tmp_path):
    a = waiting(tmp_path / "a", [("read", 0.001)] * 1000)
    b = waiting(tmp_path / "b", [("read", 0.001)] * 1000 + [("lock", 1)] * 2)
    for kind, name, whole in ("off-cpu", "wait", (1000, 3000)), ("wall", "wall", (2000, 4000)):
        report = diff("--time", kind, a, b)
        assert (report["time_kind"], in_milliseconds(report["time"]), report["verdict"]) == (kind, whole, "different")
        assert (report["cpu_time"], report["a"]["cpu_nanoseconds"], report["warnings"]) == (None, None, [])
        times = [(row["function"], in_milliseconds(row["self"]), in_milliseconds(row["total"])) for row in report["times"]]
        assert times == [("lock", (0, 2000), (0, 2000)), ("main", (0, 0), whole)]
        [lock] = [row for row in report["functions"] if row["function"] == "lock"]
        assert (in_milliseconds(lock["time"]), lock["cpu_time"]) == ((0, 2000), None)
        text = hotfeed("diff", "--time", kind, a, b).stdout
        assert f"\n{name} time:   {whole[0] / 1000:.2f} s in A" in text and "CPU" not in text
    assert in_milliseconds(diff("--time", "off-cpu", "--from", 0.5, "--to", 1.2, a, b)["time"]) == (500, 700)
    assert diff(a, b)["verdict"] == "alike"
    (tmp_path / "profile").write_text("main:100:0\n 1: 100\n")
    assert "is a profile" in hotfeed("diff", "--time", "wall", tmp_path / "profile", b, status=1).stderr


def test_waits_in_one_function_differ_by_their_callers(tmp_path):
    a, b = (waiting(tmp_path / name, [("poll", 1)] * 3) for name in "ab")
    b.write_text(b.read_text().replace("2000 main", "2000 lock", 1))
    report = diff("--time", "off-cpu", a, b)
    assert (report["verdict"], report["compared_by"], report["functions"]) == ("different", "stack", [])
    assert report["similarity"] == pytest.approx(2 / 3)


def test_chance_moves_no_wait(tmp_path):
    def drawn(name, seed):
        draw = random.Random(seed)
        return waiting(tmp_path / name, [(f"f{draw.randrange(5)}", draw.expovariate(500)) for _ in range(1000)])

    reports = [diff("--time", "off-cpu", drawn("a", seed), drawn("b", 100 + seed)) for seed in range(20)]
    assert sum(report["verdict"] == "alike" and not report["times"] for report in reports) >= 19


def test_chance_moves_no_total_and_no_time(tmp_path):
    def sampled(name, seed, samples):
        stacks = [f"main;g{number % 7};f{number}" for number in range(len(ZIPF))]
        return clocked(tmp_path / name, Counter(random.Random(seed).choices(stacks, ZIPF, k=samples)), period=10**9 // samples)

    reports = [diff(sampled("a", seed, 200), sampled("b", 100 + seed, 1000)) for seed in range(20)]
    assert all(report["totals_compared"] and report["cpu_time"] for report in reports)
    assert sum(not report["totals"] and not report["times"] for report in reports) >= 19


def test_totals_need_call_stacks_and_times_need_a_clock(tmp_path):
    def flat(name, event, count):
        (tmp_path / name).write_text(f"app 7 1.000000: 1000000 {event}: 1000 x (/bin/app)\n" * count)
        return tmp_path / name

    report = diff(flat("a", "cpu-clock", 300), clocked(tmp_path / "b", {"main;x": 900}))
    assert (report["totals_compared"], report["totals"]) == (False, [])
    report = diff(flat("a", "cpu-clock", 300), flat("b", "cpu-clock", 900))
    assert [(in_milliseconds(row["self"]), row["total"]) for row in report["times"]] == [((300, 900), None)]
    assert diff(flat("a", "page-faults", 300), flat("b", "page-faults", 900))["cpu_time"] is None
