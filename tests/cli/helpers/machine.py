"""What this machine allows its user. A test that needs more skips, with the remedy."""

import ctypes
import errno
import os
import platform
import re
import struct
from pathlib import Path

import pytest

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
REMEDY = "perf events are refused: run 'sudo sysctl kernel.perf_event_paranoid=2', or give the container CAP_PERFMON"
# The tests also start hotfeed behind other programs, from shells, and as a copy named program.
RECORDS = re.compile(r"""(hotfeed|program|perf)['"]? (record|profile|agent|doctor)\b(?! --help)""")


def unavailable(reason):
    """Skips the test. In CI it fails, lest a gap go unnoticed."""
    assert not os.environ.get("CI"), f"CI needs this: {reason}"
    pytest.skip(reason)


def perf_events_are_refused():
    """Asks the kernel itself, so that no fault of hotfeed's can make its tests skip."""
    number = {"x86_64": 298, "aarch64": 241}.get(platform.machine())
    if number is None:
        return False
    software, size, user_only = 1, 64, 0b1100000
    attribute = struct.pack("II32xQ16x", software, size, user_only)
    event = ctypes.CDLL(None, use_errno=True).syscall(number, attribute, 0, -1, -1, ctypes.c_ulong(0))
    if event >= 0:
        os.close(event)
    return event < 0 and ctypes.get_errno() in (errno.EACCES, errno.EPERM)


def require_perf_events():
    if perf_events_are_refused():
        unavailable(REMEDY)


def require_perf_events_for_all():
    if PARANOID > 2:
        unavailable(REMEDY)


def before_process(event, details):
    """An audit hook, so that no test that records needs a mark, and none waits for a recorder that has failed."""
    if event == "subprocess.Popen" and RECORDS.search(" ".join(map(str, details[1]))):
        require_perf_events()


def after_failure(result):
    """For a recorder that a build or a script started, perhaps as another user."""
    if "perf_event" in f"{result.stdout}{result.stderr}":
        require_perf_events()
        require_perf_events_for_all()
