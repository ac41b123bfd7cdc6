#!/usr/bin/env python3
"""The memory and CPU time of store compact, store ls and pull with up to 10,000 hosts in one lane.

Fails if a sample is lost or doubled."""

import argparse
import json
import random
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli" / "helpers"))

import table
from perf_data import PerfData
from shell import ROOT, Failure, run, run_main, scratch, timed

FLOOR, AIM = 512, 128
START = 1772366400
PLACES = 7000  # which make a window of 53 kB


def recording(path: Path) -> Path:
    data, chance = PerfData(), random.Random(1)
    data.mmap(7, 1 << 32, 1 << 32, "/opt/search", build_id=b"a" * 20)
    for _ in range(PLACES):
        data.sample(7, (1 << 32) + chance.getrandbits(31))
    return data.write(path)


def add_to_one_lane(hotfeed: Path, store: Path, data: Path, hosts: int, start: int) -> None:
    tool = hotfeed.parent / "tests/make_windows"
    for key in run(tool, "--store", store, "--hosts", hosts, "--start", start, data).stdout.split():
        lane = (store / key).parent.with_name("0")
        lane.mkdir(exist_ok=True)
        (store / key).rename(lane / Path(key).name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build/hotfeed")
    parser.add_argument("--hosts", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    rows, peaks = [["hosts", "command", "pack MB", "memory MB", "CPU s"]], []
    for hosts in options.hosts:
        with scratch() as folder:
            store, data = Path(folder, "store"), recording(Path(folder, "perf.data"))
            pulled = Path(folder, "pulled")
            steps = {"compact, new pack": ["store", "compact"], "compact, adding": ["store", "compact"], "ls": ["store", "ls"],
                     "pull": ["pull", "--format=counts", "-o", pulled, "search"]}
            for minute, (step, words) in enumerate(steps.items()):
                if "compact" in words:
                    add_to_one_lane(options.hotfeed, store, data, hosts, START + 60 * minute)
                timing = timed("/usr/bin/time", "-f", "%M", options.hotfeed, *words, "--store", store)
                peaks.append(int(timing.messages.split()[-1]) / 1024)
                (pack,) = store.rglob("*.counts")
                rows.append([f"{hosts:,}", step, f"{pack.stat().st_size / 2**20:.0f}", f"{peaks[-1]:.0f}", f"{timing.cpu:.1f}"])
            (found,) = json.loads(run(options.hotfeed, "store", "ls", "--store", store, "--json").stdout)["services"]
            if (found["hosts"], found["samples"]) != (hosts, 2 * hosts * PLACES):
                raise Failure(f"the pack holds {found['samples']:,} samples of {found['hosts']:,} hosts")
            if json.loads(run(options.hotfeed, "inspect", "--json", pulled).stdout)["samples"] != found["samples"]:
                raise Failure("pull did not give the pack's samples")
    table.show(f"One window of each host (floor {FLOOR} MB, aim {AIM})", rows)
    return int(max(peaks) > FLOOR)


if __name__ == "__main__":
    run_main(main)
