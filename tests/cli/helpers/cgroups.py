"""Cgroups of a test's own."""

import os
import tempfile
from pathlib import Path

import pytest
from support import wait_until


def make_cgroup():
    """A new cgroup that perf events can follow. Skips the test where none can be made."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
    roots += [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not roots or os.geteuid() != 0 or not os.access(roots[0], os.W_OK):
        pytest.skip("making a cgroup needs root and a writable cgroup file system")
    return Path(tempfile.mkdtemp(prefix="hotfeed-test-", dir=roots[0]))


def remove_cgroup(path):
    wait_until(lambda: not (path / "cgroup.procs").read_text())
    path.rmdir()


@pytest.fixture
def cgroup():
    path = make_cgroup()
    yield path
    for folder, _, _ in os.walk(path, topdown=False):
        remove_cgroup(Path(folder))
