"""Hosts whose clocks are wrong. The store's own clock tells."""

import json
import os
import time
from email.utils import formatdate

import pytest
from agents import TIMER, Agent, block, send_spool, service, unblock, wrong_clock  # noqa: F401
from s3_proxy import Reply
from stores import directory_store, s3_store, seaweed, store  # noqa: F401
from support import hotfeed, run
from windows import HOUR, add_windows, answer, command, recording_of

DAY = 24 * HOUR
OLD, NEW = bytes([1]) * 20, bytes([2]) * 20


def add(store, folder, host, build, age, stored_age=None, now=None):
    """A window of host0 that began so many seconds ago."""
    now = now or int(time.time())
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
    now = int(time.time())
    add(directory_store, tmp_path, "good", NEW, 30, stored_age=0, now=now)
    add(directory_store, tmp_path, "bad", OLD, -240, stored_age=0, now=now)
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


def record(store, folder, service, env, metric="uploaded_windows_total"):
    with Agent(store, folder, *TIMER, "--host=bad", "--no-upload", "--", service, env=env, window=0.1) as agent:
        agent.wait_for(metric, 3)
        return agent.stop(), agent.log


def check_left_out(store, folder, windows, way):
    """Beside one window of a good host."""
    log, manifest = pull(store, folder, "--strict", "--since=1d", "--half-life=1d")
    assert builds(manifest) == [NEW] and manifest["left_out"][f"clock_{way}"] == windows
    listing = command(store, "ls", "--json")
    (found,) = json.loads(listing.stdout)["services"]
    assert (found["windows"], found["hosts"], found["samples"]) == (1, 1, 10)
    assert all(f"host 'bad' was {way}" in text and "good0" not in text for text in (log, listing.stderr))


@pytest.mark.parametrize(("error", "way"), [(-365 * DAY, "behind"), (10 * 60, "ahead")])
def test_an_agent_writes_its_clocks_error_into_its_windows(directory_store, service, tmp_path, error, way):
    store = directory_store
    (tmp_path / "wrong").write_text(str(error))
    health, log = record(store, tmp_path, service, {**store.env, **wrong_clock(tmp_path / "wrong")})
    assert health["clock_error_seconds"] == error and log.count(f"{abs(error) // 60:,} minutes {way}") == 1
    add(store, tmp_path, "good", NEW, 60)
    check_left_out(store, tmp_path, health["windows_total"], way)
    command(store, "compact", "--older-than=0")
    for key in store.keys():
        os.utime(store.path / key, (0, 0))
    check_left_out(store, tmp_path, health["windows_total"], way)
    assert pull(store, tmp_path, "--until=2200-01-01")[1]["windows"] == health["windows_total"] + 1


def test_an_agent_that_may_only_write_asks_the_time_once(s3_store, service, tmp_path):
    (tmp_path / "wrong").write_text("-600")
    proxy = s3_store.add_proxy()
    health, _ = record(s3_store, tmp_path, service, {**s3_store.environment("writer"), **wrong_clock(tmp_path / "wrong")})
    assert [request.method for request in proxy.requests] == ["HEAD"] + ["PUT"] * int(health["windows_total"])
    add(s3_store, tmp_path, "good", NEW, 60)
    check_left_out(s3_store, tmp_path, health["windows_total"], "behind")


def test_the_date_of_a_cached_reply_is_not_the_stores_time(s3_store, service, tmp_path):
    stale = Reply(404, headers={"date": formatdate(time.time() - HOUR, usegmt=True), "age": HOUR})
    s3_store.add_proxy().rule = lambda request: stale if request.method == "HEAD" else None
    health, log = record(s3_store, tmp_path, service, s3_store.env)
    assert "clock was" not in log and pull(s3_store, tmp_path)[1]["windows"] == health["windows_total"]


def test_a_clock_that_is_set_right_during_an_outage_is_still_found_out(s3_store, service, tmp_path):
    """The next agent sends the windows, and sends one of them twice."""
    (tmp_path / "wrong").write_text(str(-DAY))
    proxy = s3_store.add_proxy()
    proxy.rule = lambda _: "cut-before"
    env = {**s3_store.env, "AWS_MAX_ATTEMPTS": "1"}
    health, log = record(s3_store, tmp_path, service, {**env, **wrong_clock(tmp_path / "wrong")}, "waiting_windows")
    assert "clock was" not in log
    proxy.rule = lambda request: "cut-after" if request.method == "PUT" else None
    assert "1,440 minutes behind" in send_spool(s3_store, tmp_path, env)
    # By now the store's clock would give another error.
    proxy.rule = lambda request: Reply(403, headers={"date": formatdate(time.time() + 120)}) if request.method == "HEAD" else None
    send_spool(s3_store, tmp_path, env)
    add(s3_store, tmp_path, "good", NEW, 60)
    check_left_out(s3_store, tmp_path, health["windows_total"], "behind")


def test_windows_that_waited_for_days_count(s3_store, service, tmp_path):
    """Both clocks are three days on when the store comes back."""
    proxy = s3_store.add_proxy()
    then = {"date": formatdate(time.time() - 3 * DAY, usegmt=True)}
    proxy.rule = lambda _: Reply(500, "InternalError", headers=then)
    (tmp_path / "wrong").write_text(str(-3 * DAY))
    env = {**s3_store.env, "AWS_MAX_ATTEMPTS": "1", **wrong_clock(tmp_path / "wrong")}
    health, _ = record(s3_store, tmp_path, service, env, "waiting_windows")
    proxy.rule = None
    assert "clock was" not in send_spool(s3_store, tmp_path)
    log, manifest = pull(s3_store, tmp_path, "--until=2d")
    assert manifest["windows"] == health["windows_total"] and "clock" not in log


def test_windows_from_before_a_boot_are_not_judged_by_the_clock_after_it(directory_store, service, tmp_path):
    store = directory_store
    block(store)
    health, _ = record(store, tmp_path, service, store.env, "waiting_windows")
    for path in list((tmp_path / "spool").iterdir()):
        time_, _, rest = path.name.split("-", 2)
        path.rename(path.with_name(f"{time_}-{12345 << 32 | 1000}-{rest}"))
    unblock(store)
    (tmp_path / "wrong").write_text(str(-DAY))
    send_spool(store, tmp_path, {**store.env, **wrong_clock(tmp_path / "wrong")})
    assert answer(store, "ls")["services"][0]["windows"] == health["windows_total"]


def test_a_refusal_names_both_clocks(s3_store):
    s3_store.add_proxy().script = [Reply(403, "RequestTimeTooSkewed", headers={"date": "Tue, 01 Jan 2019 10:00:00 GMT"})]
    log = command(s3_store, "ls", status=1).stderr
    assert "This machine's clock says 20" in log and "the store's 2019-01-01T10:00:00Z" in log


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
