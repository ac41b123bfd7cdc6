"""Faulty branch stacks, from perf.data and from text: good ranges survive, and each kind of drop gets one line."""

import re

import pytest
from oracle import build, needs_tracer, profgen, trace
from replay import build_id, recorded, traced_stacks, user_mapping
from support import convert

pytestmark = needs_tracer
KERNEL = 0xFFFFFFFF81000400
WRONG_PATH = 1 << 24


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("stacks") / "app", "control_flow.c", "-no-pie")


@pytest.fixture(scope="module")
def good(app):
    mapping = user_mapping(app)
    stacks = traced_stacks(trace(app.parent / "trace", app, depth=8))
    inside = range(mapping["start"], mapping["start"] + mapping["length"])
    return [s for s in stacks if len(s) == 8 and all(end in inside for branch in s for end in branch)]


def as_text(stacks, mapping):
    def entry(source, target, flags=0):
        if flags == "not taken":
            return f"{source:#x}/{target:#x}/PN/-/-/0/COND/-"
        later = "COND/SPEC_WRONG_PATH" if flags == WRONG_PATH else "NEW/-" * bool(flags)
        return f"{source:#x}/{target:#x}/P/-/-/0/{later}"

    place = f"[{mapping['start']:#x}({mapping['length']:#x}) @ {mapping['offset']:#x} fe:00 1 0]"
    lines = [f" {mapping['start']:16x}" + "".join(f" {entry(*branch)} " for branch in stack) for stack in stacks]
    return "\n".join([f"PERF_RECORD_MMAP2 7/7: {place}: r-xp {mapping['path']}", *lines, ""])


@pytest.fixture(params=["perf.data", "text"])
def check(request, app, tmp_path):
    def check(stacks, drops, same_as=None):
        """The profile is llvm-profgen's of the stacks or, where that knows no such fault, of `same_as`."""
        mapping = user_mapping(app, length=0x400000)
        (tmp_path / "oracle").write_text(as_text(stacks if same_as is None else same_as, mapping))
        if request.param == "text":
            (tmp_path / "input").write_text(as_text(stacks, mapping))
        else:
            recorded(stacks, {**mapping, "build_id": build_id(app)}).write(tmp_path / "input")
        result = convert("--binary", app, tmp_path / "input")
        assert "fibonacci:" in result.stdout
        assert result.stdout == profgen(tmp_path / "expected", app, tmp_path / "oracle").read_text()
        lines = re.findall(r"dropped: ([\d.]+)% of (.*)", result.stderr)
        lines = sorted((reason, float(share)) for share, reason in lines if "without debug info" not in reason)
        assert lines == [(reason, pytest.approx(100 * drops[reason], abs=0.06)) for reason in sorted(drops)]

    return check


def test_all_zero_entries(check, good):
    check([[*stack, (0, 0), (0, 0)] for stack in good], {"branch entries are empty": 0.2}, same_as=good)


def test_no_range_crosses_a_zero_entry(check, good):
    halves = [half for stack in good for half in (stack[:4], stack[4:])]
    check([[*s[:4], (0, 0), *s[4:]] for s in good], {"branch entries are empty": 1 / 9}, same_as=halves)


def test_stacks_of_no_entry_and_of_one(check, good):
    singles = [stack[:1] for stack in good]
    drops = {"stacks have no entries": 1 / 3, "stacks have one entry, which gives a branch but no range": 1 / 3}
    check(good + singles + [[]] * len(good), drops, same_as=good + singles)


def test_kernel_sources(check, good):
    """The return from an interrupt ends one range that cannot be known, and starts a good one."""
    stacks = [[*s[:4], (KERNEL, s[4][1]), *s[4:]] for s in good]
    check(stacks, {"ranges lie outside every mapping": 1 / 8})


def test_a_doubled_newest_entry_beside_a_true_loop(check, good):
    loops = [s for s in good if s[0] == s[1] and s[0][1] <= s[0][0]]
    doubled = [[s[0], *s] for s in good if s[0][1] > s[0][0]]
    assert loops and doubled
    share = len(doubled) / (8 * len(doubled) + 7 * len(good))
    check(good + doubled, {"ranges lie between two copies of one entry": share})


def test_wrong_path_entries(check, good):
    stacks = [[(*good[0][0], WRONG_PATH), *stack] for stack in good]
    check(stacks, {"branch entries are from a mispredicted path": 1 / 9}, same_as=good)


def test_unknown_flag_bits(check, good):
    check([[(*branch, 2**64 - 2**26) for branch in stack] for stack in good], {}, same_as=good)


def test_backward_and_oversized_ranges(check, good):
    source, target = good[0][0]
    high = max(branch[1] for stack in good for branch in stack)
    low = min(branch for stack in good for branch in stack)
    backward, oversized = [low, (source, high)], [(target + 0x200000, target), (source, target)]
    total = 7 * len(good) + 30
    drops = {"ranges run backwards": 10 / total, "ranges span more than 1 MiB": 20 / total}
    check(good + [backward] * 10 + [oversized] * 20, drops)


def test_entries_that_were_not_taken(app, good):
    mapping = user_mapping(app)
    stacks = [[*s[:4], (s[4][1], s[4][1] + 2, "not taken"), *s[4:]] for s in good]
    result = convert("--binary", app, "-", input=as_text(stacks, mapping))
    assert result.stdout == convert("--binary", app, "-", input=as_text(good, mapping)).stdout
    assert result.stderr.count("dropped: 11.1% of branch entries were not taken") == 1
