"""A GCC profile follows edits to the source. GCC is the judge: it must give the edited code the same counts."""

import json
import os
import re
from pathlib import Path

import pytest
from conda import conda_program
from oracle import trace
from support import HOTFEED, run

MAIN = """\
volatile unsigned sink;
void other(unsigned value);

static inline void scramble(unsigned value)
{
    /* inner */
    if (value % 16 == 3)
        sink = value;
    sink = 1;
}

__attribute__((noinline)) static void step(unsigned value)
{
    scramble(value);
    /* first */
    if (value % 8 == 0)
        sink = 2;
    else
        other(value);
    if (value % 5 != 0)
        sink = 3;
    sink = 4;
}

int main()
{
    for (unsigned i = sink; i < 80; i++)
        step(i);
    return 0;
}
"""
OTHER = """\
extern volatile unsigned sink;

__attribute__((noinline)) static void step(unsigned value)
{
    /* first */
    if (value == 1)
        sink = 5;
    sink = 6;
}

void other(unsigned value)
{
    if (value % 16 == 1)
        step(value);
    sink = 7;
}
"""
PACKAGES = {11: "gcc_impl_linux-64=11", 16: "gxx_impl_linux-64=16.2"}


def flags(folder, gcc, *arguments):
    return run(HOTFEED, "flags", "--compiler", gcc, *arguments, cwd=folder).stdout.split()


def counts_in(dump):
    return re.findall(r"<bb \d+> \[count: (\d+)\]", dump.read_text())


def counts(folder, gcc, source, *arguments):
    run(gcc, "-O2", "-Werror", *flags(folder, gcc, "--use", "app.afdo", *arguments), "-fdump-ipa-afdo=dump", "-c", source, cwd=folder)
    return counts_in(folder / "dump")


def train(folder, gcc, *sources):
    for name, text in zip(sources, (MAIN, OTHER)):
        (folder / name).write_text(text)
    run(gcc, "-O2", *flags(folder, gcc), "-c", *sources, cwd=folder)
    run("gcc-12", "-Wl,--build-id", "main.o", "other.o", "-o", "app", cwd=folder)
    run(HOTFEED, "convert", "--format", "gcc", "-o", "app.afdo", trace(folder / "data", folder / "app"), cwd=folder)


def edit(path):
    text = path.read_text().replace("/* first */", "/* one\n     * two\n     */").replace("    /* inner */\n", "")
    path.write_text("\n\n" + text.replace("step(", "advance("))


@pytest.mark.parametrize("release, extension", [(11, "c"), (12, "c"), (12, "cpp"), (16, "c")])
def test_counts_follow(tmp_path, release, extension):
    gcc = "gcc-12" if release == 12 else conda_program(PACKAGES[release], "x86_64-conda-linux-gnu-gcc")
    main, other = f"main.{extension}", f"other.{extension}"
    train(tmp_path, gcc, main, other)
    # Before 16, only the hotter of two static functions gets its counts from these flags.
    sources = [main, other] if release == 16 else [main]
    before = [counts(tmp_path, gcc, source) for source in sources]
    assert len(set(before[0])) > 3 and not (tmp_path / "app.afdo.edited").exists()
    for source in (main, other):
        edit(tmp_path / source)
    for source, expected in zip(sources, before):
        assert counts(tmp_path, gcc, source) == expected != counts(tmp_path, gcc, source, "--ignore-edits")


def test_check_follows(tmp_path):
    train(tmp_path, "gcc-12", "main.c", "other.c")

    def applied(*options):
        return json.loads(run(HOTFEED, "check", "app.afdo", "--binary", "app", "--json", *options, cwd=tmp_path).stdout)["applied"]

    (tmp_path / "main.c").write_text(MAIN + "/* In an unedited file, check excuses lines that have no code. */\n")
    before = applied()
    edit(tmp_path / "main.c")
    run("gcc-12", "-O2", *flags(tmp_path, "gcc-12"), "main.c", "other.c", "-o", "app", cwd=tmp_path)
    assert applied("--follow-edits") == before > 0.9 and applied() < 0.5


def test_cmake_follows_edits_before_each_build(tmp_path):
    train(tmp_path, "gcc-12", "main.c", "other.c")
    (tmp_path / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(hotfeed REQUIRED)\n"
                                             "add_executable(app main.c other.c)\nhotfeed_optimize(app)\n")
    tree = tmp_path / "tree"
    run("cmake", "-S", tmp_path, "-B", tree, "-GNinja", f"-Dhotfeed_DIR={Path(HOTFEED).parent}", "-DCMAKE_C_COMPILER=gcc-12",
        "-DCMAKE_C_COMPILER_WORKS=ON", "-DCMAKE_C_FLAGS=-O2 -fdump-ipa-afdo", "-DHOTFEED_PROFILE_app=app.afdo")

    def built_counts():
        run("cmake", "--build", tree, env={**os.environ, "CCACHE_DISABLE": "1"})
        (dump,) = tree.glob("**/main.c*.afdo")
        return counts_in(dump), "advance" in dump.read_text()

    before, _ = built_counts()
    edit(tmp_path / "main.c")
    assert len(set(before)) > 3 and built_counts() == (before, True)
