"""Running agents in tests, and reading what they stored."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from compiled import compile_program
from stores import DirectoryStore
from support import HOTFEED, PROGRAMS, TOOLS, hotfeed, run, wait_until

TIMER = ("--source", "timer", "-F", "997")
SOFTWARE = ("--source", "software", "--overhead", "10")
needs_software = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the software source needs x86-64")
SOURCES = [pytest.param(TIMER, id="timer"), pytest.param(SOFTWARE, id="software", marks=needs_software)]


def build_service(path, *flags):
    compile_program(path, "cc", "-O1", "-g", "-Wl,--build-id", *flags, PROGRAMS / "service.c")
    return path


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    return build_service(tmp_path_factory.mktemp("agent") / "service")


@pytest.fixture
def store(tmp_path):
    return DirectoryStore(tmp_path / "store")


@contextlib.contextmanager
def serving(*command, **options):
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.data_address = int(process.stdout.readline(), 16)
            yield process
        finally:
            process.kill()


def entries(store):
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for key in store.keys("windows/"):
            paths.append(Path(folder, str(len(paths))))
            paths[-1].write_bytes(store.read(key))
        found = [json.loads(line) for line in run(TOOLS / "dump_entries", *paths).stdout.splitlines()]
    return sorted(found, key=lambda entry: entry["start"])


def ids_in(found):
    return {module["id"] for entry in found for module in entry["modules"].values()}


def stored_binaries(store):
    return {key.split("/")[1] for key in store.keys("binaries/")}


def block(store):
    """A file in the place of a folder stops even root."""
    for name in ("windows", "binaries"):
        (store.path / name).write_text("")


def unblock(store):
    for name in ("windows", "binaries"):
        (store.path / name).unlink()


def send_spool(store, folder, env=None):
    arguments = ("--store", store.url, "--service", "search", "--spool", folder / "spool", "--no-upload")
    return hotfeed("agent", *arguments, "--source", "timer", "-F", "1", "true", env=env or store.env).stderr


def wrong_clock(file):
    """Variables under which the clock is ahead by the seconds in the file, for as long as that exists."""
    source, library = file.with_name("clock.c"), file.with_name("clock.so")
    source.write_text(f"""#include <stdio.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *now)
        {{
            long result = syscall(SYS_clock_gettime, clock, now), seconds = 0;
            FILE *file = clock == CLOCK_REALTIME ? fopen("{file}", "r") : NULL;
            if (file && fscanf(file, "%ld", &seconds) == 1)
                now->tv_sec += seconds;
            if (file)
                fclose(file);
            return result;
        }}""")
    run("cc", "-shared", "-fPIC", source, "-o", library)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Agent:
    """Use it in a `with` statement, which waits until it records. Agents of one folder share a spool."""

    def __init__(self, store, folder, *arguments, env=None, window=0.25, **options):
        self.spool, self.health_file, self.log_file = folder / "spool", folder / "health.prom", folder / "agent.log"
        self.health_file.unlink(missing_ok=True)
        command = [HOTFEED, "agent", "--store", store.url, "--service", "search", "--window", window]
        command += ["--spool", self.spool, "--health", self.health_file, *arguments]
        with open(self.log_file, "w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=log, env=env or store.env, **options
            )

    def __enter__(self):
        self.wait_for("recording")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def health(self):
        text = self.health_file.read_text() if self.health_file.exists() else ""
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {sample.name.removeprefix("hotfeed_agent_"): sample.value for sample in samples}

    def wait_until(self, condition):
        def check():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(check, pause=0.05)

    def wait_for(self, metric, least=1):
        self.wait_until(lambda: self.health.get(metric, 0) >= least)

    def stop(self, status=0):
        self.process.terminate()
        assert self.process.wait(90) == status, self.log
        return self.health
