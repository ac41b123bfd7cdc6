#!/usr/bin/env python3
"""Runs hotfeed's main job on the sample interpreter, and measures the speedup. Usage: demo.py HOTFEED DIRECTORY"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent
PAIRS = 9


def show_and_run(line: str) -> None:
    print(f"\n$ {line}", flush=True)
    if subprocess.run(line, shell=True, check=False).returncode:
        sys.exit("demo: that command failed")


def timed_run(program: str) -> tuple[float, bytes]:
    """The CPU time that the program takes, which other load disturbs less than the wall clock, and its answers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    answers = subprocess.run([program, "workload.txt"], stdout=subprocess.PIPE, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, answers


def compare(plain: str, optimized: str) -> None:
    print(f"\nTiming both builds, {PAIRS} times each...", flush=True)
    seconds: dict[str, list[float]] = {plain: [], optimized: []}
    answers: set[bytes] = set()
    for pair in range(PAIRS):
        # Taking turns to go first keeps a machine that speeds up or slows down from favouring one build.
        for program in (optimized, plain) if pair % 2 else (plain, optimized):
            taken, answer = timed_run(program)
            seconds[program].append(taken)
            answers.add(answer)
    if len(answers) != 1:
        sys.exit("demo: the two builds gave different answers")

    ratios = [before / after for before, after in zip(seconds[plain], seconds[optimized])]
    speedup = statistics.median(ratios)
    print("  answers:               unchanged")
    print(f"  -O2:                   {statistics.median(seconds[plain]):.3f} s of CPU time")
    print(f"  -O2 with the profile:  {statistics.median(seconds[optimized]):.3f} s")
    print(f"  speedup:               {speedup:.2f}x (median of {PAIRS} pairs; {min(ratios):.2f}x to {max(ratios):.2f}x)")
    if speedup <= 1:
        sys.exit("demo: the profile did not make the program faster")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    hotfeed, directory = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    compiler = "clang-19" if shutil.which("clang-19") else "clang"
    directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(SAMPLES / "interpreter.c", directory)
    shutil.copy(SAMPLES / "workload.txt", directory)
    os.chdir(directory)
    os.environ["PATH"] = f"{hotfeed.parent}:{os.environ['PATH']}"

    print(f"\nIn {directory}:")
    show_and_run(f"{compiler} -O2 $(hotfeed flags --compiler {compiler}) interpreter.c -o app")
    show_and_run("hotfeed profile -o app.prof -- ./app workload.txt")
    shutil.copy("app", "app-plain")
    show_and_run(f"{compiler} -O2 $(hotfeed flags --compiler {compiler} --use app.prof) interpreter.c -o app")
    compare("./app-plain", "./app")


if __name__ == "__main__":
    main()
