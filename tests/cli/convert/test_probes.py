"""Pseudo-probe and flow-sensitive profiles, and the symbol list: against llvm-profgen-19, and as clang applies them."""

import functools
import re
import shutil

import oracle
import pytest
from support import PROGRAMS, hotfeed, run

pytestmark = oracle.needs_tracer

LLD = "-fuse-ld=lld-19"
PROBES = ["-g", "-fpseudo-probe-for-profiling"]
FS = ["-mllvm", "-enable-fs-discriminator"]
FS_LINES = [*oracle.PROFILING_FLAGS, *FS]
SECTIONS = ["-fbasic-block-sections=all", LLD]
# clang outlines nothing from a function that is marked noinline.
OUTLINING = ["-Dnoinline=used", "-mllvm", "-hot-cold-split", "-mllvm", "-hotcoldsplit-threshold=-100"]
SHAPES = ["innermost", "fibonacci", "is_odd", "called_by_libc", "!CFGChecksum"]

# Source, compiler, flags, and patterns that the profile must hold for the case to be what its name says.
BUILDS = {
    "probes-14": ("control_flow.c", "clang-14", PROBES, SHAPES),
    "probes-19": ("control_flow.c", "clang-19", PROBES, SHAPES),
    "probes-22": ("control_flow.c", "clang-22", PROBES, SHAPES),
    "probes-14-collected": ("control_flow.c", "clang-14", [*PROBES, "-ffunction-sections", "-Wl,--gc-sections"], SHAPES),
    "probes-block-sections": ("control_flow.c", "clang-19", [*PROBES, *SECTIONS], SHAPES),
    "probes-thin-lto": ("control_flow.c", "clang-19", [*PROBES, "-flto=thin", LLD], SHAPES),
    "probes-classes": ("classes.cpp", "clang++-19", PROBES, ["introsort_loop"]),
    "probes-coroutines": ("coroutines.cpp", "clang++-19", PROBES, ["_Z7numbersi"]),
    "probes-flow-sensitive": ("control_flow.c", "clang-19", [*PROBES, *FS], [r"\n \d+\.\d{3,}: "]),
    "flow-sensitive-14": ("control_flow.c", "clang-14", FS_LINES, [r"\.\d{4,}: "]),
    "flow-sensitive-19": ("control_flow.c", "clang-19", FS_LINES, [r"\.\d{4,}: "]),
    "flow-sensitive-22": ("control_flow.c", "clang-22", FS_LINES, [r"\.\d{4,}: "]),
}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Gives a build's binary and its recording."""

    @functools.cache
    def make(name):
        source, compiler, flags, _ = BUILDS[name]
        folder = tmp_path_factory.mktemp(name)
        binary = oracle.build(folder / "program", source, *flags, compiler=compiler)
        return binary, oracle.trace(folder / "perf.data", binary)

    return make


def convert(output, binary, recording, *options):
    hotfeed("convert", "--binary", binary, *(options or ["--format", "text"]), "-o", output, recording)
    return output


def assert_agrees(folder, binary, data):
    ours = convert(folder / "ours", binary, data).read_text()
    assert ours == oracle.profgen(folder / "reference", binary, data).read_text()
    return ours


@pytest.mark.parametrize("name", BUILDS)
def test_text_is_that_of_llvm_profgen(name, traced, tmp_path):
    ours = assert_agrees(tmp_path, *traced(name))
    assert [pattern for pattern in BUILDS[name][3] if not re.search(pattern, ours)] == []


def test_probes_that_clang_misplaced_give_a_warning(traced, tmp_path):
    for name, warns in (("probes-19", False), ("probes-block-sections", True)):
        binary, data = traced(name)
        result = hotfeed("convert", "--binary", binary, "-o", tmp_path / "ours", data)
        assert ("clang misplaced the probes of" in result.stderr) == warns


def test_outlined_parts_are_reported(tmp_path):
    """Their probes name a function that has no descriptor, on which llvm-profgen-19 crashes."""
    binary = oracle.build(tmp_path / "program", "control_flow.c", *PROBES, *OUTLINING, compiler="clang-19")
    data = oracle.trace(tmp_path / "perf.data", binary)
    result = hotfeed("convert", "--binary", binary, "--format", "text", "-o", "-", data)
    assert re.search(r"built without pseudo probes: .*\.cold\.1", result.stderr)
    assert re.search(r"^main:[1-9]", result.stdout, re.M)


@pytest.mark.parametrize("name", ["probes-14", "flow-sensitive-19"])
def test_build_that_an_earlier_profile_split(name, traced, tmp_path):
    source, compiler, flags, _ = BUILDS[name]
    earlier = convert(tmp_path / "earlier", *traced(name), "--format", "extbinary")
    split = [f"-fprofile-sample-use={earlier}", "-fsplit-machine-functions", "-mllvm", "-mfs-psi-cutoff=900000"]
    binary = oracle.build(tmp_path / "program", source, *flags, *split, compiler=compiler)
    assert re.search(r"\.cold$", run("llvm-nm-19", binary).stdout, re.M)
    assert_agrees(tmp_path, binary, oracle.trace(tmp_path / "perf.data", binary))


