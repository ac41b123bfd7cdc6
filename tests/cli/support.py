"""What every command-line test uses: running hotfeed and other tools, and finding files."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
HOTFEED = os.path.abspath(os.environ.get("HOTFEED", ROOT / "build" / "hotfeed"))
TOOLS = Path(os.environ.get("HOTFEED_TOOLS", Path(HOTFEED).parent / "tests"))
RECORDINGS = Path(os.environ.get("HOTFEED_SHARED", ROOT.parent / "shared")) / "recordings"

# A sanitizer's report must not look like hotfeed's own exit status 1.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")
# No test may ask a public server.
os.environ.pop("DEBUGINFOD_URLS", None)
# The leak check needs ptrace.
WITHOUT_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}


def run(*command, status=0, **options):
    """Runs a command and asserts its exit status, unless that is None."""
    options = {"text": True, "timeout": 240, **options}
    if options["text"]:
        options.setdefault("errors", "replace")
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False, **options)
    assert status is None or result.returncode == status, f"{command} gave {result.returncode}:\n{result.stderr}"
    return result


def hotfeed(*arguments, **options):
    return run(HOTFEED, *arguments, **options)


def recording(name):
    """A real recording. Where there is none it skips the test, or fails it in CI."""
    path = RECORDINGS / name
    if not path.exists():
        assert not os.environ.get("CI"), f"CI needs {path}"
        pytest.skip(f"{path} is absent")
    return path
