"""A profile follows edits to the source. clang is the judge: it must give the edited code the same weights."""

import os
import re
import shutil

import pytest
from support import HOTFEED, run

SOURCE = """\
#include <stddef.h>
#define KEEP __attribute__((noinline))
volatile unsigned sink;

static inline unsigned scramble(unsigned value)
{
    if (value % 16 == 3)
        sink = value;
    return value * 2654435761u >> 7;
}

KEEP static unsigned step(unsigned value,
                          const char *table)
{
    unsigned mixed = scramble(value);
    if (mixed % 8 == 0)
        sink = table[mixed % 3];
    /* first */
    if (mixed % 5 != 0)
        sink = mixed;
    /* second */
    for (unsigned i = 0; i < mixed % 4; i++)
        sink = i;
    return mixed + sink;
}

int main(int count, char **words)
{
    for (unsigned i = 0; i < 25000000u * (unsigned)count; i++)
        sink = step(i, words[0]);
    return 0;
}
"""
EDITS = {
    "lines": [("    /* first */\n", "    /* one */\n\n    /* more */\n"), ("#define KEEP", "\n\n#define KEEP")],
    "lines removed": [("    /* first */\n", "")],
    "rename": [("step(", "advance("), ("scramble(", "stir(")],
    "first parameter": [("step(unsigned", "step(const size_t hint, unsigned"), ("step(i,", "step(0, i,")],
    "last parameter": [("*table)", "*table, unsigned long)"), ("words[0])", "words[0], 1)")],
}


def flags(folder, *arguments, compiler="clang-19"):
    return run(HOTFEED, "flags", "--compiler", compiler, *arguments, cwd=folder)


def weights(folder, *arguments, compiler="clang-19"):
    """The profile's counts, as clang has put them on the code."""
    line = flags(folder, "--use", "app.prof", *arguments, compiler=compiler).stdout.split()
    code = run(compiler, "-O1", *line, "-w", "-S", "-emit-llvm", "-o", "-", "app.c", cwd=folder).stdout
    return sorted(re.findall(r'!\{!"(?:branch_weights|function_entry_count)".*', code))


def edit(folder, changes, name="app.c"):
    text = (folder / name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)