def test_shallow_stacks(traced, tmp_path):
    """Some functions show in a branch but in no range, and calls outnumber the runs of their probes."""
    binary, _ = traced("probes-classes")
    assert_agrees(tmp_path, binary, oracle.trace(tmp_path / "perf.data", binary, depth=3, stride=41))


def two_units(folder, first, second, *link):
    """Each of `first` and `second` is a compiler and its flags."""
    source = PROGRAMS / "two_units.c"
    run(*first, "-O2", "-DFIRST", "-c", source, "-o", folder / "first.o")
    run(*second, "-O2", "-c", shutil.copy(source, folder), "-o", folder / "second.o")
    run("clang-19", "-O2", "-Wl,--build-id", *link, folder / "first.o", folder / "second.o", "-o", folder / "program")
    return folder / "program", oracle.trace(folder / "perf.data", folder / "program", depth=2000)


def heads(text):
    found = re.findall(r"^(\w+)(?:\.__uniq\.\d+)?:\d+:(\d+)$", text, re.M)
    return sorted((name.replace("_ZL4stepj", "step"), int(count)) for name, count in found if name != "main")


def test_thin_lto_with_a_promoted_static(tmp_path):
    compiler = ["clang-19", *PROBES, "-flto=thin"]
    binary, data = two_units(tmp_path, compiler, compiler, "-flto=thin", LLD, "-Wl,-plugin-opt=-import-instr-limit=30")
    assert re.search(r"stepj\.__uniq\.\d+\.llvm\.", run("llvm-nm-19", binary).stdout)
    ours = assert_agrees(tmp_path, binary, data)
    assert re.search(r"^ \d+: other_unit:", ours, re.M)
    assert heads(ours) == [("step", 30), ("step", 50)]


@pytest.mark.parametrize(
    ("first", "second"),
    [(["clang-14"], ["clang-19"]), (["clang-19"], ["clang-14"])],
    ids=["old-then-new", "new-then-old"],
)
def test_both_encodings_in_one_binary(tmp_path, first, second):
    binary, data = two_units(tmp_path, first + PROBES, second + PROBES)
    assert heads(convert(tmp_path / "ours", binary, data).read_text()) == [("other_unit", 50), ("step", 30), ("step", 50)]


def test_statics_of_one_name_each_count(tmp_path):
    compiler = ["clang-19", *PROBES, "-fno-unique-internal-linkage-names"]
    binary, data = two_units(tmp_path, compiler, compiler)
    assert heads(convert(tmp_path / "ours", binary, data, "--format=text", "--raw-counts").read_text()) == [("other_unit", 50), ("step", 80)]
    # The sum fits neither function, so by default no compiler gets it.
    mixed = convert(tmp_path / "ours", binary, data).read_text()
    assert heads(mixed) == [("other_unit", 50)] and re.search(r"^step@:\d+:80$", mixed, re.M)


def test_code_without_probes_is_reported(tmp_path):
    binary, data = two_units(tmp_path, ["clang-19", *PROBES], ["clang-19", "-g"])
    result = hotfeed("convert", "--binary", binary, "-o", tmp_path / "ours", data)
    assert re.search(r"% of ranges are in code built without pseudo probes: .*other_unit", result.stderr)


@pytest.mark.parametrize("name", ["probes-14", "probes-19"])
def test_probes_in_a_separate_debug_file(name, traced, tmp_path):
    binary, data = traced(name)
    stripped = shutil.copy(binary, tmp_path)
    oracle.split_off_debug_file(stripped, tmp_path / "program.debug")
    run("objcopy", "--remove-section=.pseudo_probe*", stripped)
    assert convert(tmp_path / "a", stripped, data).read_text() == convert(tmp_path / "b", binary, data).read_text()


@pytest.mark.parametrize("section", [".pseudo_probe", ".pseudo_probe_desc"])
def test_damaged_and_missing_sections(section, traced, tmp_path):
    binary, data = traced("probes-19")
    part, copy = tmp_path / "section", tmp_path / "program"
    run("objcopy", f"--dump-section={section}={part}", binary, copy)
    part.write_bytes(part.read_bytes()[:-1])
    for change, message in (
        (f"--update-section={section}={part}", f"{section} is damaged or cut short at byte"),
        (f"--remove-section={section}", f"no {section} section"),
    ):
        run("objcopy", change, binary, copy)
        assert message in hotfeed("convert", "--binary", copy, "-o", tmp_path / "out", data, status=1).stderr
        assert not (tmp_path / "out").exists()


