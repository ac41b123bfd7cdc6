"""hotfeed doctor on this machine: as it is, as an ordinary user, and with things taken away."""

import errno
import re
import resource
import subprocess
from pathlib import Path

import pytest
from doctors import DEVICES, HAS_PMU, IS_X86, PARANOID, ordinary  # noqa: F401
from support import HOTFEED, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, run


def findings(result):
    return {title: answer == "yes" for title, answer in re.findall(r"^(\w[\w ]*?)  +(yes|no) ", result.stdout, re.M)}


def test_agrees_with_perf(tmp_path):
    result = hotfeed("doctor")
    found = findings(result)
    assert found["Timer"]
    assert result.stderr == ""
    for title, options in [("Branch stacks", ["-e", "branches:u", "-j", "any,u"]), ("Kernel code", ["-e", "cpu-clock:k"])]:
        perf = run("perf", "record", "-N", "--no-bpf-event", "-o", tmp_path / "data", *options, "true", status=None)
        if perf.returncode == 0 or not HAS_PMU:
            assert found[title] == (perf.returncode == 0), title
    if not HAS_PMU:
        assert "no PMU" in result.stdout
        assert "bare metal" in result.stdout
        assert result.stdout.endswith("--source software.\n" if IS_X86 else "--source timer.\n")


def test_branch_hardware_gives_branches():
    if not any(int(path.read_text()) for path in DEVICES.glob("*/caps/branches")):
        pytest.skip("this machine has no branch hardware")
    result = hotfeed("doctor")
    assert findings(result)["Branch stacks"], result.stdout
    assert result.stdout.endswith("--source hardware.\n")


def test_ordinary_user(ordinary):
    program, options = ordinary
    result = run(program, "doctor", **options)
    found = findings(result)
    assert found["Timer"]
    assert found["Kernel code"] == (PARANOID <= 1)
    assert found["Whole CPUs"] == (PARANOID <= 0)
    assert ("sysctl kernel.perf_event_paranoid=1" in result.stdout) == (PARANOID > 1)
    assert ("sysctl kernel.perf_event_paranoid=0" in result.stdout) == (PARANOID > 0)


def test_locked_memory_held_by_another_recording(ordinary):
    if PARANOID < 0:
        pytest.skip("this kernel does not limit locked memory")
    program, options = ordinary
    options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    # perf takes the whole default allowance, and holds it until the command's input ends.
    command = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "/dev/null", "sh", "-c", "echo; cat"]
    if Path("/proc/sys/kernel/perf_event_mlock_kb").read_text().strip() != "516":
        pytest.skip("the allowance of locked memory is not the default")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as holder:
        assert holder.stdout.readline() == b"\n"
        result = run(program, "doctor", status=None, **options)
    assert not findings(result)["Locked memory"]
    assert "ulimit -l" in result.stdout


@pytest.mark.parametrize("action", [errno.EPERM, errno.ENOSYS, errno.EACCES, "kill"])
def test_seccomp(action):
    if action == errno.EACCES and PARANOID > 2:
        pytest.skip("the paranoid level gives the same error")
    deny = TOOLS / "deny_perf_events"
    if IS_X86:
        assert run(deny, action, HOTFEED, "doctor").stdout.endswith("--source software --force-stops.\n")
    result = run(deny, action, deny, "--ptrace", errno.EPERM, HOTFEED, "doctor", status=1, env=WITHOUT_LEAK_CHECK)
    assert not any(findings(result).values())
    assert re.search(r"^Timer +no .*seccomp filter blocks", result.stdout, re.M)
    assert result.stdout.count("--cap-add PERFMON") == 1
    assert "nothing can be recorded" in result.stderr


def test_usage():
    assert "takes no operand" in hotfeed("doctor", "extra", status=2).stderr
    assert "hotfeed doctor" in hotfeed("doctor", "--help").stdout
