"""Synthetic recordings of real binaries: every call of spin.c's function that they hold must reach its head count."""

import re

from perf_data import Event, PerfData
from support import run

BASE = 0x7F0000000000


def heads(profile):
    """The head count of each function of a text profile."""
    return {name: int(count) for name, count in re.findall(r"^(\S+):\d+:(\d+)$", profile, re.M)}


class Image:
    """A position-independent binary whose addresses are its file offsets, as bfd links it."""

    def __init__(self, path, function):
        self.path = path
        listing = run("objdump", "-d", "--no-show-raw-insn", f"--disassemble={function}", path).stdout
        self.addresses = [int(word, 16) for word in re.findall(r"^ +(\w+):\t", listing, re.M)]
        found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)
        self.build_id = found and bytes.fromhex(found[1])


class Replay(PerfData):
    def __init__(self):
        super().__init__(Event(branches=True))

    def load(self, pid, image, base=BASE, path=None, length=0x1000, **options):
        options.setdefault("build_id", image.build_id)
        self.mmap(pid, base + 0x1000, length, path or image.path, offset=0x1000, **options)

    def start(self, pid, image, base=BASE, **options):
        self.comm(pid, "app", exec=True)
        self.load(pid, image, base, **options)

    def call(self, pid, image, times, base=BASE):
        """Each call enters the function from outside, and runs its first instruction."""
        entry = base + image.addresses[0]
        for _ in range(times):
            self.sample(pid, entry, branches=[(entry, 0x10), (0x10, entry)])
