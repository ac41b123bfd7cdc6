"""Builds synthetic perf.data that perf itself reads.

    data = PerfData(Event(branches=True))
    data.comm(7, "app", exec=True)
    data.mmap(7, 0x400000, 0x1000, "/bin/app", build_id=bytes.fromhex("ab" * 20))
    data.sample(7, 0x400010, branches=[(0x400020, 0x400010), (0x400030, 0x400000)])
    data.write(tmp_path / "perf.data")

Each record is one microsecond later than the one before, unless it is given a `time`.
"""

import ctypes
import struct
from dataclasses import dataclass

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (1 << n for n in range(12))
REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER = (1 << n for n in range(12, 17))
WEIGHT_STRUCT = 1 << 24
HARDWARE, SOFTWARE, RAW_EVENT = 0, 1, 4
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    raw = text if isinstance(text, bytes) else str(text).encode(errors="surrogateescape")
    return raw + bytes(8 - len(raw) % 8)


def counted_text(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass
class Event:
    """With type=SOFTWARE, branch stacks count as computed ones. Samples need a `tail` for any `more_fields`."""

    name: str = "cycles:u"
    type: int = HARDWARE
    config: int = 0
    period: int = 1000
    branches: bool = False
    chains: bool = False
    precise: int = 0
    exact: bool = None  # whether the kernel marks its samples' addresses so; by default, as PEBS does
    branch_filter: int = 9  # any branch, in user mode
    more_fields: int = 0
    read_format: int = 0
    user_registers: int = 0
    attr_size: int = 128

    def attr(self):
        fields = IDENTIFIER | IP | TID | TIME | PERIOD | self.more_fields
        fields |= BRANCH_STACK * self.branches | CALLCHAIN * self.chains
        flags = 1 << 5 | 1 << 6 | self.precise << 15 | 1 << 18  # user mode only; every record has an ID and a time
        attr = struct.pack("<II", self.type, self.attr_size)
        attr += words(self.config, self.period, fields, self.read_format, flags, 0, 0, 0)
        attr += words(self.branch_filter * self.branches, self.user_registers)
        return attr.ljust(self.attr_size, b"\0")


class PerfData:
    def __init__(self, *events, architecture="x86_64"):
        self.events = events or (Event(),)
        self.architecture = architecture
        self.records = []
        self.build_ids = []
        self.usage = b""
        self.more_features = {}
        self.now = 1_000_000_000

    def _time(self, time):
        self.now = self.now + 1000 if time is None else max(self.now, time)
        return self.now if time is None else time

    def add(self, kind, body, misc=0, pid=0, tid=None, time=None):
        """Any record of the kernel's other than a sample."""
        trailer = struct.pack("<iiQQ", pid, pid if tid is None else tid, self._time(time), 1)
        self.records.append(record(kind, body + trailer, misc))

    def mmap(self, pid, start, length, path, offset=0, build_id=None, inode=0, executable=True, old=False, time=None):
        """MMAP2, or MMAP if `old`. The pid -1 is the kernel."""
        misc = (KERNEL if pid == -1 else USER) | (0 if executable else 1 << 13)
        body = struct.pack("<iiQQQ", pid, pid, start, length, offset)
        if not old:
            misc |= 1 << 14 if build_id else 0
            body += struct.pack("<I20s", min(len(build_id), 20), build_id) if build_id else words(0, inode, 0)
            body += struct.pack("<II", 5 if executable else 3, 2)
        self.add(1 if old else 10, body + padded(path), misc, pid, time=time)

    def comm(self, pid, name, exec=False, tid=None, time=None):
        body = struct.pack("<ii", pid, pid if tid is None else tid) + padded(name)
        self.add(3, body, 1 << 13 if exec else 0, pid, tid, time)

    def fork(self, pid, parent, tid=None, time=None):
        """A new thread has its process as `pid` and `parent`, and its own `tid`."""
        self._task(7, pid, parent, tid, time)

    def exit(self, pid, tid=None, time=None):
        self._task(4, pid, pid, tid, time)

    def _task(self, kind, pid, parent, tid, time):
        time = self._time(time)
        body = struct.pack("<iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        self.add(kind, body, 0, pid, tid, time)

    def sample(
        self, pid, ip, branches=(), chain=(), event=0, tid=None, period=None, kernel=False, time=None, tail=b"", group=()
    ):
        """Branches are (from, to) or (from, to, flags), newest first. The chain is leaf first. `group` has each event's count."""
        kind = self.events[event]
        body = struct.pack("<QQii", event + 1, ip, pid, pid if tid is None else tid)
        body += words(self._time(time), kind.period if period is None else period)
        if group:
            body += words(len(group), *(word for index, value in enumerate(group) for word in (value, index + 1)))
        if kind.chains:
            body += words(len(chain), *chain)
        if kind.branches:
            body += words(len(branches), *(word for branch in branches for word in (*branch, 0)[:3]))
        exact = kind.precise >= 2 if kind.exact is None else kind.exact
        self.records.append(record(9, body + tail, (KERNEL if kernel else USER) | exact << 14))

    def lost(self, count):
        self.add(2, words(1, count))

    def throttle(self):
        self.add(5, words(self.now, 1, 1))

    def round(self):
        self.records.append(record(68))

    def build_id(self, path, build_id, kernel=False):
        """An entry of the BUILD_ID feature, which a file has after its records."""
        body = struct.pack("<i20sI", -1, build_id, min(len(build_id), 20)) + padded(path)
        self.build_ids.append(record(67, body, 1 << 15 | (KERNEL if kernel else USER)))

    def counters(self, start, seconds):
        """Hotfeed's counter series, in a file: for each second, up to seven values in the order of collect/usage.h."""
        self.usage = b"HFUSAGE1" + struct.pack("<QII", start, len(seconds), 7)
        self.usage += b"".join(words(10**9, 2 ** len(row) - 1, *row).ljust(72, b"\0") for row in seconds)

    def pmus(self, **pmus):
        """Each is (type, branch depth). Several are those of a hybrid CPU."""

        def capabilities(depth):
            return struct.pack("<I", 2) + b"".join(map(counted_text, ["max_precise", 3, "branches", depth]))

        def listed(entry):
            return struct.pack("<I", len(pmus)) + b"".join(entry(counted_text(name), *pmu) for name, pmu in pmus.items())

        self.more_features[16] = listed(lambda name, kind, _: struct.pack("<I", kind) + name)
        if "cpu" in pmus:
            self.more_features[28] = capabilities(pmus["cpu"][1])
        else:
            self.more_features[31] = listed(lambda name, _, depth: capabilities(depth) + name)
        if len(pmus) > 1:
            self.more_features[30] = listed(lambda name, *_: name + counted_text("0-3"))

    def _features(self):
        names = struct.pack("<II", len(self.events), self.events[0].attr_size)
        for index, event in enumerate(self.events):
            names += event.attr() + struct.pack("<I", 1) + counted_text(event.name) + words(index + 1)
        return {6: counted_text(self.architecture), 12: names} | dict(sorted(self.more_features.items()))

    def as_pipe(self):
        attrs = [record(64, event.attr() + words(index + 1)) for index, event in enumerate(self.events)]
        features = [record(80, words(number) + content) for number, content in self._features().items()]
        return b"".join([b"PERFILE2", words(16), *attrs, *features, *self.build_ids, *self.records])

    def as_file(self, finished=True):
        """If not `finished`, as a killed recorder leaves it."""
        ids = words(*range(1, len(self.events) + 1))
        attrs = b"".join(event.attr() + words(104 + 8 * index, 8) for index, event in enumerate(self.events))
        data = b"".join(self.records)
        features = ({2: b"".join(self.build_ids)} if self.build_ids else {}) | self._features()
        start = 104 + len(ids) + len(attrs)
        header = b"PERFILE2" + words(104, len(attrs) // len(self.events), 104 + len(ids), len(attrs))
        header += words(start, len(data) * finished, 0, 0, sum(1 << number for number in features), 0, 0, 0)
        table, position = b"", start + len(data) + 16 * len(features) + len(self.usage)
        for content in features.values():
            table += words(position, len(content))
            position += len(content)
        return b"".join([header, ids, attrs, data, *([table, self.usage, *features.values()] if finished else [])])

    def write(self, path, pipe=False):
        path.write_bytes(self.as_pipe() if pipe else self.as_file())
        return path


def small_recording(**event):
    data = PerfData(Event(branches=True, chains=True, **event), Event("cpu-clock:u", SOFTWARE, **event))
    data.comm(7, "app", exec=True)
    data.mmap(7, 0x400000, 0x1000, "/bin/app", build_id=b"\xab" * 16)
    data.mmap(7, 0x500000, 0x1000, "/lib/a b.so", offset=0x2000, inode=42)
    data.mmap(7, 0x600000, 0x1000, "/data", old=True, executable=False)
    data.build_id("/lib/a b.so", b"\xcd" * 8)
    data.fork(8, 7)
    for i in range(3):
        data.sample(8, 0x400010 + i, [(0x400020, 0x400010, 1), (0x400030, 0x400000)], [CONTEXT_USER, 0x400010])
        data.sample(7, 0x500000 + i, event=1)
        data.round()
    data.exit(8)
    return data


def zstd(content):
    library = ctypes.CDLL("libzstd.so.1")
    packed = ctypes.create_string_buffer(2 * len(content) + 100)
    size = library.ZSTD_compress(packed, ctypes.c_size_t(len(packed)), content, ctypes.c_size_t(len(content)), 1)
    return packed.raw[:size]
