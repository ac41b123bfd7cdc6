"""Every sample is credited to the file that its process had at that address at that moment."""

import pytest
from oracle import build, needs_tracer
from calls import BASE, Image, Replay, heads
from support import HOTFEED, convert, hotfeed, run

pytestmark = needs_tracer
ELSEWHERE = BASE + 0x100000


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Two programs and two libraries, whose functions lie alike and differ only in name."""
    folder = tmp_path_factory.mktemp("processes")
    files = {"one": "one", "two": "two", "red": "libred.so", "blue": "libblue.so"}
    return {
        name: Image(build(folder / file, "spin.c", f"-DNAME={name}", *["-shared", "-fPIC"] * (file != name)), name)
        for name, file in files.items()
    }


def each_program(data, folder):
    hotfeed("convert", "--format=text", "--output-dir", folder / "each", data.write(folder / "data"))
    return {path.stem: heads(path.read_text()) for path in (folder / "each").iterdir()}


def test_many_copies_of_one_pie_at_overlapping_addresses(images, tmp_path):
    data, pids = Replay(), range(100, 400)
    for pid in pids:
        data.start(pid, images["one"], BASE + pid % 7 * 0x1000, length=0x4000)
    for pid in pids:
        data.call(pid, images["one"], 2, BASE + pid % 7 * 0x1000)
    assert each_program(data, tmp_path) == {"one": {"one": 600}}


def test_fork_then_exec(images, tmp_path):
    data = Replay()
    data.start(7, images["one"])
    data.fork(8, 7)
    data.call(8, images["one"], 3)
    data.start(8, images["two"])
    data.call(8, images["two"], 5)
    data.call(7, images["one"], 1)
    data.fork(9, 7)
    data.exit(7)
    data.call(9, images["one"], 10)
    assert each_program(data, tmp_path) == {"one": {"one": 14}, "two": {"two": 5}}


def test_exec_forgets_the_old_libraries(images, tmp_path):
    data = Replay()
    data.start(7, images["one"])
    data.load(7, images["red"], ELSEWHERE)
    data.call(7, images["red"], 3, ELSEWHERE)
    data.start(7, images["two"])
    data.call(7, images["two"], 1)
    data.call(7, images["red"], 5, ELSEWHERE)
    assert each_program(data, tmp_path) == {"one": {"red": 3}, "two": {"two": 1}}


def test_a_reused_pid(images, tmp_path):
    data = Replay()
    data.start(6, images["two"])
    data.start(7, images["one"])
    data.call(7, images["one"], 3)
    data.exit(7)
    data.fork(7, 6)
    data.call(7, images["two"], 5)
    assert each_program(data, tmp_path) == {"one": {"one": 3}, "two": {"two": 5}}


def test_libraries_in_turn_at_one_address_and_shared_by_programs(images, tmp_path):
    data = Replay()
    data.start(7, images["one"])
    data.start(8, images["two"])
    for pid, name, calls in ((7, "red", 3), (7, "blue", 5), (8, "red", 20), (7, "red", 1)):
        data.load(pid, images[name], ELSEWHERE)
        data.call(pid, images[name], calls, ELSEWHERE)
    assert each_program(data, tmp_path) == {"one": {"red": 4, "blue": 5}, "two": {"red": 20}}
    assert heads(convert("--binary", images["red"].path, tmp_path / "data").stdout) == {"red": 24}


@pytest.mark.parametrize("recorder", [[HOTFEED, "record", "--overhead", "30"],
                                      ["perf", "record", "-N", "-e", "cpu-clock:u"]])
def test_live_dlclose_then_dlopen(images, recorder, tmp_path):
    host = build(tmp_path / "host", "reload.c")
    words = [word for name in ("red", "blue") for word in (images[name].path, name)]
    first, second = run(*recorder, "-o", tmp_path / "data", "--", host, *words).stdout.split()
    assert first == second
    assert {"red", "blue"} <= heads(convert(tmp_path / "data").stdout).keys()


def test_live_copies_add_up_and_programs_stay_apart(images, tmp_path):
    script = '"$0" 500000 & "$0" 500000 & "$0" 500000 & wait; exec "$1" 1000000'
    command = ["sh", "-c", script, images["one"].path, images["two"].path]
    summary = hotfeed("profile", "--source=timer", "--format=text", "--output-dir", tmp_path, "--", *command).stderr
    for name in ("one", "two"):
        assert heads((tmp_path / f"{name}.prof").read_text()).keys() - {"main"} == {name}
    assert "do not fall on" not in summary and "other programs" not in summary


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_an_idle_binary_is_told_which_was_hot(flags, tmp_path):
    idle = Image(build(tmp_path / "idle", "spin.c", "-DNAME=idle", *flags), "idle")
    hot = Image(build(tmp_path / "hot", "spin.c", "-DNAME=hot", *flags), "hot")
    data = Replay()
    for pid, image in ((7, idle), (8, hot)):
        data.start(pid, image, inode=image.path.stat().st_ino)
    data.call(8, hot, 5)
    message = convert("--binary", idle.path, data.write(tmp_path / "data"), status=1).stderr
    assert "was idle" in message and f"hot: {hot.path}" in message
