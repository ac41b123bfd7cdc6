#!/usr/bin/env python3
"""Runs hotfeed's main job on the sample interpreter. Usage: demo.py HOTFEED DIRECTORY"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent


def answers(program: str) -> bytes:
    return subprocess.run([program, "workload.txt"], stdout=subprocess.PIPE, check=True).stdout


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

    line = f"hotfeed optimize --build '{compiler} -O2 interpreter.c -o app' --program app --train './app workload.txt' --pairs 10 -o app.prof"
    print(f"\nIn {directory}:\n\n$ {line}", flush=True)
    if subprocess.run(line, shell=True, check=False).returncode:
        sys.exit("demo: that command failed")

    subprocess.run([compiler, "-O2", "interpreter.c", "-o", "app-plain"], check=True)
    if answers("./app") != answers("./app-plain"):
        sys.exit("demo: the two builds gave different answers")
    print("\nThe optimized build gives the same answers as a plain -O2 build.")


if __name__ == "__main__":
    main()
