"""Seeded properties of recordings: what is written reads back, and splitting one does not change the sum."""

import random

import oracle
import perf_data as pd
import pytest
from dumped import pick, read
from support import TOOLS, hotfeed, run


def add_random_sample(data, chance):
    """Returns what a reader must find."""

    def word():
        return chance.getrandbits(chance.choice([8, 32, 64]))

    index = chance.randrange(len(data.events))
    event, pid, tid, ip, period = data.events[index], chance.randrange(1, 5), chance.randrange(1, 9), word(), word() | 1
    branches = [[word(), word(), word()] for _ in range(chance.choice([0, 1, 32, 600]) * event.branches)]
    chain = [word() for _ in range(chance.randrange(20) * event.chains)]
    data.sample(pid, ip, branches, chain, index, tid, period)
    return data.now, index, pid, tid, ip, period, chain, branches


@pytest.mark.parametrize("seed", range(8))
def test_what_the_recorder_writes_reads_back(seed, tmp_path):
    chance = random.Random(seed)
    kinds = [pd.Event(config=n, branches=chance.random() < 0.7, chains=chance.random() < 0.5) for n in range(3)]
    data, samples, mappings = pd.PerfData(*kinds[: 1 + seed % 3]), [], []
    for _ in range(chance.randrange(100, 300)):
        samples.append(add_random_sample(data, chance))
        if chance.random() < 0.1:
            place = chance.randrange(1, 5), chance.getrandbits(47), chance.getrandbits(24)
            path, offset = f"/absent/{'x' * chance.randrange(40)}", chance.getrandbits(32)
            build_id = chance.randbytes(chance.choice([8, 16, 20]))
            data.mmap(*place, path, offset, build_id)
            mappings.append((*place, path, offset, build_id.hex()))
            chance.choice([lambda: data.fork(5, 1), lambda: data.exit(5), lambda: data.comm(2, "app", exec=True)])()
    run(TOOLS / "rewrite_recording", data.write(tmp_path / "given.data"), tmp_path / "written.data")
    records, info, warnings = read(tmp_path / "written.data")
    assert pick(records, "sample", "time", "event", "pid", "tid", "ip", "period", "chain", "branches") == samples
    assert pick(records, "mapping", "pid", "start", "length", "path", "offset", "build_id") == mappings
    assert records == read(tmp_path / "given.data")[0]
    assert (info["damaged"], info["cut_short"], warnings) == (0, 0, "")


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """The mappings and the samples of a real run."""
    folder = tmp_path_factory.mktemp("properties")
    records = read(oracle.trace(folder / "perf.data", oracle.build(folder / "app", "control_flow.c")))[0]
    mappings = pick(records, "mapping", "pid", "start", "length", "path", "offset")
    return mappings, pick(records, "sample", "pid", "ip", "branches")


def convert(folder, event, mappings, parts):
    paths = []
    for number, samples in enumerate(parts):
        data = pd.PerfData(event)
        for mapping in mappings:
            data.mmap(*mapping)
        for pid, ip, branches in samples:
            data.sample(pid, ip, branches)
        paths.append(data.write(folder / f"{number}.data", pipe=number % 2))
    return hotfeed("convert", "--format", "text", "-o", "-", *paths).stdout


@oracle.needs_tracer
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "event",
    [pd.Event(branches=True), pd.Event("cpu-clock:u", pd.SOFTWARE, branches=True), pd.Event()],
    ids=["hardware", "software", "timer"],
)
def test_the_parts_of_a_recording_give_the_profile_of_the_whole(traced, event, seed, tmp_path):
    mappings, samples = traced
    chance = random.Random(seed)
    parts = [[] for _ in range(chance.randrange(2, 7))]
    weights = [chance.uniform(1, 10) for _ in parts]
    for sample in samples:
        chance.choices(parts, weights)[0].append(sample)
    whole = convert(tmp_path, event, mappings, [samples])
    assert convert(tmp_path, event, mappings, parts) == whole
    assert convert(tmp_path, event, mappings, parts[1:]) != whole
