"""On exact branch stacks, hotfeed writes the very profile that llvm-profgen-19 writes."""

import re

import oracle
import pytest
from support import PROGRAMS, hotfeed, run

pytestmark = oracle.needs_tracer

LLD = "-fuse-ld=lld-19"
FAR_SEGMENT = f"-Wl,-T,{PROGRAMS / 'far_segment.ld'}"
C_FUNCTIONS = ["innermost", "switch_table", "called_by_libc", "far_away", "before_main", "is_odd"]
CPP_FUNCTIONS = ["_ZThn8_", "_GLOBAL__sub_I_", "introsort_loop", "checked"]

# Source, compiler, flags, and words that the profile must hold for the case to be what its name says.
BUILDS = {
    "pie-dwarf5-bfd": ("control_flow.c", None, ["-gdwarf-5", "-fPIE", "-pie"], C_FUNCTIONS),
    "fixed-dwarf4-lld": ("control_flow.c", None, ["-gdwarf-4", "-fno-pie", "-no-pie", LLD], C_FUNCTIONS),
    "unique-names-lld": ("control_flow.c", None, ["-funique-internal-linkage-names", LLD], [".__uniq."]),
    "unoptimized": ("control_flow.c", None, ["-O0"], C_FUNCTIONS),
    "block-sections": ("control_flow.c", None, ["-fbasic-block-sections=all", LLD], C_FUNCTIONS),
    "two-segments": ("control_flow.c", None, ["-fno-pie", "-no-pie", FAR_SEGMENT], C_FUNCTIONS),
    "thin-lto": ("control_flow.c", None, ["-flto=thin", LLD], C_FUNCTIONS),
    "gcc-cold-split": ("control_flow.c", "gcc", ["-g", "-O3"], ["has_cold_part", "seldom"]),
    "classes": ("classes.cpp", None, [], CPP_FUNCTIONS),
    "classes-full-dwarf4": ("classes.cpp", None, ["-g", "-gdwarf-4", LLD], CPP_FUNCTIONS),
    "coroutines": ("coroutines.cpp", None, [], ["_Z7numbersi", "positive"]),
}


def convert(output, binary, recording, form="text"):
    hotfeed("convert", "--binary", binary, "--format", form, "-o", output, recording)
    return output


def assert_same(ours, reference):
    assert oracle.overlap(reference, ours) >= 99.5
    assert ours.read_text() == reference.read_text()


@pytest.mark.parametrize("name", BUILDS)
def test_build(name, tmp_path):
    source, compiler, flags, words = BUILDS[name]
    binary = oracle.build(tmp_path / "program", source, *flags, compiler=compiler)
    data = oracle.trace(tmp_path / "perf.data", binary)
    ours = convert(tmp_path / "ours", binary, data)
    assert_same(ours, oracle.profgen(tmp_path / "reference", binary, data))
    assert [word for word in words if word not in ours.read_text()] == []
    if name == "two-segments":
        assert len(re.findall(r"LOAD .* R E ", run("llvm-readelf-19", "-lW", binary).stdout)) == 2
    if name == "gcc-cold-split":
        assert "has_cold_part.cold" in run("llvm-nm-19", binary).stdout


def test_shared_library_and_its_caller(tmp_path):
    library = oracle.build(tmp_path / "libfold.so", "library.c", "-DLIBRARY", "-shared", "-fPIC")
    program = oracle.build(tmp_path / "program", "library.c", library)
    data = oracle.trace(tmp_path / "perf.data", program)
    for binary, function in ((library, "library_mix"), (program, "program_step")):
        ours = tmp_path / "ours"  # llvm-profgen gives a call through the PLT no target
        hotfeed("convert", "--raw-counts", "--binary", binary, "--format", "text", "-o", ours, data)
        assert_same(ours, oracle.profgen(tmp_path / "reference", binary, data))
        assert f"{function}:" in ours.read_text()


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """A program that runs at its link-time addresses, its recording, and llvm-profgen's profile."""
    folder = tmp_path_factory.mktemp("fixed")
    binary = oracle.build(folder / "program", "control_flow.c", "-fno-pie", "-no-pie")
    data = oracle.trace(folder / "perf.data", binary)
    return binary, data, oracle.profgen(folder / "reference", binary, data)


@pytest.mark.parametrize("mmap_lines", [True, False])
@pytest.mark.parametrize("fields", ["ip,brstack", "comm,pid,tid,time,event,ip,brstack"])
def test_perf_script_text(fixed, tmp_path, fields, mmap_lines):
    binary, data, reference = fixed
    script = oracle.perf_script(tmp_path / "script", data, fields, mmap_lines)
    assert_same(convert(tmp_path / "ours", binary, script), reference)


def test_perf_script_text_of_a_pie(tmp_path):
    binary = oracle.build(tmp_path / "program", "control_flow.c", "-fPIE", "-pie", LLD)
    script = oracle.perf_script(tmp_path / "script", oracle.trace(tmp_path / "perf.data", binary))
    assert_same(convert(tmp_path / "ours", binary, script), oracle.profgen(tmp_path / "reference", binary, script))


@pytest.mark.parametrize(("depth", "stride"), [(3, 41), (2, 1)])
def test_shallow_stacks(tmp_path, depth, stride):
    """Some functions show in a branch but in no range, and calls outnumber the runs of their lines."""
    binary = oracle.build(tmp_path / "program", "classes.cpp")
    data = oracle.trace(tmp_path / "perf.data", binary, depth=depth, stride=stride)
    assert_same(convert(tmp_path / "ours", binary, data), oracle.profgen(tmp_path / "reference", binary, data))


def test_gxx_differs_only_in_calls_that_llvm_profgen_misses(tmp_path):
    """llvm-profgen finds no entry to a split function whose symbol is not its name in the debug info."""
    binary = oracle.build(tmp_path / "program", "classes.cpp", "-g", compiler="g++")
    data = oracle.trace(tmp_path / "perf.data", binary, depth=2000)
    ours = convert(tmp_path / "ours", binary, data)
    reference = oracle.profgen(tmp_path / "reference", binary, data)
    # GCC gives its own functions no first line. llvm-profgen counts from 0, and we from where GCC declares them.
    before, name, rest = reference.read_text().partition("\n_GLOBAL__sub_I_")
    header, body, after = re.fullmatch(r"(.*\n)((?: .*\n)+)((?s:.*))", rest).groups()
    declared = int(body.split(":")[0])
    body = re.sub(r"(?m)^( {1,2})(\d+)", lambda at: f"{at[1]}{(int(at[2]) - declared) % 65536}", body)
    reference.write_text(before + name + header + body + after)
    assert oracle.overlap(reference, ours) >= 99.5
    pairs = zip(ours.read_text().splitlines(), reference.read_text().splitlines(), strict=True)
    call, head = (line for line, expected in pairs if line != expected)
    calls = int(re.fullmatch(r" \d+: \d+ checked:(\d+)", call)[1])
    assert calls >= 24  # a branch that two stacks share counts twice
    assert re.fullmatch(rf"checked:\d+:{calls}", head)


def test_extbinary_holds_the_same(fixed, tmp_path):
    binary, data, reference = fixed
    assert oracle.profdata_text(convert(tmp_path / "ours", binary, data, "extbinary")) == reference.read_text()
