"""The tracer is the oracle of other tests, so it is checked here against counts that the source makes plain."""

import re

import oracle
import pytest
from support import run

pytestmark = oracle.needs_tracer


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return oracle.build(tmp_path_factory.mktemp("tracer") / "biased", "biased.c", "-fno-omit-frame-pointer")


@pytest.mark.parametrize("depth", [2, 5, 32])
def test_each_range_is_counted_once(program, tmp_path, depth):
    data = oracle.trace(tmp_path / "perf.data", program, 7, depth=depth)
    text = oracle.profgen(tmp_path / "profile", program, data).read_text()
    body = re.search(r"^mostly:.*\n((?: .*\n)+)", text, re.MULTILINE)[1]
    assert {int(count) for count in re.findall(r": (\d+)", body)} == {70, 63, 7}


def test_perf_reads_build_ids_and_call_chains(program, tmp_path):
    data = oracle.trace(tmp_path / "perf.data", program, 1, stride=1, call_chains=True)
    build_id = re.search(r"Build ID: (\w+)", run("llvm-readelf-19", "-n", program).stdout)[1]
    assert f"{build_id} {program}" in run("perf", "buildid-list", "-i", data).stdout
    chains = run("perf", "script", "-i", data, "-F", "ip,sym", "--no-inline").stdout
    assert re.search(r" mostly\n\s+\w+ main\n", chains)
