"""hotfeed doctor --verify: live with this machine's sources, and its judge with exact and with spoiled stacks."""

import errno
import os
import pwd
import re
import resource
import signal
import socket
from pathlib import Path

import pytest
from doctors import HAS_PMU, IS_X86, ordinary  # noqa: F401
from oracle import needs_tracer, trace
from replay import build_id, code_mapping, recorded, symbols, traced_stacks
from support import HOTFEED, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, run, started


def outcomes(text):
    return dict(re.findall(r"^(hardware|software|timer) +(\w+)$", text, re.M))


def exceeded(text):
    return set(re.findall(r"^  (\w[\w ]*?)  +\S+ +OVER", text, re.M))


def test_stripped_and_as_an_ordinary_user(ordinary):
    program, options = ordinary
    run("strip", program)
    scratch = Path(options["cwd"]) / "private-name"
    scratch.mkdir()
    scratch.chmod(0o777)
    env = {**os.environ, "TMPDIR": str(scratch), "PATH": "/nonexistent"}
    result = run(program, "doctor", "--verify", env=env, status=None, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    found = outcomes(result.stdout)
    assert found["timer"] == "right"
    assert found["software"] == ("right" if IS_X86 else "absent")
    if not HAS_PMU:
        assert re.search(r"^hardware +absent\n  reason .*no PMU", result.stdout, re.M)
    for fact in (hotfeed("--version").stdout.strip(), os.uname().release, "without privileges", ", config 0x"):
        assert fact in result.stdout
    assert not {socket.gethostname(), pwd.getpwuid(os.getuid()).pw_name, scratch.name} & set(re.findall(r"[\w.-]+", result.stdout))
    assert sorted(Path(options["cwd"]).rglob("*")) == [Path(program), scratch]


def test_where_the_temporary_folder_runs_no_programs(tmp_path):
    if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path, status=None).returncode:
        pytest.skip("cannot mount a file system here")
    script = 'mount -t tmpfs -o noexec none "$1" && TMPDIR="$1" "$0" doctor --verify'
    result = run("unshare", "-rm", "sh", "-c", script, HOTFEED, tmp_path, status=None)
    assert (result.returncode, outcomes(result.stdout).get("timer")) == (0, "right"), result.stdout + result.stderr


def test_without_any_source():
    deny = TOOLS / "deny_perf_events"
    command = [deny, errno.EPERM, deny, "--ptrace", errno.EPERM, HOTFEED, "doctor", "--verify"]
    result = run(*command, status=1, env=WITHOUT_LEAK_CHECK)
    assert list(outcomes(result.stdout).values()) == ["absent"] * 3
    assert result.stdout.count("\n  reason ") == 3
    assert "nothing can be recorded" in result.stderr


def test_a_source_that_fails_is_not_taken_for_absent():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 17, 1 << 17))

    result = hotfeed("doctor", "--verify", status=1, preexec_fn=limit_files)
    assert re.search(r"^timer +FAILED\n  reason .*File too large", result.stdout, re.M)
    assert "did not give the known counts" in result.stderr


