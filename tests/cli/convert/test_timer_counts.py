"""Counts from timer samples, repaired and raw."""

import random
import re

import pytest

from oracle import build
from perf_data import SOFTWARE, Event, PerfData
from replay import build_id, user_mapping
from stores import DirectoryStore
from support import hotfeed, run
from windows import add_windows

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


# Each product waits for the one before, so that a call takes the same time however well it was predicted.
# The caller has a few too, or it might get no samples.
INDIRECT = """\
#define WORK(name) __attribute__((noinline)) unsigned name(unsigned x) { for (int i = 0; i < 20; i++) sink = x = x * x + 1; return x; }
#define MIX(x) ({ unsigned y = x; y * y + 1; })
volatile unsigned sink;
WORK(often) WORK(seldom) WORK(elsewhere)
unsigned (*volatile table[])(unsigned) = {often, often, often, seldom}, (*volatile other)(unsigned) = elsewhere;
int main(void)
{
    for (unsigned i = 0; i < 6000000; i++) {
        sink = table[i % 4](MIX(MIX(MIX(sink))));
        sink = other(sink);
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
    store = DirectoryStore(tmp_path / "store")
    add_windows(store, data, "--binary", app)
    for options in [], ["--manifest", tmp_path / "manifest"]:
        assert hotfeed("pull", "--format=text", "-o-", "--store", store.url, *options, "{}").stdout == output.read_text()


def test_the_function_behind_a_forwarder_is_no_target(tmp_path):
    forwarder = "unsigned forward(unsigned x) { sink = x; sink = 1; sink = 2; return behind(x); }\n"
    source = INDIRECT.replace("int main", f"unsigned (*volatile behind)(unsigned) = elsewhere;\n{forwarder}int main")
    (tmp_path / "app.c").write_text(source.replace("    for (unsigned", "    other = forward;\n    for (unsigned"))
    app = build(tmp_path / "app", tmp_path / "app.c", "-no-pie")
    listings = {name: run("objdump", "--no-show-raw-insn", f"--disassemble={name}", app).stdout for name in ("main", "forward", "elsewhere")}
    assert re.search(r"\tjmp +\*", listings["forward"])
    after_call = int(re.findall(r"\tcall +\*.*\n +(\w+):", listings["main"])[1], 16)
    data = PerfData(Event("cpu-clock", type=SOFTWARE, period=250000, chains=True))
    data.mmap(**user_mapping(app, build_id=build_id(app)))
    for name, listing in listings.items():
        for address in [int(word, 16) for word in re.findall(r"(\w+):\t", listing)] * 20:
            data.sample(7, address, chain=[address] if name == "main" else [address, after_call])
    profile = hotfeed("convert", "--format=text", "-o-", data.write(tmp_path / "data")).stdout
    assert " forward:" in profile and " elsewhere:" not in profile


def test_weights_do_not_make_few_samples_look_like_many(tmp_path):
    app, data, store = build(tmp_path / "app", "spin.c", "-no-pie"), tmp_path / "data", DirectoryStore(tmp_path / "store")
    churn = run("objdump", "--no-show-raw-insn", "--disassemble=churn", app).stdout
    addresses, mapping = [int(word, 16) for word in re.findall(r"(\w+):\t", churn)], user_mapping(app, build_id=build_id(app))
    recording = PerfData(Event("cpu-clock", type=SOFTWARE, period=250000))
    recording.mmap(**mapping)
    for address in random.Random(1).choices(addresses, k=len(addresses) // 2):
        recording.sample(7, address)
    add_windows(store, recording.write(data))
    hotfeed("store", "add-binary", "--store", store.url, app)

    def counts(*options):
        text = hotfeed("pull", "--format=text", "-o-", *options).stdout
        return [int(count) for count in re.findall(r"^ +[\d.]+: (\d+)", text, re.M)]

    plain = counts("--store", store.url, "{}")
    weighted = counts("--store", store.url, "--half-life=2d", "--manifest", tmp_path / "manifest", "{}")
    assert max(plain) > 10 and [count / 256 for count in weighted] == pytest.approx(plain, abs=2, rel=0.02)
    assert counts("--replay", tmp_path / "manifest") == weighted
    pulled = hotfeed("pull", "--format=text", "-o-", "--replay", tmp_path / "manifest").stdout
    first, second, third = (tmp_path / name for name in "123")
    hotfeed("pull", "--format=counts", "-o", first, "--store", store.url, "--half-life=2d", "{}")
    hotfeed("pull", "--format=counts", "-o", second, "--replay", tmp_path / "manifest")
    hotfeed("convert", "--format=counts", "-o", third, first)
    assert [hotfeed("convert", "--format=text", "-o-", path).stdout for path in (first, second, third)] == [pulled] * 3
