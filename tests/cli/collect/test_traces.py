"""Whole traces of the interpreter against single-stepping."""

import functools
import json
import platform
from pathlib import Path

import pytest
from compiled import compile_program
from support import PROGRAMS, TOOLS, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the interpreter is for x86-64")

INSTRUCTIONS = 12000
LOADER_UNKNOWNS = {"rdtsc"}  # the loader reads the clock, which the check leaves unknown
NO_AVX512 = "-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"
GLIBC_CHOICES = {"sse2": NO_AVX512 + ",-AVX2,-AVX,-FMA,-SSE4_2,-SSE4_1,-SSSE3", "avx2": NO_AVX512, "avx512vl": ""}


def require_cpu(feature):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {feature}")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def compiled(compiler, source, *flags):
        program = tmp_path_factory.mktemp("traces") / "program"
        compile_program(program, compiler, *flags, PROGRAMS / "traces" / source, "-lm", "-pthread", "-Wl,-z,lazy")
        return program

    return compiled


def check(*arguments, **environment):
    """The environment is nearly empty, since the loader takes many steps for each variable."""
    report = json.loads(run(TOOLS / "check_traces", *arguments, env=environment).stdout)
    assert report["wrong_paths"] == report["wrong_values"] == 0
    assert report["instructions"] >= INSTRUCTIONS
    return report


def assert_only_the_loader_ends_traces(report):
    early = report["unknown_sources"], report["ends"]["unsupported"]
    in_loader = sum(counts.get(name, 0) for counts in early for name in LOADER_UNKNOWNS)
    assert report["complete"] + in_loader == report["traces"], report


def check_complete(*command, **environment):
    report = check("-n", INSTRUCTIONS, *command, **environment)
    assert_only_the_loader_ends_traces(report)


@pytest.mark.parametrize("kind", ["integers", "text", "long", "loops", "threads"])
def test_plain_code(build, kind):
    check_complete(build("gcc", "kinds.c", "-O2"), kind)


@pytest.mark.parametrize("kind", ["strings", "floats"])
@pytest.mark.parametrize("feature", GLIBC_CHOICES)
def test_each_version_of_glibc_functions(build, kind, feature):
    require_cpu(feature)
    check_complete(build("gcc", "kinds.c", "-O2"), kind, GLIBC_TUNABLES=f"glibc.cpu.hwcaps={GLIBC_CHOICES[feature]}")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize(("level", "feature"), [("v2", "sse4_2"), ("v3", "avx2"), ("v4", "avx512vl")])
def test_vectorized_loops(build, compiler, level, feature):
    require_cpu(feature)
    check_complete(build(compiler, "kinds.c", "-O3", "-ffast-math", f"-march=x86-64-{level}"), "loops")


@pytest.mark.parametrize("feature", ["aes", "sha_ni"])
def test_instructions_that_run_natively(build, feature):
    require_cpu(feature)
    check_complete(build("gcc", "kinds.c", "-O2"), feature)


@pytest.mark.parametrize("kind", ["strings", "loops"])
def test_traces_that_start_without_vector_registers(build, kind):
    check("-s", "-n", INSTRUCTIONS, build("gcc", "kinds.c", "-O2"), kind)


def test_exceptions(build):
    check_complete(build("g++", "exceptions.cpp", "-O2"))


def test_a_whole_run_with_the_loader_and_lazy_binding(build):
    report = check("-c", build("gcc", "kinds.c", "-O2"), "floats", 2)
    assert_only_the_loader_ends_traces(report)
