"""Several inputs on one scale. Each runs one of two like functions, so the profile shows what each was given."""

import itertools
import re
import struct
from dataclasses import dataclass, replace

import pytest
from oracle import build, needs_tracer, perf_script
from perf_data import HARDWARE, RAW_EVENT, READ, SOFTWARE, Event, PerfData
from support import HOTFEED, build_id, hotfeed, run

pytestmark = needs_tracer
MILLISECOND = 1_000_000


@dataclass
class AtFrequency(Event):
    frequency: int = 1000

    def attr(self):
        attr = bytearray(super().attr())
        struct.pack_into("<Q", attr, 16, self.frequency)
        attr[41] |= 4
        return bytes(attr)


def branches(period=1000, name="r20c4:u", config=0x20C4):
    return Event(name, RAW_EVENT, config, period, branches=True)


def ticks(period=MILLISECOND):
    return Event("cpu-clock:u", SOFTWARE, 0, period)


def traces(period=MILLISECOND):
    return Event("task-clock:u", SOFTWARE, 1, period, branches=True)


class Lab:
    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()
        loop = "void {0}(volatile int *p)\n{{\n    do *p += 1;\n    while (*p);\n}}\n"
        (folder / "app.c").write_text(loop.format("left") + loop.format("right") + "int main(void) {}\n")
        self.app = build(folder / "app", folder / "app.c", "-no-pie")
        self.build_id = bytes.fromhex(build_id(self.app))
        self.loops = {}
        for name in ("left", "right"):
            listing = run("objdump", "--no-show-raw-insn", f"--disassemble={name}", self.app).stdout
            self.loops[name] = tuple(int(word, 16) for word in re.search(r"(\w+):\tjne +(\w+)", listing).groups())

    def record(self, function, count, *events, depth=16, period=None, only=None, pmus=None):
        """Gives each event, or `only` the one of that index, `count` samples in the function's loop."""
        data, loop = PerfData(*events), self.loops[function]
        data.mmap(7, 0x400000, 0x10000, self.app, build_id=self.build_id)
        for _, index in itertools.product(range(count), range(len(events)) if only is None else [only]):
            data.sample(7, loop[1], [loop] * depth, event=index, period=period)
        if pmus:
            data.pmus(**pmus)
        return data.write(self.folder / f"{next(self.numbers)}.data")

    def apart(self, *events):
        """The first event has its samples in `left`, and the second in `right`."""
        data = PerfData(*events)
        data.mmap(7, 0x400000, 0x10000, self.app, build_id=self.build_id)
        for _, (index, loop) in itertools.product(range(20), enumerate(self.loops.values())):
            data.sample(7, loop[1], [loop] * 16, event=index)
        return data.write(self.folder / f"{next(self.numbers)}.data")

    def counts(self, data):
        hotfeed("convert", "--format=counts", "-o", data.with_suffix(".counts"), data)
        return data.with_suffix(".counts")

    def text(self, data, fields):
        return perf_script(self.folder / f"{next(self.numbers)}.txt", data, fields)


@pytest.fixture(scope="module", name="lab")
def lab_fixture(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("scale"))


def convert(*inputs, options=()):
    """The functions' totals, and the summary."""
    forward, backward = (hotfeed("convert", "--format=text", "-o-", *options, *order) for order in (inputs, inputs[::-1]))
    assert forward.stdout == backward.stdout
    return {name: int(total) for name, total in re.findall(r"^(\w+):(\d+):", forward.stdout, re.M)}, forward.stderr


def assert_weights(left, right, left_weight, right_weight):
    totals, summary = convert(left, right)
    assert totals == {"left": convert(left)[0]["left"] * left_weight, "right": convert(right)[0]["right"] * right_weight}
    return summary


@pytest.mark.parametrize("events", [[branches()], [ticks()], [AtFrequency(branches=True)]])
def test_inputs_made_alike_add_up_exactly_though_their_periods_drift(lab, events):
    left, right = lab.record("left", 30, *events, period=900_000), lab.record("right", 7, *events, period=2_000_000)
    assert "scaled" not in assert_weights(left, right, 1, 1)


