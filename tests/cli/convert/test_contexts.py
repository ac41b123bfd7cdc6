"""Context-sensitive profiles, against llvm-profgen-19 on the same recordings, and against what the source says."""

import collections
import re

import oracle
import pytest
from perf_data import Event, PerfData, words
from support import PROGRAMS, hotfeed, run

pytestmark = oracle.needs_tracer

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
PROBES = "-fpseudo-probe-for-profiling"
FLAT = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
BUILDS = {
    "lines": ("contexts.c", "-fno-pie", "-no-pie"),
    "probes": ("contexts.c", PROBES),
    "lines-classes": ("classes.cpp",),
    "probes-classes": ("classes.cpp", PROBES),
    "flow-sensitive": ("control_flow.c", "-mllvm", "-enable-fs-discriminator"),
}
Case = collections.namedtuple("Case", "binary data script")


@pytest.fixture(scope="module", name="case_of")
def case_fixture(tmp_path_factory):
    cases = {}

    def case_of(name):
        if name not in cases:
            folder = tmp_path_factory.mktemp(name)
            binary = oracle.build(folder / "program", *BUILDS[name], *FRAME_POINTERS)
            stride = 7 if BUILDS[name][0] == "contexts.c" else None
            data = oracle.trace(folder / "perf.data", binary, stride=stride, call_chains=True)
            cases[name] = Case(binary, data, oracle.context_script(folder / "script", data, binary))
        return cases[name]

    return case_of


def convert(output, case, *options, **more):
    return hotfeed("convert", "--context", "--binary", case.binary, "-o", output, *options, case.data, **more)


def flat_text(folder, case, *options):
    convert(folder / "flat", case, "--flat-contexts", "--format", "text", *options)
    return (folder / "flat").read_text()


def contexts(text):
    """The totals by context, without call sites and unique suffixes."""
    totals = collections.Counter()
    for context, total in re.findall(r"^\[(.*)\]:(\d+):\d+$", text, re.MULTILINE):
        totals[re.sub(r":[\d.]+|_ZL\d+|(j|PKvS0_)\.__uniq\.\d+", "", context)] += int(total)
    return totals


@pytest.mark.parametrize("name", BUILDS)
def test_flat_contexts_agree(name, case_of, tmp_path):
    case = case_of(name)
    flat_text(tmp_path, case, "--raw-counts")
    reference = oracle.profgen(tmp_path / "reference", case.binary, case.script, *FLAT, "--csprof-merge-cold-context=0")
    assert " @ " in reference.read_text()
    assert oracle.overlap(reference, tmp_path / "flat") >= 99.5


@pytest.mark.parametrize("name", BUILDS)
def test_nested_contexts_agree(name, case_of, tmp_path):
    case = case_of(name)
    convert(tmp_path / "ours", case, "--raw-counts", "--format", "text")
    reference = oracle.profgen(tmp_path / "reference", case.binary, case.script)
    assert oracle.overlap(reference, tmp_path / "ours") >= 99.5


@pytest.mark.parametrize("options", [(), ("--flat-contexts",)])
@pytest.mark.parametrize("name", ["lines", "probes"])
def test_clang_applies_it(name, options, case_of, tmp_path):
    convert(tmp_path / "profile", case_of(name), *options)
    flags = hotfeed("flags", "--compiler", "clang-19", "--use", tmp_path / "profile").stdout.split()
    source = PROGRAMS / "contexts.c"
    ir = run("clang-19", "-O2", "-Werror", *flags, "-S", "-emit-llvm", "-o", "-", source).stdout
    assert max(map(int, re.findall(r'"function_entry_count", i64 (\d+)', ir))) > 100


