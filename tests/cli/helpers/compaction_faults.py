"""One seeded fault in a compaction, with exact accounts. strace plants those of a directory, and a proxy those of S3."""

import random
import subprocess
from collections import Counter
from dataclasses import dataclass

from support import HOTFEED, WITHOUT_LEAK_CHECK
from windows import command, samples_by_build

KINDS = [("directory", "kill"), ("s3", "kill"), ("s3", "5xx"), ("s3", "cut"), ("directory", "full disk")]
PROXY_FAULTS = {"5xx": ["500", "500-after", "502", "slow-down"], "cut": ["cut-before", "cut-after", "cut-body"]}
WINDOWS, HOURS = 12, 2
LEAST_REQUESTS = 26  # of the compaction that is struck


@dataclass
class Outcome:
    """In samples. `struck` is whether the fault happened at all."""

    samples: int = 0
    lost: int = 0
    doubled: int = 0
    struck: bool = False

    def compare(self, wanted: Counter, found: Counter):
        self.samples = wanted.total()
        self.lost = max(self.lost, (wanted - found).total())
        self.doubled = max(self.doubled, (found - wanted).total())


def under_strace(log, calls, effect, when, *options):
    return ["strace", "-f", "-qq", "-o", log, *options, f"-etrace={calls}", f"-einject={calls}:{effect}:when={when}"]


def compaction(store):
    return [HOTFEED, "store", "compact", "--store", store.url, "--older-than=0", "--jobs=1"]


def compact_with_failing_call(store, log, calls, effect, when):
    """Returns whether that call came."""
    environment = {**store.env, "ASAN_OPTIONS": WITHOUT_LEAK_CHECK["ASAN_OPTIONS"]}
    words = [*under_strace(log, calls, effect, when), *compaction(store)]
    result = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=240, check=False)
    if "INJECTED" in log.read_text():
        assert result.returncode == 1, result.stderr
        return True
    assert result.returncode in (0, -9), result.stderr
    return result.returncode == -9


def compact_with_failing_request(store, step, fault, kills, attempts=1):
    """Returns whether request number `step` came. A kill lands while the request is under way."""
    direct, proxy, started = store.endpoint, store.add_proxy(), []

    def rule(_):
        if len(proxy.requests) != step:
            return None
        if kills:
            started[0].kill()
        return fault

    proxy.rule = rule
    with proxy.lock:
        environment = {**store.env, "AWS_MAX_ATTEMPTS": str(attempts)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(compaction(store), env=environment, **pipes))
    output = started[0].communicate(timeout=240)[0]
    struck = len(proxy.requests) > step
    allowed = [0] if not struck or (attempts > 1 and not kills) else [-9] if kills else [0, 1]
    assert started[0].returncode in allowed, output
    store.endpoint = direct
    return struck


def strike(store, fault, chance, folder):
    if store.kind == "s3":
        failure = chance.choice(PROXY_FAULTS.get(fault, ["cut-before", "cut-after"]))
        return compact_with_failing_request(store, chance.randrange(LEAST_REQUESTS), failure, fault == "kill", chance.choice([1, 3]))
    steps = [("write", 2), ("fsync", 4), ("/^rename", 2)] + [("/^unlink", 10)] * 3 * (fault == "kill")
    calls, count = chance.choice(steps)
    effect = "signal=KILL" if fault == "kill" else "error=ENOSPC"
    return compact_with_failing_call(store, folder / "strace.log", calls, effect, chance.randint(1, count))


def run_fault(store, fault, seed, windows, folder):
    """Some windows are packed already. After the fault more come, and some come again as an agent's retries do."""
    chance, outcome = random.Random(seed), Outcome()
    order = chance.sample(range(WINDOWS), WINDOWS)
    packed, loose, late = order[:3], order[3:10], order[10:]
    windows.put(store, packed)
    command(store, "compact")
    windows.put(store, [*loose, packed[0]])
    outcome.struck = strike(store, fault, chance, folder)
    outcome.compare(windows.held_by(packed + loose), samples_by_build(store))
    windows.put(store, late + chance.sample(loose, 2))
    outcome.compare(windows.held_by(order), samples_by_build(store))
    command(store, "compact")
    outcome.compare(windows.held_by(order), samples_by_build(store))
    assert [key.split("/")[0] for key in store.keys()] == ["packs"] * HOURS
    return outcome
