"""Names for stripped code, against what LLVM and binutils say of the same files before they were stripped."""

import collections
import gzip
import json
import lzma
import re
import struct
from pathlib import Path

import pytest
from conda import go
from perf_data import Event, PerfData
from protobuf import fields
from replay import build_id, code_mapping, symbols
from support import PROGRAMS, hotfeed, hotfeed_json, report, run

BASE = 0x550000000000
FUNCTIONS = ("step", "main")


def sampled(path, binary, addresses):
    start, length, offset = code_mapping(binary)
    data = PerfData()
    data.comm(7, "app", exec=True)
    data.mmap(7, BASE + start, length, binary, offset=offset, build_id=build_id(binary))
    for address in addresses:
        data.sample(7, BASE + address)
    return data.write(path)


def rows(*arguments):
    return {row["function"]: row["self"]["samples"] for row in report(*arguments)["rows"]}


def folded(*arguments):
    lines = hotfeed("flame", "--format", "folded", "-o", "-", *arguments).stdout.splitlines()
    return {line.rsplit(" ", 1)[0].removeprefix("app;"): int(line.rsplit(" ", 1)[1]) for line in lines}


def pprof_functions(data):
    hotfeed("convert", "--format", "pprof", "-o", data.with_name("pprof"), data)
    profile = fields(gzip.decompress(data.with_name("pprof").read_bytes()))
    return {profile[6][function[2][0]].decode(): function for function in map(fields, profile[5])}


def built(folder, *flags):
    """A stripped program, and where its functions are."""
    folder.mkdir(exist_ok=True)
    run("clang-19", "-O1", "-fuse-ld=lld-19", "-nostdlib", "-static", "-Wl,--build-id,-e,main", *flags,
        "-funwind-tables", PROGRAMS / "stand_in.c", "-o", folder / "whole")
    run("llvm-objcopy-19", "--strip-all", folder / "whole", folder / "app")
    return folder / "app", symbols(folder / "whole")


@pytest.fixture(scope="module", name="stripped")
def stripped_fixture(tmp_path_factory):
    return built(tmp_path_factory.mktemp("names"))


def both_ends(places):
    return [places[name][0] + offset for name in FUNCTIONS for offset in (0, places[name][1] - 1)]


def test_every_view_splits_nameless_code_into_its_functions(stripped, tmp_path):
    app, places = stripped
    data = sampled(tmp_path / "data", app, both_ends(places))
    expected = {f"[app {places[name][0]:#x}]": 2 for name in FUNCTIONS}
    assert rows(data) == folded(data) == expected
    assert not any(row["symbol"] for row in report(data)["rows"])
    for name in FUNCTIONS:
        start, size = places[name]
        (function,) = hotfeed_json("annotate", "--symbol", f"[app {start:#x}]", data)["functions"]
        listed = run("llvm-objdump-19", f"--disassemble-symbols={name}", app.with_name("whole")).stdout
        theirs = [int(address, 16) for address in re.findall(r"^ +(\w+):", listed, re.M)]
        assert [int(row["address"], 16) for row in function["instructions"]] == [at for at in theirs if at < start + size]
    functions = pprof_functions(data)
    assert set(functions) == set(expected)
    assert not any(function.get(3) for function in functions.values()), "a made-up name is no system name"


def test_diff_compares_nameless_functions_within_one_build_only(stripped, tmp_path):
    def time_in(name, label, app, places):
        return sampled(tmp_path / label, app, [places[name][0]] * 500)

    before = time_in("main", "before", *stripped)
    shifted = hotfeed("diff", before, time_in("step", "shifted", *stripped)).stdout
    assert all(f"[app {stripped[1][name][0]:#x}]" in shifted for name in FUNCTIONS)
    other = built(tmp_path / "other", "-DOTHER_CODE")
    assert other[1]["main"][0] != stripped[1]["main"][0]
    assert hotfeed_json("diff", before, time_in("main", "moved", *other))["similarity"] == 1


def with_debugdata(app, folder, content):
    (folder / "section").write_bytes(content)
    run("llvm-objcopy-19", f"--add-section=.gnu_debugdata={folder / 'section'}", app, folder / "app")
    return folder / "app"


