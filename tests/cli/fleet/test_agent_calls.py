"""The targets of indirect calls, from the windows of an agent that takes plain timer samples."""

import re

from agents import Agent, entries, serving
from agents import store  # noqa: F401
from cgroups import cgroup  # noqa: F401
from oracle import PROFILING_FLAGS, build
from support import PROGRAMS, hotfeed, run

SOURCE = "indirect_service.c"
DENSE = ("--source", "timer", "-F", "4001")


def production_copy(store, folder, *flags):
    """Stripped, and without frame pointers."""
    app = build(folder / "app", SOURCE, "-fomit-frame-pointer", *flags)
    hotfeed("store", "add-binary", "--store", store.url, app)
    run("strip", "-o", folder / "search", app)
    return folder / "search"


def record(store, folder, *target, samples=400):
    with Agent(store, folder, *DENSE, *target, window=0.1) as agent:
        agent.wait_for("samples_total", samples)
        agent.process.terminate()
        agent.process.wait()


def pull(store, *options):
    return hotfeed("pull", "--store", store.url, "--format=text", "-o-", *options, "{}").stdout


def indirect_targets(profile):
    """Of the two indirect calls, which come before and after the direct one."""
    lines = [dict(re.findall(r" (\w+):(\d+)", line)) for line in re.findall(r"^ [\d.]+: \d+( .*)", profile, re.M)]
    return [{name: int(count) for name, count in line.items()} for line in lines if list(line) != ["seldom"]]


def assert_targets(profile):
    assert [sorted(targets) for targets in indirect_targets(profile)] == [["often", "seldom"], ["elsewhere"]]


def test_targets_reach_clang_and_no_view(store, tmp_path):
    program = production_copy(store, tmp_path)
    with serving(program) as process:
        program.unlink()
        record(store, tmp_path, "-p", process.pid, samples=4000)
    profile = pull(store)
    assert_targets(profile)
    shares = indirect_targets(profile)[0]
    assert 2 < shares["often"] / shares["seldom"] < 4.5  # in truth 3, though `seldom` is entered more often

    (tmp_path / "profile").write_text(profile)
    remarks = run("clang-19", "-O2", *PROFILING_FLAGS, f"-fprofile-sample-use={tmp_path}/profile", "-c", "-o/dev/null",
                  "-Rpass=pgo-icall-prom|sample-profile", PROGRAMS / SOURCE).stderr
    assert "Promote indirect call to often" in remarks and "Promote indirect call to elsewhere" in remarks

    samples = sum(entry["samples"] for entry in entries(store))
    hotfeed("store", "compact", "--store", store.url, "--older-than=0")
    assert not store.keys("windows/") and pull(store) == profile
    assert_targets(pull(store, "--half-life=1d"))
    counts = tmp_path / "counts"
    hotfeed("pull", "--store", store.url, "--format=counts", "-o", counts, "{}")
    assert hotfeed("convert", "--binary", tmp_path / "app", "--format=text", "-o-", counts).stdout == profile
    for source in ["--store", store.url, "{}"], ["--binary", tmp_path / "app", counts]:
        folded = hotfeed("flame", "--format=folded", "-o-", *source).stdout
        assert re.search(r"^search;often \d+$", folded, re.M) and "main;often" not in folded and "broken" not in folded
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == samples


def test_a_command_without_an_index_of_its_frames_or_a_build_id(store, tmp_path):
    program = production_copy(store, tmp_path, "-Wl,--no-eh-frame-hdr", "-Wl,--build-id=none")
    record(store, tmp_path, "--", program)
    assert_targets(pull(store))


def test_a_cgroup(store, tmp_path, cgroup):
    with serving("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$1"', cgroup, production_copy(store, tmp_path)):
        record(store, tmp_path, "--cgroup", cgroup)
    assert_targets(pull(store))


def test_code_without_rules_gives_no_targets(store, tmp_path):
    with serving(production_copy(store, tmp_path, "-fno-asynchronous-unwind-tables")) as process:
        record(store, tmp_path, "-p", process.pid)
    profile = pull(store)
    assert "\noften:" in "\n" + profile and indirect_targets(profile) == []
