"""store compact, on both kinds of store: alone, killed, and beside writers, readers and itself."""

import hashlib
import itertools
import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import compaction_faults as faults
import pytest
from perf_data import PerfData
from stores import directory_store, new_store, s3_store, seaweed, store  # noqa: F401
from support import hotfeed, run
from windows import HOUR, NOON, Windows, add_windows, answer, command, recording_of, samples_by_build


@pytest.fixture(scope="module", name="windows")
def windows_fixture(tmp_path_factory):
    """The even ones share one partition, and the odd ones another."""
    return Windows(tmp_path_factory.mktemp("windows"), faults.WINDOWS, faults.HOURS)


@pytest.fixture(name="data")
def data_fixture(tmp_path):
    return recording_of(tmp_path / "perf.data", b"a" * 20, 5)


def pack_of(windows, numbers, folder):
    """Its key and its content."""
    with new_store("directory", None, folder / str(numbers)) as place:
        windows.put(place, numbers)
        command(place, "compact")
        (key,) = place.keys()
        return key, place.read(key)


def test_windows_become_one_pack_an_hour_and_late_ones_join_it(store, windows):
    wanted = windows.put(store, range(8))
    totals = answer(store, "compact")
    assert (totals["windows_merged"], totals["packs_written"], totals["objects_replaced"]) == (8, 2, 8)
    assert len(store.keys()) == 2 and samples_by_build(store) == wanted
    assert set(answer(store, "compact").values()) == {0}
    wanted += windows.put(store, [8])
    windows.put(store, [0, 1])  # retries of what has been packed
    assert samples_by_build(store) == wanted
    assert "merged 1 window into 1 pack, and deleted 4 replaced objects" in command(store, "compact").stdout
    assert len(store.keys()) == 2 and samples_by_build(store) == wanted


def pulled_samples(store, *options, **variables):
    words = ["--store", store.url, "--format=counts", "-o-", *options, "{}"]
    counts = hotfeed("pull", *words, env={**store.env, **variables}, text=False).stdout
    return json.loads(hotfeed("inspect", "--json", "-", input=counts, text=False).stdout)["samples"]


def test_only_old_windows_are_merged_unless_the_age_is_zero(store, data):
    now = int(time.time())
    old, recent, ahead = (add_windows(store, data, "--start", now - age) for age in (HOUR + 120, HOUR - 600, -HOUR))
    for options, left in ([], recent + ahead), (["--older-than=10m"], ahead), (["--older-than=0"], []):
        command(store, "compact", *options)
        assert store.keys("windows/") == sorted(left)
    listing = command(store, "ls", "--json")
    assert old and json.loads(listing.stdout)["services"][0]["samples"] == 10 and "was ahead" in listing.stderr
    assert pulled_samples(store, "--until=2200-01-01") == 15


def test_retention_deletes_whole_hours_and_only_when_asked(store, data):
    for hour in range(3):
        add_windows(store, data, "--start", NOON + hour * HOUR)
    store.write("binaries/notes", b"kept")
    command(store, "compact")
    add_windows(store, data, "--start", NOON + 60)
    add_windows(store, data, "--start", NOON, "--service", "other")
    middle_of_second_hour = int(time.time()) - NOON - HOUR * 3 // 2
    assert answer(store, "compact", "--service=search", f"--retention={middle_of_second_hour}s")["objects_expired"] == 2
    assert [key.split("/")[3] for key in store.keys("packs/")] == ["13", "14"] and len(store.keys("windows/other/")) == 1
    command(store, "compact", "--retention=30d")
    assert store.keys() == ["binaries/notes"]


def test_shards_share_the_work_without_overlap(store, data):
    add_windows(store, data, "--start", NOON, "--hosts", 12, "--windows", 2)
    merged = [answer(store, "compact", f"--shard={shard}/3")["windows_merged"] for shard in range(3)]
    assert sum(merged) == 24 and all(merged)
    assert not store.keys("windows/") and samples_by_build(store).total() == 24 * 5


