"""Counts from timer samples, repaired and raw."""

import re

import pytest

from oracle import build
from support import hotfeed, run

SOURCE = """\
volatile int sink;
__attribute__((noinline)) void leaf(void)
{
    sink = 1; sink = 2; sink = 3; sink = 4; sink = 5; sink = 6; sink = 7; sink = 8;
}
int main(void)
{
    for (;;)
        leaf();
}
"""


@pytest.fixture(scope="module", name="profile_of")
def profile_of_fixture(tmp_path_factory):
    """Each instruction of leaf has 50 samples, and its call has 10."""
    folder = tmp_path_factory.mktemp("timer")
    (folder / "app.c").write_text(SOURCE)
    app = build(folder / "app", folder / "app.c", "-no-pie")
    leaf, main = (run("objdump", "--no-show-raw-insn", f"--disassemble={name}", app).stdout for name in ("leaf", "main"))
    addresses = re.findall(r"(\w+):\t", leaf) * 50 + re.findall(r"(\w+):\tcall", main) * 10
    (folder / "script").write_text("".join(f"app 7 1.000000: 1000 cpu-clock: {address}\n" for address in addresses))
    return lambda *options: hotfeed("convert", "--binary", app, "--format=text", "-o-", *options, folder / "script").stdout


def entries_and_calls(profile):
    return tuple(int(re.search(pattern, profile, re.M)[1]) for pattern in (r"^leaf:\d+:(\d+)", r" leaf:(\d+)$"))


def test_raw_counts_are_the_samples_of_a_block_over_its_length(profile_of):
    assert entries_and_calls(profile_of("--raw-counts")) == (50 * 100, 10 * 100 // 2)


def test_a_call_with_few_samples_is_drawn_to_its_callee(profile_of):
    entries, calls = entries_and_calls(profile_of())
    assert calls / entries > 0.5  # raw counts give 0.1


def test_the_number_of_threads_changes_nothing(profile_of):
    assert profile_of("--jobs=1") == profile_of("--jobs=4")


INDIRECT = """\
#define WORK(name) __attribute__((noinline)) unsigned name(unsigned x) { for (int i = 0; i < 20; i++) sink = x++; return x; }
volatile unsigned sink;
WORK(often) WORK(seldom) WORK(elsewhere)
unsigned (*volatile table[])(unsigned) = {often, often, often, seldom}, (*volatile other)(unsigned) = elsewhere;
int main(void)
{
    for (unsigned i = 0; i < 15000000; i++) {
        table[i % 4](i);
        other(i);
    }
}
"""


def test_the_timer_tells_the_targets_of_indirect_calls(tmp_path):
    (tmp_path / "app.c").write_text(INDIRECT)
    app = build(tmp_path / "app", tmp_path / "app.c")
    data, output = tmp_path / "data", tmp_path / "profile"
    hotfeed("profile", "--source=timer", "--format=text", "--save-recording", data, "-o", output, "--", app)
    calls = [dict(re.findall(r" (\w+):(\d+)", line)) for line in re.findall(r"^ [\d.]+: \d+( .*)", output.read_text(), re.M)]
    assert [sorted(targets) for targets in calls] == [["often", "seldom"], ["elsewhere"]]
    assert int(calls[0]["often"]) > 1.5 * int(calls[0]["seldom"])  # in truth 3 times
    assert " often:" not in hotfeed("convert", "--raw-counts", "--format=text", "-o-", data).stdout
    hotfeed("convert", "--format=counts", "-o", tmp_path / "counts", data)
    assert hotfeed("convert", "--format=text", "-o-", tmp_path / "counts").stdout == output.read_text()
