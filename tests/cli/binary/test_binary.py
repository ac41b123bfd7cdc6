"""binary/ against LLVM's symbolizer and disassembler, libdw and readelf."""

import json
import os
import random
import re

import pytest
from support import PROGRAMS, TOOLS, run

SOURCES = PROGRAMS / "source_map"
DUMP = TOOLS / "dump_binary"
GC = "-ffunction-sections -Wl,--gc-sections"
BUILDS = {
    "clang": "clang-19 -fdebug-info-for-profiling -funique-internal-linkage-names",
    "clang-4-fixed": "clang-19 -gdwarf-4 -no-pie -fuse-ld=lld -Wl,--no-rosegment",
    "clang-64": "clang-19 -gdwarf64 -gz=zlib",
    "clang-zstd": "clang-19 -fuse-ld=lld -Wl,--compress-debug-sections=zstd",
    "clang-probes": "clang-19 -fpseudo-probe-for-profiling -fuse-ld=lld",
    "clang-folded": f"clang-19 {GC} -fuse-ld=lld -Wl,--icf=all",
    "clang-lto": "clang-19 -flto -fuse-ld=lld",
    "clang-blocks": "clang-19 -fbasic-block-sections=all -fuse-ld=lld",
    "clang-dwo": "clang-19 -gsplit-dwarf",
    "gcc": "gcc",
    "gcc-2": "gcc -gdwarf-2 -no-pie",
    "gcc-4-discarded": f"gcc -gdwarf-4 {GC} -DLONG",
    "clang-discarded": f"clang-19 {GC} -DLONG -fuse-ld=lld",
    "gcc-folded": f"gcc {GC} -fno-ipa-icf -fuse-ld=gold -Wl,--icf=all",
    "gcc-lto": "gcc -flto",
    "clang++": "clang++-19 -fdebug-info-for-profiling",
    "clang++-split": "clang++-19 -gline-tables-only -fdebug-info-for-profiling -fsplit-machine-functions"
    " -mllvm -mfs-split-ehcode",
    "g++": "g++",
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary")

    def build_once(name):
        if not (folder / name).exists():
            sources = [SOURCES / "main.c", SOURCES / "other.c"]
            if "++" in name:
                sources = ["-std=c++20", "-xc++", SOURCES / "main.cpp", SOURCES / "other.c"]
            compiler, *flags = BUILDS[name].split()
            run(compiler, "-O2", "-g", "-Wl,--build-id", *flags, *sources, "-o", name, cwd=folder)
        return folder / name

    return build_once


def instructions(path):
    rows = (line.split() for line in run(DUMP, "instructions", path).stdout.splitlines())
    return {int(address, 16): (kind, int(target, 16), symbol) for address, kind, target, symbol in rows}


def dump_source(path, addresses, jobs=2, **options):
    return run(DUMP, "source", path, jobs, input="".join(f"{address:x}\n" for address in addresses), **options)


def rows_of(result, kind):
    return [line.split("\t")[1:] for line in result.stdout.splitlines() if line.startswith(kind + "\t")]


def our_frames(path, addresses):
    result = dump_source(path, addresses)
    assert result.stderr == ""
    return {int(row[-1], 16): row[:-1] for row in rows_of(result, "at")}


def llvm_frames(path, addresses):
    # With a symbol table, the symbolizer would take outer names from it, which llvm-profgen does not.
    bare = f"{path}.bare"
    run("llvm-objcopy-19", "--strip-all", "--keep-section=.debug*", "--wildcard", path, bare)
    text = "".join(f"{address:#x}\n" for address in addresses)
    lines = run("llvm-symbolizer-19", "--no-demangle", "--output-style=JSON", "-e", bare, input=text).stdout
    keys = ("FunctionName", "StartFileName", "StartLine", "FileName", "Line", "Discriminator")
    return {
        int(answer["Address"], 16): ["|".join(str(frame[key]) for key in keys) for frame in answer["Symbol"]]
        for answer in map(json.loads, lines.splitlines())
        if answer["Symbol"][0]["FunctionName"]
    }


def without_declared_files(frames):
    return {at: [re.sub(r"\|[^|]*", "", frame, count=1) for frame in stack] for at, stack in frames.items()}


def without_found_line(frame, llvms):
    """gcc declares its artificial functions on no line. hotfeed finds one, which test_compiler_matrix.py gives to gcc."""
    function, declared, rest = frame.split("|", 2)
    if llvms.split("|")[1] != "0":
        return frame
    assert int(declared) > 0, frame
    return f"{function}|0|{rest}"


@pytest.mark.parametrize("name", [name for name in BUILDS if "discarded" not in name])
def test_every_instruction_has_llvms_frames(build, name):
    addresses = list(instructions(build(name)))
    ours = our_frames(build(name), addresses)
    llvms = llvm_frames(build(name), addresses)
    if name.startswith("g"):  # LLVM misses a declaration's file when gcc stores it in the abbreviation
        ours, llvms = without_declared_files(ours), without_declared_files(llvms)
        ours = {address: list(map(without_found_line, stack, llvms[address])) if len(stack) == len(llvms[address]) else stack
                for address, stack in ours.items()}
    assert ours == llvms
    assert max(map(len, ours.values())) >= 3


@pytest.mark.parametrize("name", ["gcc-4-discarded", "clang-discarded"])
def test_discarded_code_hides_nothing(build, name):
    """LLVM is no oracle here: it takes the discarded function at address 0 for real."""
    code = instructions(build(name))
    frames = our_frames(build(name), code)
    for address, (_, _, symbol) in code.items():
        if symbol.startswith(("main", "other_work", "twin")):
            function, _, declared, _, line, _ = frames[address][-1].split("|")
            assert function[:4] == symbol[:4]
            assert line == "0" or int(declared) <= int(line) < int(declared) + 20 or function.startswith("twin")
        elif symbol == "_start":
            assert address not in frames


def test_probe_discriminators_pass_24_bits(build):
    frames = our_frames(build("clang-probes"), instructions(build("clang-probes")))
    assert max(int(stack[0].split("|")[-1]) for stack in frames.values()) >= 1 << 24


@pytest.mark.parametrize("name", ["g++", "clang++"])
def test_one_address_describes_its_function_whole_and_no_other(build, name):
    everything = dump_source(build(name), instructions(build(name)))
    assert everything.stdout == dump_source(build(name), instructions(build(name)), jobs=1).stdout
    functions = rows_of(everything, "function")
    assert len(functions) > 10
    for function in functions:
        assert rows_of(dump_source(build(name), [int(function[1], 16)]), "function") == [function]


@pytest.mark.parametrize(
    "name, symbol", [("gcc", "other_work"), ("clang-blocks", "other_work"), ("clang++-split", "main")]
)
def test_a_split_function_is_entered_at_its_symbol(build, name, symbol):
    code = instructions(build(name))
    parts = [address for address, row in code.items() if row[2].startswith(symbol + ".")]
    [[function, entry, ranges, _, producer]] = rows_of(dump_source(build(name), parts[:1]), "function")
    assert function == symbol and int(ranges) > 1 and re.search("GNU C|clang", producer)
    assert int(entry, 16) == min(address for address, row in code.items() if row[2] == symbol)


@pytest.mark.parametrize("name", ["clang", "clang-4-fixed", "clang-64", "gcc", "gcc-2"])
def test_line_rows_equal_libdws(build, name):
    rows = [line.split(" ", 1) for line in run(DUMP, "lines", build(name)).stdout.splitlines()]
    ours, libdws = ([row for source, row in rows if source == wanted] for wanted in ("ours", "libdw"))
    assert len(ours) > 50
    assert ours == libdws


KINDS = {
    r"(data16|cs|\s)*nop": "padding",
    r"ud2|int3|hlt": "trap",
    r"(rep\s+)?ret": "return",
    r"(notrack\s+)?jmp\w?\s+\*": "indirect_jump",
    r"call\w?\s+\*": "indirect_call",
    r"jmp": "jump",
    r"call": "call",
    r"j|loop|xbegin": "conditional",
    r"": "plain",
}


def assert_decodes_as_llvm(path):
    expected = {}
    listing = run("llvm-objdump-19", "-dz", "--no-show-raw-insn", path).stdout
    for address, text in re.findall(r"^ *([0-9a-f]+):\s+(.*)$", listing, re.M):
        kind = next(kind for pattern, kind in KINDS.items() if re.match(pattern, text))
        target = int(text.split()[1], 16) if kind in ("jump", "call", "conditional") else 0
        expected[int(address, 16)] = (kind, target)
    assert len(expected) > 10
    assert {address: row[:2] for address, row in instructions(path).items()} == expected


@pytest.mark.parametrize("name", ["g++", "clang-4-fixed"])
def test_instructions_equal_llvms(build, name):
    assert_decodes_as_llvm(build(name))


def assemble(folder, text, *flags):
    (folder / "a.s").write_text(text)
    run("clang-19", "-nostdlib", "-static", "-fuse-ld=lld", *flags, folder / "a.s", "-o", folder / "a")
    return folder / "a"


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_rare_instructions_equal_llvms(tmp_path, bits):
    text = """.globl _start; _start: loop _start; jecxz _start; xbegin _start; xend; xabort $1; pause; endbr64
        vpaddd %zmm1, %zmm2, %zmm3{%k1}; call *(%eax); jmp *(%eax); call _start; ret $8; ud2; int3; hlt; nop"""
    assert_decodes_as_llvm(assemble(tmp_path, text, bits))


def test_symbols_that_nest_alias_or_have_no_size(tmp_path):
    text = """.globl _start, big; .type big,@function; .type alias,@function; .type small,@function
        _start: nop; nop
        alias: big: nop; small: nop; .size small, 1; label: nop; .size big, 3; .size alias, 3
        nop; .byte 6"""
    rows = list(instructions(assemble(tmp_path, text)).values())
    assert [row[2] for row in rows] == ["_start", "_start", "big", "big", "big", "-", "-"]
    assert rows[-1][0] == "invalid"


def facts(path):
    rows = [line.split() for line in run(DUMP, "facts", path).stdout.splitlines()]
    offsets = {int(row[1], 16): int(row[2], 16) for row in rows if row[0] == "offset"}
    return {row[0]: row[-1] for row in rows}, offsets


def test_executable_segments_that_share_a_page(tmp_path):
    text = '.globl _start; _start: nop; ret; .section .far,"ax"; nop; nop; ret; .data; .long 1'
    path = assemble(tmp_path, text, "-Wl,--section-start=.far=0x900400,-z,max-page-size=16,-z,common-page-size=16")
    listing = run("llvm-readelf-19", "-lW", path).stdout
    segments = [[int(n, 16) for n in row] for row in re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", listing)]
    assert len(segments) == 2 and segments[0][0] // 4096 == segments[1][0] // 4096
    assert facts(path)[1] == {offset + i: address + i for offset, address, size in segments for i in range(size)}


def test_identity(build, tmp_path):
    found, _ = facts(build("gcc"))
    assert found["id"] == found["quick_id"] == re.search(r"ID: (\w+)", run("readelf", "-n", build("gcc")).stdout)[1]
    assert [found[key] for key in ("debug", "defines_main", "defines_printf")] == ["1", "1", "0"]
    library = tmp_path / "library.so"
    run("gcc", "-shared", "-fPIC", "-s", SOURCES / "other.c", "-o", library)
    assert facts(library)[0]["debug"] == "0"
    assert "other_work" in {row[2] for row in instructions(library).values()}
    assert dump_source(library, instructions(library)).stdout == ""


def test_other_files_are_named_for_what_they_are(build, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "cut").write_bytes(build("gcc").read_bytes()[:5000])
    os.mkfifo(tmp_path / "pipe")
    run("gcc", "-c", SOURCES / "other.c", "-o", tmp_path / "object")
    causes = {"empty": "is empty", "script": "a script", "cut": "cut short", "pipe": "a pipe", ".": "a directory"}
    for name, cause in {**causes, "object": "an object file", "absent": "No such file"}.items():
        assert cause in run(DUMP, "facts", tmp_path / name, status=1).stderr


def test_a_unit_that_cannot_be_read_is_reported_and_costs_no_other(build, tmp_path):
    image = bytearray(build("gcc").read_bytes())
    image[section_place(build("gcc"), ".debug_line")[0] + 4] = 9
    (tmp_path / "a").write_bytes(image)
    code = instructions(build("gcc"))
    result = dump_source(tmp_path / "a", code)
    assert "1 compilation unit" in result.stderr and "unknown version 9" in result.stderr
    names = [row[0] for row in rows_of(result, "function")]
    assert "other_work" in names and "main" not in names
    elsewhere = [address for address, row in code.items() if row[2] == "other_work"]
    assert dump_source(tmp_path / "a", elsewhere).stderr == ""


def section_place(path, name):
    row = re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return int(row[1], 16), int(row[2], 16)


@pytest.mark.parametrize("section", [".debug_line", ".debug_info", ".debug_abbrev", ".debug_rnglists"])
def test_damage_is_survived(build, tmp_path, section):
    start, size = section_place(build("gcc"), section)
    addresses = list(instructions(build("gcc")))
    generator = random.Random(1)
    for _ in range(15):
        image = bytearray(build("gcc").read_bytes())
        for _ in range(4):
            image[start + generator.randrange(size)] = generator.randrange(256)
        (tmp_path / "a").write_bytes(image)
        assert dump_source(tmp_path / "a", addresses, status=None).returncode in (0, 1)


@pytest.mark.parametrize("depth", [900, 901])
def test_inline_depth_is_limited(tmp_path, depth):
    lines = ["volatile int sink;", f"static inline void f{depth}(void) {{ sink = 1; }}"]
    lines += [f"static inline void f{i}(void) {{ f{i + 1}(); }}" for i in range(depth - 1, 0, -1)]
    (tmp_path / "a.c").write_text("\n".join([*lines, "int main(void) { f1(); }"]))
    run("clang-19", "-O1", "-g", "a.c", "-o", "a", cwd=tmp_path)
    code = instructions(tmp_path / "a")
    if depth == 900:
        assert max(map(len, our_frames(tmp_path / "a", code).values())) == 901
    else:
        assert "more than 900 deep" in dump_source(tmp_path / "a", code, status=1).stderr