def test_damaged_objects_are_neither_merged_nor_deleted(store, windows):
    wanted = windows.put(store, [0, 2, 4])
    store.write(windows.keys[2], store.read(windows.keys[2])[:-3])
    assert windows.keys[2] in command(store, "compact").stderr
    assert store.keys("windows/") == [windows.keys[2]]
    (pack,) = store.keys("packs/")
    sound = store.read(pack)
    store.write(pack, sound[:-1] + bytes([sound[-1] ^ 1]))
    windows.put(store, [2])
    assert answer(store, "compact")["objects_damaged"] == 1 and store.keys() == [pack, windows.keys[2]]
    store.write(pack, sound)
    command(store, "compact")
    assert len(store.keys()) == 1 and samples_by_build(store) == wanted


def test_packs_of_two_stores_that_overlap_are_reported_and_kept(directory_store, windows, tmp_path):
    for numbers in [0, 2], [2, 4]:
        directory_store.write(*pack_of(windows, numbers, tmp_path))
    assert "overlaps" in command(directory_store, "compact").stderr and len(directory_store.keys()) == 2
    assert "overlaps" in command(directory_store, "verify", status=1).stdout


@pytest.mark.parametrize("calls", ["write", "fsync", "/^rename", "/^unlink"])
def test_a_kill_at_every_step_in_a_directory(calls, windows, tmp_path):
    for step in itertools.count(1):
        with new_store("directory", None, tmp_path / str(step)) as place:
            windows.put(place, [0])
            command(place, "compact")
            windows.put(place, [2, 4])
            if not faults.compact_with_failing_call(place, tmp_path / "log", calls, "signal=KILL", step):
                break
            assert samples_by_build(place) == windows.held_by([0, 2, 4])
            command(place, "compact")
            assert len(place.keys()) == 1 and samples_by_build(place) == windows.held_by([0, 2, 4])
    assert step > 1


def run_with_interruption(place, step, interrupt, action):
    """Calls `interrupt` before the action's request number `step`. Returns the result, and whether that request came."""
    direct, proxy, outcomes = place.endpoint, place.add_proxy(), []
    through_proxy, place.endpoint = place.env, direct
    proxy.rule = lambda _: outcomes.append(interrupt()) if len(proxy.requests) == step else None
    result = action(env=through_proxy)
    assert len(outcomes) == (len(proxy.requests) > step)
    return result, bool(outcomes)


@pytest.mark.parametrize("first, rival", [("compact", "finishes"), ("compact", "is killed"), ("ls", "finishes")])
def test_an_agent_and_a_compaction_come_between_any_two_requests(first, rival, windows, seaweed):
    # The requests before these list only folders.
    for step in itertools.count(6):
        with new_store("s3", seaweed, None) as place:
            before = windows.put(place, [0, 2])

            def interrupt():
                windows.put(place, [4])
                loose = {key: place.read(key) for key in place.keys()}
                command(place, "compact")
                for key in loose if rival == "is killed" else []:
                    place.write(key, loose[key])

            def act(env):
                return samples_by_build(place, env=env) if first == "ls" else command(place, "compact", env=env)

            result, was_interrupted = run_with_interruption(place, step, interrupt, act)
            if not was_interrupted:
                break
            assert first != "ls" or result in (before, windows.held_by([0, 2, 4]))
            assert samples_by_build(place) == windows.held_by([0, 2, 4])
    assert step > 8


def test_a_smaller_pack_with_other_windows_is_merged_and_not_deleted(s3_store, windows, tmp_path):
    """A rival that listed at another time finishes just before this compaction writes."""
    windows.put(s3_store, [0, 2, 6])
    rivals = [pack_of(windows, [0, 4], tmp_path)]

    def finish_rival(request):
        if request.method == "PUT" and rivals:
            s3_store.write(*rivals.pop())
            s3_store.delete(windows.keys[0])

    s3_store.add_proxy().rule = finish_rival
    command(s3_store, "compact")
    assert len(s3_store.keys()) == 1 and samples_by_build(s3_store) == windows.held_by([0, 2, 4, 6])