def test_software_stacks_made_alike_count_by_their_own_periods_unless_raw(lab):
    events = ticks(), traces()
    left, right = lab.record("left", 30, *events, period=900_000), lab.record("right", 7, *events, period=2_700_000)
    assert "scaled" not in assert_weights(left, right, 1, 3)
    assert convert(left, right, options=["--raw-counts"])[0] == convert(left)[0] | convert(right)[0]


def test_a_longer_period_counts_for_more(lab):
    summary = assert_weights(lab.record("left", 20, branches(3000)), lab.record("right", 20, branches(1000)), 3, 1)
    assert "scaled:  r20c4:u (hardware, period 3,000, 16 deep, 20 samples) times 3," in summary


def test_a_shallower_stack_counts_for_more(lab):
    assert_weights(lab.record("left", 20, branches(), depth=16), lab.record("right", 20, branches(), depth=32), 2, 1)


def test_software_at_another_overhead_goes_by_the_time_that_a_trace_stands_for(lab):
    left = lab.record("left", 20, ticks(4 * MILLISECOND), traces(4 * MILLISECOND), period=5 * MILLISECOND, depth=32)
    assert_weights(left, lab.record("right", 20, ticks(), traces()), 5, 1)


def test_the_events_of_one_recording_add_as_they_are(lab):
    hybrid = branches(1000, "cpu_core/r20c4/u"), branches(7000, "cpu_atom/rc0c4/u", 0xC0C4)
    left, right = lab.record("left", 20, *hybrid), lab.record("right", 20, *hybrid, only=1)
    assert "scaled" not in assert_weights(left, right, 1, 1)
    assert convert(left)[0]["left"] == 2 * convert(right)[0]["right"]


@pytest.mark.parametrize("pmu, kind", [("cpu", RAW_EVENT), ("armv8_pmuv3_0", 9)])
def test_the_header_tells_the_depth_of_stacks_that_are_few_and_short(lab, pmu, kind):
    left = lab.record("left", 3, branches(), depth=5, pmus={pmu: (kind, 8)})
    right = lab.record("right", 3, branches(), depth=5, pmus={pmu: (kind, 32)})
    assert "8 deep" in assert_weights(left, right, 4, 1)
    assert_weights(lab.counts(left), lab.counts(right), 4, 1)


def test_stacks_deeper_than_the_buffer_are_not_from_it(lab):
    left = lab.record("left", 20, branches(), depth=64, pmus={"cpu": (RAW_EVENT, 16)})
    assert_weights(left, lab.record("right", 20, branches(), depth=32), 1, 2)


def test_the_header_tells_which_events_share_the_time(lab):
    events = [AtFrequency(f"{name}/br_retired/u", kind, 0x21, branches=True) for name, kind in (("big", 8), ("little", 9))]
    timed = lab.record("right", 40, ticks())

    def ratio(left):
        totals = convert(left, timed)[0]
        return totals["left"] / totals["right"]

    stated = lab.record("left", 20, *events, pmus={"big": (8, 16), "little": (9, 16)})
    assert ratio(stated) == ratio(lab.counts(stated)) == pytest.approx(2 * ratio(lab.record("left", 20, *events)), rel=0.02)


@pytest.mark.parametrize("names", [("cpu_atom", "cpu_lowpower"), ("armv8_cortex_a53", "armv8_cortex_a72")])
def test_the_names_tell_which_events_share_the_time(lab, names):
    def events(*pmus, code=0x21):
        return [AtFrequency(f"{name}/r{code:x}/u", 8 + names.index(name), code, branches=True) for name in pmus]

    def ratio(left):
        totals = convert(left, lab.record("right", 40, ticks()))[0]
        return totals["left"] / totals["right"]

    one, both = ratio(lab.record("left", 20, *events(names[0]))), lab.record("left", 20, *events(*names))
    assert ratio(both) == ratio(lab.counts(both)) == pytest.approx(2 * one, rel=0.02)
    # Two events of one PMU see the same time.
    assert ratio(lab.record("left", 20, *events(names[0]), *events(names[0], code=0x1B))) == pytest.approx(one, rel=0.02)


