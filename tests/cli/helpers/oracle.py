"""Exact branch stacks from the single-step tracer, and what LLVM's own tools make of them."""

import platform
import re
from pathlib import Path

import pytest
from compiled import compile_program
from support import PROGRAMS, TOOLS, build_id, run

PROFILING_FLAGS = ("-gline-tables-only", "-fdebug-info-for-profiling")

needs_tracer = pytest.mark.skipif(platform.machine() != "x86_64", reason="the single-step tracer is for x86-64")


def build(output, source, *flags, compiler=None):
    """Compiles a file of tests/programs at -O2. Without a compiler it is clang-19, with the flags for profiling."""
    source = PROGRAMS / source
    default = ["clang++-19" if source.suffix == ".cpp" else "clang-19", *PROFILING_FLAGS]
    language = ["-std=c++20"] if source.suffix == ".cpp" else []
    compile_program(output, *([compiler] if compiler else default), "-O2", "-Wl,--build-id", *language, source, *flags)
    return Path(output)


def trace(output, *command, depth=32, stride=None, call_chains=False):
    """Writes a perf.data. With the default stride, each range that the command ran is in exactly one stack."""
    options = ["-d", depth, *(["-s", stride] if stride else []), *(["-g"] if call_chains else [])]
    run(TOOLS / "step_tracer", "-o", output, *options, *command)
    return Path(output)


def perf_script(output, perf_data, fields="ip,brstack", mmap_lines=True):
    options = ["--show-mmap-events"] if mmap_lines else []
    Path(output).write_text(run("perf", "script", "-i", perf_data, "-F", fields, *options).stdout)
    return Path(output)


def profgen(output, binary, recording, *options):
    """Writes llvm-profgen's text profile of a perf.data or of `perf script` text."""
    kind = "perfdata" if Path(recording).read_bytes().startswith(b"PERFILE2") else "perfscript"
    inputs = [f"--binary={binary}", f"--{kind}={recording}"]
    run("llvm-profgen-19", *inputs, "--format=text", f"--output={output}", *options)
    return Path(output)


def profdata_text(profile):
    """Any LLVM sample profile, as llvm-profdata reads it and writes it back as text."""
    return run("llvm-profdata-19", "merge", "--sample", "--text", profile, "-o", "-").stdout


def overlap(base, other):
    """The whole-program similarity of two sample profiles, in percent."""
    report = run("llvm-profdata-19", "overlap", "--sample", base, other).stdout
    return float(re.search(r"Whole program profile similarity: ([\d.]+)%", report)[1])


def split_off_debug_file(binary, debug_file, link=True):
    """Moves the debug info and the symbols to a file of their own, as a distribution does."""
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), binary)
    return Path(debug_file)


def build_id_path(directory, binary, suffix=".debug"):
    """The place of a binary's debug file in a .build-id tree."""
    digits = build_id(binary)
    return Path(directory) / ".build-id" / digits[:2] / (digits[2:] + suffix)


def context_script(output, perf_data, binary):
    """`perf script` text for llvm-profgen, which takes call chains for addresses where perf prints file offsets."""
    # perf would cut a chain at 127 frames, and one that a software trace added calls to can be longer.
    options = ("-F", "ip,dso,brstack", "--show-mmap-events", "--max-stack", "8192")
    text = run("perf", "script", "-i", perf_data, *options).stdout
    path = re.escape(str(binary))
    start, offset = re.search(rf"\[(0x\w+)\(\w+\) @ (\w+) .*: r-xp {path}$", text, re.MULTILINE).groups()

    def address(frame):
        return f"\t{int(frame[1], 16) + int(start, 16) - int(offset, 16) if frame[2] == str(binary) else 1:16x}"

    text = re.sub(r"^\t *(\w+) \((.*)\)$", address, text, flags=re.MULTILINE)
    Path(output).write_text(re.sub(r" ?\((/[^)]*|\[\w+\])\)", "", text))
    return Path(output)