def test_of_two_packs_of_the_same_windows_the_later_key_stays(s3_store, windows, tmp_path):
    """Two releases may encode them differently. If each kept its own pack, each could delete the other's."""
    for numbers in itertools.combinations(range(0, faults.WINDOWS, 2), 2):
        own, content = pack_of(windows, numbers, tmp_path)
        twin = run("zstd", "-dc", input=content, text=False).stdout
        twin_key = f"{own.rpartition('-')[0]}-{hashlib.sha256(twin).hexdigest()[:32]}.counts"
        if twin_key > own:
            break
    wanted = windows.put(s3_store, numbers)
    s3_store.add_proxy().rule = lambda request: s3_store.write(twin_key, twin) if request.method == "PUT" else None
    command(s3_store, "compact")
    assert s3_store.keys() == [twin_key] and samples_by_build(s3_store) == wanted


def test_writers_readers_and_compactions_all_at_once(store, windows):
    written = []

    def repeat(action):
        while not writer.done():
            action()

    def write():
        for number in range(faults.WINDOWS):
            windows.put(store, [number, number // 2])
            written.append(number)
            command(store, "compact")

    def read():
        before = windows.held_by(list(written))
        assert before <= samples_by_build(store) <= windows.held_by(range(faults.WINDOWS))
        assert answer(store, "verify", status=None)["damaged"] == []

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(write)
        others = [pool.submit(repeat, action) for action in [read, *[lambda: command(store, "compact")] * 2]]
    for task in writer, *others:
        task.result()
    command(store, "compact")
    assert len(store.keys()) == faults.HOURS and samples_by_build(store) == windows.held_by(written)


@pytest.mark.parametrize("kind, fault", faults.KINDS)
def test_seeded_faults_lose_and_double_nothing(kind, fault, windows, seaweed, tmp_path):
    with new_store(kind, seaweed, tmp_path / "store") as place:
        outcome = faults.run_fault(place, fault, faults.KINDS.index((kind, fault)), windows, tmp_path)
    assert outcome.struck and outcome.samples and (outcome.lost, outcome.doubled) == (0, 0)


def test_a_reader_cannot_compact_and_harms_nothing(s3_store, windows):
    windows.put(s3_store, [0, 2])
    assert answer(s3_store, "compact", env=s3_store.environment("reader"), status=1)["partitions_failed"] == 1
    assert s3_store.keys() == sorted(windows.keys[0:3:2])


@pytest.mark.parametrize(
    "option",
    "--shard=4/4 --shard=0/0 --shard=1 --shard=-1/4 --shard=1/2x --retention=30 --retention=0d --retention=6m "
    "--retention=-1d --older-than=soon --older-than=-1 --since=1h".split(),
)
def test_wrong_options(option, tmp_path):
    assert option.split("=")[0] in hotfeed("store", "compact", "--store", tmp_path, option, status=2).stderr


def test_a_pack_of_megabytes_takes_late_windows_with_or_without_a_temporary_folder(directory_store, tmp_path):
    """Its pages are let go and read again. Without the folder, the temporary files are in memory."""
    data, chance = PerfData(), random.Random(1)
    data.mmap(7, 1 << 40, 1 << 40, "/opt/search", build_id=b"a" * 20)
    for _ in range(20_000):
        data.sample(7, (1 << 40) + chance.getrandbits(39))
    recording = data.write(tmp_path / "perf.data")
    for number, folder in enumerate([tmp_path, tmp_path / "absent"]):
        for key in add_windows(directory_store, recording, "--start", NOON + 60 * number, "--hosts", 40 - 20 * number):
            in_one_lane = re.sub(r"/./(?=[^/]*$)", "/0/", key)
            content = directory_store.read(key)
            directory_store.delete(key)
            directory_store.write(in_one_lane, content)
        command(directory_store, "compact", env={**directory_store.env, "TMPDIR": str(folder)})
    (pack,) = directory_store.keys()
    assert len(directory_store.read(pack)) > 2 << 20 and samples_by_build(directory_store).total() == 60 * 20_000
    assert [pulled_samples(directory_store, TMPDIR=str(folder)) for folder in (tmp_path, tmp_path / "absent")] == [60 * 20_000] * 2
