"""What the tests of doctor know of this machine, and how they run it without privileges."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import HOTFEED

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
DEVICES = Path("/sys/bus/event_source/devices")
IS_X86 = os.uname().machine == "x86_64"
HAS_PMU = (DEVICES / "cpu").exists() or any(DEVICES.glob("*/cpus"))


@pytest.fixture
def ordinary():
    """A copy of hotfeed that anyone can run, and the options that run it as a user without privileges."""
    if PARANOID > 2:
        pytest.skip("this kernel allows ordinary users no perf events")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        user = 200000 + os.getpid()  # of its own, since a user's recordings share one allowance of locked memory
        options = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
        yield shutil.copy(HOTFEED, folder), {"cwd": folder, **options}