def test_an_interrupt_ends_it_and_leaves_nothing(tmp_path):
    with started(HOTFEED, "doctor", "--verify", env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        while not outcomes(process.stdout.readline()):
            assert process.poll() is None
        process.send_signal(signal.SIGTERM)
        assert process.wait() in (1, -signal.SIGTERM)
        assert "timer" not in outcomes(process.stdout.read())
    assert not list(tmp_path.iterdir())


def test_needs_a_temporary_folder(tmp_path):
    assert "Set TMPDIR" in hotfeed("doctor", "--verify", status=1, env={**os.environ, "TMPDIR": str(tmp_path / "none")}).stderr


class Traced:
    """The workload's exact stacks, from the CPU's single steps."""

    def __init__(self, folder):
        self.program = folder / "workload"
        run(TOOLS / "judge_recording", self.program)
        self.program.chmod(0o755)
        self.recording = trace(folder / "exact.data", self.program, depth=16)
        script = run("perf", "script", "-i", self.recording, "-F", "ip", "--show-mmap-events").stdout
        start = int(re.search(rf"\[(0x\w+)\(.*r-xp {re.escape(str(self.program))}$", script, re.M)[1], 16)
        address, length, offset = code_mapping(self.program)
        self.mapping = {"pid": 7, "start": start, "length": length, "offset": offset, "path": self.program}
        self.mapping["build_id"] = build_id(self.program)
        self.code = {name: range(at - address + start, at - address + start + size) for name, (at, size) in symbols(self.program).items()}
        self.stacks = [stack for stack in traced_stacks(self.recording) if all(0 <= end - start < length for pair in stack for end in pair)]

    def visits(self, stack, function):
        return any(to in self.code[function] for _, to in stack)

    def judge(self, recording, source="hardware", status=1):
        return run(TOOLS / "judge_recording", self.program, source, recording, status=status).stdout

    def judge_stacks(self, stacks, source="hardware", status=1):
        data = recorded(stacks, self.mapping, branches=source == "hardware")
        return self.judge(data.write(self.program.with_name("changed.data")), source, status)


@pytest.fixture(scope="module", name="traced")
def traced_fixture(tmp_path_factory):
    return Traced(tmp_path_factory.mktemp("traced"))


@needs_tracer
def test_the_known_counts_are_those_of_the_cpu(traced):
    text = traced.judge(traced.recording, status=0)
    assert re.search(r"line counts +0\.0%.*\n  worst line +1\.00x", text), text
    assert outcomes(traced.judge_stacks(traced.stacks, status=0)) == {"hardware": "right"}


@needs_tracer
def test_stacks_that_miss_a_function_are_wrong(traced):
    text = traced.judge_stacks([stack for stack in traced.stacks if not traced.visits(stack, "scarce")])
    assert outcomes(text) == {"hardware": "WRONG"}
    assert re.search(r"worst line +missing +OVER .* at scarce\+", text)


@needs_tracer
def test_stacks_that_favour_some_code_are_wrong(traced):
    outside_loop = [stack for stack in traced.stacks if sum(to in traced.code["repeat"] for _, to in stack) < 5]
    assert "line counts" in exceeded(traced.judge_stacks(traced.stacks + 10 * outside_loop))


@needs_tracer
def test_calls_to_the_wrong_function_are_wrong(traced):
    """The two have the same code, so the stacks stay possible."""
    common, scarce = traced.code["common"], traced.code["scarce"]
    swapped = dict(zip([*common, *scarce], [*scarce, *common], strict=True))
    stacks = [[tuple(swapped.get(end, end) for end in pair) for pair in stack] for stack in traced.stacks]
    found = exceeded(traced.judge_stacks(stacks))
    assert "call counts" in found and "impossible" not in found


@needs_tracer
@pytest.mark.parametrize(
    "spoil",
    [lambda stack: stack[::-1], lambda stack: [(a + 1, b + 1) for a, b in stack], lambda stack: stack[::2]],
    ids=["oldest first", "shifted", "with gaps"],
)
def test_a_few_impossible_stacks_are_wrong(traced, spoil):
    assert "impossible" in exceeded(traced.judge_stacks(traced.stacks + [spoil(stack) for stack in traced.stacks[::4]]))


@needs_tracer
def test_too_little_is_a_failure(traced):
    assert "gave 20 samples" in traced.judge_stacks(traced.stacks[:20])
    assert "gave 0 samples" in traced.judge(traced.recording, "software")
    assert "hold no range" in traced.judge_stacks([stack[:1] for stack in traced.stacks])


@needs_tracer
def test_timer_samples_that_do_not_follow_time_are_wrong(traced):
    """Each instruction that a branch leads to gets as many as any other."""
    places = {to for stack in traced.stacks for _, to in stack}
    assert "line counts" in exceeded(traced.judge_stacks([[(0, to)] for to in sorted(places)] * 200, "timer"))
