"""Programs that tests need and Debian 12 lacks, from conda-forge."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

from machine import unavailable
from support import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotfeed-tests"


def conda_program(package, program):
    """The path of a program in a package such as "go-nocgo>=1.23", which is installed once for all checkouts.

    Where it cannot be installed this skips the test, or fails it in CI."""
    prefix = CACHE / re.sub(r"[^\w.-]", "_", package)
    # An environment cannot be renamed into place, so this file tells a whole one from an interrupted one.
    complete = prefix / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if not shutil.which("micromamba"):
                unavailable(f"{program} comes from conda-forge's {package}, and there is no micromamba to install it")
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", package]
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
            if result.returncode:
                unavailable(f"micromamba could not install {package}: {result.stderr.strip()}")
            complete.touch()
    path = prefix / "bin" / program
    assert path.exists(), f"{package} has no program {program}"
    return path


def go(*arguments):
    """Runs Go. Debian 12's is older than -pgo. The build cache is kept, since compiling the runtime is slow."""
    settings = {"GOCACHE": str(CACHE / "go-build"), "GOTOOLCHAIN": "local", "GOPROXY": "off", "CGO_ENABLED": "0"}
    return run(conda_program("go-nocgo>=1.23", "go"), *arguments, env=os.environ | settings)
