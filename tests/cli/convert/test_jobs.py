"""Conversion on several threads, in one pass, and its progress line."""

import os
import pty
import select
import subprocess

import pytest
from oracle import build, needs_tracer, trace
from support import HOTFEED, hotfeed, run

pytestmark = needs_tracer
ERASE = b"\r\033[K"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A program of several units, and a host with a library."""
    path = tmp_path_factory.mktemp("jobs")
    names = [f"work_{unit}" for unit in range(12)]
    for unit, name in enumerate(names):
        (path / f"{name}.c").write_text(
            f"static int mix(int x) {{\nreturn x & {unit + 1} ? x * 3 : x / 7;\n}}\n"
            f"int {name}(volatile int n) {{\nint sum = 0;\nwhile (n--)\nsum += mix(sum + n);\nreturn sum;\n}}\n")
    (path / "main.c").write_text("".join(f"int {name}(int);\n" for name in names)
                                 + "int main(void) {\n" + "".join(f"{name}(30);\n" for name in names) + "}\n")
    library = build(path / "libwork.so", path / "work_0.c", path / "work_1.c", "-shared", "-fPIC")
    build(path / "app", path / "main.c", *(path / f"{name}.c" for name in names[2:]), library)
    trace(path / "app.data", path / "app")
    return path


@pytest.mark.parametrize("form", ["text", "extbinary"])
def test_the_output_is_the_same_for_any_number_of_jobs(folder, form):
    def convert(*jobs):
        return hotfeed("convert", *jobs, "--format", form, "-o", "-", folder / "app.data", text=False).stdout

    alone = convert("--jobs", 1)
    assert form != "text" or all(b"work_%d:" % unit in alone for unit in range(12))
    assert [convert(), convert("--jobs", 2), convert("--jobs", 3), convert("--jobs", 64)] == [alone] * 4


@pytest.mark.parametrize("jobs, starts_threads", [(1, False), (3, True)])
def test_jobs_decides_whether_threads_start(folder, tmp_path, jobs, starts_threads):
    run("strace", "-e", "trace=clone,clone3", "-o", tmp_path / "calls", "-E", "ASAN_OPTIONS=detect_leaks=0", HOTFEED,
        "convert", "--jobs", jobs, "-o", tmp_path / "out", folder / "app.data")
    assert ("CLONE_THREAD" in (tmp_path / "calls").read_text()) == starts_threads


def test_no_jobs_is_wrong_usage(folder):
    assert "--jobs" in hotfeed("convert", "--jobs", 0, "-o", "-", folder / "app.data", status=2).stderr


def test_one_pass_serves_all_binaries(folder, tmp_path):
    """A pipe can be read only once."""
    binaries = [folder / "app", folder / "libwork.so"]
    hotfeed("convert", *(f"--binary={binary}" for binary in binaries), "--format=text", "--output-dir", tmp_path, "-",
            input=(folder / "app.data").read_bytes(), text=False)
    for binary, function in zip(binaries, ("work_2:", "work_0:")):
        alone = hotfeed("convert", "--binary", binary, "--format=text", "-o", "-", folder / "app.data").stdout
        assert function in alone and (tmp_path / f"{binary.name}.prof").read_text() == alone


def read_some(descriptor, seconds):
    try:
        return os.read(descriptor, 4096) if select.select([descriptor], [], [], seconds)[0] else b""
    except OSError:  # a terminal's way to say that its other end is closed
        return b""


def convert_slowly(folder, tmp_path, ends, terminal, patience):
    """What standard error shows (while the input stalls, afterwards)."""
    data = (folder / "app.data").read_bytes()
    ours, theirs = ends
    with subprocess.Popen([HOTFEED, "convert", "-o", tmp_path / "out", "-"], stdin=subprocess.PIPE, stderr=theirs,
                          env={**os.environ, "TERM": terminal}) as process:
        os.close(theirs)
        process.stdin.write(data[:-1000])
        process.stdin.flush()
        during = read_some(ours, patience)
        process.stdin.write(data[-1000:])
        process.stdin.close()
        after = b"".join(iter(lambda: read_some(ours, 60), b""))
    os.close(ours)
    assert process.returncode == 0
    return during, after


def test_a_terminal_shows_progress_and_then_a_clean_summary(folder, tmp_path):
    during, after = convert_slowly(folder, tmp_path, pty.openpty(), "xterm", 60)
    assert during.startswith(ERASE + b"hotfeed: [") and b"reading standard input" in during
    pieces = (during + after).split(ERASE)
    assert all(piece.startswith(b"hotfeed: ") for piece in pieces if piece)
    assert not any(piece.startswith(b"hotfeed: [") and b"\n" in piece for piece in pieces)
    assert b"/out" in pieces[-1]


@pytest.mark.parametrize("connect, terminal", [(os.pipe, "xterm"), (pty.openpty, "dumb")])
def test_elsewhere_there_is_no_progress(folder, tmp_path, connect, terminal):
    during, after = convert_slowly(folder, tmp_path, connect(), terminal, 1.2)
    assert during == b"" and b"/out" in after and ERASE not in after
