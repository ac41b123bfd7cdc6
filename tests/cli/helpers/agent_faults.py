"""One seeded fault in an agent's spool or upload. strace's log of what the agent wrote is the account of its windows."""

import contextlib
import random
import re
import resource
import subprocess
from collections import Counter

from compaction_faults import PROXY_FAULTS, Outcome
from oracle import build
from s3_proxy import Reply
from support import HOTFEED, WITHOUT_LEAK_CHECK, wait_until
from windows import answer, command

# A spool file's name ends in its number of samples, and its content starts with its key.
SPOOL_WRITE = re.compile(r'write\(\d+<[^>]*/([\d-]+-(\d+)\.window)\.hotfeed-partial>, "(windows/[^"\\]+)')


@contextlib.contextmanager
def busy_service(folder):
    """Yields its process ID."""
    with subprocess.Popen(["setpriv", "--pdeathsig", "KILL", build(folder / "search", "spin.c"), str(10**15)]) as process:
        try:
            yield process.pid
        finally:
            process.kill()


class Agent:
    """One life of an agent. With -D it is this process's child, and strace is not."""

    def __init__(self, store, service_pid, folder, name, *injection, window=0.1):
        self.log, self.health, self.spool = folder / f"{name}.log", folder / f"{name}.prom", folder / "spool"
        self.log.touch()
        self.has_ended = False
        # It leaves a credential_process alone.
        tracer = ["strace", "-D", "-f", "-bexecve", "-qq", "-y", "-s200", "-o", self.log, "-etrace=write,fsync,/^rename,/^unlink"]
        agent = [HOTFEED, "agent", "--store", store.url, "--service=search", "--host=one", "--source=timer"]
        agent += [f"--window={window}", "--spool", self.spool, "--health", self.health, "-p", str(service_pid)]
        environment = {**store.env, "AWS_MAX_ATTEMPTS": "1", "ASAN_OPTIONS": WITHOUT_LEAK_CHECK["ASAN_OPTIONS"]}
        self.process = subprocess.Popen([*tracer, *injection, *agent], env=environment, stderr=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.has_ended = True

    def closed_windows(self):
        """The samples of each key that it tried to spool, oldest first."""
        return {key: int(samples) for _, samples, key in SPOOL_WRITE.findall(self.log.read_text())}

    def open_window(self):
        """The key that it was about to spool when it died, if any."""
        log = self.log.read_text()
        for name, _, key in SPOOL_WRITE.findall(log)[-1:]:
            # A call takes two lines if another thread's comes between.
            if not re.search(rf'^(\d+) +rename.*/{name}"(.*= 0$|.*unfinished.*\n((?!\1 ).*\n)*\1 .*= 0$)', log, re.M):
                return key
        return None

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)

    def wait_for_windows(self, count):
        count += len(self.closed_windows())
        self.wait_for(lambda: len(self.closed_windows()) >= count)

    def end(self, is_killed=False):
        """Returns how many samples it says that it took, unless it was killed."""
        if not is_killed:
            self.process.terminate()
        messages = self.process.communicate(timeout=120)[1]
        assert self.process.returncode in ([-9] if is_killed else [0, 1]), messages
        return None if is_killed else int(re.search(r"^hotfeed_agent_samples_total\S* (\d+)", self.health.read_text(), re.M)[1])


def plant_in_proxy(store, fault, chance, agents):
    """Two uploads of windows fail in a row, of which one takes effect, and a kill lands during the second.

    Sometimes a request for the binary fails too. Returns a test for the end of the faults."""
    proxy, names = store.add_proxy(), PROXY_FAULTS.get(fault, ["cut-before", "cut-after"])
    failures = [chance.choice([name for name in names if name.endswith(("after", "body")) == works]) for works in (0, 1)]
    for_windows = [None] * chance.randrange(3) + chance.sample(failures, 2)
    for_binary = [None] * chance.randrange(8) + [chance.choice(names)]

    def rule(request):
        is_window = request.method == "PUT" and "/windows/" in request.target
        script = for_windows if is_window else for_binary
        if fault == "kill" and is_window and len(script) == 1:
            agents[0].process.kill()
        return script.pop(0) if script and not any(agent.has_ended for agent in agents) else None

    proxy.rule = rule
    return lambda: not for_windows


