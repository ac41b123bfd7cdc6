#!/usr/bin/python3
"""Measures the agent's CPU time and memory beside a threaded server: Debian's MariaDB, which has much hot code, under
sysbench's reads. Agents with each source and each kind of store take turns. The status is 1 unless every figure meets
its floor."""

import argparse
import contextlib
import getpass
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from shell import ROOT, Failure, run, run_main, scratch

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli" / "helpers"))
from stores import Seaweed, new_store  # noqa: E402

MB = 1e6
CPU_FLOOR, CPU_AIM = 0.015, 0.01
MEMORY_FLOOR, MEMORY_AIM = 48 * MB, 24 * MB
CLIENTS = 4


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", default=ROOT / "build/hotfeed", help="the program to measure")
    parser.add_argument("--seconds", type=float, default=150, help="how long each agent records (default 150)")
    parser.add_argument("--source", action="append", choices=["auto", "software"], help="only this source")
    parser.add_argument("--store", action="append", choices=["directory", "s3"], help="only this kind of store")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("more", nargs="*", help="after --, more options for the agent")
    return parser.parse_args()


def cpu_seconds(pid):
    """Of all its threads, by the process's CPU clock: /proc/PID/stat counts only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def memory(pid):
    """Resident now, and at the most."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return [int(status[name].split()[0]) * 1024 for name in ("VmRSS", "VmHWM")]


def start(stack, *command, **options):
    process = stack.enter_context(subprocess.Popen([str(word) for word in command], **options))
    stack.callback(process.kill)
    return process


def start_busy_server(stack, folder):
    (folder / "data/sbtest").mkdir(parents=True)
    address, log = folder / "socket", stack.enter_context(open(folder / "log", "w"))
    server = start(stack, "/usr/sbin/mariadbd", "--no-defaults", f"--datadir={folder}/data", f"--socket={address}",
                   f"--user={getpass.getuser()}", "--skip-networking", "--skip-grant-tables", stdout=log, stderr=log)
    with socket.socket(socket.AF_UNIX) as probe:
        while probe.connect_ex(str(address)):
            if server.poll() is not None:
                raise Failure(f"MariaDB did not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.1)
    load = ["sysbench", "oltp_read_only", f"--mysql-socket={address}", "--table-size=20000"]
    run(*load, "prepare")
    start(stack, *load, f"--threads={CLIENTS}", "--time=0", "run", stdout=log)
    return server


def read_health(path):
    lines = [line.split() for line in path.read_text().splitlines() if line[0] != "#"] if path.exists() else []
    return {name.partition("{")[0].removeprefix("hotfeed_agent_"): float(value) for name, value in lines}


def measure(options, server, source, store, folder):
    """The start ends when the server's binary is in the store. An agent pays for that once, however long it runs."""
    def pause(seconds):
        time.sleep(seconds)
        if agent.poll() is not None:
            raise Failure(f"the agent ended early:\n{agent.stderr.read()}")

    with contextlib.ExitStack() as stack:
        agent = start(stack, options.hotfeed, "agent", "--store", store.url, "--service", "bench", "--source", source,
                      "--spool", folder / "spool", "--health", folder / "health", "-p", server.pid, *options.more,
                      env=store.env, stderr=subprocess.PIPE, text=True)
        deadline = time.monotonic() + 60
        while not (health := read_health(folder / "health")).get("uploaded_binaries_total") or health["waiting_binaries"]:
            if time.monotonic() > deadline:
                raise Failure("the server's binary did not reach the store")
            pause(0.2)
        starting, before, readings = cpu_seconds(agent.pid), cpu_seconds(server.pid), []
        for _ in range(max(round(options.seconds), 4)):
            pause(1)
            readings.append(memory(agent.pid))
        served = cpu_seconds(server.pid) - before
        agent.terminate()
        _, status, usage = os.wait4(agent.pid, 0)
        if status:
            raise Failure(f"the agent ended with status {os.waitstatus_to_exitcode(status)}:\n{agent.stderr.read()}")
    run(options.hotfeed, "store", "verify", "--store", store.url, "--service", "bench", env=store.env)
    health, quarter = read_health(folder / "health"), len(readings) // 4
    if not health["uploaded_windows_total"]:
        raise Failure("no window reached the store")
    return {
        "start_cpu_seconds": starting,
        "agent_cpu_seconds": usage.ru_utime + usage.ru_stime - starting,
        "service_cpu_seconds": served,
        "peak_bytes": readings[-1][1],
        "resident_bytes_by_quarter": [median(now for now, _ in readings[i * quarter :][:quarter]) for i in range(4)],
        "samples": health["samples_total"],
        "windows": health["uploaded_windows_total"],
        "stored_bytes": health["uploaded_bytes_total"],
    }


def report(title, figures):
    """Returns whether the floors are met."""
    def megabytes(size):
        return f"{size / MB:.1f} MB"

    share = figures["agent_cpu_seconds"] / figures["service_cpu_seconds"]
    rows = [("CPU time, of the server's", share, CPU_FLOOR, CPU_AIM, "{:.2%}".format),
            ("peak resident memory", figures["peak_bytes"], MEMORY_FLOOR, MEMORY_AIM, megabytes)]
    print(f"{title}: {figures['samples']:,.0f} samples in {figures['windows']:.0f} windows, {figures['stored_bytes']:,.0f} bytes")
    for name, value, floor, aim, text in rows:
        verdict = "aim" if value <= aim else "floor" if value <= floor else "MISSED"
        print(f"  {name:28}{text(value):>10}   floor {text(floor):>8}   aim {text(aim):>8}   {verdict}")
    print("  resident by quarter:", ", ".join(map(megabytes, figures["resident_bytes_by_quarter"])))
    print(f"  CPU seconds: {figures['service_cpu_seconds']:.1f} served, {figures['start_cpu_seconds']:.2f} to start", flush=True)
    return all(value <= floor for _, value, floor, _, _ in rows)


def main():
    options, results, is_met = parse_options(), {}, True
    with contextlib.ExitStack() as stack:
        top, seaweed = Path(stack.enter_context(scratch())), Seaweed()
        stack.callback(seaweed.stop)
        server = start_busy_server(stack, top)
        for kind in options.store or ["directory", "s3"]:
            for source in options.source or ["auto", "software"]:
                title, folder = f"{source}, {kind}", top / f"{source}-{kind}"
                folder.mkdir()
                with new_store(kind, seaweed, folder / "store") as store:
                    results[title] = measure(options, server, source, store, folder)
                is_met &= report(title, results[title])
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    return int(not is_met)


if __name__ == "__main__":
    run_main(main)