@pytest.mark.parametrize("name", ["lines", "probes"])
def test_each_kind_of_call(name, case_of, tmp_path):
    text = flat_text(tmp_path, case_of(name))
    totals = contexts(text)
    assert totals["main @ busy_caller @ shared_leaf"] > 2 * totals["main @ idle_caller @ shared_leaf"] > 0
    assert totals["main @ busy_caller @ outer_inlined @ inner_inlined @ shared_leaf"]
    assert totals["main @ tree @ tree @ shared_leaf"]
    # The recursion goes 80 deep, beyond the end of the call chain.
    assert max(context.count("pong") for context, total in totals.items() if total) <= 2
    assert any(context.startswith(("ping @", "pong @")) for context in totals)
    # The C library is no part of a context.
    assert totals["compare @ shared_leaf"]
    assert not [context for context in totals if "@ compare" in context]
    if name == "probes":
        assert totals["main @ tail_start @ tail_middle @ tail_end @ shared_leaf"]
        assert not totals["main @ tail_fork @ tail_end"]
    assert totals["main @ tail_end"]


def test_inlined_tls_wrapper_is_no_function(case_of, tmp_path):
    case = case_of("probes-classes")
    assert b"_ZTW10per_thread" in case.binary.read_bytes()
    assert "_ZTW10per_thread" not in flat_text(tmp_path, case)


def test_inputs_add_up_exactly(case_of, tmp_path):
    case = case_of("probes")
    once = contexts(flat_text(tmp_path, case))
    assert contexts(flat_text(tmp_path, case, case.data)) == once + once


def test_perf_script_text_gives_the_same(case_of, tmp_path):
    case = case_of("lines")
    script = oracle.perf_script(tmp_path / "script", case.data, "pid,ip,dso,brstack")
    assert flat_text(tmp_path, case._replace(data=script)) == flat_text(tmp_path, case)


def hand_made(folder, binary, samples):
    """Samples are (chain, branches), in a program that runs at its link-time addresses."""
    data = PerfData(Event(branches=True, chains=True))
    data.mmap(7, 0x400000, 0x10000, str(binary))
    for chain, branches in samples:
        data.sample(7, branches[0][1], branches, chain)
    data.write(folder / "made.data")
    return Case(binary, folder / "made.data", None)


def addresses_in(binary, function):
    listing = run("llvm-objdump-19", f"--disassemble-symbols={function}", "--no-show-raw-insn", binary).stdout
    return [int(address, 16) for address in re.findall(r"^ +(\w+):(?!.*nop)", listing, re.MULTILINE)]


def test_drops_are_counted(case_of, tmp_path):
    binary = case_of("lines").binary
    leaf, tree = addresses_in(binary, "shared_leaf"), addresses_in(binary, "tree")
    stack = [(leaf[3], leaf[4]), (leaf[4], leaf[2])]
    good, backwards = ([leaf[4]], stack), ([leaf[4]], [stack[0], (leaf[3], leaf[5])])
    lost = [([], stack)] + [([leaf[1]], stack), ([leaf[-1]], stack)] + [([tree[4]], stack)] * 3
    report = convert(tmp_path / "out", hand_made(tmp_path, binary, lost + [backwards] * 4 + [good] * 90), "--raw-counts").stderr
    assert "dropped: 1.0% of samples (1) in program have no call chain" in report
    assert "dropped: 2.0% of samples (2) in program fell in a prologue or an epilogue" in report
    assert "dropped: 3.0% of samples (3) in program have a call chain and a branch stack that end in diff" in report
    assert "4.0% of samples (4) in program have a gap in the branch stack" in report

    report = convert(tmp_path / "none", hand_made(tmp_path, binary, lost), "--raw-counts", status=1).stderr
    assert "has a usable call chain" in report and "50.0% of samples have a call chain and" in report
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("event", "message"),
    [(Event(branches=True), "needs call chains"), (Event(chains=True), "needs branch stacks")],
)
def test_recording_lacks_a_half(event, message, case_of, tmp_path):
    binary = case_of("lines").binary
    leaf = addresses_in(binary, "shared_leaf")
    data = PerfData(event)
    data.mmap(7, 0x400000, 0x10000, str(binary))
    data.sample(7, leaf[4], [(leaf[3], leaf[4]), (leaf[4], leaf[2])], [leaf[4]])
    data.write(tmp_path / "perf.data")
    assert message in convert(tmp_path / "out", Case(binary, tmp_path / "perf.data", None), status=1).stderr


