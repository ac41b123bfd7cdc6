"""Software stacks give executions, however unevenly traces fall. Most tests sample a single-stepped run by a model."""

import itertools
import json
import re
from dataclasses import dataclass

import pytest
from oracle import build, needs_tracer, profgen, trace
from perf_data import SOFTWARE, WEIGHT, Event, PerfData, words
from replay import build_id, symbols, traced_stacks, user_mapping
from stores import DirectoryStore
from support import hotfeed, inspect
from windows import NOON, add_windows

pytestmark = needs_tracer
PERIOD, LENGTH = 1_000_000, 100  # of a whole trace, in branches


@dataclass
class Tick:
    position: int  # in the run's branches
    period: int = PERIOD
    length: int = LENGTH  # 0 if it gives no trace
    uncovered: int | None = None  # of its period, if that does not go by its length


class Run:
    """The branches of whole rounds of one mode, which are taken to repeat without end. Each takes the same time."""

    def __init__(self, binary, folder, mode, rounds):
        self.binary, self.symbols, self.mapping = binary, symbols(binary), user_mapping(binary, build_id=build_id(binary))
        stacks = traced_stacks(trace(folder / f"{mode}.data", binary, mode, rounds + 2, depth=64))
        branches = [branch for stack in stacks for branch in stack[-2::-1]]
        marks = [i for i, (_, to) in enumerate(branches) if to == self.symbols["mark_round"][0]]
        self.branches = branches[marks[2] : marks[2 + rounds]]
        self.kernel_entries = {i + 3 for i, (_, to) in enumerate(self.branches) if to == self.symbols["enter_kernel"][0]}

    def function_at(self, position):
        address = self.branches[position % len(self.branches)][0]
        return next((name for name, (start, size) in self.symbols.items() if 0 <= address - start < size), None)

    def ticks(self, count=1500):
        return [Tick(number * len(self.branches) // count) for number in range(count)]

    def inside(self, function, count, **fields):
        """Ticks whose traces stay in the function."""
        fit = [i for i in range(0, len(self.branches), 50) if self.function_at(i) == function == self.function_at(i + LENGTH)]
        return [Tick(position, **fields) for position in itertools.islice(itertools.cycle(fit), count)]

    def stack(self, tick):
        """Up to the next system call, which lies just beyond the call of enter_kernel, of the stub, and its jump."""
        positions = [(tick.position + i) % len(self.branches) for i in range(tick.length)]
        end = next((i for i, position in enumerate(positions) if i and position in self.kernel_entries), tick.length)
        return [self.branches[position] for position in positions[:end]][::-1]

    def record(self, path, ticks, has_weights=True, chains=False):
        """As `record` writes them, or without weights as earlier releases did."""
        fields = WEIGHT * has_weights
        data = PerfData(Event("task-clock:u", SOFTWARE, 1, PERIOD, branches=True, chains=chains, more_fields=fields),
                        Event("cpu-clock:u", SOFTWARE, 0, PERIOD, more_fields=fields))  # fmt: skip
        data.comm(7, "app", exec=True)
        data.mmap(**self.mapping)
        for tick in ticks:
            if stack := self.stack(tick):
                uncovered = tick.period * (LENGTH - len(stack)) // (LENGTH - 1)
                uncovered = uncovered if tick.uncovered is None else tick.uncovered
                data.sample(7, stack[0][1], stack, [stack[0][1]], period=tick.period, tail=words(uncovered) * has_weights)
            # The middle of the range that leads to the branch.
            for address in (self.branches[tick.position][0], self.branches[tick.position - 1][1])[: 2 - bool(stack)]:
                period = tick.period if stack else tick.period // 2
                data.sample(7, address, event=1, period=period, tail=words(0 if stack else period) * has_weights)
        return data.write(path)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return build(tmp_path_factory.mktemp("uneven") / "app", "uneven_traces.cpp", "-no-pie", "-Wl,-z,now",
                 "-fno-omit-frame-pointer")  # fmt: skip


@pytest.fixture(scope="module")
def phases(binary, tmp_path_factory):
    return Run(binary, tmp_path_factory.mktemp("phases"), "phases", 1)


def convert(*arguments):
    return hotfeed("convert", "--format", "text", "-o", "-", *arguments)


def share_of_first(text, field=1):
    """In percent, of the totals or, for field 2, of the entries."""
    counts = {row[0]: int(row[field]) for row in re.findall(r"^(first|second):(\d+):(\d+)$", text, re.M)}
    return 100 * counts.get("first", 0) / sum(counts.values())


def assert_even_everywhere(data, tmp_path, tolerance=2):
    """From the recording, a counts file and a store. Returns the summary."""
    direct = convert(data)
    assert share_of_first(direct.stdout) == pytest.approx(50, abs=tolerance)
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "counts", data)
    stored = convert(tmp_path / "counts")
    assert (stored.stdout, stored.stderr) == (direct.stdout, direct.stderr)
    assert convert("--raw-counts", tmp_path / "counts").stdout == convert("--raw-counts", data).stdout
    store = DirectoryStore(tmp_path / "store")
    add_windows(store, data, "--start", NOON)
    assert pull(store, data).stdout == direct.stdout
    return direct.stderr


def pull(store, data):
    path = next(each["path"] for each in inspect(data)["binaries"] if each["path"].endswith("/app"))
    return hotfeed("pull", "--store", store.url, "--binary", path, "--format", "text", "-o", "-", "search", env=store.env)


@pytest.mark.parametrize("has_weights, factor", [(True, 2**0.5), (True, 8), (False, 1.15), (False, 3.3)])
def test_a_trace_counts_by_its_own_period(phases, tmp_path, has_weights, factor):
    ticks = phases.inside("first", 400) + phases.inside("second", round(400 / factor), period=round(PERIOD * factor))
    data = phases.record(tmp_path / "data", ticks, has_weights)
    summary = assert_even_everywhere(data, tmp_path, tolerance=0.5)
    assert "omitted" not in summary and "estimated" not in summary
    for path in (data, tmp_path / "counts"):
        assert sorted((event["name"], event["samples"]) for event in inspect(path)["events"]) == [
            ("cpu-clock:u", len(ticks)), ("task-clock:u", len(ticks))]  # fmt: skip


def test_windows_count_by_their_traces_periods(phases, tmp_path):
    store = DirectoryStore(tmp_path / "store")
    for host, ticks in (("a", phases.inside("first", 330)), ("b", phases.inside("second", 100, period=3_300_000))):
        data = phases.record(tmp_path / host, ticks)
        add_windows(store, data, "--start", NOON, "--host", host)
    assert share_of_first(pull(store, data).stdout) == pytest.approx(50, abs=0.5)


def test_raw_counts_are_those_of_llvm_profgen(phases, tmp_path):
    ticks = phases.inside("first", 40, length=30) + phases.inside("second", 10, period=4 * PERIOD)
    data = phases.record(tmp_path / "data", ticks + phases.inside("second", 10, length=0))
    assert convert("--raw-counts", data).stdout == profgen(tmp_path / "reference", phases.binary, data).read_text()


@pytest.mark.parametrize("count", [5, 300])
def test_traces_that_end_early_count_for_all_their_time(phases, tmp_path, count):
    ticks = phases.inside("first", count, length=23) + phases.inside("second", count)
    assert_even_everywhere(phases.record(tmp_path / "data", ticks), tmp_path)


@pytest.mark.parametrize("traced, length", [(0, 0), (150, 0), (0, 1), (0, 3)])
def test_time_without_traces_is_estimated(phases, tmp_path, traced, length):
    ticks = phases.inside("first", traced) + phases.inside("first", 300 - traced, length=length)
    data = phases.record(tmp_path / "data", ticks + phases.inside("second", 300))
    summary = assert_even_everywhere(data, tmp_path, tolerance=4)
    assert float(re.search(r"estimated: ([\d.]+)% of CPU time", summary)[1]) == pytest.approx(50 - traced / 6, abs=1.5)
    assert "omitted" not in summary and "mapped:  100" in summary
    assert "latency" not in hotfeed("annotate", "--json", data).stdout
    bolt = hotfeed("convert", "--format", "bolt", "-o", "-", data).stdout
    taken = {name: int(count) for name, count in re.findall(r"^1 (first|second) \w+ 1 \1 \w+ 0 (\d{4,})$", bolt, re.M)}
    assert taken["first"] == pytest.approx(taken["second"], rel=0.2)


def test_contexts_get_the_weights(phases, tmp_path):
    ticks = phases.inside("first", 50, length=34, period=2 * PERIOD) + phases.inside("second", 100)
    text = convert("--context", "--flat-contexts", phases.record(tmp_path / "data", ticks, chains=True)).stdout
    totals = dict(re.findall(r"^\[(first|second)\]:(\d+):", text, re.M))
    assert int(totals["first"]) == pytest.approx(int(totals["second"]), rel=0.03)


def test_time_that_an_old_recording_does_not_account_for_is_omitted(phases, tmp_path):
    ticks = phases.inside("first", 100, length=0) + phases.inside("second", 300)
    summary = convert(phases.record(tmp_path / "data", ticks, has_weights=False)).stderr
    assert "omitted: 25" in summary and "estimated" not in summary


@pytest.mark.parametrize("mode", ["after_call", "one_trip", "recursion"])
def test_counts_are_solved_across_system_calls(binary, tmp_path, mode):
    run = Run(binary, tmp_path, mode, 5)
    data = run.record(tmp_path / "data", run.ticks())
    assert abs(share_of_first(convert("--raw-counts", data).stdout) - 50) > 8
    assert_even_everywhere(data, tmp_path, tolerance=4)
    text = convert(data).stdout
    assert share_of_first(text, field=2) == pytest.approx(50, abs=4)
    calls = {name: int(count) for name, count in re.findall(r" (first|second):(\d+)", text)}
    assert calls["first"] == pytest.approx(calls["second"], rel=0.15)
    assert text == convert("--jobs", 1, data).stdout
    shown = {each["name"]: each["executions"] for each in json.loads(hotfeed("annotate", "--json", data).stdout)["functions"]}
    assert shown["first"] == pytest.approx(shown["second"], rel=0.15)


def test_traces_that_fill_their_record_keep_their_say_in_a_branch(binary, tmp_path):
    run = Run(binary, tmp_path, "leaning", 1)
    middle = next(i for i in range(len(run.branches)) if run.function_at(i) == "second")
    quick = [Tick(10 + i, length=2560, uncovered=PERIOD * 3 // 4) for i in range(25)]
    slow = [Tick(middle + i, length=1024, uncovered=0) for i in range(250)]
    assert_even_everywhere(run.record(tmp_path / "data", quick + slow), tmp_path, tolerance=6)


def test_counts_are_solved_across_a_stall(binary, tmp_path):
    """Time passes in one place that the traces take to be quick, so that many more start there."""
    run = Run(binary, tmp_path, "after_call", 2)
    run.kernel_entries = set()
    stall = next(i for i in range(len(run.branches)) if run.function_at(i) == "second") + 30
    data = run.record(tmp_path / "data", run.ticks(1000) + [Tick(stall - 15)] * 1000)
    assert share_of_first(convert("--raw-counts", data).stdout) > 70
    assert share_of_first(convert(data).stdout) == pytest.approx(50, abs=4)


@pytest.mark.parametrize("mode", ["jumps", "exceptions"])
def test_calls_that_do_not_return_keep_their_counts(binary, tmp_path, mode):
    run = Run(binary, tmp_path, mode, 2)
    assert share_of_first(convert(run.record(tmp_path / "data", run.ticks())).stdout) == pytest.approx(50, abs=2)


def profile_live(binary, *arguments):
    return hotfeed("profile", "--source", "software", "--overhead", 30, "--format", "text", "-o", "-", "--", binary, *arguments)


def test_live_code_after_a_system_call(binary):
    assert share_of_first(profile_live(binary, "after_call", 250_000, 1500).stdout, 2) == pytest.approx(50, abs=8)


def test_live_phases_around_one_whose_traces_are_dear(binary):
    assert share_of_first(profile_live(binary, "dear_phase", 0, 200_000_000).stdout) == pytest.approx(50, abs=12)


def test_live_code_that_gives_no_traces(binary):
    result = profile_live(binary, "untraceable", 200_000, 600)
    assert 20 < float(re.search(r"estimated: ([\d.]+)%", result.stderr)[1]) < 80 and "omitted" not in result.stderr
    totals = {name: int(total) for name, total in re.findall(r"^(first|unbranched):(\d+):", result.stdout, re.M)}
    assert 0.4 < totals["unbranched"] / totals["first"] < 2.5
