"""Running commands, timing them, and keeping what they make."""

import hashlib
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tests/bench/programs"
CACHE = ROOT / "build/bench"


class Failure(Exception):
    """Ends a benchmark with a message."""


def run(*command, statuses=(0,), **options):
    """The finished process, with its output as text. Any other status is a Failure."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, **{"text": True, **options})
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}; 'make bench' installs what is needed") from None
    if done.returncode not in statuses:
        raise Failure(f"{shlex.join(words)} ended with status {done.returncode}:\n{done.stderr[-3000:]}")
    return done


def number(pattern, text):
    """The number that a tool printed at the pattern's group."""
    if not (match := re.search(pattern, text)):
        raise Failure(f"found nothing like '{pattern}' in:\n{text}")
    return float(match[1].replace(",", ""))


def lines_of(*command):
    """The output, line by line, where it is too large to hold."""
    with tempfile.TemporaryFile("w+") as messages:
        with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=messages, text=True) as process:
            yield from process.stdout
        if process.returncode:
            messages.seek(0)
            raise Failure(f"{shlex.join(process.args)} ended with status {process.returncode}:\n{messages.read()[-3000:]}")


@dataclass
class Timing:
    wall: float
    cpu: float
    answer: str
    messages: str


def timed(*command):
    """Counts the CPU time of all this process's children, so nothing else may run meanwhile."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = run(*command)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout, done.stderr)


def cached(name, ingredients, make):
    """The folder that make(folder) fills, once for each set of ingredients. A Path among them counts by content."""
    digest = hashlib.sha256()
    for ingredient in ingredients:
        digest.update(ingredient.read_bytes() if isinstance(ingredient, Path) else repr(ingredient).encode())
    folder = CACHE / f"{name}-{digest.hexdigest()[:16]}"
    if not folder.exists():
        with scratch() as parent:
            unfinished = Path(parent, "unfinished")
            unfinished.mkdir()
            make(unfinished)
            try:
                unfinished.rename(folder)
            except OSError:
                if not folder.exists():  # else another run made it first
                    raise
    return folder


def scratch():
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE, prefix="scratch-")


def note(text):
    sys.stderr.write(text + "\n")  # one write, as builds report from several threads


def run_main(main):
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"{Path(sys.argv[0]).name}: {failure}")
