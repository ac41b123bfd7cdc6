"""hotfeed merge, and through it every kind of LLVM profile, against llvm-profdata."""

import hashlib
import random
import struct

import pytest
from support import hotfeed, inspect, run

NAMES = ["main", "a", "ab", "_ZL3bari.__uniq.1234", "f1", "f2"]
KINDS = ["lines", "probes", "flat", "flat probes", "nested", "nested probes"]
LINES = "main:9:1\n 1: 9 f.__uniq.1:9\n"
PROBES = LINES + " !CFGChecksum: 77\n"


def random_body(chance, kind, name, depth):
    indent = " " * depth
    for offset in chance.sample(range(6), chance.randint(1, 4)):
        targets = "".join(f" {target}:{chance.randint(1, 9)}" for target in chance.sample(NAMES, chance.randrange(3)))
        yield f"{indent}{offset}{chance.choice(['', '.2'])}: {chance.randrange(1000)}{targets}"
    if "flat" not in kind and depth < 3:
        for callee in chance.sample(NAMES, 2):
            yield f"{indent}{chance.randrange(2)}: {callee}:{chance.randrange(1000)}"
            yield from random_body(chance, kind, callee, depth + 1)
    if "probes" in kind:
        yield f"{indent}!CFGChecksum: {NAMES.index(name) + (1 << 50)}"
    if "nested" in kind and depth > 1:
        yield f"{indent}!Attributes: {chance.choice([2, 3, 6])}"
    if "flat" in kind and chance.random() < 0.5:
        yield f"{indent}!Attributes: 1"


def random_profile(path, kind, seed):
    chance = random.Random(seed)
    headers = {}
    for name in chance.choices(NAMES, k=25 if "flat" in kind else 5):
        callers = [f"{chance.choice(NAMES)}:{chance.choice(['1', '2.1'])} @ " for _ in range(chance.randrange(3))]
        headers[f"[{''.join(callers)}{name}]" if "flat" in kind else name] = name
    lines = []
    for header, name in headers.items():
        lines += [f"{header}:{chance.randint(1, 3)}000:{chance.randrange(50)}", *random_body(chance, kind, name, 1)]
    return write(path, "\n".join(lines) + "\n")


def write(path, text):
    path.write_text(text)
    return path


def llvm(output, *arguments, version=19):
    run(f"llvm-profdata-{version}", "merge", "--sample", "-o", output, *arguments)
    return output


def llvm_text(*arguments):
    return run("llvm-profdata-19", "merge", "--sample", "--text", "-o", "-", *arguments).stdout


def our_text(*arguments):
    return hotfeed("merge", "--format", "text", "-o", "-", *arguments).stdout


def merged(output, *arguments):
    hotfeed("merge", "-o", output, *arguments)
    return output


def show(path, option):
    return run("llvm-profdata-19", "show", "--sample", option, path).stdout


def guid(name):
    return int.from_bytes(hashlib.md5(name.encode()).digest()[:8], "little")


