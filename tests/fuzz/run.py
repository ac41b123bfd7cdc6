"""Builds the fuzz targets, seeds them and runs them. Findings and logs stay in build-fuzz/NAME/."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build-fuzz"
sys.dont_write_bytecode = True
sys.path.append(str(ROOT / "tests" / "cli" / "helpers"))

import seeds

TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))
LIMITS = ["-max_len=8192", "-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=1100"]


def build(names, jobs):
    options = ["-DCMAKE_C_COMPILER=clang-19", "-DHOTFEED_FUZZ=ON", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O1 -g1"]
    for command in (
        ["cmake", "-S", ROOT, "-B", BUILD, *options],
        ["cmake", "--build", BUILD, "-j", str(jobs), "--target", *(f"fuzz_{name}" for name in names)],
    ):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def write_seeds(name, corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(getattr(seeds, name)(Path(folder))):
            (corpus / f"seed-{number}").write_bytes(content)


def fuzz(name, arguments):
    """Whether the target ran to its end without a finding."""
    folder = BUILD / name
    if arguments.seconds:
        corpus, length = folder / "corpus", [f"-max_total_time={arguments.seconds}"]
    else:
        corpus, length = folder / "short", [f"-runs={arguments.runs}", "-seed=1", "-reload=0"]
        shutil.rmtree(corpus, ignore_errors=True)
    write_seeds(name, corpus)
    command = [BUILD / "tests" / "fuzz" / f"fuzz_{name}", *LIMITS, *length, f"-artifact_prefix={folder}/", corpus]
    environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=32"}
    with open(folder / "log", "wb") as log:
        status = subprocess.run(command, stdout=log, stderr=log, env=environment, check=False).returncode
    text = (folder / "log").read_text(errors="replace")
    done = re.search(r"DONE +cov: (\d+).*Done (\d+) runs in (\d+) second", text, re.S)
    if status or not done:
        print(f"{name}: FAILED", *text.splitlines()[-60:], sep="\n", flush=True)
        return False
    print(f"{name}: {int(done[2]):,} runs in {done[3]} s, {int(done[1]):,} edges covered", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TARGETS, metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, help="run each for this long, and keep its corpus for the next time")
    parser.add_argument("--runs", type=int, default=5000, help="or for this many inputs, from a fixed random seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    build(arguments.names, min(arguments.jobs, os.cpu_count()))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return not all(list(pool.map(lambda name: fuzz(name, arguments), arguments.names)))


if __name__ == "__main__":
    sys.exit(main())
