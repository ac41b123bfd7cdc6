"""Call stacks without frame pointers: ours as perf reads them, and perf's as we read them."""

import collections
import os
import re

import perf_data as pd
import pytest
from compiled import compile_program
from support import PROGRAMS, hotfeed, run

SOURCES = ["timer", *(["software"] if os.uname().machine == "x86_64" else [])]
CALL_STACK = 1 << 11 | 1


def build(path, *flags, compiler="cc"):
    compile_program(path, compiler, "-O2", "-fomit-frame-pointer", "-pthread", "-Wl,--build-id", *flags, PROGRAMS / "stacks.c")
    return path


@pytest.fixture(scope="module", name="program")
def fixture_program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("stacks") / "program")


@pytest.fixture(name="data")
def fixture_data(tmp_path):
    return tmp_path / "perf.data"


def record(data, source, *command):
    often = ["--overhead", "20"] if source == "software" else []
    return hotfeed("record", "-g", "--source", source, *often, "-o", data, "--", *command).stderr


def stacks_by_perf(data):
    """Each is a text of names, root first."""
    text = run("perf", "script", "-i", data, "-F", "ip,sym", "--no-inline", "--max-stack", 4096).stdout
    blocks = [block.splitlines() for block in text.strip().split("\n\n")]
    return [";".join(line.split()[-1].split(".")[0] for line in reversed(block) if line.strip()) for block in blocks]


def folded(data, *options):
    lines = hotfeed("flame", "--format", "folded", "--weight=samples", "-o", "-", *options, data).stdout.splitlines()
    return collections.Counter({line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines})


def assert_all_in_leaf(stacks, pattern):
    in_leaf = [stack for stack in stacks if stack.endswith("leaf")]
    assert in_leaf and [stack for stack in in_leaf if not re.search(pattern, stack)] == []


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "mode, pattern",
    [
        ("deep", r"^_start;.*;main;(recurse;){301}leaf$"),
        ("aligned", r"^_start;.*;main;with_frame_of;leaf$"),
        ("signal", r"^_start;.*;main;.+;handler;leaf$"),
        ("thread", r"^[^;]+;[^;]+;in_thread;leaf$"),
        ("fork", r"^_start;.*;main;recurse;recurse;leaf$"),
    ],
)
def test_whole_stacks(program, data, source, mode, pattern):
    record(data, source, program, mode)
    assert_all_in_leaf(stacks_by_perf(data), pattern)
    assert "_USER" not in re.sub(r"branch_sample_type.*", "", run("perf", "evlist", "-v", "-i", data).stdout)


@pytest.mark.parametrize("source", SOURCES)
def test_through_the_vdso_and_a_plt_without_rules(tmp_path, data, source):
    record(data, source, build(tmp_path / "program", "-fuse-ld=lld", compiler="clang-19"), "clock")
    stacks = [stack for stack in stacks_by_perf(data) if "_dl_" not in stack]
    assert sum(";main;read_clocks" in stack for stack in stacks) >= 0.97 * len(stacks) > 0


@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-g"])
def test_without_eh_frame(tmp_path, data, flag):
    """By frame pointers, or by .debug_frame."""
    record(data, "timer", build(tmp_path / "program", "-O0", "-fno-asynchronous-unwind-tables", flag))
    assert_all_in_leaf(stacks_by_perf(data), r"^_start;.*;main;recurse;recurse;leaf$")


@pytest.mark.parametrize("source", SOURCES)
def test_broken_stacks_are_marked_and_counted(program, data, source):
    summary = record(data, source, program, "huge")
    assert float(re.search(r"broken call stacks: [\d,]+ \(([\d.]+)%", summary)[1]) > 80
    assert_all_in_leaf(folded(data), r"broken.*with_frame_of")


def test_frame_pointers_reach_beyond_the_copy(tmp_path, data):
    record(data, "timer", build(tmp_path / "program", "-fno-omit-frame-pointer", "-O0"), "huge")
    assert_all_in_leaf(stacks_by_perf(data), r"main;with_frame_of;leaf$")


def test_untouched_stack_pages_break_only_the_first_stacks(program, data):
    record(data, "timer", program, "sparse")
    assert any(stack.endswith("main;with_sparse_frame;leaf") for stack in stacks_by_perf(data))