def profile(folder, source):
    (folder / "app.c").write_text(source)
    run("clang-19", "-O1", *flags(folder).stdout.split(), "app.c", "-o", "app", cwd=folder)
    run(HOTFEED, "profile", "--source", "timer", "--save-recording", "data", "-o", "app.prof", "--", "./app", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return profile(tmp_path_factory.mktemp("trained"), SOURCE)


@pytest.fixture
def checkout(trained, tmp_path):
    """Another copy of the tree, as a release build has. The first stays as it was."""
    return shutil.copytree(trained, tmp_path / "checkout")


def test_unchanged_source_is_left_alone(checkout):
    edit(checkout, [("#define KEEP", "\n#define KEEP"), ("    return mixed", "\treturn  mixed")])
    result = flags(checkout, "--use", "app.prof")
    assert result.stderr == "" and "app.prof " in result.stdout and not (checkout / "app.prof.edited").exists()


@pytest.mark.parametrize("name", EDITS)
def test_counts_follow(checkout, name):
    before = weights(checkout)
    edit(checkout, EDITS[name])
    assert "app.prof.edited follows the edits" in flags(checkout, "--use", "app.prof").stderr
    assert weights(checkout) == before
    assert weights(checkout, "--ignore-edits") != before


def test_counts_follow_in_an_amalgamation(tmp_path):
    before = weights(profile(tmp_path, SOURCE.replace("KEEP static", '#line 40 "gone/step.c"\nKEEP static')))
    edit(tmp_path, EDITS["lines"])
    assert weights(tmp_path) == before != weights(tmp_path, "--ignore-edits")


@pytest.mark.parametrize("old, new, at", [
    ("f()", "f(bool b = true)", ""),
    ("f(pair<int, int> a, void (*b)(), S c)", "f(pair<int, int> a, void (*b)(), std::size_t n, S c)", ""),
    ("f(S a, const S &b)", "f(double x, S a, unsigned y, const S &b)", "template <class T> "),
])
def test_new_names_are_the_compilers(tmp_path, old, new, at):
    def source(declaration, count):
        call = "f<long>" if at else "f"
        return ("#include <cstddef>\ntemplate <class A, class B> struct pair {};\nstruct S { int x; };\nvolatile int sink;\n"
                f"struct C {{\n{at}__attribute__((noinline)) int {declaration} const\n{{\n    sink = 1;\n    sink = 2;\n"
                f"    return sink;\n}}\n}};\nint main() {{ for (int i = 0; i < 30000000; i++) C().{call}({', '.join(['{}'] * count)}); }}\n")

    def count(declaration):
        return 0 if "()" == declaration[1:] else declaration.replace("int, int", "").count(",") + 1

    def name():
        return re.search(r"_ZNK1C1f\w+", run("nm", tmp_path / "app").stdout)[0]

    def build(declaration):
        (tmp_path / "app.cpp").write_text(source(declaration, count(declaration)))
        run("clang++-19", "-O1", *flags(tmp_path).stdout.split(), "app.cpp", "-o", "app", cwd=tmp_path)

    build(old)
    run(HOTFEED, "profile", "--source", "timer", "-o", "app.prof", "--", "./app", cwd=tmp_path)
    old_name = name()
    build(new)
    flags(tmp_path, "--use", "app.prof")
    text = run("llvm-profdata-19", "merge", "--sample", "--text", tmp_path / "app.prof.edited").stdout
    assert f"\n{name()}:" in "\n" + text and f"{old_name}:" not in text


def test_what_cannot_be_followed_is_told(checkout):
    edit(checkout, [("*table)", "*table, struct options *options)")])
    result = flags(checkout, "--use", "app.prof")
    assert "1 function of app.prof changed too much to follow" in result.stderr and "app.prof " in result.stdout


def test_source_map(checkout, trained, tmp_path):
    edit(checkout, EDITS["rename"])
    assert flags(tmp_path, "--use", checkout / "app.prof").stderr == ""
    assert "2 functions changed" in flags(tmp_path, "--use", checkout / "app.prof", f"--source-map={trained}={checkout}").stderr
    run(HOTFEED, "flags", "--compiler", "clang-19", "--source-map", "old", status=2)


def test_an_output_that_cannot_be_written_is_a_warning(checkout):
    edit(checkout, EDITS["rename"])
    (checkout / "app.prof.edited").mkdir()
    result = flags(checkout, "--use", "app.prof")
    assert "cannot follow edits" in result.stderr and "app.prof " in result.stdout


def test_source_that_is_newer_than_the_binary_is_not_marked(tmp_path):
    profile(tmp_path, SOURCE)
    later = (tmp_path / "app").stat().st_mtime + 5
    os.utime(tmp_path / "app.c", (later, later))
    run(HOTFEED, "convert", "data", "-o", "app.prof", cwd=tmp_path)
    assert b"app.c" not in (tmp_path / "app.prof").read_bytes()


@pytest.mark.parametrize("version", [14, 19, 22])
def test_llvm_skips_the_marks(trained, checkout, version):
    assert b"app.c" in (checkout / "app.prof").read_bytes()
    marked = weights(checkout, compiler=f"clang-{version}")
    run(HOTFEED, "merge", "-o", checkout / "app.prof", trained / "app.prof")
    assert b"app.c" not in (checkout / "app.prof").read_bytes()
    assert marked and weights(checkout, compiler=f"clang-{version}") == marked


@pytest.mark.parametrize("version", [14, 19, 22])
def test_no_flag_helps_without_a_profile(checkout, version):
    compiler = f"clang-{version}"
    release = [flag for flag in flags(checkout, "--use", "app.prof", compiler=compiler).stdout.split() if "sample-use" not in flag]
    training = flags(checkout, compiler=compiler).stdout.split()
    assert release != training
    code = [run(compiler, "-O2", *line, "-S", "-o", "-", "app.c", cwd=checkout).stdout for line in (training, release)]
    assert code[0] == code[1]
