"""What every command-line test uses: running hotfeed and other tools, and finding files."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import machine
import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = ROOT / "tests" / "programs"
HOTFEED = os.path.abspath(os.environ.get("HOTFEED", ROOT / "build" / "hotfeed"))
TOOLS = Path(os.environ.get("HOTFEED_TOOLS", Path(HOTFEED).parent / "tests"))
RECORDINGS = Path(os.environ.get("HOTFEED_SHARED", ROOT.parent / "shared")) / "recordings"

# A sanitizer's report must not look like hotfeed's own exit status 1.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")
# No test may ask a public server.
for inherited in [name for name in os.environ if name.startswith(("DEBUGINFOD_URLS", "AWS_", "HOTFEED_INSTANCE_ROLE"))]:
    del os.environ[inherited]
# The leak check needs ptrace.
WITHOUT_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}


def run(*command, status=0, **options):
    """Runs a command and asserts its exit status, unless that is None."""
    options = {"text": True, "timeout": 240, **options}
    if options["text"]:
        options.setdefault("errors", "replace")
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False, **options)
    if status not in (None, result.returncode):
        machine.after_failure(result)
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stderr}")
    return result


def hotfeed(*arguments, **options):
    return run(HOTFEED, *arguments, **options)


def hotfeed_json(command, *arguments, **options):
    return json.loads(hotfeed(command, "--json", *arguments, **options).stdout)


def convert(*arguments, **options):
    """Converts to text, on standard output."""
    return hotfeed("convert", "--format", "text", "-o", "-", *arguments, **options)


def refuse(tmp_path, *arguments):
    """Asserts a failure that leaves the old output alone, and returns the message."""
    output = tmp_path / "out" / "old.prof"
    output.parent.mkdir(exist_ok=True)
    output.write_text("old")
    message = hotfeed("convert", "-o", output, *arguments, status=1).stderr
    assert output.read_text() == "old" and list(output.parent.iterdir()) == [output]
    return message


def inspect(path, **options):
    return hotfeed_json("inspect", path, **options)


def report(*arguments):
    return hotfeed_json("report", *arguments)


@contextlib.contextmanager
def started(*command, **options):
    """Runs a command in the background, and kills it at the end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in command], text=True, **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def ordinary_user(*programs):
    """Gives the options that make run() drop root's rights, and then copies of the programs that it can reach."""
    machine.require_perf_events_for_all()
    user = 200000 + os.getpid()
    identity = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield {"cwd": Path(folder), **identity}, *(shutil.copy(program, folder) for program in programs)


def wait_until(condition, pause=0.02):
    """Gives the condition's first true result."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def build_id(binary):
    """In hexadecimal, as readelf sees it."""
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def recording(name):
    """A real recording. Without their folder it skips the test."""
    if not RECORDINGS.is_dir():
        pytest.skip(f"{RECORDINGS} is absent; CONTRIBUTING.md says what it holds")
    path = RECORDINGS / name
    assert path.exists(), f"{path} is missing"
    return path


def other_warnings(result):
    """All but the warning of too few samples, which the shortest recordings rightly get."""
    return [line for line in result.stderr.splitlines() if "warning" in line and "too few samples for" not in line]
