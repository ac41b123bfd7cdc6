"""clang turns hotfeed's profile into the branch weights that the program is known to have."""

import re
import shlex

import oracle
import pytest
from support import PROGRAMS, hotfeed, run

# How often each function of biased.c runs the first arm of its `if`.
BIASES = {"mostly": 0.9, "seldom": 0.1, "evenly": 0.5}


def flags(*options):
    return shlex.split(hotfeed("flags", "--compiler", "clang-19", *options).stdout)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return oracle.build(tmp_path_factory.mktemp("weights") / "biased", "biased.c", *flags(), compiler="clang-19")


def biases_in_ir(profile):
    """The weight of the branch to each function's first arm, as a share, in the optimized IR."""
    options = ["-O2", "-S", "-emit-llvm", "-fno-discard-value-names", "-Werror", *flags("--use", profile)]
    ir = run("clang-19", *options, PROGRAMS / "biased.c", "-o", "-").stdout
    biases = {}
    for function in BIASES:
        body = re.search(rf"^define [^\n]*@{function}\(.*?^}}", ir, re.MULTILINE | re.DOTALL)[0]
        *labels, node = re.search(r"br i1 \S+, label %(\S+), label %(\S+),.* !prof (!\d+)", body).groups()
        weights = re.search(rf'^{node} = !{{!"branch_weights", i32 (\d+), i32 (\d+)}}', ir, re.MULTILINE).groups()
        biases[function] = int(weights[labels.index("if.then")]) / sum(map(int, weights))
    return biases


@oracle.needs_tracer
@pytest.mark.parametrize("form", ["extbinary", "text"])
def test_exact_stacks_give_the_exact_weights(program, tmp_path, form):
    data = oracle.trace(tmp_path / "perf.data", program, 20)
    hotfeed("convert", "--format", form, "-o", tmp_path / "profile", data)
    assert biases_in_ir(tmp_path / "profile") == pytest.approx(BIASES, abs=0.01)


def test_timer_samples_give_the_right_direction(program, tmp_path):
    hotfeed("profile", "--source", "timer", "-o", tmp_path / "profile", "--", program, 2_000_000)
    biases = biases_in_ir(tmp_path / "profile")
    assert biases["mostly"] > 0.6
    assert biases["seldom"] < 0.4
    assert biases["seldom"] < biases["evenly"] < biases["mostly"]
