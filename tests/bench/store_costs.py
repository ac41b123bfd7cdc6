#!/usr/bin/env python3
"""Measures the windows and packs of a busy program, and works out what a fleet's store costs on S3."""

import argparse
import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suite
import table
from shell import Failure, run, run_main, scratch

WINDOWS_AN_HOUR, HOURS = 60, 30 * 24
LANES, SHARDS, KEYS_A_PAGE = 16, 4, 1000
# Dollars, for S3 Standard in us-east-1. Deleting is free.
PUT_OR_LIST, GET, GB_MONTH = 0.005 / 1000, 0.0004 / 1000, 0.023
# Options under which a window of 2 seconds gets the samples of a usual one.
QUICK = {"software": ["--overhead", "30"], "timer": ["-F", "7530"]}


def sizes(store: Path, kind: str) -> list:
    return [path.stat().st_size for path in sorted((store / kind).rglob("*.counts"), key=lambda path: path.name)]


def samples(hotfeed: Path, store: Path) -> int:
    return json.loads(run(hotfeed, "store", "ls", "--store", store, "--json").stdout)["services"][0]["samples"]


def record(hotfeed: Path, store: Path, pid: int, options: list, windows: int) -> None:
    """Leaves so many whole windows. The first and the last can be short."""
    command = [hotfeed, "agent", "--store", store, "--spool", f"{store}-spool", "--service", "busy", "-p", pid, *options]
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True) as agent:
        while len(sizes(store, "windows")) < windows + 1:
            if agent.poll() is not None:
                raise Failure(f"the agent ended:\n{agent.stderr.read()}")
            time.sleep(0.2)
        agent.terminate()
        agent.communicate()
    found = sorted((store / "windows").rglob("*.counts"), key=lambda path: path.name)
    for path in found[:1] + found[windows + 1:]:
        path.unlink()


def measure(hotfeed: Path, source: str, pid: int) -> dict:
    with scratch() as folder:
        usual, quick = Path(folder, "usual"), Path(folder, "quick")
        record(hotfeed, usual, pid, ["--source", source], 1)
        record(hotfeed, quick, pid, ["--source", source, "--window", "2s", *QUICK[source]], WINDOWS_AN_HOUR)
        result = {"window": sizes(usual, "windows")[0], "quick_window": statistics.median(sizes(quick, "windows"))}
        run(hotfeed, "store", "compact", "--store", quick, "--older-than", "0")
        return {**result, "host_hour": sum(sizes(quick, "packs")), "samples_in_window": samples(hotfeed, usual),
                "samples_in_host_hour": samples(hotfeed, quick)}


def monthly_costs(hosts: int, windows_an_hour: float, window: float, host_hour: float) -> dict:
    """For one service, kept for 30 days, and compacted each hour. Up to two hours' windows wait for that."""
    windows = hosts * windows_an_hour
    pages = SHARDS * (2 * windows + LANES * HOURS) / KEYS_A_PAGE
    gigabytes = hosts * (HOURS * host_hour + 2 * windows_an_hour * window) / 2**30
    return {"writes": HOURS * windows * PUT_OR_LIST,
            "compaction": HOURS * (windows * GET + (pages + 2 * LANES) * PUT_OR_LIST),
            "storage": gigabytes * GB_MONTH}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def show(title: str, hosts: int, result: dict) -> None:
    table.show(f"{title}: bytes and samples", [[name, f"{size:,.0f}"] for name, size in result.items()])
    rows = [["window", "writes", "compaction", "storage", "in all"]]
    for minutes in (1, 5, 15):
        # A longer window holds no more than its minutes would apart.
        costs = monthly_costs(hosts, 60 / minutes, minutes * result["window"], result["host_hour"]).values()
        rows.append([f"{minutes} min", *(f"{cost:,.0f}" for cost in (*costs, sum(costs)))])
    table.show(f"Dollars a month for {hosts:,} hosts", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_options(parser)
    parser.add_argument("--hosts", type=int, default=10_000)
    options = parser.parse_args()
    options.only = options.only or ["duktape"]
    flags = run(options.hotfeed, "flags", "--compiler", options.compiler).stdout.split()
    results = {}
    for program in suite.chosen(options):
        binary = program.build(options.compiler, flags)
        command = [str(word) for word in (binary, *program.arguments(binary, suite.TRAINING, 1800))]
        start = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as busy, ThreadPoolExecutor() as pool:
            try:
                measured = list(pool.map(lambda source: measure(options.hotfeed, source, busy.pid), QUICK))
                share = cpu_seconds(busy.pid) / (time.monotonic() - start)
            finally:
                busy.kill()
        for source, result in zip(QUICK, measured):
            results[f"{program.name}, {source}"] = result
            show(f"{program.name} on {share:.0%} of a core, {source}", options.hosts, result)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    run_main(main)
