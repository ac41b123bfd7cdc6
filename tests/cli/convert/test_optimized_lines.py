"""Lines get the counts that the source has, whatever the optimizer merged or copied; and unsampled code is cold."""

import json
import re

import pytest
from oracle import build, needs_tracer, trace
from support import PROGRAMS, hotfeed, run

pytestmark = needs_tracer
SOURCE = PROGRAMS / "reshaped.c"


def flags(*options):
    return hotfeed("flags", "--compiler", "clang-19", *options).stdout.split()


def record(folder, *options):
    app, data = build(folder / "app", SOURCE, *flags(*options), compiler="clang-19"), folder / "data"
    hotfeed("record", "--source=software", "--overhead=60", "--max-pause=20", "-o", data, "--", app, 10000000)
    return data


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return record(tmp_path_factory.mktemp("reshaped"))


def rows(data, function, *options):
    """For each of the function's lines that ends in a comment, by that comment: its rows in the text profile."""
    profile = hotfeed("convert", "--format=text", "-o-", *options, data).stdout
    body = re.search(rf"^{function}:.*\n(?: .*\n)+", profile, re.M)[0]
    lines = SOURCE.read_text().partition(f") int {function}(")[2].partition("\n}")[0].splitlines()
    return {name[1]: re.findall(rf"^ {offset}(?:\.\d+)?: (\d.*)", body, re.M)
            for offset, line in enumerate(lines) if (name := re.search(r"/\* (\w+) \*/$", line))}


def count(rows):
    return max(int(row.split()[0]) for row in rows)


def test_copies_on_exclusive_paths_add_up(data):
    raw, corrected = rows(data, "threaded", "--raw-counts"), rows(data, "threaded")
    assert count(raw["shared"]) / count(raw["first"]) == pytest.approx(0.5, abs=0.02)
    assert count(corrected["shared"]) / count(corrected["first"]) == pytest.approx(1, abs=0.02)


def test_merged_indirect_calls_keep_their_targets(data):
    assert "_target" not in str(rows(data, "merged", "--raw-counts"))
    lines = rows(data, "merged")
    calls = {name: sum(map(int, re.findall(r"called_target:(\d+)", str(lines[name])))) for name in ("often", "seldom")}
    assert calls["often"] / calls["seldom"] == pytest.approx(3, rel=0.05)


def test_a_training_build_needs_no_correction(tmp_path):
    data = record(tmp_path, "--training")
    lines = rows(data, "threaded", "--raw-counts")
    assert count(lines["shared"]) / count(lines["first"]) == pytest.approx(1, abs=0.02)
    assert all("called_target" in str(found) for found in rows(data, "merged", "--raw-counts").values())


def entry_counts(profile, source=SOURCE):
    ir = run("clang-19", "-O2", "-S", "-emit-llvm", "-DEDITED", *flags("--use", profile), source, "-o", "-").stdout
    return {name: int(re.search(rf'^{node} = !{{!"function_entry_count", i64 (-?\d+)', ir, re.M)[1])
            for name, node in re.findall(r"^define .*@(\w+)\(.* !prof (!\d+)", ir, re.M)}


def test_code_without_samples_is_cold_when_there_are_enough(tmp_path):
    app, profile = build(tmp_path / "app", SOURCE, *flags(), compiler="clang-19"), tmp_path / "profile"
    for name, rounds in ("long", 150000000), ("short", 4000000):
        hotfeed("record", "--source=timer", "-F", 4000, "-o", tmp_path / name, "--", app, rounds)
    cold, unknown = 0, -1
    for name, options, expected in ("long", [], cold), ("long", ["--no-symbol-list"], unknown), ("short", [], unknown):
        hotfeed("convert", *options, "-o", profile, tmp_path / name)
        counts = entry_counts(profile)
        assert (counts["never_called"], counts["added_later"]) == (expected, unknown) and counts["threaded"] > 0
    hotfeed("convert", "-o", profile, tmp_path / "long")
    listed = run("llvm-profdata-19", "show", "--sample", "--show-prof-sym-list", profile).stdout.partition("symbol list")[2]
    assert "never_called" in listed and "threaded_alias" not in listed

    # What one input does not know to be cold is not cold in the sum.
    thin, merged = tmp_path / "thin", tmp_path / "merged"
    hotfeed("convert", "-o", thin, tmp_path / "short")
    for inputs, expected in ([profile, profile], cold), ([profile, thin], unknown), ([thin, profile], unknown):
        hotfeed("merge", "-o", merged, *inputs)
        assert entry_counts(merged)["never_called"] == expected


INLINED = """volatile unsigned sink;
void mix(unsigned value) { sink = sink * 3 + value; }
void unused(void) { sink = 0; }
int main(void)
{
    for (unsigned i = 0; i < 400000000; i++) {
        sink++;
        mix(i);
    }
    return 0;
}
"""


def test_a_function_that_ran_only_inlined_is_not_cold_after_an_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.c").write_text(INLINED)
    run("clang-19", "-O2", *flags(), "app.c", "-o", "app")
    hotfeed("profile", "--source=timer", "-F", 10000, "-o", "app.prof", "--", "./app")
    # As when the call has moved to another file.
    (tmp_path / "app.c").write_text(INLINED.replace("        mix(i);\n", ""))
    counts = entry_counts("app.prof", "app.c")
    assert (counts["unused"], counts["mix"]) == (0, -1)


ARMS = """__attribute__((noinline)) unsigned steps(unsigned long value)
{
    unsigned count = 0;
    while (value != 1) {
        if (value % 2 == 0)
            value /= 2;
        else
            value = 3 * value + 1;
        count++;
    }
    return count;
}
volatile unsigned sink;
__attribute__((noinline)) void chosen(void)
{
    sink = 1;
#ifndef SHORT
    sink = 2;
#endif
    sink = 3;
}
int main(void)
{
    for (unsigned i = 1; i < 30; i++) {
        sink = steps(i);
        chosen();
    }
}
"""


def test_lines_that_only_the_training_build_keeps_are_not_stale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.c").write_text(ARMS)
    run("clang-19", "-O2", *flags("--training"), "app.c", "-o", "app")
    hotfeed("convert", "-o", "app.prof", trace(tmp_path / "data", tmp_path / "app"))
    hotfeed("merge", "--no-marks", "-o", "unmarked.prof", "app.prof")
    run("clang-19", "-O2", "-DSHORT", *flags("--use", "app.prof"), "app.c", "-o", "app")

    def stale(profile):
        return {each["name"] for each in json.loads(hotfeed("check", profile, "--binary", "app", "--json").stdout)["stale"]}

    assert stale("unmarked.prof") >= {"steps", "chosen"} and stale("app.prof") == {"chosen"}
