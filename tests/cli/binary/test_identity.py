"""A profile is made from the very file that ran, wherever that is now, or not at all."""

import os
import re
import shutil
import subprocess

import pytest
from oracle import build, needs_tracer, trace
from calls import Image, Replay, heads
from support import HOTFEED, convert, hotfeed, run

pytestmark = needs_tracer
ROUNDS = 1_000_000
RECORDERS = {
    "hotfeed": [HOTFEED, "record", "--source=timer"],
    "perf": ["perf", "record", "-N", "-e", "cpu-clock:u"],
}


def with_id(size, first=1):
    return "-Wl,--build-id=" + ("0x" + bytes([first, *range(2, size + 1)]).hex() if size else "none")


def build_two(folder, size):
    """Different programs, whose hot functions are churn and stir."""
    other = ["-DNAME=stir", "-DOTHER_CODE", with_id(size, 99)]
    return build(folder / "app", "spin.c", with_id(size)), build(folder / "next", "spin.c", *other)


def profile(folder, *command, **options):
    output = folder / "out.prof"
    result = hotfeed("profile", "--source=timer", "--format=text", "-o", output, "--", *command, cwd=folder, **options)
    return (heads(output.read_text()) if output.exists() else None), result.stderr


def work_until(action):
    """A script that runs ./app until hotfeed has it open, and then acts."""
    is_held = 'ls -l /proc/$PPID/fd | grep -q "$PWD/app$"'
    return f"for try in $(seq 50); do ./app {ROUNDS}; {is_held} && break; done; {action}"


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("size", [8, 16, 20, 32, 0])
def test_build_ids_of_any_size(recorder, size, tmp_path):
    app, other = build_two(tmp_path, size)
    run(*RECORDERS[recorder], "-o", tmp_path / "data", "--", app, ROUNDS)
    result = convert(tmp_path / "data")
    assert "churn" in heads(result.stdout)
    # perf 6.1 stores no ID of more than 20 bytes.
    if (recorder, size) != ("perf", 32):
        assert ("without a build ID" in result.stderr) == (size == 0)
    assert convert("--binary", app.rename(tmp_path / "renamed"), tmp_path / "data").stdout == result.stdout
    other.rename(app)
    assert "not the binary that was recorded" in convert(tmp_path / "data", status=1).stderr


@pytest.mark.parametrize("size", [20, 0])
def test_symlinks_spaces_and_accents(size, tmp_path):
    (tmp_path / "mes données").mkdir()
    app = build(tmp_path / "mes données" / "é t é", "spin.c", with_id(size))
    link = tmp_path / "a link"
    link.symlink_to(app)
    data = trace(tmp_path / "data", link, 9, stride=32)
    text = run("perf", "script", "-i", data, "--show-mmap-events", "-F", "pid,ip,brstack").stdout
    for arguments in ([data], ["--binary", link, data], ["-"]):
        assert heads(convert(*arguments, input=text).stdout)["churn"] == 9


@pytest.mark.parametrize("size", [20, 0])
def test_two_programs_with_one_base_name(size, tmp_path):
    (tmp_path / "sub").mkdir()
    app, other = build_two(tmp_path, size)
    first, second = Image(app, "churn"), Image(other.rename(tmp_path / "sub" / "app"), "stir")
    data = Replay()
    for pid, image, calls in ((7, first, 6), (8, second, 2)):
        data.start(pid, image, inode=image.path.stat().st_ino)
        data.call(pid, image, calls)
    data = data.write(tmp_path / "data")
    assert heads(convert(data).stdout) == {"churn": 6}
    assert heads(convert("--binary", second.path, data).stdout) == {"stir": 2}
    for named in ([], ["--binary", first.path, "--binary", second.path]):
        summary = hotfeed("convert", "--format=text", "--output-dir", tmp_path / "each", *named, data).stderr
        assert heads((tmp_path / "each" / "app.prof").read_text()) == {"churn": 6}
        assert heads((tmp_path / "each" / "app.2.prof").read_text()) == {"stir": 2}
        assert re.findall(r"mapped: +([\d.]+)%", summary) in (["100"] * 2, ["100.0"] * 2)


@pytest.mark.parametrize("listed", [False, True])
def test_two_files_under_one_path_are_never_mixed(listed, tmp_path):
    """Their instructions lie alike, so only the inode tells. perf lists the last one's build ID for both."""
    image = Image(build(tmp_path / "app", "spin.c", with_id(20 * listed)), "churn")
    inode = image.path.stat().st_ino
    data = Replay()
    for pid, number, calls in ((7, inode + 1, 6), (8, inode, 2)):
        data.start(pid, image, inode=number, build_id=None)
        data.call(pid, image, calls)
    if listed:
        data.build_id(image.path, image.build_id)
    data = data.write(tmp_path / "data")
    assert "Different files ran as" in convert(data, status=1).stderr
    result = convert("--binary", image.path, data)
    assert heads(result.stdout) == {"churn": 2} and "only one of them is counted" in result.stderr