def test_addresses_of_one_event_come_from_every_kind_of_core(lab):
    parts = [Event(f"{name}/inst_retired/u", kind, 8) for name, kind in (("armv8_pmuv3_0", 8), ("armv8_pmuv3_1", 9))]
    assert set(convert(lab.apart(*parts))[0]) == {"left", "right"}


MISPREDICTIONS = [
    branches(name="br_misp_retired.all_branches:upp", config=0xC5),
    branches(name="r20c5:u", config=0x20C5),
    branches(name="cpu/event=0xc5,umask=0x20/u", config=0x20C5),
    branches(name="ex_ret_brn_misp:u", config=0xC3),
    branches(name="rc3:u", config=0xC3),
    branches(name="br_mis_pred_retired:u", config=0x22),
    Event("armv8_pmuv3_0/event=0x22/u", 9, 0x22, branches=True),
    Event("branch-misses:u", HARDWARE, 5, branches=True),
]


@pytest.mark.parametrize("event", MISPREDICTIONS, ids=lambda event: event.name)
def test_mispredictions_are_not_added_to_executions(lab, event):
    data, (source, target) = lab.apart(branches(), event), lab.loops["right"]
    text = data.with_suffix(".txt")
    text.write_text(f" 1000 {event.name}: {target:x}{f' {source:#x}/{target:#x}/M/-/-/0 ' * 4}\n" * 5)
    for inputs in [data], [lab.counts(data)], [lab.record("left", 20, branches()), text]:
        totals, messages = convert(*inputs, options=["--binary", lab.app])
        assert list(totals) == ["left"] and f"'{event.name}' counts mispredictions" in messages


def test_event_chooses_what_is_converted(lab):
    data = lab.apart(branches(), MISPREDICTIONS[0])
    totals, messages = convert(data, options=["--event=br_misp_retired.all_branches"])
    assert list(totals) == ["right"] and "mispredictions" not in messages
    both = convert(data, options=["--event=br_misp_retired.all_branches", "--event=r20c4"])[0]
    assert both == totals | convert(data)[0]
    assert "recorded: r20c4:u" in hotfeed("convert", "--event=cycles", "-o-", data, status=1).stderr
    assert "keeps every event" in hotfeed("convert", "--event=r20c4", "--format=counts", "-o-", data, status=2).stderr
    totals, messages = convert(lab.record("right", 20, MISPREDICTIONS[0]))
    assert list(totals) == ["right"] and "there is no other" in messages


def test_naming_the_traces_keeps_their_ticks_and_naming_the_ticks_drops_the_traces(lab):
    data = lab.record("left", 20, ticks(), traces())
    assert convert(data, options=["--event=task-clock"])[0] == convert(data)[0]
    assert convert(data, options=["--event=cpu-clock"])[0] == convert(lab.record("left", 20, ticks()))[0]


@pytest.mark.parametrize(
    "flags, expected",
    [
        ([], {"left"}),
        (["--perf-event", "r20c5:u"], {"right"}),
        (["--perf-event=r20c4:u", "--perf-event=r20c5:u"], {"left", "right"}),
        (["--perf-events=r20c5:u,r20c4:u"], {"left", "right"}),
    ],
)
def test_the_drop_in_takes_perf_event(lab, tmp_path, flags, expected):
    (tmp_path / "llvm-profgen").symlink_to(HOTFEED)
    data = lab.apart(branches(), MISPREDICTIONS[1])
    result = run(tmp_path / "llvm-profgen", "--binary", lab.app, "--perfdata", data, "--format=text", "--output=-", *flags)
    assert set(re.findall(r"^(\w+):", result.stdout, re.M)) == expected


