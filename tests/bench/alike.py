"""How often `hotfeed diff` calls two live runs of one workload alike, and runs of two workloads different."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# Rounds that take about half a second.
ROUNDS = {"sort": 8000, "search": 5000, "sorted": 20000}
# All three spend most of their time in the interpreter's loop.
STATEMENTS = [
    "for n in numbers: counts[n % 97] = counts.get(n % 97, 0) + 1",
    "for n in numbers: total = (total * 31 + n) % 65521",
    "for n in numbers: total = max(total, abs(n - 500))",
]
SCRIPT = """
import random, time
def work(numbers, counts, total):
    while time.process_time() < {seconds}:
        {statement}
work(random.Random({seed}).choices(range(1000), k=20000), dict(), 0)
"""
# Rows that take about half a second, and what is done with them.
QUERIES = [
    (1_100_000, "select count(distinct random() % 1000) from numbers"),
    (1_400_000, "select sum(random() % 1000 * n % 7) from numbers"),
    (1_100_000, "select count(*) from numbers where random() like '%12%'"),
]
NUMBERS = "with recursive numbers(n) as (select 1 union all select n + 1 from numbers limit {rows}) "
WORKLOADS = 3


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


def command_of(program: Path | str, seed: int, length: float) -> list[object]:
    """Workloads take turns, so that run i has the workload of run i + 3 and not that of run i + 1."""
    if program == "sqlite3":
        rows, query = QUERIES[seed % WORKLOADS]
        return [program, ":memory:", NUMBERS.format(rows=round(rows * length)) + query]
    if program == "python3":
        return [sys.executable, "-c", SCRIPT.format(seconds=length / 2, statement=STATEMENTS[seed % WORKLOADS], seed=seed)]
    name, rounds = list(ROUNDS.items())[seed % WORKLOADS]
    return [program, name, seed, round(rounds * length)]


def reports_of(hotfeed: Path, a: Path, b: Path) -> dict[str, Any]:
    """By the kind of input."""
    reports = {"recordings": json.loads(output_of(hotfeed, "diff", "--json", a, b))}
    profiles = [run.with_suffix(".prof") for run in (a, b)]
    if all(profile.exists() for profile in profiles):
        samples = ",".join(str(reports["recordings"][side]["samples"]) for side in "ab")
        for kind, options in (("profiles", []), ("profiles with --samples", ["--samples", samples])):
            reports[kind] = json.loads(output_of(hotfeed, "diff", "--json", *options, *profiles))
    return reports


def score(kind: str, reports: list[dict[str, Any]], expected: str) -> bool:
    verdicts = Counter(report["verdict"] for report in reports)
    similarity, floor = (statistics.median(report[key] for report in reports) for key in ("similarity", "noise_floor"))
    samples = statistics.median(report["a"]["samples"] for report in reports)
    print(
        f"{kind}: {expected} in {verdicts[expected]} of {len(reports)}, "
        f"too few samples in {verdicts['too_few_samples']}; "
        f"median similarity {similarity:.1%}, noise floor {floor:.1%}, samples {samples:.0f}"
    )
    return verdicts[expected] >= 0.95 * len(reports)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build" / "hotfeed")
    parser.add_argument("--source", default="auto", help="as for hotfeed record")
    parser.add_argument("--program", choices=["python3", "sqlite3"], help="a real one, of which no profiles are made")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--length", type=float, default=8, help="of each run, in about half seconds")
    parser.add_argument("--keep", type=Path, help="a folder to leave the recordings in; those already there are reused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        program = options.program or folder.resolve() / "two_workloads"
        if not options.program and not program.exists():
            output_of("clang-19", "-O2", "-g", "-o", program, ROOT / "tests" / "programs" / "two_workloads.c")
        runs = [folder / f"{seed}.data" for seed in range(options.tries + WORKLOADS)]
        for seed, run in enumerate(runs):
            if not run.exists():
                command = command_of(program, seed, options.length)
                output_of(options.hotfeed, "record", "--source", options.source, "-o", run, "--", *command)
            if not options.program:
                output_of(options.hotfeed, "convert", "-o", run.with_suffix(".prof"), run)
        passed = []
        for step, expected in ((WORKLOADS, "alike"), (1, "different")):
            tries = [reports_of(options.hotfeed, a, b) for a, b in zip(runs[: options.tries], runs[step:])]
            passed += [score(kind, [reports[kind] for reports in tries], expected) for kind in tries[0]]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
