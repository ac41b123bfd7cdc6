"""hotfeed agent on processes that restart, and on cgroups that the tests make."""

import shutil
from pathlib import Path

import pytest
from agents import SOURCES, TIMER, Agent, build_service, entries, ids_in, serving, stored_binaries
from agents import service, store  # noqa: F401
from cgroups import cgroup, remove_cgroup  # noqa: F401
from support import build_id

PODS = ["0f3c1a52-7d1e-4c0b-9a77-5b2e8c6d4f10", "6b1d9e04-22aa-4f3c-8d15-c07e3a9b5d21"]
CONTAINER = "c3" * 32


@pytest.mark.parametrize("source", SOURCES)
def test_a_restarted_process_is_followed_and_a_stranger_is_not(store, service, tmp_path, source):
    program = Path(shutil.copy(service, tmp_path))
    second, stranger = build_service(tmp_path / "v2", "-DVERSION=2"), build_service(tmp_path / "v3", "-DVERSION=3")
    second_id = build_id(second)
    with serving(program) as first, Agent(store, tmp_path, *source, "-p", first.pid) as agent:
        agent.wait_for("samples_total")
        first.kill()
        second.rename(program)
        with serving(stranger), serving(program):
            agent.wait_until(lambda: second_id in ids_in(entries(store)))
            agent.stop()
    assert stored_binaries(store) == {build_id(service), second_id}
    assert build_id(stranger) not in ids_in(entries(store))


def serving_in(cgroup, program):
    cgroup.mkdir(parents=True, exist_ok=True)
    return serving("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$1"', cgroup, program)


def test_a_cgroup_that_is_made_anew_and_a_process_that_is_moved_in(store, service, tmp_path, cgroup):
    unit, second = cgroup / "search.service", build_service(tmp_path / "v2", "-DVERSION=2")
    with serving_in(unit, service) as first, Agent(store, tmp_path, *TIMER, "--cgroup", unit) as agent:
        agent.wait_for("samples_total")
        first.kill()
        first.wait()
        remove_cgroup(unit)
        agent.wait_until(lambda: not agent.health["recording"])
        unit.mkdir()
        agent.wait_for("recording")
        with serving(second) as newcomer:
            (unit / "cgroup.procs").write_text(str(newcomer.pid))
            agent.wait_until(lambda: build_id(second) in ids_in(entries(store)))
            agent.stop()
    assert {entry["labels"]["unit"] for entry in entries(store)} == {"search.service"}
    assert stored_binaries(store) == {build_id(service), build_id(second)}


@pytest.mark.parametrize("source", SOURCES)
def test_only_listed_pods_are_recorded(store, service, tmp_path, cgroup, source):
    pods, other = tmp_path / "pods", build_service(tmp_path / "other", "-DVERSION=2")
    pods.write_text(f"{PODS[0]} service=shop namespace=prod\nnonsense\n")
    first = cgroup / f"kubepods-pod{PODS[0].replace('-', '_')}.slice" / f"cri-containerd-{CONTAINER}.scope"
    with serving_in(first, service), serving_in(cgroup / f"pod{PODS[1]}" / CONTAINER, other):
        with Agent(store, tmp_path, *source, "--cgroup", cgroup, "--pods", pods) as agent:
            agent.wait_for("uploaded_windows_total", 3)
            assert stored_binaries(store) == {build_id(service)} and build_id(other) not in ids_in(entries(store))
            with open(pods, "a") as file:
                file.write(PODS[1] + "\n")
            agent.wait_until(lambda: store.keys("windows/search/"))
            agent.stop()
    assert "line 2: 'nonsense' is not the UID of a pod" in agent.log
    assert stored_binaries(store) == {build_id(service), build_id(other)}
    names = ("service", "namespace", "pod", "container")
    assert {tuple(entry["labels"].get(name) for name in names) for entry in entries(store)} == {
        ("shop", "prod", PODS[0], CONTAINER),
        ("search", None, PODS[1], CONTAINER),
    }