CALLS = {
    "main": {"busy_caller", "idle_caller", "tree", "ping", "tail_start", "tail_fork", "sort"},
    "busy_caller": {"shared_leaf", "outer_inlined"},
    "outer_inlined": {"inner_inlined"},
    "tree": {"tree", "shared_leaf"},
    "ping": {"pong", "shared_leaf"},
    "pong": {"ping"},
    "tail_start": {"tail_middle"},
    "tail_middle": {"tail_end"},
    "tail_fork": {"tail_middle", "tail_end"},
    **dict.fromkeys(["idle_caller", "inner_inlined", "tail_end", "compare"], {"shared_leaf"}),
}


def impossible_calls(totals):
    """Those that the source of contexts.c lacks, but for the gap that tail_fork leaves."""
    calls = {call for context in totals for call in zip(context.split(" @ "), context.split(" @ ")[1:])}
    gaps = {("main", "tail_middle"), ("main", "tail_end"), ("main", "atoi")}
    return {(caller, callee) for caller, callee in calls - gaps if callee not in CALLS.get(caller, ())}


def entries(text):
    """The head counts by context."""
    return contexts(re.sub(r"^(\[.*\]):\d+:(\d+)$", r"\1:\2:0", text, flags=re.MULTILINE))


def entries_of(function, heads):
    return sum(count for context, count in heads.items() if context.split(" @ ")[-1] == function)


@pytest.mark.parametrize("flags", [FRAME_POINTERS, ("-fomit-frame-pointer",)], ids=["with", "without"])
def test_chains_by_frame_pointers_lose_no_sample_and_invent_no_call(flags, tmp_path):
    binary = oracle.build(tmp_path / "program", "contexts.c", PROBES, *flags)
    case = Case(binary, oracle.trace(tmp_path / "perf.data", binary, depth=8, call_chains=True), None)
    report = convert(tmp_path / "flat", case, "--flat-contexts", "--format", "text").stderr
    heads = entries((tmp_path / "flat").read_text())
    assert not impossible_calls(heads)
    # Each of the 12 rounds calls these once, and a third of them once more. tree(5) makes 15 calls.
    assert [entries_of(name, heads) for name in ("busy_caller", "idle_caller", "tree")] == [16, 16, 12 * 15]
    if flags == FRAME_POINTERS:
        assert heads["main @ busy_caller"] == heads["main @ idle_caller"] == heads["main @ idle_caller @ shared_leaf"] == 16
    else:
        assert "lack outer callers" in report and heads["idle_caller @ shared_leaf"] + heads["main @ idle_caller @ shared_leaf"]


@pytest.fixture(scope="module", name="frameless")
def frameless_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameless")
    return oracle.build(folder / "program", "contexts.c", PROBES, "-fomit-frame-pointer", "-fno-pie", "-no-pie")


def test_copied_stack_is_unwound_at_each_instruction(frameless, tmp_path):
    """As from `perf record -b --call-graph dwarf`. Only the copy tells that main's indirect call is open."""
    listing = run("llvm-objdump-19", "--disassemble-symbols=main,idle_caller", "--no-show-raw-insn", frameless).stdout
    return_address = int(re.search(r"callq\s+\*.*\n +(\w+):", listing[listing.index("<main>:") :])[1], 16)
    body = listing[listing.index("<idle_caller>:") :].split("retq")[0] + "retq"
    code = [(int(address, 16), name) for address, name in re.findall(r"^ +(\w+):\s+(\w+)", body, re.MULTILINE)]
    assert {"pushq", "popq"} <= {name for _, name in code} and "%rsp" not in body
    data = PerfData(Event(branches=True, chains=True, more_fields=3 << 12, user_registers=0b111 << 6))  # bp, sp and ip
    data.mmap(7, 0x400000, 0x10000, str(frameless))
    entry, call, pushed = code[0][0], next(address for address, name in code if name == "callq"), 0
    for address, name in code:
        stack = words(*[0] * pushed, return_address)
        state = words(2, 0, 0x7FF000, address, len(stack)) + stack + words(len(stack))
        data.sample(7, address, [(call, entry), (code[-2][0], entry)], tail=state)
        pushed += {"pushq": 1, "popq": -1}.get(name, 0)
    data.write(tmp_path / "perf.data")
    heads = entries(flat_text(tmp_path, Case(frameless, tmp_path / "perf.data", None)))
    assert +heads == {"main @ idle_caller": len(code)}


