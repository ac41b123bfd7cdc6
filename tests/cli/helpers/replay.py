"""Takes the branches of a real run apart, so that tests can record them again at other addresses or with faults."""

import re
from itertools import pairwise

from perf_data import Event, PerfData
from support import run


def symbols(binary):
    """Name to (address, size)."""
    rows = [line.split() for line in run("llvm-nm-19", "-S", "--defined-only", binary).stdout.splitlines()]
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1])


def code_mapping(binary):
    """The start, length and file offset of the pages of the executable segment."""
    row = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", binary).stdout)
    offset, address, size = (int(word, 16) for word in row.groups())
    return address & ~0xFFF, (address % 0x1000 + size + 0xFFF) & ~0xFFF, offset & ~0xFFF


def traced_stacks(perf_data):
    """Lists of (from, to), newest first."""
    lines = run("perf", "script", "-i", perf_data, "-F", "brstack").stdout.splitlines()
    return [[(int(a, 16), int(b, 16)) for a, b in re.findall(r"0x(\w+)/0x(\w+)/", line)] for line in lines]


def emulated_stacks(binary, log, depth=16):
    """The same for an AArch64 program, from the instructions that qemu ran."""
    single = "-one-insn-per-tb" if "one-insn-per-tb" in run("qemu-aarch64", "-h").stdout else "-singlestep"
    run("qemu-aarch64", "-cpu", "max", single, "-d", "exec,nochain", "-D", log, binary)
    places = [int(word, 16) for word in re.findall(r"^Trace .*?\[\w+/(\w+)/", log.read_text(), re.M)]
    branches = [(a, b) for a, b in pairwise(places) if b != a + 4]
    return [branches[i : i + depth][::-1] for i in range(0, len(branches) - depth, depth - 1)]


def recorded(stacks, *mappings, kernel=False, architecture="x86_64", branches=True):
    """Each mapping is the keyword arguments of PerfData.mmap."""
    data = PerfData(Event(branches=branches), architecture=architecture)
    data.comm(7, "app", exec=True)
    for mapping in mappings:
        data.mmap(**mapping)
    for stack in stacks:
        data.sample(7, stack[0][1] if stack and stack[0][1] else mappings[0]["start"], stack, kernel=kernel)
    return data


def user_mapping(binary, **more):
    start, length, offset = code_mapping(binary)
    return {"pid": 7, "start": start, "length": length, "offset": offset, "path": binary, **more}
