"""What each application does in whole.py: its training, other work to measure, and work that the training never runs."""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import debian
import workloads
from shell import SOURCES, Failure, cached, run
from users import AS_ORDINARY_USER, ordinary_folder

TRAINING, MEASURING, UNTRAINED = "training", "measuring", "untrained"
Words = list[object]


@dataclass
class Exercise:
    """Commands that run anywhere, as an ordinary user."""
    folder: Path
    command: Words
    load: Words | None = None  # makes the command a server
    probe: Words | None = None  # succeeds once the server is ready

    def __post_init__(self) -> None:
        start = [*AS_ORDINARY_USER, "env", "-C", self.folder, *map("=".join, workloads.ENVIRONMENT.items())]
        self.command = [*start, *self.command]

    @contextmanager
    def serving(self, *variables: str) -> Iterator["Server"]:
        with workloads.started(["env", *variables, *self.command], self.folder, user=[]) as process:
            workloads.wait_for(lambda: run(*self.probe, statuses=(0, 1, 2)).returncode == 0, process, self.folder)
            server = Server(process.pid)
            yield server
            process.send_signal(signal.SIGINT)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode, server.cpu = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
            if process.returncode:
                workloads.check_running(process, self.folder)

    def perform(self, *variables: str) -> None:
        if self.load:
            with self.serving(*variables):
                run(*self.load)
        else:
            run("env", *variables, *self.command)


@dataclass
class Server:
    pid: int
    cpu: float = 0  # with its children's, once it has ended


def sqlite(binary: Path, folder: Path, purpose: str) -> Exercise:
    return Exercise(folder, [binary, "--memdb", "--verify", *{
        TRAINING: ["--size", 250],
        MEASURING: ["--size", 25, "--without-rowid", "--pagesize", 2048],
        UNTRAINED: ["--size", 40, "--testset", "cte,fp,orm"]}[purpose]])


def sqlite_answer(output: bytes) -> bytes:
    if not (hashes := re.findall(rb"Verification Hash: .*", output)):
        raise Failure(f"speedtest1 printed no hash:\n{output.decode()}")
    return b"".join(hashes)


def cpython(binary: Path, folder: Path, purpose: str) -> Exercise:
    if purpose != TRAINING:
        script = SOURCES / ("python_work.py" if purpose == MEASURING else "python_untrained.py")
        return Exercise(folder, [binary, "-c", script.read_text(), 12])
    (folder / "test").symlink_to(debian.source_tree(debian.CPYTHON.name).resolve() / "Lib/test")
    # As in CPython's makefile, a test that fails has still trained. But the run must reach its end.
    return Exercise(folder, ["sh", "-c", '"$0" -m test --pgo --timeout=1200 | grep "^Total duration"', binary])


def postgresql(binary: Path, folder: Path, purpose: str) -> Exercise:
    run(*AS_ORDINARY_USER, "cp", "-r", workloads.aged_database(binary).resolve(), folder)
    (folder / "data").chmod(0o700)
    load = {TRAINING: ["-c", 4, "-t", 12000, "-b", "tpcb-like", "-b", "select-only", "--random-seed=1"],
            MEASURING: ["-t", 3000, "-b", "tpcb-like@2", "-b", "simple-update@2", "-b", "select-only@5", "--random-seed=2"],
            UNTRAINED: ["-t", 4, "-f", SOURCES / "reports.sql"]}[purpose]
    return Exercise(folder, [binary, *workloads.postgresql_options(folder)],
                    workloads.postgresql_client("pgbench", folder, "-n", *load), workloads.postgresql_client("pg_isready", folder))


REDIS_SCRIPT = """local sum = 0
for word in string.gmatch(string.rep(KEYS[1] .. ' ', 8), '%d+') do sum = sum + tonumber(word) end
redis.call('xadd', 'events', 'maxlen', 500, '*', 'sum', sum)
redis.call('pfadd', 'seen', sum)
redis.call('geoadd', 'places', sum % 170, sum % 80, sum % 300)
return cjson.encode({redis.call('xrevrange', 'events', '+', '-', 'count', 3), redis.call('bitfield', 'bits', 'incrby', 'u8', sum % 999, 1)})"""


def redis(binary: Path, folder: Path, purpose: str) -> Exercise:
    socket = folder / "socket"
    load = {TRAINING: ["-c", 20, "-P", 16, "-r", 100000, "-n", 600000, "-t",
                       "ping,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,zpopmin,lrange_100,mset"],
            MEASURING: ["-c", 4, "-P", 24, "-r", 5000, "-n", 48000, "-d", 40, "-t", workloads.REDIS_COMMANDS],
            UNTRAINED: ["-c", 4, "-P", 24, "-r", 5000, "-n", 19200, "eval", REDIS_SCRIPT, 1, "__rand_int__"]}[purpose]
    return Exercise(folder, [binary, *workloads.redis_options(socket)], ["redis-benchmark", "-s", socket, "-q", *load],
                    ["redis-cli", "-s", socket, "ping"])


def corpus(package: debian.Package, part: str, megabytes: int) -> Path:
    """The start of an archive of source files. Beside it lies the same, compressed by Debian's zstd."""
    def make(folder: Path) -> None:
        run("tar", "-C", debian.source_tree(package.name), "--sort=name", "-cf", folder / "corpus", part)
        os.truncate(folder / "corpus", megabytes << 20)
        run("zstd", "-q", folder / "corpus")

    return (cached("corpus", [package.name, part, megabytes], make) / "corpus").resolve()


def zstd(binary: Path, folder: Path, purpose: str) -> Exercise:
    if purpose == TRAINING:  # the levels and times of the zstd-pgo target in its makefile
        levels = 'for level in 19i1 16i1 9i2 3 7i2 5; do "$0" -q "-b$level" "$1" || exit; done'
        return Exercise(folder, ["sh", "-c", levels, binary, corpus(debian.POSTGRESQL, "src/backend", 2)])
    text = corpus(debian.CPYTHON, "Lib", 24)
    return Exercise(folder, [binary, "-q", "--single-thread", "--no-asyncio", *{
        "compressing": ["-c", *[text] * 3],
        "decompressing": ["-t", *[text.with_suffix(".zst")] * 12],
        UNTRAINED: ["-c", "-1", "--long=24", *[text] * 2]}[purpose]])


@dataclass(frozen=True)
class Subject:
    name: str
    package: debian.Package
    make: Callable[[Path, Path, str], Exercise]
    measured: tuple[str, ...] = (MEASURING,)
    answer: Callable[[bytes], bytes] = bytes  # the part of a command's output that every build must give

    @contextmanager
    def exercise(self, binary: Path, purpose: str) -> Iterator[Exercise]:
        with ordinary_folder() as folder:
            yield self.make(binary, folder, purpose)


SUBJECTS = {subject.name: subject for subject in (
    Subject("postgresql", debian.POSTGRESQL, postgresql),
    Subject("cpython", debian.CPYTHON, cpython),
    Subject("sqlite", debian.SQLITE, sqlite, answer=sqlite_answer),
    Subject("redis", debian.REDIS, redis),
    Subject("zstd", debian.ZSTD, zstd, ("compressing", "decompressing")))}
