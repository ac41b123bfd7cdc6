"""Steady work for PostgreSQL, Redis and CPython. Each has one client, which waits for every answer. So the mix of
instructions does not depend on speed, and is the same under callgrind."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, NamedTuple

from shell import SOURCES, Failure, cached, run
from users import AS_ORDINARY_USER, ordinary_folder

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
PATIENCE_SECONDS = 300
POSTGRESQL_CLIENTS = Path("/usr/lib/postgresql/15/bin")
# Commits stay synchronous. Otherwise hint bits wait for a timer, and the work depends on speed.
POSTGRESQL_SETTINGS = ["listen_addresses=", "fsync=off", "full_page_writes=off", "autovacuum=off"]
REDIS_KEYS = 10000
REDIS_COMMANDS = "set,get,incr,lpush,rpop,sadd,hset,zadd,lrange_100,mset"
PYTHON_ROUNDS = """import sys
script = compile(sys.argv[2], "work", "exec")
for _ in sys.stdin:
    exec(script, {})
    print(flush=True)
"""


class Work(NamedTuple):
    """A program that has started and has its data."""
    pid: int  # of the process that does the work
    do_round: Callable  # returns after some more work, with the whole mix in it


@contextmanager
def started(command, folder, user=AS_ORDINARY_USER, **streams):
    """A process of an ordinary user, in the folder. It gets SIGINT at the end."""
    with open(folder / "log", "a") as log:
        process = subprocess.Popen([*user, *map(str, command)], cwd=folder, env=ENVIRONMENT,
                                   **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **streams})
    with process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def check_running(process, folder):
    if process.poll() is not None:
        raise Failure(f"{' '.join(process.args)[:300]} ended with status {process.returncode}:\n"
                      f"{(folder / 'log').read_text()[-3000:]}")


def wait_for(ask, process, folder):
    """The first true answer of ask()."""
    for _ in range(10 * PATIENCE_SECONDS):
        check_running(process, folder)
        if answer := ask():
            return answer
        time.sleep(0.1)
    raise Failure(f"{' '.join(process.args)[:300]} did not get ready")


def redis_options(socket):
    return ["--port", 0, "--unixsocket", socket, "--save", "", "--hz", 1]


@contextmanager
def redis(binary, folder, launcher):
    socket = folder / "socket"

    def benchmark(commands, *options):
        run("redis-benchmark", "-s", socket, "-q", "-c", 1, "-r", REDIS_KEYS, "-t", commands, *options)

    with started([*launcher, *redis_options(socket)], folder) as server:
        wait_for(socket.exists, server, folder)
        benchmark("set,incr,sadd,hset,zadd", "-n", 6 * REDIS_KEYS, "-P", 200)
        yield Work(server.pid, lambda: benchmark(REDIS_COMMANDS, "-n", 1000))


@contextmanager
def cpython(binary, folder, launcher):
    command = [*launcher, "-c", PYTHON_ROUNDS, 1, (SOURCES / "python_work.py").read_text()]
    with started(command, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as interpreter:
        def do_round():
            interpreter.stdin.write(b"\n")
            if not interpreter.stdout.readline():
                interpreter.wait()
                check_running(interpreter, folder)

        for _ in range(3):  # for the imports, and until the bytecode is specialized
            do_round()
        yield Work(interpreter.pid, do_round)


def postgresql_client(name, folder, *arguments):
    return ["env", "-i", f"PGHOST={folder}", "PGUSER=postgres", POSTGRESQL_CLIENTS / name, *arguments]


def postgresql_options(folder):
    return ["-D", "data", "-k", folder, *(f"--{setting}" for setting in POSTGRESQL_SETTINGS)]


@contextmanager
def postgresql_server(folder, launcher):
    with started([*launcher, *postgresql_options(folder)], folder) as server:
        wait_for(lambda: run(*postgresql_client("pg_isready", folder), statuses=(0, 1, 2)).returncode == 0, server, folder)
        yield


def aged_database(binary):
    """pgbench's tables, after so many updates that a further one costs what every later one will. Every build of
    one version shares them."""
    fill, age = ["-i", "--fillfactor=90"], ["-n", "-t", 10000]

    def make(kept):
        with ordinary_folder() as folder:
            run(*AS_ORDINARY_USER, binary.with_name("initdb"), "-U", "postgres", "--no-sync", "data", cwd=folder, env=ENVIRONMENT)
            with postgresql_server(folder, [binary]):
                for arguments in (fill, age):
                    run(*postgresql_client("pgbench", folder, *arguments))
            run("cp", "-r", folder / "data", kept)
        run("chmod", "-R", "a+rX", kept)

    return cached("postgresql-data", [run(binary, "--version", env={"LLVM_PROFILE_FILE": "/dev/null"}).stdout, fill, age], make) / "data"


@contextmanager
def postgresql(binary, folder, launcher):
    def query(text):
        return run(*postgresql_client("psql", folder, "-XAtc", text)).stdout.strip()

    run(*AS_ORDINARY_USER, "cp", "-r", aged_database(binary).resolve(), folder)
    (folder / "data").chmod(0o700)
    with postgresql_server(folder, launcher):
        query("select count(*) from pgbench_accounts; set enable_seqscan = off; select count(aid) from pgbench_accounts")
        with started(postgresql_client("pgbench", folder, "-n", "-T", 86400), folder) as client:
            def do_round():  # every transaction is the whole mix
                time.sleep(0.25)
                check_running(client, folder)

            backend = wait_for(lambda: query("select pid from pg_stat_activity where query like 'UPDATE%'"), client, folder)
            do_round()
            yield Work(int(backend), do_round)
