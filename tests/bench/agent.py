#!/usr/bin/env python3
"""Measures the agent's CPU time and memory, with software stacks on a busy service. The status is 1 unless every
figure meets its floor. The service is CPython at mixed work, which has much hot code."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from shell import ROOT, SOURCES, Failure, run, run_main, scratch

MB = 1e6
CPU_FLOOR, CPU_AIM = 0.015, 0.011
MEMORY_FLOOR, MEMORY_AIM = 64 * MB, 24 * MB
MOST_GROWTH = 1 * MB


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", default=ROOT / "build/hotfeed", help="the program to measure")
    parser.add_argument("--seconds", type=float, default=600, help="how long to record (default 600)")
    parser.add_argument("--store", help="a store to use in place of a temporary directory")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("more", nargs="*", help="after --, more options for the agent")
    return parser.parse_args()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory(pid):
    """Resident now, and at the most."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return [int(status[name].split()[0]) * 1024 for name in ("VmRSS", "VmHWM")]


def watch(command, service, seconds):
    """The agent's CPU time is that of its whole life, start and uploads included."""
    before, readings = cpu_seconds(service.pid), []
    agent = subprocess.Popen([str(word) for word in command])
    try:
        for _ in range(max(round(seconds), 4)):
            time.sleep(1)
            if agent.poll() is not None:
                raise Failure(f"the agent ended early, with status {agent.returncode}")
            readings.append(memory(agent.pid))
    finally:
        agent.terminate()
    served = cpu_seconds(service.pid) - before
    _, status, usage = os.wait4(agent.pid, 0)
    if status:
        raise Failure(f"the agent ended with status {os.waitstatus_to_exitcode(status)}")
    quarter = len(readings) // 4
    resident = [now for now, _ in readings]
    return {
        "agent_cpu_seconds": usage.ru_utime + usage.ru_stime,
        "service_cpu_seconds": served,
        "peak_bytes": readings[-1][1],
        "resident_bytes_by_quarter": [median(resident[i * quarter : (i + 1) * quarter]) for i in range(4)],
    }


def measure(options, folder):
    store = options.store or folder / "store"
    with subprocess.Popen([sys.executable, SOURCES / "python_work.py", str(10**9)]) as service:
        try:
            time.sleep(1)
            command = [options.hotfeed, "agent", "--store", store, "--service", "bench", "--source", "software"]
            command += ["--spool", folder / "spool", "--health", folder / "health", "-p", service.pid, *options.more]
            figures = watch(command, service, options.seconds)
        finally:
            service.kill()
    run(options.hotfeed, "store", "verify", "--store", store, "--service", "bench")
    lines = [line.split() for line in (folder / "health").read_text().splitlines() if line[0] != "#"]
    health = {name.partition("{")[0].removeprefix("hotfeed_agent_"): float(value) for name, value in lines}
    if not health["uploaded_windows_total"]:
        raise Failure("no window reached the store")
    return figures | {
        "samples": health["samples_total"],
        "windows": health["uploaded_windows_total"],
        "stored_bytes": health["uploaded_bytes_total"],
    }


def main():
    options = parse_options()
    with scratch() as folder:
        figures = measure(options, Path(folder))
    quarters = figures["resident_bytes_by_quarter"]
    share = figures["agent_cpu_seconds"] / figures["service_cpu_seconds"]
    rows = [
        ("CPU time, of the service's", share, CPU_FLOOR, CPU_AIM, "{:.2%}".format),
        ("peak resident memory", figures["peak_bytes"], MEMORY_FLOOR, MEMORY_AIM, lambda size: f"{size / MB:.1f} MB"),
        ("growth, second quarter to last", quarters[3] - quarters[1], MOST_GROWTH, MOST_GROWTH,
         lambda size: f"{size / MB:.1f} MB"),
    ]
    for title, value, floor, aim, text in rows:
        verdict = "aim" if value <= aim else "floor" if value <= floor else "MISSED"
        print(f"{title:32}{text(value):>10}   floor {text(floor):>8}   aim {text(aim):>8}   {verdict}")
    print("resident by quarter:", ", ".join(f"{size / MB:.1f} MB" for size in quarters))
    print(f"{figures['samples']:,.0f} samples in {figures['windows']:.0f} windows, {figures['stored_bytes']:,.0f} bytes")
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1) + "\n")
    return int(any(value > floor for _, value, floor, _, _ in rows))


if __name__ == "__main__":
    run_main(main)
