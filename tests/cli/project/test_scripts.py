"""The project's own scripts, and the sample program."""

import errno
import os
import sys

import pytest
from support import ROOT, TOOLS, run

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


@pytest.mark.parametrize("name", ["nonsense", "unit/convert", "cli/test_ring"])
def test_an_unknown_test_file_is_refused_before_the_build(tmp_path, name):
    assert f"no test file '{name}'" in run(SCRIPTS / "run-tests", "--only", name, tmp_path / "build", 1, status=2).stderr
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize(
    "name, chosen",
    [("ring", "unit/test_ring"), ("test_convert", "cli/test_convert"), ("agent", "unit/test_agent cli/test_agent"),
     ("tests/cli/fleet/test_agent.py", "cli/test_agent")],
)
def test_a_test_file_is_chosen_by_name(tmp_path, name, chosen):
    """ctest is the real one, and the build a stand-in."""
    (tmp_path / "cmake").symlink_to("/bin/true")
    names = ["unit/test_ring", "unit/test_agent", "cli/test_agent", "cli/test_agent_spool", "cli/test_convert"]
    (tmp_path / "CTestTestfile.cmake").write_text("".join(f"add_test({test} /bin/true)\n" for test in names))
    result = run(SCRIPTS / "run-tests", "--only", name, tmp_path, 1, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert [test for test in names if f": {test} ." in result.stdout] == chosen.split()


@pytest.mark.parametrize("in_ci", [False, True])
def test_refused_perf_events_give_the_remedy(in_ci):
    command = [sys.executable, "-m", "pytest", "-rs", "-p", "no:cacheprovider", "-k", "test_agrees_with_perf",
               ROOT / "tests/cli/collect/test_doctor.py"]
    result = run(TOOLS / "deny_perf_events", errno.EACCES, *command, env={**os.environ, "CI": "true" * in_ci}, status=None)
    assert result.returncode == in_ci and "sudo sysctl kernel.perf_event_paranoid=2" in result.stdout


@pytest.mark.parametrize("has_folder, outcome", [(False, "1 skipped"), (True, "1 failed")])
def test_only_a_whole_folder_of_recordings_may_be_absent(tmp_path, has_folder, outcome):
    if has_folder:
        (tmp_path / "recordings").mkdir()
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k", "every_real_recording",
               ROOT / "tests/cli/collect/test_perf_data.py"]
    assert outcome in run(*command, env={**os.environ, "CI": "true", "HOTFEED_SHARED": str(tmp_path)}, status=None).stdout


def test_the_sample_interpreter_gives_known_answers(tmp_path):
    run("clang-19", "-O1", "-Wall", "-Wextra", "-Werror", ROOT / "samples" / "interpreter.c", "-o", tmp_path / "app")
    fibonacci, primes, *_ = run(tmp_path / "app", ROOT / "samples" / "workload.txt").stdout.split()
    assert (fibonacci, primes) == ("1346269", "114155")
