"""A GCC that keeps one count for each line must still arrive at each branch's probability. Counts here are exact."""

import re

import pytest
from conda import conda_program
from oracle import trace
from support import PROGRAMS, hotfeed, hotfeed_json, run

SOURCE = PROGRAMS / "gcc_statements.c"


@pytest.mark.parametrize("release, version", [(11, 1), (12, 2)])
def test_gcc_gets_the_probability_of_each_branch(tmp_path, release, version):
    gcc = "gcc-12" if release == 12 else conda_program("gcc_impl_linux-64=11", "x86_64-conda-linux-gnu-gcc")
    app, data, profile, dump = (tmp_path / name for name in ("app", "app.data", "app.afdo", "afdo.txt"))
    run(gcc, "-O2", *hotfeed("flags", "--compiler", gcc).stdout.split(), SOURCE, "-o", app)
    trace(data, app)
    hotfeed("convert", "--format", "gcc", "--binary", app, "-o", profile, data)
    assert hotfeed_json("inspect", profile)["gcov_version"] == version
    run(gcc, "-O2", "-Werror", *hotfeed("flags", "--compiler", gcc, "--use", profile).stdout.split(),
        f"-fdump-ipa-afdo-lineno={dump}", "-c", SOURCE, "-o", tmp_path / "app.o")
    expected = {number: 1 / int(found[1]) for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if (found := re.search(r"taken 1/(\d+)", line))}
    first_tests = {}
    for line, percent in re.findall(r":(\d+):\d+\] if \(.*\n +goto <bb \d+>; \[([\d.]+)%\]", dump.read_text()):
        first_tests.setdefault(int(line), float(percent) / 100)
    assert len(expected) == 3
    assert {line: first_tests[line] for line in expected} == pytest.approx(expected, abs=0.01)


def test_a_static_wrapper_stays_small_enough_to_be_inlined(tmp_path):
    """GCC knows a static C++ function by no symbol, so the profile cannot make it inline one."""
    source, app, data, profile = (tmp_path / name for name in ("a.cpp", "app", "app.data", "app.afdo"))
    steps = "\n".join(f"    sink = value + {number};" for number in range(12))
    source.write_text(f"volatile unsigned sink;\ninline void large(unsigned value)\n{{\n{steps}\n}}\n"
                      "static void wrapper(unsigned value)\n{\n    large(value);\n}\n"
                      "int main()\n{\n    for (unsigned i = 0; i < 200; i++)\n        wrapper(i);\n    wrapper(sink);\n}\n")
    run("g++-12", "-O2", "-g", "-Wl,--build-id", source, "-o", app)
    hotfeed("convert", "--format", "gcc", "--binary", app, "-o", profile, trace(data, app))
    early = run("g++-12", "-O2", f"-fauto-profile={profile}", "-fdump-tree-einline-optimized=/dev/stdout", "-c", source,
                "-o", tmp_path / "a.o").stdout
    assert re.search(r"Inlining void wrapper\(unsigned int\)/\d+ into int main", early)