def test_live_contexts_need_no_frame_pointers(frameless, tmp_path):
    options = ("--source", "software", "--overhead", "30", "--flat-contexts", "--format", "text", "-o", tmp_path / "flat")
    report = hotfeed("profile", "--context", *options, "--", frameless, "600000").stderr
    assert "prologue" not in report and "lack outer callers" not in report
    heads = +entries((tmp_path / "flat").read_text())
    assert not impossible_calls(heads)
    assert {context.split(" @ ")[0] for context in heads} == {"main", "compare"}
    assert heads["main @ busy_caller @ shared_leaf"] == pytest.approx(heads["main @ idle_caller @ shared_leaf"], rel=0.2)


@pytest.mark.parametrize("name", ["lines", "probes"])
def test_nesting_stops_at_recursion_and_keeps_tail_callers(name, case_of, tmp_path):
    convert(tmp_path / "nested", case_of(name), "--format", "text")
    nests, path = set(), []
    for indent, function in re.findall(r"^( *)(?:[\d.]+: )?(?:_ZL\d+)?([a-z_]+?)(?:(?:j|PKvS0_)\.__uniq\.\d+)?:\d+(?::\d+)?$", (tmp_path / "nested").read_text(), re.MULTILINE):
        path[len(indent) :] = [function]
        nests.add(" @ ".join(path))
    assert any(nest.endswith("tail_start @ tail_middle @ tail_end") for nest in nests)
    assert all(callee in CALLS[caller] - {caller} for nest in nests for caller, callee in zip(nest.split(" @ "), nest.split(" @ ")[1:]))


@pytest.mark.parametrize(
    "words",
    [
        ("convert", "--flat-contexts", "perf.data"),
        ("convert", "--context", "--format", "gcc", "perf.data"),
        ("profile", "--context", "--source", "timer", "true"),
    ],
)
def test_wrong_usage(words, tmp_path):
    assert "--context" in hotfeed(words[0], "-o", tmp_path / "out", *words[1:], status=2).stderr


def test_profile_fails_before_a_run_without_branch_stacks(tmp_path):
    words = ("profile", "--context", "-e", "cpu-clock", "-o", tmp_path / "out", "--", "touch", tmp_path / "ran")
    assert "--context needs branch stacks" in hotfeed(*words, status=125).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["lines", "probes"])
def test_live_software_recording(name, case_of, tmp_path):
    binary, data = case_of(name).binary, tmp_path / "perf.data"
    recording = ("--source", "software", "--overhead", "30", "--max-pause", "20", "--save-recording", data)
    output = ("--raw-counts", "--format", "text", "-o", tmp_path / "ours")
    hotfeed("profile", "--context", *recording, *output, "--", binary, "600000")
    for options in ([], ["--raw-counts"]):
        totals = contexts(flat_text(tmp_path, Case(binary, data, None), *options))
        assert totals["main @ busy_caller @ shared_leaf"] > totals["main @ idle_caller @ shared_leaf"] > 0
    script = oracle.context_script(tmp_path / "script", data, binary)
    reference = oracle.profgen(tmp_path / "reference", binary, script, *FLAT, "--csprof-merge-cold-context=0")
    assert oracle.overlap(reference, tmp_path / "flat") >= 99.5
    assert oracle.overlap(oracle.profgen(tmp_path / "reference", binary, script), tmp_path / "ours") >= 99.5
