"""The project's own scripts, and the sample program."""

import os
import sys

import pytest
from support import ROOT, run

SCRIPTS = ROOT / "scripts"


@pytest.mark.parametrize(
    "source, include, allowed",
    [
        ("cli/a.c", '"emit/text/b.h"', True),
        ("collect/live/a.c", '"collect/b.h"', True),
        ("emit/stacks/a.h", '"emit/text/b.h"', True),
        ("collect/a.c", '"collect/live/b.h"', True),
        ("base/a.c", "<sys/stat.h>", True),
        ("base/a.c", '"emit/text/b.h"', False),
        ("base/a.h", "<emit/text/b.h>", False),
        ("collect/live/a.c", '"../../emit/text/b.h"', False),
        ("collect/events/a.c", '"collect/live/b.h"', False),
        ("collect/a.h", '"collect/live/b.h"', False),
    ],
)
def test_include_direction(tmp_path, source, include, allowed):
    for name, text in [("emit/text/b.h", ""), ("collect/b.h", ""), ("collect/live/b.h", ""), (source, f"\n#include {include}\n")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = run(sys.executable, SCRIPTS / "check_includes.py", tmp_path, status=0 if allowed else 1)
    assert (f"{source}:2: " in result.stderr) != allowed


def install_packages(directory, system='ID=debian\nVERSION_ID="12"\n', user=0, missing="cmake", available=True):
    """Runs the script against stand-ins for the system's tools. Returns what it said, and the commands it ran."""
    stand_ins = {
        "id": f"echo {user}",
        "dpkg-query": f'[ "$4" != "{missing}" ] && echo installed',
        "sudo": 'echo sudo >>log; exec "$@"',
        "apt-get": f'echo "$*" >>log; case "$*" in *update) touch updated;; *) [ -e updated ] && {str(available).lower()};; esac',
    }
    for name, body in stand_ins.items():
        (directory / name).write_text(f"#!/bin/sh\n{body}\n")
        (directory / name).chmod(0o755)
    (directory / "os-release").write_text(system)
    (directory / "log").touch()
    environment = {"PATH": f"{directory}:{os.environ['PATH']}", "OS_RELEASE": "os-release"}
    said = run(SCRIPTS / "install-packages", "build", env=environment, cwd=directory, status=0 if available else 1).stderr
    return said, (directory / "log").read_text().splitlines()


@pytest.mark.parametrize("user", [0, 1000])
def test_only_missing_packages_are_named_and_installed(tmp_path, user):
    said, commands = install_packages(tmp_path, user=user)
    assert said.endswith("packages: cmake\n")
    assert commands[-1].endswith("install --no-install-recommends cmake")
    assert any(command.endswith("update") for command in commands)
    assert ("sudo" in commands) == (user != 0)


def test_a_package_that_apt_lacks_fails_with_a_remedy(tmp_path):
    said, _ = install_packages(tmp_path, available=False)
    assert "bookworm-security" in said


def test_nothing_happens_when_nothing_is_missing(tmp_path):
    assert install_packages(tmp_path, missing="") == ("", [])


def test_other_systems_get_a_list(tmp_path):
    said, commands = install_packages(tmp_path, system="ID=fedora\n")
    assert "libdw-dev" in said and not commands


def test_the_sample_interpreter_gives_known_answers(tmp_path):
    run("clang-19", "-O1", "-Wall", "-Wextra", "-Werror", ROOT / "samples" / "interpreter.c", "-o", tmp_path / "app")
    fibonacci, primes, *_ = run(tmp_path / "app", ROOT / "samples" / "workload.txt").stdout.split()
    assert (fibonacci, primes) == ("1346269", "114155")
