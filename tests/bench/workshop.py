"""Builds and trains for ways.py. Each way has a thread; here they share the cores, and the steps they have in common."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import builds
from shell import Failure, cached, note, run, scratch
from suite import TRAINING


class Workshop:
    def __init__(self, options):
        self.options = options
        self.results, self.results_lock = {}, threading.Lock()
        self.free_cores, self.queue = threading.Semaphore(builds.WORKERS), threading.Lock()
        self.is_closed = False

    def close(self):
        """No further step starts, so that Ctrl-C ends the waiting threads too."""
        self.is_closed = True

    def once(self, key, make):
        """make(), or what it gave the thread that came first. Hold no core while calling this."""
        with self.results_lock:
            is_first = key not in self.results
            result = self.results.setdefault(key, Future())
        if is_first:
            try:
                result.set_result(make())
            except Exception as error:
                result.set_exception(error)
        return result.result()

    @contextmanager
    def cores(self, count=1):
        with self.queue:
            for _ in range(count):
                self.free_cores.acquire()
        try:
            if self.is_closed:
                raise Failure("interrupted")
            yield
        finally:
            self.free_cores.release(count)

    def training_cores(self):
        return self.cores(1 if self.options.share_machine else builds.WORKERS)

    def build(self, program, compiler, flags, reads=()):
        def make():
            with self.cores():
                return program.build(compiler, [*self.options.flags, *flags], reads)

        return self.once(("build", program.name, compiler, *flags), make)

    def profile(self, hotfeed, program, binary, *profile_options):
        """The path of a fresh profile. hotfeed's summary lies beside it."""
        options = self.options
        with self.training_cores(), scratch() as folder:
            arguments, fresh = program.arguments(binary, TRAINING, options.train_seconds), Path(folder, "profile")
            summary = run(hotfeed, "profile", *profile_options, "-o", fresh, "--", binary, *arguments).stderr
            profile = cached(f"{program.name}-profile", [fresh], lambda kept: fresh.rename(kept / "profile")) / "profile"
        profile.with_name("summary.txt").write_text(summary)
        note(f"trained {program.name}: " + next((line.strip() for line in summary.splitlines() if "source:" in line), ""))
        return profile