def entry_counts(name, profile, *more):
    """What the build's own compiler makes of a profile, and its remarks."""
    source, compiler, flags, _ = BUILDS[name]
    use = [f"-fprofile-sample-use={profile}", "-Werror", "-Rpass-analysis=sample-profile", *more]
    result = run(compiler, "-O2", *flags, *use, "-S", "-emit-llvm", PROGRAMS / source, "-o", "-")
    counts = dict(re.findall(r'^(!\d+) = !{!"function_entry_count", i64 (-?\d+)', result.stdout, re.M))
    functions = re.findall(r"^define .*?@(\w+).* !prof (!\d+)", result.stdout, re.M)
    return {function: int(counts[number]) for function, number in functions}, result.stderr


@pytest.mark.parametrize("name", [name for name in BUILDS if re.search(r"-(\d\d|sensitive)$", name)])
def test_clang_applies_the_profile(name, traced, tmp_path):
    profile = convert(tmp_path / "profile", *traced(name), "--format", "extbinary")
    summary = run("llvm-profdata-19", "show", "--sample", "--show-sec-info-only", profile).stdout
    assert ("fs-discriminator" in summary) == ("flow-sensitive" in name)
    counts, remarks = entry_counts(name, profile)
    assert 50 < counts["switch_table"] < 100  # it is called 67 times
    assert 0 <= counts["main"] < 5
    assert re.search(r"Applied [1-9]\d* samples from profile \(" + ("ProbeId" if "probes" in name else "offset"), remarks)


def test_text_warns_that_it_cannot_say_flow_sensitive(traced, tmp_path):
    binary, data = traced("flow-sensitive-19")
    for form in ("text", "extbinary"):
        result = hotfeed("convert", "--binary", binary, "--format", form, "-o", tmp_path / form, data)
        assert ("-profile-isfs" in result.stderr) == (form == "text")


def test_probes_from_samples_without_stacks(tmp_path):
    """The callee is sampled at its last instruction only, so its first probe has to be estimated from the calls."""
    compiler = ["clang-19", *PROBES]
    binary, _ = two_units(tmp_path, compiler, compiler, "-no-pie")
    code = run("llvm-objdump-19", "-d", "--section=.text", binary).stdout
    addresses = re.search(r"<other_unit>:\n +(\w+):", code)[1], re.findall(r"(\w+):.*ret", code)[-1]
    (tmp_path / "script").write_text("".join(f"program 7 1.000000: 1000 cpu-clock: {address}\n" for address in addresses) * 60)
    # Repair sends flow through the unsampled block between the entry and the return.
    for options, between in ((["--format=text", "--raw-counts"], "0"), ([], r"[1-9]\d*")):
        text = convert(tmp_path / "ours", binary, tmp_path / "script", *options).read_text()
        calls = re.search(r"other_unit:\d+:([1-9]\d*)\n 1: \1\n 2: \1 _ZL4stepj\S+:\1\n !CFGChecksum", text)[1]
        assert re.search(rf"^_ZL4stepj\S+:{calls}\n 1: {calls}\n 2: {between}\n 3: [1-9]", text, re.M)


def symbol_list(profile):
    shown = run("llvm-profdata-19", "show", "--sample", "--show-prof-sym-list", profile).stdout
    return sorted(shown.partition("Dump profile symbol list ========\n")[2].split())


@pytest.mark.parametrize("name", ["flow-sensitive-19", "probes-classes", "probes-14-collected"])
def test_symbol_list_is_that_of_llvm_profgen(name, traced, tmp_path):
    binary, data = traced(name)
    reference = tmp_path / "reference"
    run("llvm-profgen-19", "--binary", binary, "--perfdata", data, "--populate-profile-symbol-list", "-o", reference)
    listed = symbol_list(convert(tmp_path / "ours", binary, data, "--symbol-list"))
    assert "main" in listed
    assert listed == symbol_list(reference)


def test_symbol_list_makes_unsampled_functions_cold(traced, tmp_path):
    binary, data = traced("probes-19")
    for option, count in (("--symbol-list", 0), ("--format=extbinary", -1)):
        assert entry_counts("probes-19", convert(tmp_path / "ours", binary, data, option))[0]["never_called"] == count
    refused = hotfeed("convert", "--symbol-list", "--format", "text", "-o", tmp_path / "text", data, status=2)
    assert "--format extbinary" in refused.stderr


def test_binaries_of_different_kinds_do_not_mix(tmp_path):
    library = oracle.build(tmp_path / "libfold.so", "library.c", "-DLIBRARY", "-shared", "-fPIC")
    program = oracle.build(tmp_path / "program", "library.c", library, *PROBES, compiler="clang-19")
    data, out = oracle.trace(tmp_path / "perf.data", program), tmp_path / "out"
    refused = hotfeed("convert", "--binary", program, "--binary", library, "-o", out, data, status=1)
    assert f"{program} is built for pseudo probes, and {library} for plain source lines" in refused.stderr
    result = hotfeed("convert", "--format", "text", "-o", out, data)
    left_out = re.search(r"(\S+) is left out: it needs another kind of profile", result.stderr)[1]
    assert "of ranges are in binaries that need another kind of profile" in result.stderr
    kept = library if left_out == str(program) else program
    assert out.read_text() == convert(tmp_path / "alone", kept, data).read_text()