def packed(app, folder, *options):
    run("objcopy", "--only-keep-debug", *options, app.with_name("whole"), folder / "symbols")
    return lzma.compress((folder / "symbols").read_bytes(), preset=0)


def test_gnu_debugdata_names_what_it_lists(stripped, tmp_path):
    app, places = stripped
    data = sampled(tmp_path / "data", with_debugdata(app, tmp_path, packed(app, tmp_path, "-N", "main")), both_ends(places))
    expected = {"step": 2, f"[app {places['main'][0]:#x}]": 2}
    assert rows(data) == expected
    assert {function["name"] for function in hotfeed_json("annotate", data)["functions"]} == set(expected)
    # These are too few of the symbols for BOLT, which does not read them either.
    assert "has no symbol table" in hotfeed("convert", "--format", "bolt", "-o", tmp_path / "out", data, status=1).stderr


def endless_xz():
    """Repeats one block of zeros, which is quicker than packing them all."""
    stream = lzma.compress(bytes(1 << 20), preset=0)
    index_size = 4 * (struct.unpack("<I", stream[-8:-4])[0] + 1)
    return stream[:12] + stream[12 : -12 - index_size] * 300


@pytest.mark.parametrize("fault", ["damaged", "not an ELF file", "more than 256 MiB"])
def test_bad_gnu_debugdata_gives_a_warning(stripped, tmp_path, fault):
    app, places = stripped
    content = packed(app, tmp_path)[:-20] if fault == "damaged" else endless_xz() if "MiB" in fault else lzma.compress(b"text")
    result = hotfeed("report", sampled(tmp_path / "data", with_debugdata(app, tmp_path, content), [places["step"][0]]))
    assert re.search(f"ignored the symbols in .gnu_debugdata: .*{fault}", result.stderr)
    assert f"[app {places['step'][0]:#x}]" in result.stdout


@pytest.mark.parametrize("flags", [[], ["-fcf-protection", "-Wl,-z,force-ibt"], ["--target=aarch64-linux-gnu"]])
def test_stubs_are_named_after_their_targets(tmp_path, flags):
    (tmp_path / "a.c").write_text("""void first(void), second(void);
        static void *choose(void) { return first; }
        __attribute__((visibility("protected"), ifunc("choose"))) void chosen(void);
        void calls(void) { first(); second(); chosen(); }""")
    library = tmp_path / "a.so"
    run("clang-19", *flags, "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld-19", "-Wl,--build-id", tmp_path / "a.c", "-o", library)
    listed = run("llvm-objdump-19", "--disassemble-symbols=calls", library).stdout
    stubs = [int(address, 16) for address in re.findall(r"\t(?:callq|bl)\t(0x\w+)", listed)]
    data = sampled(tmp_path / "data", library, [stub + 4 for count, stub in enumerate(stubs, 1) for _ in range(count)])
    assert rows(data) == {"first@plt": 1, "second@plt": 2, "chosen@plt": 3}


def test_stripped_go_has_the_names_lines_and_inlining_of_its_debug_info(tmp_path):
    whole, app = tmp_path / "whole", tmp_path / "app"
    go("build", "-ldflags=-B=0x0123456789abcdef -compressdwarf=false", "-o", whole, PROGRAMS / "go_work.go")
    run("llvm-objcopy-19", "--strip-all", whole, app)
    places = symbols(whole)
    names = ("main.main", "main.scramble", "main.(*square).area", "runtime.gcDrain", "runtime.findRunnable")
    addresses = [places[name][0] + offset for name in names for offset in range(0, places[name][1], 7)]
    described = run("llvm-symbolizer-19", "--output-style=JSON", "--functions=short", "-e", whole, *map(hex, addresses))
    chains = [entry["Symbol"] for entry in json.loads(described.stdout)]
    assert max(map(len, chains)) > 2
    data = sampled(tmp_path / "data", app, addresses)

    stacks = {stack.replace("_[i]", ""): count for stack, count in folded(data).items()}
    assert stacks == collections.Counter(";".join(frame["FunctionName"] for frame in chain[::-1]) for chain in chains)
    lines = collections.Counter()
    for row in report("--by", "line", data)["rows"]:
        lines[row["file"], row["line"]] += row["self"]["samples"]
    assert +lines == collections.Counter((chain[0]["FileName"], chain[0]["Line"]) for chain in chains)
    listing = hotfeed("annotate", "--symbol", "main.scramble", data).stdout
    assert "x = twist(x) ^ twist(x+2)" in listing and "no debug info" not in listing
    # Go's -pgo finds calls by their lines, counted from the function's first.
    first_lines = {name: function[5][0] for name, function in pprof_functions(data).items() if name.startswith("main.")}
    assert first_lines == {"main.(*square).area": 13, "main.main": 36, "main.scramble": 22, "main.twist": 11}


