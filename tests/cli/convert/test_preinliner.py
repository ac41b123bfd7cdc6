"""The pre-inliner against llvm-profgen-19's, on random call graphs, and each form of profile in the compilers."""

import random
import re

import oracle
import pytest
from support import hotfeed, run

pytestmark = oracle.needs_tracer

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
KINDS = {"lines": (), "probes": ("-fpseudo-probe-for-profiling",)}
FUNCTIONS = 24


def random_program(seed):
    """Calls of very different heat, with cycles, inlined callees, and callees too large for their callers' budget."""
    chance = random.Random(seed)
    lines = ["volatile unsigned sink;", *(f"unsigned f{n}(unsigned x, int fuel);" for n in range(FUNCTIONS))]
    for n in range(FUNCTIONS):
        lines.append(f"{chance.choice(['', '__attribute__((noinline))'])} unsigned f{n}(unsigned x, int fuel) {{")
        lines += ["  if (x == 12345) {", *(f"    sink += {k};" for k in range(chance.choice([1, 1, 5, 60]))), "  }"]
        lines += [f"  x = x * {chance.randrange(5, 1 << 20, 2)} + {n};", "  x ^= x >> 11;"]
        for _ in range(chance.choice([1, 2, 2, 3])):
            callee = chance.randrange(0 if chance.random() < 0.3 else n, FUNCTIONS)
            lines += [f"  if (fuel && !(x >> 3 & {chance.choice([0, 0, 1, 3, 31])}))", f"    x += f{callee}(x, fuel - 1);"]
        lines += ["  return x + sink;", "}"]
    calls = [f"    sink = f{n}(i * 7919, 5) & 1;" for n in range(8)]
    return "\n".join([*lines, "int main(void) {", "  for (unsigned i = 0; i < 12; i++) {", *calls, "  }", "}", ""])


def record(folder, source, *flags):
    (folder / "program.c").write_text(source)
    binary = oracle.build(folder / "program", folder / "program.c", *flags, *FRAME_POINTERS)
    return binary, oracle.trace(folder / "perf.data", binary, call_chains=True)


def convert(output, binary, data, *options):
    hotfeed("convert", "--context", "--binary", binary, "-o", output, *options, data)
    return output


@pytest.fixture(scope="module", params=[(kind, seed) for kind in KINDS for seed in (1, 2)], name="case")
def case_fixture(request, tmp_path_factory):
    kind, seed = request.param
    folder = tmp_path_factory.mktemp(kind)
    binary, data = record(folder, random_program(seed), *KINDS[kind])
    return binary, data, oracle.context_script(folder / "script", data, binary)


def test_raw_counts_give_the_same_text(case, tmp_path):
    binary, data, script = case
    reference = oracle.profgen(tmp_path / "reference", binary, script).read_text()
    assert re.search(r"^ {4,}!Attributes: [23]$", reference, re.MULTILINE)
    assert convert(tmp_path / "text", binary, data, "--raw-counts", "--format", "text").read_text() == reference
    assert oracle.profdata_text(convert(tmp_path / "binary", binary, data, "--raw-counts")) == reference


def test_cold_contexts_are_merged_alike(case, tmp_path):
    binary, data, script = case
    flat = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
    reference = oracle.profgen(tmp_path / "reference", binary, script, *flat).read_text()
    options = ("--raw-counts", "--format", "text", "--flat-contexts")
    assert convert(tmp_path / "all", binary, data, *options).read_text() != reference
    assert convert(tmp_path / "ours", binary, data, *options, "--merge-cold-contexts").read_text() == reference


