"""Hosts whose clocks are wrong. The store's own clock tells."""

import json
import os
import time

import pytest
from stores import directory_store, s3_store, seaweed, store  # noqa: F401
from support import hotfeed, run
from windows import HOUR, add_windows, command, recording_of

DAY = 24 * HOUR
OLD, NEW = bytes([1]) * 20, bytes([2]) * 20


def add(store, folder, host, build, age, stored_age=None):
    """A window of host0 that began so many seconds ago."""
    now = int(time.time())
    (key,) = add_windows(store, recording_of(folder / "data", build, 10), "--host", host, "--start", now - age)
    if stored_age is not None:
        os.utime(store.path / key, (now - stored_age, now - stored_age))
    return key


def pull(store, folder, *options, **more):
    manifest = folder / "manifest"
    result = hotfeed("pull", "--store", store.url, "--format=counts", "-o", folder / "out", "--manifest", manifest, *options, "{}",
                     env=store.env, **more)
    return result.stderr, json.loads(manifest.read_text()) if manifest.exists() else None


def builds(manifest):
    """The oldest comes first."""
    return [bytes.fromhex(build["build_id"]) for build in sorted(manifest["builds"], key=lambda build: build["first_hour"])]


@pytest.mark.parametrize("ahead", [10 * 60, 365 * DAY])
def test_a_host_that_is_ahead_is_left_out_and_named(store, tmp_path, ahead):
    add(store, tmp_path, "good", NEW, 60)
    add(store, tmp_path, "bad", OLD, -ahead)
    for options in [], ["--strict", "--since=7d", "--half-life=1m"]:
        log, manifest = pull(store, tmp_path, *options)
        assert builds(manifest) == [NEW] and manifest["left_out"]["clock_ahead"] == 1
        assert "host 'bad0' was ahead" in log and "good0" not in log
    assert "host 'bad0' was ahead" in command(store, "ls").stderr


def test_it_stays_out_after_its_time_has_come_and_after_compaction(directory_store, tmp_path):
    add(directory_store, tmp_path, "good", NEW, 2 * DAY, stored_age=2 * DAY - 60)
    add(directory_store, tmp_path, "bad", OLD, DAY, stored_age=2 * DAY)
    command(directory_store, "compact")
    assert len(directory_store.keys("packs/")) == 1
    assert builds(pull(directory_store, tmp_path, "--half-life=1h")[1]) == [NEW]


def test_a_little_ahead_gains_no_weight(directory_store, tmp_path):
    add(directory_store, tmp_path, "good", NEW, 30, stored_age=0)
    add(directory_store, tmp_path, "bad", OLD, -240, stored_age=0)
    _, manifest = pull(directory_store, tmp_path, "--half-life=20s")
    assert manifest["windows"] == 2 and min(each["weight"] for each in manifest["weights"]) > 128


def test_a_single_host_is_named_and_can_be_taken(directory_store, tmp_path):
    add(directory_store, tmp_path, "bad", OLD, -DAY)
    assert "host 'bad0' was ahead" in pull(directory_store, tmp_path, status=1)[0]
    assert builds(pull(directory_store, tmp_path, "--until=2200-01-01")[1]) == [OLD]


def test_a_host_that_is_behind_does_not_make_the_new_build_old(directory_store, tmp_path):
    add(directory_store, tmp_path, "good", OLD, DAY, stored_age=DAY - 60)
    add(directory_store, tmp_path, "good", NEW, 60)
    add(directory_store, tmp_path, "bad", NEW, 365 * DAY)
    log, manifest = pull(directory_store, tmp_path)
    assert builds(manifest) == [OLD, NEW] and "host 'bad0' was behind" in log


def test_a_canary_dates_its_build(directory_store, tmp_path):
    for host, build, age in ("canary", OLD, 3 * DAY), ("canary", NEW, 2 * DAY), ("rest", OLD, DAY):
        add(directory_store, tmp_path, host, build, age, stored_age=age - 60)
    log, manifest = pull(directory_store, tmp_path)
    assert builds(manifest) == [OLD, NEW] and "clock" not in log


def test_a_compaction_whose_clock_is_ahead_expires_nothing(directory_store, tmp_path):
    source, library = tmp_path / "ahead.c", tmp_path / "ahead.so"
    source.write_text("#include <time.h>\ntime_t time(time_t *unused)\n{\n    struct timespec now;\n"
                      "    clock_gettime(CLOCK_REALTIME, &now);\n    return now.tv_sec + 2 * 86400;\n}\n")
    run("gcc-12", "-shared", "-fPIC", source, "-o", library)
    key = add(directory_store, tmp_path, "good", NEW, 60)
    wrong = {**directory_store.env, "LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert "no window is expired" in command(directory_store, "compact", "--retention=1d", env=wrong, status=1).stderr
    assert directory_store.keys() == [key]


def test_a_service_that_has_stopped_still_expires(directory_store, tmp_path):
    add(directory_store, tmp_path, "good", NEW, 3 * DAY, stored_age=3 * DAY)
    command(directory_store, "compact", "--retention=1d")
    assert directory_store.keys() == []