@pytest.mark.parametrize("size", [20, 32, 0])
@pytest.mark.parametrize("action", ["rm app", "mv next app"])
def test_profile_outlives_the_binary(action, size, tmp_path):
    build_two(tmp_path, size)
    functions, _ = profile(tmp_path, "sh", "-c", work_until(action))
    assert "churn" in functions and "stir" not in functions


@pytest.mark.parametrize("size", [20, 0])
def test_a_binary_overwritten_in_place_is_refused(size, tmp_path):
    build_two(tmp_path, size)
    functions, message = profile(tmp_path, "sh", "-c", work_until("cp next app"), status=125)
    assert functions is None and re.search("overwritten during the run|not the binary that was recorded", message)


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_binary_rebuilt_while_recording_is_refused(recorder, tmp_path):
    build_two(tmp_path, 20)
    run(*RECORDERS[recorder], "-o", "data", "--", "sh", "-c", f"./app {ROUNDS}; mv next app", cwd=tmp_path)
    for named in ([], ["--binary", tmp_path / "app"]):
        assert "not the binary that was recorded" in convert(*named, tmp_path / "data", status=1).stderr


def test_perfs_cache_is_the_last_resort(tmp_path):
    app = build(tmp_path / "app", "spin.c")
    home = {**os.environ, "HOME": str(tmp_path)}
    run("perf", "record", "-e", "cpu-clock:u", "-o", tmp_path / "data", app, ROUNDS, env=home)
    expected = convert(tmp_path / "data").stdout
    app.unlink()
    assert convert(tmp_path / "data", env=home).stdout == expected
    assert "--symfs" in convert(tmp_path / "data", status=1).stderr


@pytest.mark.parametrize("size", [20, 0])
@pytest.mark.parametrize("flat", [False, True])
def test_symfs(flat, size, tmp_path):
    app, other = build_two(tmp_path, size)
    data = trace(tmp_path / "data", app, 9, stride=32)
    root = tmp_path / "root"
    copy = root / (app.name if flat else app.relative_to("/"))
    copy.parent.mkdir(parents=True)
    app.rename(copy)
    other.rename(app)
    assert heads(convert("--symfs", root, data).stdout)["churn"] == 9
    shutil.copy(app, copy)
    assert "not the binary that was recorded" in convert("--symfs", root, data, status=1).stderr
    assert "cannot use --symfs" in convert("--symfs", tmp_path / "absent", data, status=1).stderr


@pytest.fixture
def unshare():
    command = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if run(*command, "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    return command


@pytest.mark.parametrize("size", [20, 32, 0])
def test_a_target_in_another_mount_namespace(unshare, size, tmp_path):
    """Outside, the same path leads to another program."""
    app, other = build_two(tmp_path, size)
    (tmp_path / "box").mkdir()
    inside = other.rename(tmp_path / "box" / "app")
    script = f"mount -t tmpfs none box && cp {app.name} box && echo && exec box/app {ROUNDS}000"
    with subprocess.Popen([*unshare, "sh", "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"\n"
            options = ["--source=timer", "--format=text", "-o", "-", "--save-recording", tmp_path / "data"]
            expected = hotfeed("profile", *options, "-p", process.pid, "--duration=0.4").stdout
            assert "churn" in heads(expected)
            assert convert("--symfs", f"/proc/{process.pid}/root", tmp_path / "data").stdout == expected
        finally:
            process.kill()
    assert f"{inside} is not the binary" in convert(tmp_path / "data", status=1).stderr


def test_profile_outlives_the_namespace(unshare, tmp_path):
    build_two(tmp_path, 20)
    (tmp_path / "box").mkdir()
    script = "mount -t tmpfs none box && mv app box && cd box && " + work_until("true")
    assert "churn" in profile(tmp_path, *unshare, "sh", "-c", script)[0]


def test_files_under_one_path_in_different_recordings(tmp_path):
    """They are other builds if the given file is one of them, and else may be copies on other machines."""
    image = Image(build(tmp_path / "app", "spin.c", with_id(0)), "churn")
    inode = image.path.stat().st_ino

    def record(number, calls):
        data = Replay()
        data.start(7, image, inode=number, build_id=None)
        data.call(7, image, calls)
        return data.write(tmp_path / f"{number}-{calls}.data")

    here, again, elsewhere, far = record(inode, 2), record(inode, 3), record(inode + 1, 6), record(inode + 2, 1)
    assert heads(convert(here, again).stdout) == {"churn": 5}
    for inputs in ([here, elsewhere, again], [elsewhere, here, again]):
        assert "Different files ran as" in convert(*inputs, status=1).stderr
        result = convert("--binary", image.path, *inputs)
        assert heads(result.stdout) == {"churn": 5} and "only one of them is counted" in result.stderr
    result = convert("--binary", image.path, elsewhere, far)
    assert heads(result.stdout) == {"churn": 7} and "taken for copies" in result.stderr
