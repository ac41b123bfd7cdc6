"""Windows whose samples can be told apart afterwards: each has a build ID and a number of samples of its own."""

import json
from collections import Counter

from perf_data import PerfData
from stores import DirectoryStore
from support import TOOLS, hotfeed, run

HOUR = 3600
NOON = 1_700_049_600  # 2023-11-15T12:00:00Z


def command(store, action, *arguments, **options):
    return hotfeed("store", action, "--store", store.url, *arguments, **{"env": store.env, **options})


def answer(store, action, *arguments, **options):
    return json.loads(command(store, action, "--json", *arguments, **options).stdout)


def add_windows(store, recording, *options):
    """Returns their keys."""
    return run(TOOLS / "make_windows", "--store", store.url, *options, recording, env=store.env).stdout.split()


def recording_of(path, build_id, samples, program="/opt/search"):
    data = PerfData()
    data.mmap(7, 0x400000, 0x10000, program, build_id=build_id)
    for number in range(samples):
        data.sample(7, 0x401000 + number)
    return data.write(path)


def samples_by_build(store, **options):
    listing = command(store, "ls", "--json", **options)
    assert listing.stderr == ""
    found = Counter()
    for service in json.loads(listing.stdout)["services"]:
        for build in service["builds"]:
            found[build["build_id"]] += build["samples"]
    return found


class Windows:
    """Made once, and copied into many stores. They take turns between `hours`; all hosts of one name share a lane."""

    def __init__(self, folder, count, hours=1):
        self.source, self.keys, self.samples = DirectoryStore(folder / "windows"), [], []
        for number in range(count):
            build_id = bytes([number + 1]) * 20
            data = recording_of(folder / "window.data", build_id, 10 + number)
            start = NOON + number % hours * HOUR + number * 60
            self.keys += add_windows(self.source, data, "--start", start, "--label", f"pod=p{number % 3}")
            self.samples.append(Counter({build_id.hex(): 10 + number}))

    def put(self, store, numbers):
        """Returns the samples that they hold."""
        for number in numbers:
            store.write(self.keys[number], self.source.read(self.keys[number]))
        return self.held_by(numbers)

    def held_by(self, numbers):
        return sum((self.samples[number] for number in set(numbers)), Counter())
