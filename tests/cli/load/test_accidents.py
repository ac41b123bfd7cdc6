"""Recordings that are cut, damaged or saved oddly, and commands that are mistyped."""

import gzip
import os
import resource
import shutil
import subprocess
import time

import pytest
from oracle import build, needs_tracer, perf_script, trace
from perf_data import zstd
from support import HOTFEED, convert, hotfeed, refuse, run

pytestmark = needs_tracer


@pytest.fixture(scope="module", name="folder")
def folder_fixture(tmp_path_factory):
    path = tmp_path_factory.mktemp("accidents")
    trace(path / "data", build(path / "app", "spin.c"), 40)
    perf_script(path / "text", path / "data", "comm,pid,time,period,event,ip,brstack")
    hotfeed("convert", "-o", path / "binary.prof", path / "data")
    hotfeed("convert", "--format=text", "-o", path / "text.prof", path / "data")
    return path


def saved(folder, content):
    (folder / "input").write_bytes(content)
    return folder / "input"


def middle_sample(data):
    """The place and size of a sample from the middle of the program's work."""
    place, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
    end, samples = place + size, []
    while place < end:
        size = int.from_bytes(data[place + 6 : place + 8], "little")
        samples += [(place, size)] * (data[place] == 9)
        place += size
    return samples[len(samples) // 2]


def unfinished(data):
    return data[:48] + bytes(8) + data[56:]


@pytest.mark.parametrize("fault", ["is cut short", "was never finished", "has a damaged record"])
def test_whole_records_are_used_unless_strict(folder, tmp_path, fault):
    data = (folder / "data").read_bytes()
    place, size = middle_sample(data)
    expected = convert(saved(tmp_path, unfinished(data[:place]))).stdout
    assert "churn:" in expected and expected != convert(folder / "data").stdout
    content = {
        "is cut short": data[: place + size - 1],
        "was never finished": unfinished(data[: place + 9]),
        "has a damaged record": data[:place] + bytes(8) + data[place + 8 :],
    }[fault]
    result = convert(saved(tmp_path, content))
    assert result.stdout == expected and f"warning: {tmp_path / 'input'} {fault}" in result.stderr
    assert f"{tmp_path / 'input'} is not whole" in refuse(tmp_path, "--strict", folder / "data", tmp_path / "input")


def test_cut_or_broken_text_is_used_unless_strict(folder, tmp_path):
    text = (folder / "text").read_bytes()
    place = text.index(b"/0x", len(text) // 2) + 4
    expected = convert(saved(tmp_path, text[: text.rindex(b"\n", 0, place) + 1])).stdout
    result = convert(saved(tmp_path, text[:place]))
    assert result.stdout == expected and "is cut short" in result.stderr
    for content in (text[:place], gzip.compress(text)[:-40], text[:place] + b"?" + text[place:]):
        assert "churn:" in convert(saved(tmp_path, content)).stdout
        assert "is not whole" in refuse(tmp_path, "--strict", tmp_path / "input")


@pytest.mark.parametrize("source", [["timer"], ["software", "--overhead=30"]])
def test_a_killed_recorder_leaves_a_recording_that_converts(folder, tmp_path, source):
    data = tmp_path / "data"
    with subprocess.Popen([folder / "app", str(10**12)]) as target:
        command = [HOTFEED, "record", "--source", *source, "-o", data, "-p", str(target.pid)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and recorder.poll() is None:
                if data.exists() and data.stat().st_size > 30000:
                    break
                time.sleep(0.02)
            recorder.kill()
        survived = target.poll() is None
        target.kill()
    result = convert(data)
    assert survived and "churn:" in result.stdout
    assert "never finished" in result.stderr and f"source:  {source[0]}" in result.stderr
    assert "is not whole" in refuse(tmp_path, "--strict", data)


NOISE = b"Warning:\nProcessed 4021 events and lost 2 chunks!\n\nCheck IO/CPU overload!\n\n"
FORMS = {
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "utf-16": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text.decode()).encode("utf-16-be"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "header": lambda text: b"# ========\n# captured on    : Mon Jan  1 10:20:30 2024\n# ========\n#\n" + text,
    "warnings": lambda text: NOISE + text.replace(b"\n", b"\n" + NOISE, 20),
    "gzip": gzip.compress,
    "zstd around utf-16": lambda text: zstd(text.decode().encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_in_any_form_gives_the_clean_profile(folder, tmp_path, form):
    path = saved(tmp_path, FORMS[form]((folder / "text").read_bytes()))
    assert convert("--strict", path).stdout == (folder / "text.prof").read_text()


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_anything_may_be_compressed(folder, tmp_path, pack):
    packed = pack((folder / "data").read_bytes())
    assert convert("--strict", "-", input=packed, text=False).stdout == (folder / "text.prof").read_bytes()
    for name in ("binary.prof", "text.prof"):
        path = saved(tmp_path, pack((folder / name).read_bytes()))
        assert hotfeed("inspect", path).stdout == hotfeed("inspect", folder / name).stdout


def test_what_is_no_recording_is_named(folder, tmp_path):
    (tmp_path / "threads").mkdir()
    shutil.copy(folder / "data", tmp_path / "threads")
    (tmp_path / "hollow").mkdir()
    for path, cause in [
        (saved(tmp_path, b""), "is empty"),
        (tmp_path / "absent", "No such file"),
        (tmp_path / "hollow", "is a directory"),
        (tmp_path / "threads", "is a perf.data directory"),
        (folder / "app", "an ELF binary"),
        (folder / "binary.prof", "an LLVM sample profile"),
        (folder / "text.prof", "an LLVM text profile"),
    ]:
        message = refuse(tmp_path, folder / "data", path)
        assert str(path) in message and cause in message


def test_what_is_no_binary_is_named(folder, tmp_path):
    assert "is a recording" in refuse(tmp_path, "--binary", folder / "data", folder / "data")
    assert "a directory" in refuse(tmp_path, "--binary", folder, folder / "data")
    assert "empty" in refuse(tmp_path, "--binary", saved(tmp_path, b""), folder / "data").replace(str(tmp_path), "")
    assert "not a recording" in refuse(tmp_path, "--binary", folder / "data", folder / "app")


@pytest.mark.parametrize("name, kind", [("data", "a recording"), ("text", "a recording"), ("app", "an ELF binary")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_output_replaces_no_recording_or_binary(folder, tmp_path, name, kind, pack):
    content = pack((folder / name).read_bytes())
    output = saved(tmp_path, content)
    assert f"is {kind}" in hotfeed("convert", "-o", output, folder / "data", status=1).stderr
    assert f"is {kind}" in hotfeed("profile", "-o", output, "--", "true", status=125).stderr
    assert output.read_bytes() == content and list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("name", ["binary.prof", "text.prof"])
def test_the_output_replaces_a_profile(folder, tmp_path, name):
    output = saved(tmp_path, (folder / name).read_bytes())
    hotfeed("convert", "-o", output, folder / "data", folder / "data")
    assert output.read_bytes() != (folder / name).read_bytes()


def test_a_failure_leaves_no_new_directory(tmp_path):
    hotfeed("convert", "--output-dir", tmp_path / "new", tmp_path / "absent", status=1)
    assert not list(tmp_path.iterdir())


def test_a_full_device(folder):
    assert "No space left" in hotfeed("convert", "-o", "/dev/full", folder / "data", status=1).stderr
    for command in ('convert -o - "$1"', 'inspect "$1"'):
        assert "No space left" in run("sh", "-c", f'"$0" {command} >/dev/full', HOTFEED, folder / "data", status=1).stderr


def test_a_limit_on_file_size(folder, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    output = saved(tmp_path, b"old")
    assert "ulimit -f" in hotfeed("convert", "-o", output, folder / "data", status=1, preexec_fn=limit).stderr
    assert output.read_text() == "old" and os.listdir(tmp_path) == ["input"]


def test_a_full_disk(folder, tmp_path):
    if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path, status=None).returncode:
        pytest.skip("this machine allows no mount namespace")
    script = """mount -t tmpfs -o size=64k none "$1" && cd "$1" && echo old >out && ! cat /dev/zero >fill 2>&- || exit 9
                "$0" convert -o out "$2"; echo $? $(cat out) $(ls -A)"""
    result = run("unshare", "-rm", "sh", "-c", script, HOTFEED, tmp_path, folder / "data")
    assert result.stdout == "1 old fill out\n" and "cannot write out: No space left" in result.stderr


@pytest.mark.parametrize(
    "text, line",
    [
        ("main:x:1\n 1: 10\n", 1),
        ("main:10:1\n one: 10\n", 2),
        ("main:10:1\n\t1: 10\n", 2),
        ("# note\nmain:10:1\n 70000: 10\n", 3),
        ("main:10:1\n 1: 10\nother:10\n", 3),
    ],
)
def test_a_malformed_text_profile_names_its_line(text, line):
    assert f"standard input, line {line}: " in hotfeed("inspect", "-", input=text, status=1).stderr


@pytest.mark.parametrize("ending", [b"\r", b"\r\n"])
def test_a_text_profile_may_have_other_line_ends(folder, tmp_path, ending):
    path = saved(tmp_path, (folder / "text.prof").read_bytes().replace(b"\n", ending))
    assert hotfeed("inspect", path).stdout == hotfeed("inspect", folder / "text.prof").stdout