def fill_disk(agent, chance):
    """Every file is cut off at a few bytes for a while: those of the spool, of the store and of the health."""
    agent.wait_for_windows(chance.randint(1, 2))
    usual = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (chance.randrange(100), usual[1]))
    failures = chance.randint(2, 12)
    agent.wait_for(lambda: agent.log.read_text().count("EFBIG") >= failures)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, usual)


def live_with_fault(store, fault, chance, service_pid, folder):
    """Returns the agent after its end, and what it says that it took."""
    injection, agents, has_struck = [], [], None
    if store.kind == "s3":
        has_struck = plant_in_proxy(store, fault, chance, agents)
    elif fault == "kill":
        calls = chance.choice(["write", "fsync", "/^rename", "/^unlink"])
        injection = [f"-einject={calls}:signal=KILL:when={chance.randint(3, 14)}"]
    elif chance.random() < 0.5:
        first = chance.randint(1, 12)
        injection = [f"-einject=fsync:error=ENOSPC:when={first}..{first + chance.randrange(2)}"]
    with Agent(store, service_pid, folder, "first", *injection) as agent:
        agents.append(agent)
        if fault == "kill":
            agent.wait_for(lambda: False)
        elif has_struck or injection:
            agent.wait_for(has_struck or (lambda: "INJECTED" in agent.log.read_text()))
        else:
            fill_disk(agent, chance)
        assert fault == "kill" or agent.process.poll() is None, agent.process.communicate()[1]
        agent.wait_for_windows(chance.randrange(3))
        return agent, agent.end(is_killed=fault == "kill")


@contextlib.contextmanager
def failing_role(store, seed):
    """If the store takes a role, a share of the requests for credentials fails meanwhile."""
    issuer, chance = getattr(store, "issuer", None), random.Random(f"issuer {seed}")
    if issuer:
        issuer.rule = lambda: Reply(500) if chance.random() < 0.15 else None
    yield
    if issuer:
        issuer.rule = None


def samples_in(store):
    return Counter(all=answer(store, "ls")["services"][0]["samples"])


def run_fault(store, fault, seed, service_pid, folder):
    """After the fault a compaction runs, and then a second agent, which finds the spool of the first."""
    with failing_role(store, seed):
        first, first_taken = live_with_fault(store, fault, random.Random(seed), service_pid, folder)
    stored = set(store.keys("windows/"))
    command(store, "compact", "--older-than=0")
    # On a loaded machine, an agent that keeps renewing its credentials cannot catch up with ten windows a second.
    with Agent(store, service_pid, folder, "second", window=0.5 if store.kind == "s3" else 0.1) as second:
        second.wait_for_windows(1)
        second.wait_for(lambda: not list(second.spool.glob("*.window")))
        second_taken = second.end()
    stored |= set(store.keys("windows/"))

    closed = {**first.closed_windows(), **second.closed_windows()}
    if first_taken is None and first.open_window() not in stored:
        closed.pop(first.open_window(), None)
    outcome = Outcome(struck=True)
    outcome.compare(Counter(closed), Counter({key: closed[key] for key in stored}))
    # What the agents counted as it came from the kernel must have reached their windows.
    taken = second_taken + (sum(closed.get(key, 0) for key in first.closed_windows()) if first_taken is None else first_taken)
    outcome.compare(Counter(all=taken), samples_in(store))
    command(store, "compact", "--older-than=0")
    outcome.compare(Counter(all=taken), samples_in(store))
    command(store, "verify")
    return outcome
