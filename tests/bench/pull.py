#!/usr/bin/env python3
"""The time and memory of hotfeed pull over 10,000 windows in a directory, beside cat and zstd -d on the same files.

With --builds: its memory for 100 builds of one program, against 10."""

import argparse
import statistics
from pathlib import Path

import table
from shell import ROOT, Failure, Timing, cached, note, run, run_main, scratch, timed
from suite import MEASURING, PROGRAMS

FLOOR, AIM, MOST_MEGABYTES = 10, 2, 256
FEW_BUILDS, MANY_BUILDS, MOST_GROWTH = 10, 100, 2
HOSTS, MINUTES, START = 1000, 10, 1772366400
RIVAL = 'find "$0/windows" -type f -print0 | xargs -0 cat | zstd -d > /dev/null'


def record(hotfeed: Path, folder: Path, seconds: int, options: list[str]) -> None:
    """Real windows of a minute: the agent with its default overhead, on a JavaScript engine that is always busy."""
    program = next(program for program in PROGRAMS if program.name == "duktape")
    app = program.build("clang-19", ["-gline-tables-only", "-fdebug-info-for-profiling", "-Wl,--build-id"])
    note(f"recording for {seconds} s")
    run(hotfeed, "agent", "--store", folder / "store", "--spool", folder / "spool", "--service", "search",
        "--source", "software", "--duration", seconds, *options, "--", app, 10**9, *program.files(MEASURING),
        statuses=(0, 143))
    (folder / "app").write_bytes(app.read_bytes())


def spread_over_hosts(tool: Path, recorded: Path, count: int, store: Path) -> None:
    """The largest are the whole ones. Hosts take turns in a listing, since a key begins with a hash."""
    windows = sorted(recorded.glob("store/windows/**/*.counts"), key=lambda path: -path.stat().st_size)[:count]
    note(f"writing {HOSTS * MINUTES:,} windows")
    for number, window in enumerate(windows):
        run(tool, "--store", store, "--host", f"rack{number}-", "--hosts", len(range(number, HOSTS, len(windows))),
            "--windows", MINUTES, "--start", START, "--binary", recorded / "app", window)


def add_builds(hotfeed: Path, recorded: Path, count: int, store: Path) -> None:
    """Copies that differ in their build IDs alone, an hour apart, each with its marks and the largest window."""
    window = max(recorded.glob("store/windows/**/*.counts"), key=lambda path: path.stat().st_size)
    counts, code = run("zstd", "-dc", window, text=False).stdout, (recorded / "app").read_bytes()
    old_id = bytes.fromhex(run("readelf", "-n", recorded / "app").stdout.partition("Build ID:")[2].split()[0])
    with scratch() as folder:
        for number in range(count):
            new_id = old_id[:-1] + bytes([number])
            Path(folder, "duktape").write_bytes(code.replace(old_id, new_id))
            Path(folder, "window").write_bytes(counts.replace(old_id, new_id))
            run(hotfeed, "store", "add-binary", "--store", store, Path(folder, "duktape"))
            run(hotfeed.parent / "tests/make_windows", "--store", store, "--start", START + 3600 * number, Path(folder, "window"))


def compare_builds(options: argparse.Namespace) -> int:
    # As many traces as a minute gives at the default overhead.
    recorded = cached("pull-recorded", ["dense"], lambda folder: record(options.hotfeed, folder, 6, ["--overhead", "15"]))
    store = cached("pull-builds", [recorded.name], lambda folder: add_builds(options.hotfeed, recorded, MANY_BUILDS, folder))

    def pull(builds: int) -> Timing:
        timing = timed("/usr/bin/time", "-f", "%M", options.hotfeed, "pull", "--store", store, "--strict", "--until",
                       f"@{START + 3600 * builds}", "-o", "/dev/null", "search")
        if f"{builds} windows" not in timing.messages or "left out" in timing.messages:
            raise Failure(f"pull did not take {builds} builds:\n{timing.messages}")
        return timing

    columns = list(zip(*([pull(FEW_BUILDS), pull(MANY_BUILDS)] for _ in range(options.rounds))))
    few, many = ([int(timing.messages.split()[-1]) / 1024 for timing in column] for column in columns)
    growths = [large / small for small, large in zip(few, many)]
    table.show(f"Pulling many builds (floor {MOST_GROWTH} times the memory, aim the same)",
               [["builds", "MB", "CPU s", "times the memory"],
                *([str(count), f"{statistics.median(peaks):.1f}", f"{statistics.median(each.cpu for each in column):.2f}", growth]
                  for count, peaks, column, growth in zip((FEW_BUILDS, MANY_BUILDS), (few, many), columns, ("", table.spread(growths))))])
    return int(statistics.median(growths) > MOST_GROWTH)


def ratios(ours: tuple[Timing, ...], rival: tuple[Timing, ...]) -> list[str]:
    return [table.spread(table.speedups(ours, rival, field)) for field in ("wall", "cpu")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build/hotfeed")
    parser.add_argument("--recorded", type=int, default=3, help="how many different windows to record, once")
    parser.add_argument("--call-chains", action="store_true", help="record them with -g")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--builds", action="store_true", help="measure the memory of many builds instead")
    options = parser.parse_args()
    if options.builds:
        return compare_builds(options)
    more = ["-g"] if options.call_chains else []
    recorded = cached("pull-recorded", [options.recorded, more],
                      lambda folder: record(options.hotfeed, folder, 60 * options.recorded, more))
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
