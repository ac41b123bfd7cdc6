"""hotfeed agent when the store, the disk or the agent itself fails."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import s3_client
from agents import TIMER, Agent, block, entries, send_spool, service, serving, stored_binaries, unblock, wrong_clock  # noqa: F401
from s3_proxy import FAULTS
from stores import directory_store, s3_store, seaweed  # noqa: F401
from support import build_id, hotfeed, run


def stored_samples(store):
    return sum(entry["samples"] for entry in entries(store))


def spooled_samples(agent):
    return [int(path.stem.split("-")[-1]) for path in sorted(agent.spool.glob("*.window"))]


def test_an_outage_and_a_kill_lose_nothing_and_a_retry_doubles_nothing(directory_store, service, tmp_path):
    store, program = directory_store, shutil.copy(service, tmp_path / "copy")
    block(store)
    with serving(program) as process, Agent(store, tmp_path, *TIMER, "-p", process.pid) as agent:
        agent.wait_for("waiting_windows", 3)
        agent.wait_until(lambda: list(agent.spool.glob("*.binary")))
    program.unlink()
    assert agent.log.count("tries again") == 1
    spooled = spooled_samples(agent)
    assert sum(spooled) >= agent.health["samples_total"] > 0
    unblock(store)
    shutil.copytree(agent.spool, tmp_path / "again" / "spool")
    for folder in (tmp_path, tmp_path / "again"):
        send_spool(store, folder)
        assert [entry["samples"] for entry in entries(store)] == spooled
        assert stored_binaries(store) == {build_id(service)} and not list((folder / "spool").iterdir())


def test_sigterm_flushes_the_open_window(directory_store, service, tmp_path):
    with serving(service) as process, Agent(directory_store, tmp_path, *TIMER, "-p", process.pid, window=3600) as agent:
        schedule = Path(f"/proc/{process.pid}/schedstat")
        start = int(schedule.read_text().split()[0])
        agent.wait_until(lambda: int(schedule.read_text().split()[0]) > start + 5e7)
        assert not directory_store.keys("windows/")
        assert agent.stop()["samples_total"] == stored_samples(directory_store) > 0


def test_a_full_spool_drops_the_oldest_and_says_so(directory_store, service, tmp_path):
    store = directory_store
    block(store)
    with Agent(store, tmp_path, *TIMER, "--spool-size", "8K", "--no-upload", "--", service) as agent:
        oldest = agent.wait_until(lambda: sorted(agent.spool.glob("*.window")))[0]
        agent.wait_for("dropped_windows_total", 2)
        health = agent.stop()
    assert len(spooled_samples(agent)) == 2 and not oldest.exists()
    assert "the spool is full" in agent.log and "left in the spool for the next start: 2 windows" in agent.log
    unblock(store)
    send_spool(store, tmp_path)
    assert stored_samples(store) + health["dropped_samples_total"] == health["samples_total"]


def test_a_clock_that_is_set_right_leaves_no_wrong_window_in_the_way(directory_store, service, tmp_path):
    store, wrong = directory_store, tmp_path / "wrong"
    wrong.write_text(str(365 * 86400))
    block(store)
    env = {**store.env, **wrong_clock(wrong)}
    with serving(service) as process, Agent(store, tmp_path, *TIMER, "--spool-size=8K", "--no-upload", "-p", process.pid, env=env) as agent:
        first = agent.wait_until(lambda: sorted(agent.spool.glob("*.window")))[0]
        wrong.unlink()
        agent.wait_for("dropped_windows_total", 3)
        agent.stop()
    assert not first.exists()
    unblock(store)
    send_spool(store, tmp_path)
    assert [entry["start"] < time.time_ns() for entry in entries(store)] == [True, True]


def test_a_damaged_spool_file_is_dropped_and_the_rest_is_sent(directory_store, service, tmp_path):
    store = directory_store
    block(store)
    with Agent(store, tmp_path, *TIMER, "--no-upload", "--", service) as agent:
        agent.wait_for("waiting_windows", 3)
        agent.stop()
    spooled, (cut, emptied, *_) = spooled_samples(agent), sorted(agent.spool.iterdir())
    cut.write_bytes(cut.read_bytes()[:-1])
    emptied.write_bytes(b"")
    (agent.spool / "notes.txt").write_text("not the agent's")
    unblock(store)
    assert send_spool(store, tmp_path).count("is damaged") == 2
    assert stored_samples(store) == sum(spooled[2:]) and [path.name for path in agent.spool.iterdir()] == ["notes.txt"]


def test_windows_go_from_memory_while_the_spool_cannot_be_written(directory_store, service, tmp_path):
    store = directory_store
    with serving(service) as process, Agent(store, tmp_path, *TIMER, "-p", process.pid) as agent:
        agent.wait_for("uploaded_binaries_total")
        agent.process.send_signal(signal.SIGSTOP)
        agent.wait_until(lambda: Path(f"/proc/{agent.process.pid}/stat").read_text().split()[2] == "T")
        agent.spool.rename(tmp_path / "spooled")
        agent.spool.write_text("")
        agent.process.send_signal(signal.SIGCONT)
        agent.wait_until(lambda: "wait in memory" in agent.log)
        agent.wait_for("uploaded_windows_total", agent.health["uploaded_windows_total"] + 2)
        health = agent.stop()
    agent.spool.unlink()
    (tmp_path / "spooled").rename(agent.spool)
    send_spool(store, tmp_path)
    assert stored_samples(store) == health["samples_total"] and not health["dropped_windows_total"]


def test_write_only_credentials_that_rotate_through_faults(s3_store, service, tmp_path):
    proxy, credentials = s3_store.add_proxy(), tmp_path / "credentials"
    credentials.write_text("[default]\naws_access_key_id = writer\naws_secret_access_key = expired\n")
    env = {**s3_store.environment(None), "AWS_SHARED_CREDENTIALS_FILE": str(credentials)}
    with Agent(s3_store, tmp_path, *TIMER, "--", service, env=env) as agent:
        agent.wait_for("upload_failures_total")
        agent.wait_for("waiting_windows", 2)
        assert not s3_store.keys()
        proxy.script += [step for fault in FAULTS for step in (fault, None)]
        secret = s3_client.SECRETS["writer"]
        (tmp_path / "new").write_text(f"[default]\naws_access_key_id = writer\naws_secret_access_key = {secret}\n")
        (tmp_path / "new").rename(credentials)
        agent.wait_until(lambda: not proxy.script)
        health = agent.stop()
    assert stored_samples(s3_store) == health["samples_total"]
    assert stored_binaries(s3_store) == {build_id(service)} and secret not in agent.log


def test_a_store_that_hangs_stalls_neither_sampling_nor_the_end(s3_store, service, tmp_path):
    proxy = s3_store.add_proxy()
    proxy.rule = lambda _: "stall"
    with Agent(s3_store, tmp_path, *TIMER, "--", service) as agent:
        agent.wait_until(lambda: proxy.requests)
        agent.wait_for("waiting_windows", 4)
        health = agent.stop()
    assert not health["lost_samples_total"] and not health["uploaded_windows_total"]
    proxy.rule = None
    send_spool(s3_store, tmp_path)
    assert stored_samples(s3_store) == health["samples_total"] and stored_binaries(s3_store) == {build_id(service)}


def test_a_kill_while_the_store_hangs_keeps_the_binary_of_a_program_that_is_gone(s3_store, service, tmp_path):
    proxy, program = s3_store.add_proxy(), shutil.copy(service, tmp_path / "copy")
    proxy.rule = lambda _: "stall"
    for _ in range(2):
        with serving(program) as process, Agent(s3_store, tmp_path, *TIMER, "-p", process.pid) as agent:
            agent.wait_until(lambda: list(agent.spool.glob("*.binary")) and not list(agent.spool.glob("*.note")))
    assert len(list(agent.spool.glob("*.binary"))) == 1
    program.unlink()
    proxy.rule = None
    send_spool(s3_store, tmp_path)
    assert stored_binaries(s3_store) == {build_id(service)}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_binary_too_large_for_the_spool_is_sent_from_its_place(is_replaced, directory_store, service, tmp_path):
    store, program = directory_store, shutil.copy(service, tmp_path / "copy")
    block(store)
    with serving(program) as process, Agent(store, tmp_path, *TIMER, "--spool-size", "8K", "-p", process.pid) as agent:
        agent.wait_for("upload_failures_total")
    assert not list(agent.spool.glob("*.binary"))
    if is_replaced:
        shutil.copy(shutil.which("true"), program)
    unblock(store)
    assert (f"build {build_id(service)}, did not get into the spool" in send_spool(store, tmp_path)) == is_replaced
    assert stored_binaries(store) == (set() if is_replaced else {build_id(service)}) and not list(agent.spool.iterdir())


def test_a_binary_takes_the_room_of_old_windows(directory_store, service, tmp_path):
    store, size = directory_store, 4 * service.stat().st_size
    block(store)
    (tmp_path / "spool").mkdir()
    (old := tmp_path / "spool" / f"{1:020}-0-{size}-7.window").symlink_to(tmp_path)  # it cannot be read, so it stays
    with serving(service) as process:
        with Agent(store, tmp_path, *TIMER, "--spool-size", size, "-p", process.pid, window=3600) as agent:
            agent.wait_until(lambda: list(agent.spool.glob("*.binary")))
            assert not old.is_symlink() and agent.stop()["dropped_samples_total"] == 7


def test_a_program_in_a_memfd_is_uploaded(directory_store, service, tmp_path):
    copy = os.memfd_create("search")
    os.write(copy, service.read_bytes())
    with serving(f"/proc/self/fd/{copy}", pass_fds=[copy]) as process:
        with Agent(directory_store, tmp_path, *TIMER, "-p", process.pid) as agent:
            agent.wait_for("samples_total", 50)
            agent.stop()
    os.close(copy)
    assert stored_binaries(directory_store) == {build_id(service)}
    assert "serve" in hotfeed("report", "--store", directory_store.url, '{service="search"}').stdout