def test_the_members_of_a_group_are_not_in_its_profile(lab):
    grouped = {"more_fields": READ, "read_format": 12}
    data = PerfData(replace(ticks(), **grouped), Event("task-clock:u", SOFTWARE, 1, 0, **grouped))
    data.mmap(7, 0x400000, 0x10000, lab.app, build_id=lab.build_id)
    for number in range(1, 21):
        data.sample(7, lab.loops["left"][1], group=[number * MILLISECOND] * 2)
    path, alone = data.write(lab.folder / "group.data"), convert(lab.record("left", 20, ticks()))[0]
    assert convert(path)[0] == convert(lab.counts(path))[0] == convert(path, options=["--event=task-clock"])[0] == alone


def test_ticks_beside_stacks_are_not_used(lab):
    assert convert(lab.record("left", 20, ticks(), traces()))[0] == convert(lab.record("left", 20, traces()))[0]


# Each takes this many samples to cover 100 ms.
WAYS = {
    "timer": (400, [ticks(MILLISECOND // 4)]),
    "cycles": (200, [AtFrequency(frequency=2000)]),
    "software": (10, [ticks(10 * MILLISECOND), traces(10 * MILLISECOND)]),
    "hardware at a frequency": (100, [AtFrequency(branches=True)]),
    "hardware beside a clock": (50, [branches(), ticks(2 * MILLISECOND)]),
}


@pytest.mark.parametrize("first, second", itertools.combinations(WAYS, 2))
def test_other_events_and_sources_share_the_profile_by_cpu_time(lab, first, second):
    left = lab.record("left", 3 * WAYS[first][0], *WAYS[first][1])
    # All samples are on one instruction, so repair would trim them as a stall. Beside stacks their total is kept.
    options = ["--raw-counts"] if (first, second) == ("timer", "cycles") else []
    totals, summary = convert(left, lab.record("right", WAYS[second][0], *WAYS[second][1], depth=32), options=options)
    assert totals["left"] / totals["right"] == pytest.approx(3, rel=0.02)
    assert summary.count("by the CPU time covered") == 2 and "mapped:  100" in summary


def test_a_software_recording_without_traces_is_a_timer_input(lab):
    events = ticks(), traces()
    totals, summary = convert(lab.record("left", 40, *events, only=0), lab.record("right", 20, *events))
    assert totals["left"] / totals["right"] == pytest.approx(2, rel=0.02)
    assert "source:  timer, 40 samples" in summary and "omitted" not in summary
    assert "their part of the counts is estimated" in summary and "% of ranges and samples" in summary


@pytest.mark.parametrize("other", [ticks(), traces(), Event("cycles:u", HARDWARE, branches=True)])
def test_without_a_cpu_time_other_events_are_refused(lab, other):
    inputs = lab.record("left", 20, branches()), lab.record("right", 20, other)
    message = hotfeed("convert", "-o-", *inputs, status=1).stderr
    assert "cannot be put on one scale" in message and "does not tell how much CPU time" in message
    assert "r20c4:u" in message and other.name in message


def test_text_is_scaled_by_the_periods_that_it_shows(lab):
    left, right = lab.record("left", 20, branches(3000)), lab.record("right", 20, branches(1000))
    left_text, right_text = (lab.text(data, "pid,period,event,ip,brstack") for data in (left, right))
    assert_weights(left_text, right_text, 3, 1)
    assert_weights(left_text, right, 3, 1)


def test_bare_text_adds_as_it_is_and_says_so_beside_a_known_event(lab):
    left, right = lab.record("left", 20, branches()), lab.record("right", 20, branches())
    left_text, right_text = (lab.text(data, "ip,brstack") for data in (left, right))
    assert "scaled" not in assert_weights(left_text, right_text, 1, 1)
    assert "is taken to be recorded like the rest" in assert_weights(left_text, right, 1, 1)
