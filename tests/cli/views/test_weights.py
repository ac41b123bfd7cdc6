"""All views weigh a file alike, and show the members of a sampled group as perf does."""

import json
from collections import Counter

import perf_data as pd
import pytest
from support import hotfeed, recording, report, run


def flame(*arguments):
    lines = hotfeed("flame", "--format=folded", "-o-", *arguments).stdout.splitlines()
    return {line.rsplit(" ", 1)[0].split(";")[-1]: int(line.split()[-1]) for line in lines}


def two_files(data):
    data.comm(7, "app")
    data.mmap(7, 0x1000, 0x1000, "/absent/often")
    data.mmap(7, 0x2000, 0x1000, "/absent/long")
    return data


def test_few_long_samples_outweigh_many_short_ones(tmp_path):
    data = two_files(pd.PerfData())
    for address, period in [(0x1010, 5)] * 4 + [(0x2010, 80)]:
        data.sample(7, address, period=period)
    path = data.write(tmp_path / "data")
    assert flame(path) == {"[often]": 20, "[long]": 80}
    assert flame("--weight=samples", path) == {"[often]": 4, "[long]": 1}
    assert report(path)["weight"] == 100
    listing = hotfeed("report", path).stdout
    assert listing.index("[long]") < listing.index("[often]")


def test_a_member_weighs_what_it_gained(tmp_path):
    grouped = {"more_fields": pd.READ, "read_format": 12}
    data = two_files(pd.PerfData(pd.Event(**grouped), pd.Event("cache-misses:u", config=3, period=0, **grouped)))
    for address, group in (0x1010, [1001, 7]), (0x2010, [2003, 7]), (0x2010, [3000, 100]), (0x1010, [4000, 103]):
        data.sample(7, address, group=group)
    counts = tmp_path / "counts"
    hotfeed("convert", "--format=counts", "-o", counts, data.write(tmp_path / "data"))
    for path in tmp_path / "data", data.write(tmp_path / "pipe", pipe=True), counts:
        assert flame(path) == {"[often]": 2001, "[long]": 1999}
        assert flame("--event=cache-misses", path) == {"[often]": 10, "[long]": 93}
        assert (report(path)["samples"], report("--event=cache-misses", path)["samples"]) == (4, 3)
        overview = json.loads(hotfeed("inspect", "--json", path).stdout)
        assert overview["samples"] == sum(binary["samples"] for binary in overview["binaries"]) == 4
        assert {(event["samples"], event.get("group_readings")) for event in overview["events"]} == {(4, None), (0, 3)}


def assert_as_perf_script(path):
    samples, periods = Counter(), Counter()
    for line in run("perf", "script", "-f", "-F", "period,event", "-i", path).stdout.splitlines():
        period, event = line.split()
        samples[event.split(":")[0]] += 1
        periods[event.split(":")[0]] += int(period)
    assert len(samples) == 2
    for event in samples:
        ours = report("--event", event, path)
        assert (ours["samples"], ours["weight"]) == (samples[event], periods[event])


def test_a_recorded_group_is_as_in_perf(tmp_path):
    work = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    run("perf", "record", "-N", "--no-bpf-event", "-e", "{cpu-clock,task-clock}:Su", "-o", tmp_path / "data", "sh", "-c", work)
    assert_as_perf_script(tmp_path / "data")


def test_the_counters_that_simpleperf_adds_are_members():
    path = recording("simpleperf-sample-read.data")
    assert report(path)["samples"] == report("--event=instructions", path)["samples"] == 12


def test_plain_cycles_beside_branch_stacks_tell_the_time(tmp_path):
    data = two_files(pd.PerfData(pd.Event("armv8_pmuv3_0/r21/", 8, 0x21, branches=True), pd.Event("cycles")))
    for address, event in [(0x1010, 0)] * 9 + [(0x1010, 1)] + [(0x2010, 1)] * 3:
        data.sample(7, address, [(address + 8, address)] * 2, event=event)
    assert flame(data.write(tmp_path / "data")) == {"[often]": 1, "[long]": 3}


@pytest.mark.parametrize(
    "names", [("big", "little"), ("cpu_core", "cpu_atom"), ("cpu_atom", "cpu_lowpower"), ("armv9_cortex_x4", "armv9_cortex_a520")]
)
def test_any_event_is_summed_over_the_cores_of_a_hybrid(tmp_path, names):
    data = two_files(pd.PerfData(*(pd.Event(f"{name}/l2_miss/u", 8 + number, 0x17) for number, name in enumerate(names))))
    if "big" in names:
        data.pmus(big=(8, 0), little=(9, 0))
    for event in 0, 0, 1:
        data.sample(7, 0x1010, event=event)
    assert report(data.write(tmp_path / "data"))["samples"] == 3
