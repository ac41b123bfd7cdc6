#!/usr/bin/env python3
"""Records PostgreSQL, Redis or CPython at steady work, or compares such a recording with callgrind's exact counts."""

import argparse
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import debian
import overlap
import workloads
from shell import ROOT, SOURCES, cached, note, run, run_main
from users import AS_ORDINARY_USER, ordinary_folder
from ways import hotfeed_flags


@dataclass(frozen=True)
class Application:
    name: str
    package: debian.Package
    workload: Callable  # of the binary, a folder, and the words that start the binary; gives a workloads.Work
    exact_rounds: int

    def build(self, compiler, flags, also_reads=()):
        return self.package.build(compiler, flags, also_reads)

    def record(self, binary, recorder, seconds):
        """The recorder's summary. It attaches, which leaves out start-up, loading and the client."""
        with ordinary_folder() as folder, self.workload(binary, folder, [binary]) as work, ThreadPoolExecutor(1) as pool:
            recording = pool.submit(run, *recorder, "-p", work.pid, "--duration", seconds)
            while not recording.done():
                work.do_round()
            return recording.result().stderr

    def count_exactly(self, binary):
        """callgrind's report on whole rounds of the same work."""
        note(f"counting {self.name} with callgrind")
        with ordinary_folder() as folder:
            home = debian.new_home(binary, folder)
            pipes = f"--vgdb-prefix={folder}/vgdb"
            launcher = [*overlap.CALLGRIND, "--instr-atstart=no", "--trace-children=yes", pipes,
                        f"--callgrind-out-file={folder}/counts.%p", overlap.copy_for_callgrind(binary, home)]
            with self.workload(binary, folder, launcher) as work:
                def tell_callgrind(*words):
                    run(*AS_ORDINARY_USER, "vgdb", pipes, f"--pid={work.pid}", *words, env=workloads.ENVIRONMENT)

                tell_callgrind("instrumentation", "on")
                for _ in range(self.exact_rounds):
                    work.do_round()
                tell_callgrind("dump")
                return (folder / f"counts.{work.pid}.1").read_text()

    def exact_counts_file(self, binary):
        """Each line is an address in hexadecimal, and its executions."""
        def make(folder):
            counts = overlap.counts_in_report(self.count_exactly(binary), binary)
            (folder / "counts").write_text("".join(f"{address:x} {count}\n" for address, count in sorted(counts.items())))

        recipe = [binary, self.exact_rounds, Path(workloads.__file__), SOURCES / "python_work.py"]
        return cached(f"{self.name}-callgrind", recipe, make) / "counts"

    def exact_counts(self, binary):
        lines = self.exact_counts_file(binary).read_text().splitlines()
        return {int(address, 16): int(count) for address, count in map(str.split, lines)}


APPLICATIONS = {application.name: application for application in (
    Application("postgresql", debian.POSTGRESQL, workloads.postgresql, 100),
    Application("redis", debian.REDIS, workloads.redis, 8),
    Application("cpython", debian.CPYTHON, workloads.cpython, 30))}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("prepare", "record", "compare"),
                        help="prepare prints the paths of the binary and of its exact counts")
    parser.add_argument("application", choices=APPLICATIONS)
    parser.add_argument("recording", nargs="?", type=Path, default=Path("perf.data"), help="(default: %(default)s)")
    parser.add_argument("--compiler", default="clang-19", help="(default: %(default)s)")
    parser.add_argument("--hotfeed", type=lambda path: Path(path).resolve(), default=ROOT / "build/hotfeed")
    parser.add_argument("--seconds", type=float, default=8, help="of recording (default: %(default)s)")
    parser.add_argument("--record-options", type=shlex.split, default=[], help="as in --record-options='--overhead 5'")
    parser.add_argument("--raw", action="store_true", help="compare the stacks that perf script prints, not hotfeed's counts")
    parser.add_argument("--functions", type=int, default=15, help="how many to show (default: %(default)s)")
    return parser.parse_args()


def main():
    options = parse_options()
    application = APPLICATIONS[options.application]
    binary = application.build(options.compiler, hotfeed_flags(options))
    if options.action == "prepare":
        print(binary, application.exact_counts_file(binary).resolve(), sep="\n")
    elif options.action == "record":
        recorder = [options.hotfeed, "record", "--source", "software", "--verbose", *options.record_options,
                    "-o", options.recording]
        print(application.record(binary, recorder, options.seconds), end="")
    else:
        listing = overlap.Listing(binary)
        counts = (overlap.Stacks(options.recording, listing).counts(listing) if options.raw
                  else overlap.corrected_counts(options.hotfeed, options.recording, binary))
        overlap.show_misses(application.name, listing, listing.shares(application.exact_counts(binary)),
                            listing.shares(counts), options.functions)


if __name__ == "__main__":
    run_main(main)
