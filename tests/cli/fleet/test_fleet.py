"""From two agents to a rebuilt program, with nothing left of the recorded builds but what the store holds."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import overlap
from stores import seaweed, store  # noqa: F401
from support import ROOT, hotfeed, run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")
SOURCE, WORKLOAD = ROOT / "samples/interpreter.c", ROOT / "samples/workload.txt"
DENSE = ("--source", "software", "--overhead", "30")
# Their code lies at other addresses, and the second is known only by a hash of its code.
BUILDS = {"1": ["-Wl,--build-id"], "2": ["-Wl,--build-id=none", "-no-pie", "-falign-functions=128"]}


def compile_service(folder, *flags, use=()):
    folder.mkdir()
    own = hotfeed("flags", "--compiler", "clang-19", *use).stdout.split()
    return run("clang-19", "-O2", *own, *flags, SOURCE, "-o", folder / "service")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    for release, flags in BUILDS.items():
        compile_service(folder / release, *flags)
    answer = hotfeed("profile", *DENSE, "-o", folder / "direct.prof", "--", folder / "1/service", WORKLOAD).stdout
    return folder, answer


def test_two_builds_under_two_agents_give_one_profile(store, prepared, tmp_path):
    built, answer = prepared

    def serve(release):
        shutil.copytree(built / release, tmp_path / release)
        hotfeed("agent", "--store", store.url, "--service", "search", "--host", f"host{release}", "--window", "1",
                "--label", f"release={release}", "--spool", tmp_path / f"spool{release}", *DENSE, "--",
                tmp_path / release / "service", WORKLOAD, env=store.environment("writer"))  # fmt: skip
        shutil.rmtree(tmp_path / release)

    def pull(name, selector='{service="search"}'):
        options = ["--store", store.url, "--since", "7d", "--strict", "-o", tmp_path / name]
        return tmp_path / name, hotfeed("pull", *options, selector, env=store.environment("reader")).stderr

    with ThreadPoolExecutor() as pool:
        list(pool.map(serve, BUILDS))
    profile, report = pull("search.prof")
    assert "of 2 hosts" in report and "left out" not in report
    written = next(line for line in report.splitlines() if " wrote " in line)
    assert all(f"{tmp_path / release}/service" in written for release in BUILDS)
    assert overlap(built / "direct.prof", profile) >= 85

    hotfeed("store", "compact", "--store", store.url, "--older-than", "0", env=store.env)
    assert store.keys("packs/") and not store.keys("windows/")
    assert pull("compacted.prof")[0].read_bytes() == profile.read_bytes()
    change = hotfeed("diff", "--json", "--store", store.url, '{release="1"}', '{release="2"}', env=store.env).stdout
    assert json.loads(change)["similarity"] > 0.5
    # The agents took no call stacks. Each tick must still show, once.
    view = ["--json", "--store", store.url, '{release="1"}']
    functions = json.loads(hotfeed("annotate", "--symbol", "main", *view, env=store.env).stdout)["functions"]
    rows = json.loads(hotfeed("report", *view, env=store.env).stdout)["rows"]
    in_main = next(row["total"]["samples"] for row in rows if row["function"] == "main")
    assert in_main == sum(instruction["samples"] for instruction in functions[0]["instructions"]) > 0

    remarks = compile_service(tmp_path / "3", "-Rpass-analysis=sample-profile", use=("--use", profile)).stderr
    assert "samples from profile" in remarks
    assert run(tmp_path / "3/service", WORKLOAD).stdout == answer