def test_stack_size(program, data):
    summary = hotfeed("record", "-g", "--stack-size", 1, "-o", data, "--", program, "deep").stderr
    assert float(re.search(r"broken call stacks: [\d,]+ \(([\d.]+)%", summary)[1]) > 80
    assert "needs -g" in hotfeed("record", "--stack-size", 1, "-o", data, "true", status=2).stderr


def test_kernel_frames(program, data):
    if run("perf", "record", "-e", "cpu-clock:k", "-o", data, "true", status=None).returncode:
        pytest.skip("this user may not sample the kernel")
    record(data, "timer", program, "kernel")
    assert any(re.search(r";main;enter_kernel;.*syscall", stack) for stack in stacks_by_perf(data))


def test_reads_perfs_dwarf_call_graphs(tmp_path, data):
    program = build(tmp_path / "program")
    run("perf", "record", "-N", "--call-graph", "dwarf", "-e", "cpu-clock:u", "-F", 499, "-o", data, program, "signal")
    stacks = folded(data)
    assert_all_in_leaf(stacks, r"_start;.*;main;.+;handler;leaf$")
    assert not any("broken" in stack for stack in stacks if stack.endswith("leaf"))
    moved = tmp_path / "moved"
    moved.mkdir()
    assert folded(data, "--binary", program.rename(moved / "program")) == stacks


def synthetic(program, event):
    addresses = {line.split()[-1].split(".")[0]: 0x10000 + int(line.split()[0], 16) + 4
                 for line in run("nm", "--defined-only", program).stdout.splitlines() if line.split()[1] in "tT"}
    data = pd.PerfData(event)
    data.mmap(7, 0x10000, 0x10000, program)
    return data, addresses


def test_reads_lbr_call_stacks(program, data):
    made, at = synthetic(program, pd.Event(branches=True, chains=True, branch_filter=CALL_STACK))
    made.sample(7, at["leaf"], [(at["handler"], at["leaf"]), (at["main"], at["handler"])])
    made.sample(7, at["leaf"], [(at["recurse"], at["leaf"])] + 31 * [(at["recurse"], at["recurse"])])
    stacks = folded(made.write(data))
    assert sorted(("broken" in stack, stack.count("recurse"), stack.endswith("main;handler;leaf")) for stack in stacks) == [
        (False, 0, True),
        (True, 32, False),
    ]


@pytest.mark.parametrize(
    "kind, precise, misc, believed",
    [(pd.HARDWARE, 0, 0, True), (pd.SOFTWARE, 3, 0, True), (pd.HARDWARE, 2, 0, False), (11, 0, 1 << 14, False)],
)
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the registers are those of x86-64")
def test_a_precise_samples_stack_counts_only_if_it_unwinds_whole(program, data, kind, precise, misc, believed):
    """At a function's entry, the top word is taken for the return address. The last case is IBS by name."""
    registers = 1 << 7 | 1 << 8  # the stack pointer and the program counter
    event = pd.Event(type=kind, precise=precise, chains=True, more_fields=pd.REGS_USER | pd.STACK_USER, user_registers=registers)
    made, at = synthetic(program, event)
    for function, top in ("leaf", at["main"]), ("recurse", at["_start"]):
        entry = at[function] - 4
        made.sample(7, entry, tail=pd.words(2, 0x7000, entry, 8, top, 8))
        made.records[-1] = pd.record(9, made.records[-1][8:], pd.USER | misc)
    stacks = {stack.rsplit(";", 1)[1].split(".")[0]: stack for stack in folded(made.write(data))}
    assert "broken" in stacks["leaf"]
    assert ("main" in stacks["leaf"]) == believed
    assert "_start;recurse" in stacks["recurse"] and "broken" not in stacks["recurse"]


def test_reads_frame_pointer_chains(program, data):
    made, at = synthetic(program, pd.Event(chains=True))
    made.sample(7, at["leaf"], chain=[pd.CONTEXT_USER, at["leaf"], at["main"]])
    made.sample(7, at["handler"], chain=[pd.CONTEXT_USER, at["handler"], 0xDEAD0000])
    made.sample(7, at["recurse"], chain=[pd.CONTEXT_USER, *127 * [at["recurse"]]])
    verdicts = {stack.rsplit(";", 1)[1].split(".")[0]: "broken" in stack for stack in folded(made.write(data))}
    assert verdicts == {"leaf": False, "handler": True, "recurse": True}
