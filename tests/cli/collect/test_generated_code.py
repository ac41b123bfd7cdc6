"""Call stacks through code that was generated at run time, and so has no unwind rules."""

import collections
import os
import re

import pytest
from compiled import compile_program
from support import PROGRAMS, hotfeed

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 code is followed")
GENERATED = r"\[[^;]+\]"


@pytest.fixture(scope="module", name="program")
def fixture_program(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "generated"
    compile_program(path, "cc", "-O1", "-fomit-frame-pointer", PROGRAMS / "runtimes/generated.c")
    return path


def stacks_of(folder, *command, source="timer"):
    hotfeed("record", "-g", "--source", source, "-o", folder / "data", "--", *command)
    lines = hotfeed("flame", "--format", "folded", "--weight=samples", "-o", "-", folder / "data").stdout.splitlines()
    return collections.Counter({line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines})


@pytest.mark.parametrize(
    "shape, source",
    [*((shape, "timer") for shape in ("trampoline", "sized", "framed", "prologue", "handler")), ("trampoline", "software")],
)
def test_no_caller_is_left_out(program, tmp_path, shape, source):
    stacks = stacks_of(tmp_path, program, shape, source=source)
    below = {stack: count for stack, count in stacks.items() if re.search(rf";leaf\b|;{GENERATED}$", stack) and "outer" in stack}
    whole = rf"generated;_start;.*;main;outer;{GENERATED}(;inner;{GENERATED}.*)?"
    assert sum(below.values()) > 0.7 * stacks.total()
    assert [stack for stack in below if not re.fullmatch(whole, stack)] == []
    assert sum(count for stack, count in below.items() if ";inner;" in stack) > 0.7 * stacks.total()


def test_a_frame_that_cannot_be_confirmed_breaks_the_stack(program, tmp_path):
    in_leaf = [stack for stack in stacks_of(tmp_path, program, "opaque") if ";leaf" in stack]
    assert in_leaf and all("[broken stack]" in stack for stack in in_leaf)


def test_code_that_is_gone_before_it_is_read_hides_no_caller(program, tmp_path):
    """The software source unwinds a tenth of a second later."""
    in_leaf = [stack for stack in stacks_of(tmp_path, program, "briefly", "trampoline", source="software") if ";leaf" in stack]
    assert in_leaf and all("[broken stack]" in stack or ";outer;" in stack and ";inner;" in stack for stack in in_leaf)


def test_hotspot(tmp_path):
    """Without a compiled class, the JVM first runs javac, which is much interpreted and compiled code."""
    stacks = stacks_of(tmp_path, "java", "-XX:-UsePerfData", "-XX:+UseSerialGC", PROGRAMS / "runtimes/Work.java", 0.3)
    in_java = {stack: count for stack, count in stacks.items() if re.search(r"\[(anon|jit|unknown)", stack)}
    assert sum(in_java.values()) > 200
    assert sum(count for stack, count in in_java.items() if "[broken stack]" in stack) < 0.1 * sum(in_java.values())
