"""hotfeed agent: what it records, and what it stores of that."""

import shutil
import signal
import struct
from pathlib import Path

import pytest
from agents import (
    SOFTWARE,
    SOURCES,
    TIMER,
    Agent,
    build_service,
    entries,
    ids_in,
    needs_software,
    service,  # noqa: F401
    serving,
    store,  # noqa: F401
    stored_binaries,
)
from support import build_id, hotfeed, run


@pytest.mark.parametrize("source", SOURCES)
def test_windows_hold_labels_and_every_sample(store, service, tmp_path, source):
    with Agent(store, tmp_path, *source, "--label", "zone=a b", "--host", "h1", "--", service) as agent:
        agent.wait_for("uploaded_windows_total", 3)
        health = agent.stop()
    found = entries(store)
    assert len(found) == len(store.keys("windows/search/")) == health["windows_total"]
    assert sum(entry["samples"] for entry in found) == health["samples_total"] > 0
    assert all(earlier["end"] <= later["start"] for earlier, later in zip(found, found[1:]))
    assert source[1] in {entry["labels"].pop("source") for entry in found}
    for entry in found:
        assert int(entry["labels"].pop("period")) > 0
        assert entry["labels"] == {"service": "search", "host": "h1", "zone": "a b"}
        assert all(series["cpu_time"] for series in entry["series"].values())
    assert stored_binaries(store) == {build_id(service)} and not list(agent.spool.iterdir())
    hotfeed("store", "verify", "--store", store.url)
    windows = [store.path / key for key in store.keys("windows/")]
    assert "serve:" in hotfeed("convert", "--format", "text", "-o", "-", *windows).stdout


def test_the_command_ends_it_and_the_default_spool_is_in_the_state_folder(store, tmp_path):
    arguments = ("agent", "--store", store.url, "--service", "s", *TIMER, "--no-upload")
    work = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; exit 7"
    hotfeed(*arguments, "sh", "-c", work, status=7, env={**store.env, "XDG_STATE_HOME": str(tmp_path)})
    assert len(store.keys("windows/")) == 1 and not stored_binaries(store)
    assert len(list(tmp_path.glob("hotfeed/spool-*"))) == 1


def test_an_event_that_is_no_clock_still_has_cpu_time(store, service, tmp_path):
    with Agent(store, tmp_path, "-e", "page-faults", "-c", "1", "--", service) as agent:
        agent.wait_for("samples_total")
        agent.wait_until(lambda: any(one["cpu_time"] > 1e7 for e in entries(store) for one in e["series"].values()))
    assert {name.split(":")[0] for entry in entries(store) for name in entry["series"]} == {"page-faults"}


def test_a_stripped_binary_without_build_id_goes_by_its_code(store, tmp_path):
    program = build_service(tmp_path / "plain", "-Wl,--build-id=none")
    run("strip", program, "-o", tmp_path / "stripped")
    with serving(tmp_path / "stripped") as process, Agent(store, tmp_path, *TIMER, "-p", process.pid) as agent:
        agent.wait_for("samples_total", 20)
        agent.stop()
    module = entries(store)[0]["modules"][str(tmp_path / "stripped")]
    hotfeed("store", "add-binary", "--store", store.url, program)
    assert module["is_code_hash"] and stored_binaries(store) == {module["id"]} and len(store.keys("binaries/")) == 2


def test_a_glob_adds_a_system_library_and_a_deleted_binary_is_uploaded(store, service, tmp_path):
    copy = Path(shutil.copy(service, tmp_path))
    with serving(copy) as process:
        copy.unlink()
        with Agent(store, tmp_path, *TIMER, "--upload", "libc.so*", "-p", process.pid) as agent:
            agent.stop()
    libc = run("cc", "-print-file-name=libc.so.6").stdout.strip()
    assert stored_binaries(store) == {build_id(service), build_id(libc)}


