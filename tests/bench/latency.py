#!/usr/bin/env python3
"""Latency of a lock-heavy threaded server, with and without software recording at default settings.

Only the server is recorded, not its clients. Runs alternate, so that both kinds see the same machine.
"""

import argparse
import json
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PERCENTILES = (50, 99, 99.9)


def start_recorder(options: argparse.Namespace, pid: str, data: Path) -> subprocess.Popen[str]:
    command = [options.hotfeed, "record", "--source", "software", "-o", data, "-p", pid]
    recorder = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert recorder.stderr
    seen = ""
    for line in recorder.stderr:
        if "press Ctrl-C" in line:
            return recorder
        seen += line
    raise SystemExit(f"the recorder did not start:\n{seen}")


def measure(options: argparse.Namespace, server: Path, data: Path | None) -> list[float]:
    """The latencies of one run in microseconds. With a path, the run is recorded there."""
    command = [str(server), str(options.seconds), str(options.rate)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
        assert load.stdout
        pid = load.stdout.readline().strip()
        recorder = start_recorder(options, pid, data) if data else None
        output = load.communicate("go\n")[0]
    if recorder:
        recorder.send_signal(signal.SIGINT)
        errors = recorder.communicate()[1]
        if recorder.returncode not in (0, -signal.SIGINT):
            raise SystemExit(f"the recorder failed:\n{errors}")
    if load.returncode:
        raise SystemExit("the server failed")
    return [int(word) / 1000 for word in output.split()]


def branches_in(options: argparse.Namespace, data: Path) -> int:
    return int(json.loads(subprocess.check_output([options.hotfeed, "inspect", "--json", data]))["branch_entries"])


def percentile(values: list[float], rank: float) -> float:
    return sorted(values)[int(len(values) * rank / 100)]


def print_row(name: str, runs: list[list[float]]) -> None:
    cells = []
    for rank in PERCENTILES:
        each = [percentile(run, rank) for run in runs]
        cells.append(f"{statistics.median(each):,.0f} ({min(each):,.0f} to {max(each):,.0f})")
    print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", default=HERE.parents[1] / "build" / "hotfeed", help="the program to measure")
    parser.add_argument("--rounds", type=int, default=7, help="runs of each kind")
    parser.add_argument("--seconds", type=float, default=2, help="length of a run")
    parser.add_argument("--rate", type=int, default=10000, help="requests a second")
    options = parser.parse_args()

    plain, recorded, branches = [], [], 0
    with tempfile.TemporaryDirectory() as folder:
        server, data = Path(folder) / "lock_server", Path(folder) / "perf.data"
        subprocess.run(["cc", "-O2", "-pthread", HERE / "lock_server.c", "-o", server], check=True)
        for _ in range(options.rounds):
            plain.append(measure(options, server, None))
            recorded.append(measure(options, server, data))
            branches += branches_in(options, data)
    if not branches:
        raise SystemExit("no trace was taken, so the runs say nothing about recording")

    print(f"Latency in µs at {options.rate:,} requests a second: median (and range) of {options.rounds} runs\n")
    print(f"| | {' | '.join(f'p{rank}' for rank in PERCENTILES)} |")
    print("| --- " * (len(PERCENTILES) + 1) + "|")
    print_row("Not recorded", plain)
    print_row("Recorded", recorded)
    print(f"\nRecorded {branches / options.rounds / options.seconds:,.0f} branches a second.")


if __name__ == "__main__":
    main()
