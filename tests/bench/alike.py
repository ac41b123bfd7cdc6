"""How often `hotfeed diff` calls two live runs of one workload alike, and runs of two workloads different."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Rounds that take about the same time.
WORKLOADS = {"sort": 8000, "search": 5000, "sorted": 20000}


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


def score(hotfeed: Path, pairs: list[tuple[Path, Path]], expected: str) -> bool:
    reports = [json.loads(output_of(hotfeed, "diff", "--json", a, b)) for a, b in pairs]
    right = [report["verdict"] for report in reports].count(expected)
    similarity, floor = (statistics.median(report[key] for report in reports) for key in ("similarity", "noise_floor"))
    samples = statistics.median(report["a"]["samples"] for report in reports)
    print(
        f"{pairs[0][0].suffix[1:]}: {expected} in {right} of {len(pairs)}; "
        f"median similarity {similarity:.1%}, noise floor {floor:.1%}, samples {samples:.0f}"
    )
    return right >= 0.95 * len(pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build" / "hotfeed")
    parser.add_argument("--source", default="auto", help="as for hotfeed record")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--length", type=float, default=1, help="a factor on the length of each run")
    parser.add_argument("--keep", type=Path, help="a folder to leave the recordings in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        program = folder / "two_workloads"
        output_of("clang-19", "-O2", "-g", "-o", program, ROOT / "tests" / "programs" / "two_workloads.c")
        # Workloads take turns, so that run i has the workload of run i + 3 and not that of run i + 1.
        runs = [folder / f"{seed}.data" for seed in range(options.tries + len(WORKLOADS))]
        for seed, run in enumerate(runs):
            name, rounds = list(WORKLOADS.items())[seed % len(WORKLOADS)]
            command = [program, name, seed, round(rounds * options.length)]
            output_of(options.hotfeed, "record", "--source", options.source, "-o", run, "--", *command)
            output_of(options.hotfeed, "convert", "-o", run.with_suffix(".prof"), run)
        passed = [
            score(options.hotfeed, list(zip(inputs[: options.tries], inputs[step:])), expected)
            for inputs in (runs, [run.with_suffix(".prof") for run in runs])
            for step, expected in ((len(WORKLOADS), "alike"), (1, "different"))
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
