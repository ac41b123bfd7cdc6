"""Reads counts files by docs/formats.md alone. The zstd program takes the compression off."""

from types import SimpleNamespace as Record

from support import run

MAGIC = b"hotfeed counts\n\0"
WORD = 2**64
OUTSIDE = WORD - 1
TOTALS = """samples branch_entries ranges filtered_out duration lost_samples throttles skipped_lines broken_lines
    damaged_records unmapped_samples empty_stacks single_entry_stacks zero_entries wrong_path_entries not_taken_entries
    unmapped_ranges split_ranges backward_ranges oversized_ranges doubled_ranges cut_short"""


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        assert self.at + size <= len(self.data)
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self):
        value = shift = 0
        while (byte := self.take(1)[0]) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def after(self, before):
        stored = self.number()
        return (before + (~(stored >> 1) if stored & 1 else stored >> 1)) % WORD

    def text(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(errors="surrogateescape")

    def block(self):
        return Bytes(self.take(self.number()))

    def list(self, read):
        return [read() for _ in range(self.number())]

    def record(self, texts, numbers):
        fields = {name: self.text() for name in texts.split()}
        return Record(**fields, **{name: self.number() for name in numbers.split()})

    def finish(self):
        assert self.at == len(self.data)


def table(data, second_key, sums):
    firsts = []
    for _ in range(data.number()):
        firsts.append((firsts[-1] if firsts else 0) + data.number())
    keys = [second_key(first) for first in firsts]
    assert keys == sorted(set(keys))
    return dict(zip(keys, zip(*[[data.number() for _ in keys] for _ in range(sums)])))


def path(data):
    count, data = data.number(), data.block()
    chain, branches, forecast, last = [], [], [(0, 0)] * 256, (0, 0)
    for _ in range(data.number()):
        chain.append(data.after(chain[-1] if chain else 0))
    length, foreseen = data.number(), data.number()
    while len(branches) < length:
        slot = (last[0] * 0x9E3779B97F4A7C15 + last[1] * 0xBF58476D1CE4E5B9) % WORD >> 56
        if foreseen:
            foreseen -= 1
        else:
            to = data.after(last[0])
            forecast[slot], foreseen = (data.after(to), to), data.number()
        last = forecast[slot]
        branches.append(last)
    data.finish()
    return chain, branches, count


def call_stacks(data, modules):
    names, frames = [None, *data.list(data.text)], []
    for _ in range(data.number()):
        module, place = modules[data.number()], data.after(frames[-1].place if frames else 0)
        frames.append(Record(module=module, place=place, symbol=names[data.number()], path=names[data.number()]))

    def stack():
        found = data.record("", "series program process thread pid tid broken")
        found.process, found.thread = names[found.process], names[found.thread]
        found.frames = data.list(lambda: frames[data.number()])
        found.samples, found.period_sum = data.number(), data.number()
        return found

    return data.list(stack)


def counts(data):
    def module():
        found = data.record("path", "kind flags machine inode generation")
        found.build_id = data.block().data.hex()
        return found

    series = "source type config period frequency filter setup depth precision most_frames flags"
    usage = "duration measured cpu_time context_switches page_faults resident_bytes instructions cycles cache_misses"
    found = Record(modules=data.list(module))
    found.series = data.list(lambda: data.record("name", series + " samples branch_entries period_sum cpu_time"))
    found.totals = data.record("", TOTALS)
    found.machines = data.list(lambda: data.record("architecture cpu kernel host", usage))
    found.tallies = data.list(lambda: data.record("", "module program series samples period_sum range_total"))
    places, paths, stacks = data.block(), data.block(), data.block()
    for tally in found.tallies:
        tally.module = found.modules[tally.module]
        tally.ranges = table(places, lambda first: (first, first + places.number()), 1)
        tally.branches = table(places, lambda first: (first, places.after(first)), 3)
        tally.addresses = table(places, lambda first: first, 3)
        tally.loads = table(places, lambda first: (first, places.number()), 3)
        tally.paths = paths.list(lambda: path(paths))
    found.stacks = call_stacks(stacks, [None, *found.modules])
    for part in (data, places, paths, stacks):
        part.finish()
    return found


def unpack(packed):
    return run("zstd", "-dc", input=packed, text=False).stdout


def read(packed):
    data = Bytes(unpack(packed))
    assert data.take(len(MAGIC)) == MAGIC and data.number() == 1

    def entry():
        labels = dict(data.list(lambda: (data.text(), data.text())))
        return Record(labels=labels, **vars(data.record("", "start end windows size")))

    file = Record(merged=data.list(lambda: data.take(16).hex()), entries=data.list(entry))
    for each in file.entries:
        each.counts = counts(Bytes(data.take(each.size)))
    data.finish()
    return file