@pytest.mark.parametrize("source", [pytest.param(TIMER), pytest.param(("--source", "software"), marks=needs_software)])
def test_sigusr2_samples_more_densely(store, service, tmp_path, source):
    with Agent(store, tmp_path, *source, "--", "sh", "-c", f"{service} & wait") as agent:
        agent.wait_for("windows_total", 2)
        agent.wait_until(lambda: store.keys("windows/"))
        first = entries(store)[0]
        agent.process.send_signal(signal.SIGUSR2)
        agent.wait_for("dense")

        def denser():
            """An early stall lengthens the period for a while."""
            return [entry for entry in entries(store) if 2 * int(entry["labels"]["period"]) <= int(first["labels"]["period"])]

        agent.wait_until(lambda: build_id(service) in ids_in(denser()))
        last = denser()[-1]
        agent.stop()
    setups = [{series["setup"] for series in entry["series"].values()} for entry in (first, last)]
    assert not setups[0] & setups[1]


def forms_of(number):
    groups = [number >> shift & 127 for shift in range(0, number.bit_length(), 7)]
    uleb = bytes(group | 128 for group in groups[:-1]) + bytes(groups[-1:])
    return [struct.pack("<Q", number)[:6], uleb, b"%x" % number, b"%d" % number]


@needs_software
@pytest.mark.parametrize("options", [(*TIMER, "-g", "--off-cpu"), (*SOFTWARE, "-g"), (*SOFTWARE, "--context")])
def test_planted_markers_never_leave_the_host(store, service, tmp_path, options):
    argument, variable, number = "argument-k7Qz", "variable-p3Xw", 0x5EC2_E7C0_DE17
    env = {**store.env, "SECRET": variable, "SECRET_NUMBER": str(number)}
    with serving(service, argument, env=env) as process:
        # The agent's own command line and environment have them too.
        bound = ("--", "sh", "-c", "exec sleep 600", argument)
        with Agent(store, tmp_path, *options, "-p", process.pid, *bound, env=env) as agent:
            agent.wait_for("samples_total", 60)
            agent.stop()
        recording = tmp_path / "perf.data"
        hotfeed("record", *TIMER, "-g", "-o", recording, "--duration", "0.1", "-p", process.pid)
    assert argument.encode() in recording.read_bytes(), "a recording does hold markers"
    stored = agent.health_file.read_bytes()
    for key in store.keys():
        stored += key.encode() + store.read(key)
        stored += run("zstd", "-dc", store.path / key, text=False).stdout if key.startswith("windows/") else b""
    assert bytes(service) in stored
    for marker in [argument.encode(), variable.encode(), *forms_of(number), *forms_of(process.data_address)]:
        assert marker not in stored
    frames = {place for entry in entries(store) for place in entry["frames"]}
    assert frames and not frames & {number, number - 1}


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (("--label", "zone"), 2, "NAME=VALUE"),
        (("--label", "9a=b"), 2, "cannot be the name"),
        (("--label", "host=b"), 2, "--host"),
        (("--label", "service=b"), 2, "twice"),
        (("--label", "a=\n"), 2, "control characters"),
        (("--spool-size", "1X"), 2, "--spool-size"),
        (("--no-upload", "--upload", "*"), 2, "exclude each other"),
        (("-d",), 2, "never leave the host"),
        (("--pods", "file"), 2, "--pods needs"),
        (("--spool", "/dev/null/spool"), 125, "spool"),
        (("--health", "absent/health"), 125, "absent/health"),
        (("--cgroup", "hotfeed-absent"), 125, "no cgroup"),
        (("./absent",), 127, "absent"),
    ],
)
def test_a_bad_start_runs_nothing(store, tmp_path, arguments, status, message):
    common = ("agent", "--store", store.url, "--service", "s", "--spool", "spool", *TIMER)
    result = hotfeed(*common, *arguments, "echo", "ran", status=status, cwd=tmp_path)
    assert message in result.stderr and not result.stdout and not store.keys()