@pytest.mark.parametrize("kind", KINDS)
def test_sums_as_llvm_does(tmp_path, kind):
    first, second, third = (random_profile(tmp_path / str(seed), kind, seed) for seed in range(3))
    inputs = (f"--weighted-input=3,{third}", first, merged(tmp_path / "binary", second))
    assert our_text(*inputs) == llvm_text(*inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_goes_both_ways(tmp_path, kind):
    source = random_profile(tmp_path / "source", kind, 7)
    text = llvm_text(source)
    ours = merged(tmp_path / "ours", "--compress", source)
    theirs = llvm(tmp_path / "theirs", "--extbinary", "--compress-all-sections", source)
    assert llvm_text(ours) == text
    assert our_text(theirs) == text
    summaries = [show(path, "--detailed-summary").split("Total functions")[1] for path in (ours, theirs)]
    assert summaries[0] == summaries[1]
    flags = [[line.split("Flags")[1:] for line in show(p, "--show-sec-info-only").splitlines()] for p in (ours, theirs)]
    assert flags[0] == flags[1]
    report = inspect(ours)
    assert report["profile_kind"] == ("probes" if "probes" in kind else "lines")
    assert report["contexts"] == {"flat": "flat", "nested": "pre-inlined"}.get(kind.split()[0], "none")
    assert ("context" in report["top_functions"][0]) == ("flat" in kind)


@pytest.mark.parametrize("kind", ["lines", "flat probes", "nested probes"])
def test_md5_names_are_llvms(tmp_path, kind):
    source = random_profile(tmp_path / "source", kind, 8)
    ours, theirs = merged(tmp_path / "ours", "--md5", source), llvm(tmp_path / "theirs", "--extbinary", "--use-md5", source)
    assert llvm_text(ours) == llvm_text(theirs)
    assert our_text(ours) == our_text(theirs)


def test_flags_survive_rewriting(tmp_path):
    first = merged(tmp_path / "first", "--md5", "--partial", write(tmp_path / "text", LINES))
    sections = show(merged(first, first, first), "--show-sec-info-only")
    assert all(flag in sections for flag in ("partial", "fixlenmd5", "uniq"))
    assert llvm_text(first) == f"{guid('main')}:18:2\n 1: 18 {guid('f.__uniq.1')}:18\n"
    assert inspect(first)["partial"] and inspect(first)["md5_names"]


@pytest.mark.parametrize("step", [1, -1])
def test_plain_names_are_hashed_to_join_md5_names(tmp_path, step):
    hashed = merged(tmp_path / "hashed", "--md5", write(tmp_path / "text", "main:1:1\n 1: 1\n"))
    inputs = [hashed, write(tmp_path / "plain", LINES)][::step]
    assert llvm_text(merged(tmp_path / "sum", *inputs)) == f"{guid('main')}:10:2\n 1: 10 {guid('f.__uniq.1')}:9\n"
    assert "uniq" in show(tmp_path / "sum", "--show-sec-info-only")
    assert f"{hashed} has MD5 names" in hotfeed("merge", "--format", "text", "-o", "-", *inputs, status=1).stderr


def gcc_profile(path):
    """Version 2, with main called once and 9 samples on its first line."""

    def words(*values):
        return b"".join(value.to_bytes(4, "little") for value in values)

    names = words(0xAA000000, 0, 2, 1) + b"\0" + words(5) + b"main\0"
    functions = words(0xAC000000, 0, 1, 1, 0, 1, 1, 0, 1 << 16, 0, 9, 0)
    path.write_bytes(words(0x67636461, 2, 0) + names + functions + words(0xAE000000, 0, 0))
    return path


def test_kinds_that_do_not_mix(tmp_path):
    lines = write(tmp_path / "lines", LINES)
    others = {
        "probe profile": write(tmp_path / "probes", PROBES),
        "flat contexts": write(tmp_path / "flat", "[main:1 @ f]:9:1\n 1: 9\n"),
        "pre-inlined contexts": write(tmp_path / "nested", "main:9:1\n 1: f:9\n  1: 9\n  !Attributes: 2\n"),
        "flow-sensitive": llvm(tmp_path / "fs", "--extbinary", "--profile-isfs", lines),
        "GCC profile": gcc_profile(tmp_path / "gcc"),
    }
    for phrase, other in others.items():
        message = hotfeed("merge", "-o", tmp_path / "sum", lines, other, status=1).stderr
        assert f"{lines} and {other} do not mix" in message and phrase in message
    assert not (tmp_path / "sum").exists()


def test_gcc_profiles_stay_gccs(tmp_path):
    source = gcc_profile(tmp_path / "gcc")
    report = inspect(merged(tmp_path / "sum", source, "--weighted-input", f"2,{source}"))
    assert (report["format"], report["samples"]) == ("gcc", 27)
    assert "cannot hold" in hotfeed("merge", "--format", "text", "-o", "-", source, status=1).stderr
    assert "cannot hold" in hotfeed("merge", "--format", "gcc", "-o", "-", write(tmp_path / "p", LINES), status=1).stderr


def test_other_checksums_are_reported_and_left_out(tmp_path):
    rest = "g:3:1\n 1: 3\n !CFGChecksum: 5\n"
    new, old = write(tmp_path / "new", PROBES + rest), write(tmp_path / "old", PROBES.replace("77", "78") + rest)
    result = hotfeed("merge", "--format", "text", "-o", "-", new, old)
    assert result.stdout == PROBES + "g:6:2\n 1: 6\n !CFGChecksum: 5\n"
    assert f"{old}: left out 1 function from another build, with 75.0%" in result.stderr
    assert f"main has another checksum in {new}" in result.stderr


def test_weights(tmp_path):
    source = write(tmp_path / "a,b", "main:1000000:10\n 1: 8\n")
    assert our_text("--weighted-input", f"0.5,{source}") == "main:500000:5\n 1: 4\n"
    assert "passes 64 bits" in hotfeed("merge", "-o", "-", "--weighted-input", f"{10**15},{source}", status=1).stderr
    for wrong in ("0,p", "-1,p", "nan,p", "1e3,p", "p", "2,", ",p"):
        assert "WEIGHT,PROFILE" in hotfeed("merge", "-o", "-", f"--weighted-input={wrong}", status=2).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-o", "-"], "no profile is named"),
        (["p"], "no output is named"),
        (["-o", "-", "--format", "bolt", "p"], "extbinary, text or gcc"),
        (["-o", "-", "--format", "text", "--md5", "p"], "--md5 needs --format extbinary"),
    ],
)
def test_wrong_usage(arguments, message):
    assert message in hotfeed("merge", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("[main:1 @ f]:9:1\n 1: 9\nmain:9:1\n", "with and without a [context]"),
        ("[main:1 @ f]:9:1\n 1: 9\n[main @ f]:9:1\n", "line 3: expected a context"),
        ("[main:1 @ f]:9:1\n 1: g:9\n  1: 9\n  !CFGChecksum: 7\n", "inlined call in a [context]"),
        (LINES + " !CFGChecksum: x\n", "expected '!CFGChecksum: NUMBER'"),
        (PROBES + PROBES.replace("77", "78"), "different checksums"),
    ],
)
def test_malformed_text(tmp_path, text, message):
    assert message in hotfeed("merge", "-o", "-", write(tmp_path / "p", text), status=1).stderr


