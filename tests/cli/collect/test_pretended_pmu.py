"""Live recordings on described CPUs, whose hardware events are the kernel's clock in disguise."""

import os
import re
from types import SimpleNamespace

import pytest
from agents import Agent
from compiled import compile_program
from described import SAPPHIRE_RAPIDS, SKYLAKE, alder_lake, write_machine
from support import PROGRAMS, hotfeed, inspect, report, run, started

CYCLES, INSTRUCTIONS, CACHE_MISSES = 0, 1, 3
LOADS, AUXILIARY = 0x1CD, 0x8203
CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture(scope="module", name="built")
def fixture_built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretended")
    compile_program(folder / "pmu.so", "cc", "-shared", "-fPIC", PROGRAMS / "pretended_pmu.c")
    compile_program(folder / "spin", "cc", "-O2", "-g", PROGRAMS / "spin.c")
    return folder


@pytest.fixture(name="pretend")
def fixture_pretend(built, tmp_path):
    def pretend(machine, counters=8, watchdog=0, **settings):
        root = write_machine(tmp_path / "root", machine, nmi_watchdog=watchdog)
        environment = {**os.environ, "LD_PRELOAD": str(built / "pmu.so")}
        environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        settings |= {"root": root, "counters": counters}
        environment |= {f"PMU_{name.upper()}": str(value) for name, value in settings.items()}

        def record(*options, before=()):
            command = [*before, built / "spin", 1000000]
            return hotfeed("record", *options, "-o", tmp_path / "data", "--", *command, env=environment).stderr

        def opened():
            names = "type", "config", "samples", "cpu", "leader"
            lines = (root / "opened").read_text().splitlines()
            return [SimpleNamespace(**dict(zip(names, map(int, line.split()), strict=True))) for line in lines]

        return SimpleNamespace(environment=environment, record=record, opened=opened, data=tmp_path / "data")

    return pretend


def test_all_do_without_a_pmu_that_never_fires(pretend, built, tmp_path):
    machine = pretend(SKYLAKE, silent=1)
    best = "software" if os.uname().machine == "x86_64" else "timer"
    summary = machine.record()
    assert f"source: {best}" in summary
    assert "gives no branches" in summary
    assert inspect(machine.data)["samples"] > 0

    checkup = hotfeed("doctor", env=machine.environment).stdout
    assert re.search(r"^Branch stacks +no .*gives no branches", checkup, re.M)
    assert re.search(r"^Timer +yes +cpu-clock$", checkup, re.M)
    assert checkup.endswith(f"--source {best}.\n")

    store = SimpleNamespace(url=tmp_path / "store", env=machine.environment)
    with started(built / "spin", 10**9) as target, Agent(store, tmp_path, "-p", target.pid) as agent:
        agent.wait_until(lambda: "gives no samples" in agent.log)
        assert "timer (cpu-clock)" in agent.log


def test_an_empty_recording_of_a_chosen_event_suspects_the_pmu(pretend):
    machine = pretend(SKYLAKE, silent=1)
    assert "never fires" in machine.record("-e", "cycles")
    summary = machine.record("-e", "cpu-clock", "-c", 10**11)
    assert "too little work" in summary and "never fires" not in summary


def test_a_pmu_that_fires_is_used(pretend):
    assert "timer (precise cycles (PEBS))" in pretend(SKYLAKE).record("--source", "timer")


@pytest.mark.parametrize(("event", "has_callers"), [("cycles", True), ("cycles:P", False), ("cycles:pp", False)])
def test_profile_keeps_the_precision_that_is_asked_for(pretend, built, tmp_path, event, has_callers):
    machine = pretend(SKYLAKE)
    options = ["-e", event, "--save-recording", machine.data, "-o", tmp_path / "profile"]
    hotfeed("profile", *options, "--", built / "spin", 1000000, env=machine.environment)
    assert [event["call_chains"] for event in inspect(machine.data)["events"]] == [has_callers]


def test_loads_are_opened_in_the_auxiliary_events_group(pretend):
    machine = pretend(SAPPHIRE_RAPIDS)
    machine.record("-d", "-e", "mem-loads:ppD")
    leaders = {event.cpu for event in machine.opened() if event.config == AUXILIARY}
    assert set(CPUS) <= leaders
    assert {(event.cpu, event.leader) for event in machine.opened() if event.config == LOADS} == {
        (cpu, AUXILIARY) for cpu in leaders
    }
    assert report(machine.data)["samples"] == inspect(machine.data)["samples"] > 0
    events = run("perf", "script", "-i", machine.data, "-F", "event").stdout.split()
    assert set(events) == {"mem-loads:ppD:"}


@pytest.mark.parametrize(
    ("counters", "watchdog", "event", "counted"),
    [
        (4, 0, "branches", [INSTRUCTIONS, CYCLES, CACHE_MISSES]),
        (4, 1, "branches", [INSTRUCTIONS, CYCLES]),
        (2, 0, "branches", [INSTRUCTIONS]),
        (2, 0, "branches,cycles", []),
        (1, 1, "cpu-clock", [INSTRUCTIONS, CYCLES, CACHE_MISSES]),
    ],
)
def test_usage_takes_only_the_counters_that_sampling_leaves(pretend, counters, watchdog, event, counted):
    machine = pretend(SKYLAKE, counters, watchdog)
    machine.record("-e", event)
    assert [event.config for event in machine.opened() if not event.samples] == counted


@pytest.mark.skipif(len(CPUS) < 2, reason="a hybrid needs two CPUs")
def test_usage_is_counted_once_on_each_kind_of_core(pretend):
    big, small = CPUS[:2]
    machine = pretend(alder_lake(str(big), str(small)), big=big, small=small)
    twice = f'taskset -c {big} "$@"; taskset -c {small} "$@"'
    machine.record("-e", "cycles", before=["taskset", "-c", big, "sh", "-c", twice, "sh"])
    assert {event.config for event in machine.opened() if not event.samples} == {
        pmu << 32 | config for pmu in (4, 7) for config in (CYCLES, INSTRUCTIONS, CACHE_MISSES)
    }
    total = inspect(machine.data)["counters"]["total"]
    # A pretended cycle is a nanosecond. Scaling each part up to the whole time would give twice as many.
    assert total["cycles"] == pytest.approx(total["cpu_nanoseconds"], rel=0.2)
