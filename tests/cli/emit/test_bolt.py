"""--format bolt: what perf2bolt writes, in a file that llvm-bolt takes whole."""

import re
from collections import Counter

import oracle
import pytest
import replay
from support import PROGRAMS, hotfeed, other_warnings, run

pytestmark = oracle.needs_tracer

# Under Debian's link of another name, perf2bolt acts as llvm-bolt.
PERF2BOLT = "/usr/lib/llvm-19/bin/perf2bolt"
OTHER = PROGRAMS / "post_link" / "other.c"
INVALID = "invalid (possibly stale) profile"
FIXED = ["-fno-pie", "-no-pie"]

# Source, compiler, flags, and words that the profile must hold for the case to be what its name says.
BUILDS = {
    "gcc-cold-pie": ("control_flow.c", "gcc", ["-O3", "-fPIE", "-pie"], [".cold/1 ", "qsort@PLT", "switch_table"]),
    "unoptimized-ibt": ("control_flow.c", "gcc", ["-O0", "-fcf-protection", "-Wl,-z,ibtplt", *FIXED], ["qsort@PLT"]),
    "exceptions-lld": ("classes.cpp", "clang++-19", ["-fuse-ld=lld-19"], ["__cxa_throw@PLT", "_ZThn8_"]),
    "names": ("post_link/main.c", "clang-19", [OTHER, *FIXED], ["helper/1 ", "helper/2 ", "with\\ space "]),
}


@pytest.fixture(scope="module", name="traced")
def traced_fixture(tmp_path_factory):
    made = {}

    def traced(name):
        if name not in made:
            source, compiler, flags, _ = BUILDS[name]
            folder = tmp_path_factory.mktemp(name)
            binary = oracle.build(folder / "app", source, *flags, "-Wl,--emit-relocs", compiler=compiler)
            made[name] = binary, oracle.trace(folder / "perf.data", binary)
        return made[name]

    return traced


def convert(output, *arguments, **options):
    return hotfeed("convert", "--format", "bolt", "-o", output, *arguments, **options)


def counts(path):
    """Of the lines that BOLT uses: it makes nothing of those within the PLT."""
    lines = Counter()
    for line in path.read_text().splitlines():
        edge, _, count = line.rpartition(" ")
        if not re.search(r"^1 \S+@PLT|__BOLT_PSEUDO", edge):
            lines[edge] += int(count)
    return lines


def verdict(binary, profile):
    result = run("llvm-bolt-19", binary, "-o", f"{profile}.bolt", "-data", profile)
    return result.stdout + result.stderr


def rewrite(binary, messages):
    """Runs the command that hotfeed suggests, and checks the new program's answers."""
    command = re.search(r"next: +llvm-bolt (.*)", messages)[1].split()
    result = run("llvm-bolt-19", *command, "-report-stale")
    log = result.stdout + result.stderr
    assert INVALID not in log and "corrupted" not in log, log
    assert int(re.search(r"(\d+) out of \d+ functions in the binary", log)[1]) >= 4
    assert run(f"{binary}.bolt").stdout == run(binary).stdout
    return log


@pytest.mark.parametrize("name", BUILDS)
def test_agrees_with_perf2bolt_and_applies(name, traced, tmp_path):
    binary, data = traced(name)
    result = convert(tmp_path / "ours", data)
    assert [word for word in BUILDS[name][3] if word not in (tmp_path / "ours").read_text()] == []
    assert "debug info" not in result.stderr and not other_warnings(result)

    run(PERF2BOLT, "-p", data, "-o", tmp_path / "reference", binary)
    ours, reference = counts(tmp_path / "ours"), counts(tmp_path / "reference")
    shared = sum((ours & reference).values()) / sum((ours | reference).values())
    assert shared >= 0.98, (ours - reference, reference - ours)
    assert re.search(r"basic block reordering modified layout of [1-9]", rewrite(binary, result.stderr))


def test_samples_give_the_form_without_branches(traced, tmp_path):
    binary, data = traced("names")
    mapping = replay.user_mapping(binary)
    inside = range(mapping["start"], mapping["start"] + mapping["length"])
    places = [to for stack in replay.traced_stacks(data) for _, to in stack if to in inside]
    recording = replay.recorded([], mapping, branches=False)
    for place in places:
        recording.sample(7, place)
    recording.write(tmp_path / "timer.data")
    result = convert(tmp_path / "ours", tmp_path / "timer.data")
    lines = (tmp_path / "ours").read_text().splitlines()
    assert lines[0].startswith("no_lbr")
    assert f"1 other 0 {places.count(replay.symbols(binary)['other'][0])}" in lines
    assert "no LBR" in rewrite(binary, result.stderr)


def test_impossible_branches_are_left_out(traced, tmp_path):
    binary, data = traced("names")
    start = replay.symbols(binary)["misjudged"][0]
    stacks = [*replay.traced_stacks(data), *[[(start, start + 2)]] * 50]
    replay.recorded(stacks, replay.user_mapping(binary)).write(tmp_path / "faulty.data")
    result = convert(tmp_path / "ours", tmp_path / "faulty.data")
    assert "instructions cannot take them" in result.stderr
    assert INVALID not in verdict(binary, tmp_path / "ours")
    (tmp_path / "kept").write_text((tmp_path / "ours").read_text() + "1 misjudged 0 1 misjudged 2 0 50\n")
    assert INVALID in verdict(binary, tmp_path / "kept")


def test_covers_the_program_or_one_named_library(tmp_path):
    library = oracle.build(tmp_path / "libother.so", OTHER, "-shared", "-fPIC", compiler="clang-19")
    binary = oracle.build(tmp_path / "app", "post_link/main.c", library, compiler="clang-19")
    data = oracle.trace(tmp_path / "perf.data", binary, "20")
    program = convert("-", data).stdout
    assert "1 main " in program and "1 other " not in program
    assert "1 other " in convert("-", "--binary", library, data).stdout

    both = ["--binary", binary, "--binary", library, data]
    assert "covers one binary" in convert(tmp_path / "out", *both, status=2).stderr
    hotfeed("convert", "--format", "bolt", "--output-dir", tmp_path / "all", *both)
    assert (tmp_path / "all" / "app.fdata").read_text() == program
    assert (tmp_path / "all" / "libother.so.fdata").exists()

    run("strip", binary)
    assert "has no symbol table" in convert(tmp_path / "out", data, status=1).stderr
    assert not (tmp_path / "out").exists()


def test_profile_needs_no_debug_info(traced, tmp_path):
    binary, _ = traced("names")
    result = hotfeed("profile", "--format=bolt", "--overhead=20", "--binary", binary, "-o", tmp_path / "out", "--", binary, "30000000")
    assert "1 helper/" in (tmp_path / "out").read_text()
    assert INVALID not in verdict(binary, tmp_path / "out")
    assert "next:    llvm-bolt" in result.stderr