def test_hints_for_a_distributions_binary_name_its_debug_package(tmp_path):
    program = Path("/usr/bin/make")
    if "ID=debian" not in Path("/etc/os-release").read_text().split():
        pytest.skip("this is not Debian")
    starts = [int(start, 16) for start in re.findall(r"FDE .* pc=(\w+)", run("readelf", "-wf", "-wN", program).stdout)]
    data = sampled(tmp_path / "data", program, starts)
    owner = run("dpkg", "-S", program).stdout.split(":")[0]
    advice = f"install {owner}-dbgsym from the debug archive, or set DEBUGINFOD_URLS=https://debuginfod.debian.net"
    options = ("--debug-dir", tmp_path, data)
    assert advice in hotfeed("report", *options).stderr
    assert advice in hotfeed("annotate", *options).stdout
    assert advice in hotfeed("convert", "--binary", program, "-o", tmp_path / "out", *options, status=1).stderr


def test_the_hint_for_ones_own_binary_needs_a_notable_share(stripped, tmp_path):
    app, places = stripped
    data = sampled(tmp_path / "data", app, both_ends(places))
    assert re.search("is in code of .*/app that has no names.*\n.*--binary", hotfeed("report", data).stderr)
    assert re.findall("([AB]): .* has no names.*\n.*--binary", hotfeed("diff", data, data).stderr) == ["A", "B"]
    assert "no names" not in hotfeed("report", "--binary", app.with_name("whole"), data).stderr
    named = with_debugdata(app, tmp_path, packed(app, tmp_path, "-N", "main"))
    data = sampled(tmp_path / "data", named, [places["step"][0]] * 19 + [places["main"][0]])
    assert "no names" not in hotfeed("report", data).stderr


@pytest.mark.parametrize("file, is_compiled, switch", [
    ("python3.12", False, "-X perf"),
    ("libruby-3.1.so.3.1", False, "rbspy"),
    ("node", True, "--perf-basic-prof"),
    ("libjvm.so", True, "Compiler.perfmap"),
    ("java", True, "PreserveFramePointer, unless 'hotfeed record -g'"),
])
def test_time_in_a_runtime_without_names_gives_its_switch(tmp_path, file, is_compiled, switch):
    runtime, generated, other = 0x10000, 0x20000, 0x30000

    def notes(chain, elsewhere=0):
        data = PerfData(Event(chains=True))
        for pid, path in ((7, f"/nowhere/{file}"), (8, "/nowhere/other")):
            data.comm(pid, "server", exec=True)
            data.mmap(pid, runtime, 0x1000, path)
            data.mmap(pid, generated, 0x1000, "//anon")
            data.mmap(pid, other, 0x1000, "/nowhere/libm.so")
        for pid in [7] + [8] * elsewhere:
            data.sample(pid, chain[0], chain=chain)
        return hotfeed("report", "--symfs", tmp_path, data.write(tmp_path / "data")).stderr

    bare, through_generated = [other + 1, runtime + 1], [other + 1, generated + 1, runtime + 1]
    assert (switch in notes(bare)) != is_compiled
    assert switch in notes(through_generated)
    assert switch not in notes(through_generated, elsewhere=19)
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp" / "perf-7.map").write_text(f"{generated:x} 100 handle_request\n")
    assert switch not in notes(through_generated)
