"""`hotfeed profile`, live, with the timer."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from oracle import build, profdata_text
from support import HOTFEED, hotfeed

ROUNDS = 3_000_000
FOREVER = 10**12
TIMER = ("profile", "--source", "timer")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("profile") / "app", "spin.c")


@pytest.fixture(autouse=True)
def leaves_no_temporary_files(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert not list(folder.glob("hotfeed*"))


def test_samples_without_stacks_give_a_profile(app, tmp_path):
    result = hotfeed(*TIMER, "-o", tmp_path / "p", "--", app, ROUNDS)
    assert re.fullmatch(r"\d+\n", result.stdout)
    assert "timer" in result.stderr and "mapped:" in result.stderr
    assert "next:    clang-19 -O2 $(hotfeed flags --compiler clang-19 --use" in result.stderr
    assert re.match(r"churn:[1-9]\d*:[1-9]", profdata_text(tmp_path / "p"))


def test_a_failed_command_leaves_the_old_profile(app, tmp_path):
    output = tmp_path / "p"
    output.write_text("old")
    assert "--allow-failure" in hotfeed(*TIMER, "-o", output, "--", app, ROUNDS, 7, status=7).stderr
    hotfeed(*TIMER, "-o", output, "--", tmp_path / "absent", status=127)
    hotfeed(*TIMER, "-o", output, "--", "true", status=125)
    assert output.read_text() == "old"
    hotfeed(*TIMER, "--allow-failure", "-o", output, "--", app, ROUNDS, 7, status=7)
    assert "churn:" in profdata_text(output)


def test_an_unwritable_output_is_found_before_the_run(tmp_path):
    hotfeed(*TIMER, "-o", tmp_path / "absent" / "p", "--", "touch", tmp_path / "ran", status=125)
    assert not (tmp_path / "ran").exists()


def test_duration_is_a_normal_end(app, tmp_path):
    hotfeed(*TIMER, "--duration", 1, "-o", tmp_path / "p", "--save-recording", tmp_path / "data", "--", app, FOREVER)
    hotfeed("convert", "-o", tmp_path / "again", tmp_path / "data")
    assert (tmp_path / "p").read_bytes() == (tmp_path / "again").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_are_normal_ends(app, tmp_path, number):
    command = [HOTFEED, *TIMER, "-o", tmp_path / "p", "--", "sh", "-c", f"echo $$; exec {app} {FOREVER}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        stat = Path(f"/proc/{int(process.stdout.readline())}/stat")
        while int(stat.read_text().split()[13]) < 10:
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(60) == 0
    assert "churn:" in profdata_text(tmp_path / "p")


def test_programs_stay_apart(app, tmp_path):
    (tmp_path / "second").mkdir()
    namesake = build(tmp_path / "second" / "app", "spin.c", "-DNAME=stir")
    script = f"{app} {4 * ROUNDS}; {namesake} {ROUNDS}"
    result = hotfeed(*TIMER, "-o", tmp_path / "p", "--save-recording", tmp_path / "data", "--", "sh", "-c", script)
    assert str(namesake) in result.stderr and "--output-dir" in result.stderr
    assert "stir" not in profdata_text(tmp_path / "p")
    hotfeed("convert", "--output-dir", tmp_path / "each", tmp_path / "data")
    assert (tmp_path / "each" / "app.prof").read_bytes() == (tmp_path / "p").read_bytes()
    second = profdata_text(tmp_path / "each" / "app.2.prof")
    assert "stir:" in second and "churn" not in second


def test_a_program_brings_its_own_libraries(tmp_path):
    library = build(tmp_path / "libspin.so", "spin.c", "-shared", "-fPIC", "-Dmain=work")
    (tmp_path / "launcher.c").write_text("int work(int, char **); int main(int c, char **v) { return work(c, v); }")
    launcher = build(tmp_path / "launcher", tmp_path / "launcher.c", library)
    hotfeed(*TIMER, "-o", tmp_path / "p", "--", launcher, ROUNDS)
    assert "churn:" in profdata_text(tmp_path / "p")


def test_the_summary_says_each_thing_once(app, tmp_path):
    summary = hotfeed(*TIMER, "-o", tmp_path / "p", "--", app, ROUNDS).stderr
    assert [summary.count(word) for word in ("source:", "lost:", "estimated")] == [1, 1, 1]


def test_outputs_replace_neither_each_other_nor_the_program(app, tmp_path):
    hotfeed(*TIMER, "-o", "p", "--save-recording", "./p", "--", app, ROUNDS, cwd=tmp_path, status=2)
    for outputs in (["-o", app], ["-o", tmp_path / "p", "--save-recording", app]):
        result = hotfeed(*TIMER, *outputs, "--", app, ROUNDS, status=2)
        assert "replace the program" in result.stderr and not result.stdout


def test_a_signal_while_converting_leaves_no_recording(app, tmp_path):
    os.mkfifo(tmp_path / "unread")
    command = [HOTFEED, *TIMER, "-o", tmp_path / "unread", "--", app, str(ROUNDS)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert b"recorded" in process.stderr.readline()
        while process.poll() is None:
            process.terminate()
            time.sleep(0.05)
    assert process.returncode == -signal.SIGTERM
    assert not list(Path(os.environ["TMPDIR"]).iterdir())
