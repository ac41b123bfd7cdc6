#!/usr/bin/env python3
"""The time and memory of hotfeed pull over 10,000 windows in a directory, beside cat and zstd -d on the same files."""

import argparse
import statistics
from pathlib import Path

import table
from shell import ROOT, Failure, Timing, cached, note, run, run_main, scratch, timed
from suite import MEASURING, PROGRAMS

FLOOR, AIM, MOST_MEGABYTES = 10, 2, 256
HOSTS, MINUTES, START = 1000, 10, 1772366400
RIVAL = 'find "$0/windows" -type f -print0 | xargs -0 cat | zstd -d > /dev/null'


def record(hotfeed: Path, folder: Path, count: int, options: list[str]) -> None:
    """Real windows of a minute: the agent with its default overhead, on a JavaScript engine that is always busy."""
    program = next(program for program in PROGRAMS if program.name == "duktape")
    app = program.build("clang-19", ["-gline-tables-only", "-fdebug-info-for-profiling", "-Wl,--build-id"])
    note(f"recording for {count} minutes")
    run(hotfeed, "agent", "--store", folder / "store", "--spool", folder / "spool", "--service", "search",
        "--source", "software", "--duration", 60 * count, *options, "--", app, 10**9, *program.files(MEASURING),
        statuses=(0, 143))
    (folder / "app").write_bytes(app.read_bytes())


def spread_over_hosts(tool: Path, recorded: Path, count: int, store: Path) -> None:
    """The largest are the whole ones. Hosts take turns in a listing, since a key begins with a hash."""
    windows = sorted(recorded.glob("store/windows/**/*.counts"), key=lambda path: -path.stat().st_size)[:count]
    note(f"writing {HOSTS * MINUTES:,} windows")
    for number, window in enumerate(windows):
        run(tool, "--store", store, "--host", f"rack{number}-", "--hosts", len(range(number, HOSTS, len(windows))),
            "--windows", MINUTES, "--start", START, "--binary", recorded / "app", window)


def ratios(ours: tuple[Timing, ...], rival: tuple[Timing, ...]) -> list[str]:
    return [table.spread(table.speedups(ours, rival, field)) for field in ("wall", "cpu")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build/hotfeed")
    parser.add_argument("--recorded", type=int, default=3, help="how many different windows to record, once")
    parser.add_argument("--call-chains", action="store_true", help="record them with -g")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    more = ["-g"] if options.call_chains else []
    recorded = cached("pull-recorded", [options.recorded, more],
                      lambda folder: record(options.hotfeed, folder, options.recorded, more))
    tool = options.hotfeed.parent / "tests/make_windows"
    store = cached("pull-store", [recorded.name, HOSTS, MINUTES],
                   lambda folder: spread_over_hosts(tool, recorded, options.recorded, folder))
    with scratch() as folder:
        pull = ["/usr/bin/time", "-f", "%M", options.hotfeed, "pull", "--store", store, "--strict", "-o",
                Path(folder, "out"), '{service="search"}']
        commands = {"cat | zstd -d": ["sh", "-c", RIVAL, store], "pull": pull, "pull --jobs 1": [*pull, "--jobs", 1]}
        # The first round only fills the page cache.
        rounds = [[timed(*command) for command in commands.values()] for _ in range(options.rounds + 1)][1:]
    rival, *own = zip(*rounds)
    if f"{HOSTS * MINUTES:,} windows of {HOSTS:,} hosts" not in own[0][0].messages:
        raise Failure(f"pull did not take all windows:\n{own[0][0].messages}")
    megabytes = [max(int(timing.messages.split()[-1]) for timing in column) / 1024 for column in own]
    sizes = [path.stat().st_size for path in store.glob("windows/**/*.counts")]
    medians = [f"{statistics.median(timing.wall for timing in column):.2f}" for column in (rival, *own)]
    table.show(f"{len(sizes):,} windows of {statistics.mean(sizes):,.0f} bytes "
               f"(floor {FLOOR} times as long, aim {AIM}; in {MOST_MEGABYTES} MB)",
               [["", "wall s", "times as long", "by CPU time", "MB"], ["cat | zstd -d", medians[0], "", "", ""],
                *([name, median, *ratios(column, rival), f"{peak:.0f}"]
                  for name, median, column, peak in zip(list(commands)[1:], medians[1:], own, megabytes))])
    return int(statistics.median(table.speedups(own[0], rival, "wall")) > FLOOR or max(megabytes) > MOST_MEGABYTES)


if __name__ == "__main__":
    run_main(main)