SMALL_PROGRAM = """volatile unsigned sink;
__attribute__((noinline)) static void leaf(unsigned x) {
  if (x % 8 == 0)
    sink = x;
}
__attribute__((noinline)) void middle(unsigned x) {
  leaf(x);
  sink++;
}
int main(void) {
  for (unsigned i = 0; i < 400; i++)
    middle(i + sink);
}
"""
FORMS = [
    ("--format", "text"),
    ("--flat-contexts", "--format", "text"),
    ("--compress", "--partial"),
    ("--md5",),
    ("--flat-contexts", "--compress", "--md5"),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", [14, 19, 22])
def test_compilers_apply_each_form(version, kind, tmp_path):
    source, profile = tmp_path / "program.c", tmp_path / "profile"
    source.write_text(SMALL_PROGRAM)
    clang = (f"clang-{version}", "-O2", "-g", "-funique-internal-linkage-names", *KINDS[kind], *FRAME_POINTERS, source)
    run(*clang, "-o", tmp_path / "program")
    data = oracle.trace(tmp_path / "perf.data", tmp_path / "program", call_chains=True)
    for form in FORMS:
        if (version, form) == (14, ("--md5",)):
            continue  # clang 14 drops these nested profiles, also from llvm-profdata's files.
        convert(profile, tmp_path / "program", data, *form)
        ir = run(*clang, f"-fprofile-sample-use={profile}", "-Werror", "-S", "-emit-llvm", "-o", "-").stdout
        # The static function has a unique suffix, which MD5 names hide, and all its samples lie two calls deep.
        node = re.search(r"^define .*leaf.*__uniq.* !prof (!\d+)", ir, re.MULTILINE)[1]
        assert int(re.search(rf'^{node} = .*"function_entry_count", i64 (-?\d+)', ir, re.MULTILINE)[1]) > 100, form


CALLEE = """extern volatile unsigned sink;
void callee(unsigned x) {
  for (unsigned i = x % 4; i < 4; i++)
    sink = x;
}
void step(void) {
  sink++;
}
"""
CALLER = """volatile unsigned sink;
void callee(unsigned x), step(void);
int main(void) {
  for (unsigned i = 0; i < 400; i++) {
    callee(i);
    step();
  }
}
"""


def profile_of_units(folder, sources, *flags):
    """Its text is in the folder as `profile`."""
    for name, text in sources.items():
        (folder / name).write_text(text)
    units = [folder / name for name in sources if not name.endswith(".h")]
    run("clang-19", "-O2", "-g", *flags, *FRAME_POINTERS, *units, "-o", folder / "program")
    data = oracle.trace(folder / "perf.data", folder / "program", call_chains=True)
    return convert(folder / "profile", folder / "program", data, "--format", "text").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_callee_in_another_unit_keeps_its_counts(kind, tmp_path):
    profile_of_units(tmp_path, {"caller.c": CALLER, "callee.c": CALLEE}, *KINDS[kind])
    use = f"-fprofile-sample-use={tmp_path / 'profile'}"
    ir = run("clang-19", "-O2", "-g", *KINDS[kind], use, "-S", "-emit-llvm", "-o", "-", tmp_path / "callee.c").stdout
    node = re.search(r"^define .*@callee.* !prof (!\d+)", ir, re.MULTILINE)[1]
    assert int(re.search(rf'^{node} = .*"function_entry_count", i64 (-?\d+)', ir, re.MULTILINE)[1]) == pytest.approx(400, rel=0.05)


@pytest.mark.parametrize("lto", ["-flto=thin", "-flto"])
def test_lto_lets_contexts_cross_units(lto, tmp_path):
    sources = {"caller.c": CALLER, "callee.c": CALLEE.replace("void callee", "__attribute__((noinline)) void callee")}
    assert re.search(r"^ [\d.]+: callee:\d+$", profile_of_units(tmp_path, sources, lto, "-fuse-ld=lld"), re.MULTILINE)


def test_header_function_is_nested_in_any_unit(tmp_path):
    header = CALLEE.replace("void callee", "__attribute__((noinline)) inline void callee").replace("void step", "inline void step")
    sources = {"shared.h": header,
               "first.cpp": '#include "shared.h"\nvoid unused(unsigned x) { callee(x); }\n',  # its copy is the one kept
               "caller.cpp": '#include "shared.h"\n' + CALLER}  # fmt: skip
    assert re.search(r"^ [\d.]+: _Z6calleej:\d+$", profile_of_units(tmp_path, sources), re.MULTILINE)


def test_line_that_never_ran_is_cold_and_no_line_counts_twice(tmp_path):
    source = """volatile unsigned sink;
static void bump(unsigned x) { sink += x; }
__attribute__((noinline)) static void checked(unsigned x) {
  if (sink == 12345)
    sink = 7;
  bump(sink);
}
int main(void) {
  for (unsigned i = 0; i < 400; i++)
    checked(i);
}
"""
    text = profile_of_units(tmp_path, {"main.c": source})
    lines = re.search(r"^ [\d.]+: checked:\d+\n((?:  .*\n)+)", text, re.MULTILINE)[1]
    assert re.findall(r"^  ([123]): (\d+)$", lines, re.MULTILINE) == [("1", "400"), ("2", "0"), ("3", "400")]