@pytest.mark.parametrize("form", ["text", "extbinary"])
def test_vtable_counts_are_left_out_with_a_warning(tmp_path, form):
    plain = "paint:27:1\n 2: 20 round:12 square:8\n 5: fill:7\n  1: 7\n"
    source = write(tmp_path / "in", plain + "  1: vtables Pen:7\n 2: vtables Round:12 Square:8\n !Flat\n")
    if form == "extbinary":
        source = llvm(tmp_path / "in.prof", source, "--extbinary", "--extbinary-write-vtable-type-prof", version=22)
    result = hotfeed("merge", "--format", "text", "-o", "-", source)
    assert result.stdout == plain and "vtable counts" in result.stderr


@pytest.mark.parametrize("version", [b"*704", b"\2\0\0\0"])
def test_old_dialects_of_the_gcc_format_are_read(tmp_path, version):
    current = gcc_profile(tmp_path / "current")
    rest = current.read_bytes().partition(b"main\0")[2]
    old = tmp_path / "old"
    old.write_bytes(b"adcg" + version + struct.pack("<5I4sI8s", 0, 0xAA000000, 0, 2, 1, b"", 2, b"main") + rest)
    for path in old, current:
        hotfeed("merge", "--gcov-version", "2", "-o", f"{path}.new", path)
    assert (tmp_path / "old.new").read_bytes() == (tmp_path / "current.new").read_bytes()
    assert "version" in hotfeed("flags", "--compiler", "gcc-12", "--use", old, status=1).stderr
