"""Compiling, with a cache that is keyed by the compiler, the flags and the content of every file read."""

import functools
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shell import cached, note, run

WORKERS = 2


def is_clang(compiler):
    return "clang" in version(compiler)


@functools.cache
def version(compiler):
    return run(compiler, "--version").stdout.splitlines()[0]


def sibling(compiler, tool):
    """The path of a tool that comes with a compiler, such as llvm-profdata."""
    return run(compiler, f"-print-prog-name={tool}").stdout.strip()


def cxx_driver(compiler):
    return re.sub(r"(clang|gcc)(?=[^/]*$)", lambda name: {"clang": "clang++", "gcc": "g++"}[name[0]], compiler, count=1)


@functools.cache
def files_read(command, sources):
    rule = run(*command, "-M", *sources).stdout.replace("\\\n", " ")
    return [Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule) if not word.endswith(":")]


def build(name, sources, compiler, flags, includes=(), also_reads=()):
    """The path of the executable. also_reads lists files that the flags make the compiler read, such as a profile."""
    is_cxx = any(source.suffix == ".cpp" for source in sources)
    command = (*((cxx_driver(compiler), "-std=c++17") if is_cxx else (compiler,)),
               *(f"-isystem{folder}" for folder in includes))

    def make(folder):
        note(f"building {name}: {compiler} {' '.join(flags)}"[:120])
        # gcc looks for its counts beside the output, under names that it derives from the output's.
        for path in also_reads:
            shutil.copy(path, folder)
        run(*command, *flags, *sources, "-lm", "-o", name, cwd=folder)

    # Paths count too: they are in the debug info, and in any unique names of static functions.
    ingredients = [version(compiler), command, flags, list(sources), *files_read(command, tuple(sources)), *also_reads]
    return cached(name, ingredients, make) / name


def in_parallel(function, items):
    with ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(function, items))
