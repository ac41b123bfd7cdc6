"""store ls, add-binary and verify, on both kinds of store."""

import time

import pytest
from oracle import build
from stores import seaweed, store  # noqa: F401
from support import build_id, hotfeed, run
from windows import HOUR, NOON, add_windows, answer, command, recording_of


def split(binary):
    run("strip", "-o", f"{binary}.stripped", binary)
    run("objcopy", "--only-keep-debug", binary, f"{binary}.debug")


@pytest.fixture(scope="module", name="app")
def app_fixture(tmp_path_factory):
    """With app.stripped, app.debug and a recording, app.data, beside it."""
    app = build(tmp_path_factory.mktemp("app") / "app", "spin.c")
    split(app)
    recording_of(app.with_suffix(".data"), bytes.fromhex(build_id(app)), 7)
    return app


def test_ls_shows_services_builds_and_periods(store, app, tmp_path):
    assert answer(store, "ls") == {"services": [], "binaries": []}
    newer = recording_of(tmp_path / "newer.data", b"\xbb" * 20, 3)
    add_windows(store, app.with_suffix(".data"), "--start", NOON, "--hosts", 2, "--windows", 3, "--binary", app)
    add_windows(store, newer, "--start", NOON + 2 * HOUR, "--label", "source=timer")
    add_windows(store, newer, "--start", int(time.time()) - 60, "--service", "../é b%2F")
    odd, search = answer(store, "ls")["services"]
    assert odd["name"] == "../é b%2F"
    assert [search[key] for key in ("name", "windows", "hosts", "samples", "objects")] == ["search", 7, 2, 45, 7]
    assert search["bytes"] == sum(len(store.read(key)) for key in store.keys("windows/search/"))
    assert search["sources"] == [{"name": "timer"}]
    assert search["periods"] == [
        {"start": "2023-11-15T12:00:00Z", "end": "2023-11-15T12:03:00Z"},
        {"start": "2023-11-15T14:00:00Z", "end": "2023-11-15T14:01:00Z"},
    ]
    builds = [(each["build_id"], each["samples"], each["binary"]) for each in search["builds"]]
    assert builds == [(build_id(app), 42, "complete"), ("bb" * 20, 3, "missing")]
    text = command(store, "ls", "--service=search").stdout
    assert "search: 45 samples in 7 windows from 2 hosts" in text and build_id(app) in text and "é" not in text
    assert answer(store, "ls", "--since=1h")["services"] == [odd]
    assert answer(store, "ls", "--since=2200-01-01")["services"] == []
    assert "no service named 'serach'" in command(store, "ls", "--service=serach", status=1).stderr

    command(store, "compact")
    assert {**answer(store, "ls")["services"][1], "objects": 7, "bytes": search["bytes"]} == search


def test_add_binary_stores_each_once_and_supplies_debug_info(store, app):
    add_windows(store, app.with_suffix(".data"))
    assert [each["build_id"] for each in answer(store, "verify", status=1)["missing_binaries"]] == [build_id(app)]
    assert "has no debug info" in command(store, "add-binary", f"{app}.stripped").stderr
    assert "missing debug info: /opt/search" in command(store, "verify").stdout
    added = answer(store, "add-binary", f"{app}.stripped", f"{app}.debug", f"{app}.debug")["binaries"]
    assert [(each["kind"], each["added"]) for each in added] == [("stripped", False), ("debug", True), ("debug", False)]
    result = command(store, "verify")
    assert result.stdout.startswith("checked 3 objects") and result.stderr == ""
    debug, stripped = store.keys(f"binaries/{build_id(app)}/")
    assert [store.read(debug), store.read(stripped)] == [app.with_suffix(end).read_bytes() for end in (".debug", ".stripped")]


def test_a_stripped_copy_adds_nothing_to_the_whole_build(store, app):
    assert command(store, "add-binary", app, env=store.environment("writer")).stdout.startswith("added")
    assert command(store, "add-binary", f"{app}.stripped").stdout.startswith("already had") and len(store.keys("binaries/")) == 1


def test_a_binary_without_a_build_id_goes_by_its_code(store, app, tmp_path):
    bare = build(tmp_path / "bare", "spin.c", "-Wl,--build-id=none")
    split(bare)
    assert "right after its binary" in command(store, "add-binary", app, f"{bare}.debug", status=1).stderr
    added = answer(store, "add-binary", f"{bare}.stripped", f"{bare}.debug", bare)["binaries"]
    assert len({each["build_id"] for each in added}) == 1 and all(each["added"] for each in added)


def test_add_binary_checks_all_files_first(store, app, tmp_path):
    (tmp_path / "empty").touch()
    for wrong in tmp_path / "absent", tmp_path / "empty", tmp_path, app.with_suffix(".data"):
        assert str(wrong) in command(store, "add-binary", app, wrong, status=1).stderr
    assert store.keys() == []


def test_add_binary_says_when_it_makes_a_store(app, tmp_path):
    add = ("store", "add-binary", "--store", tmp_path / "mistyped")
    hotfeed(*add, tmp_path / "absent", status=1)
    assert not (tmp_path / "mistyped").exists()
    assert f"no store at {tmp_path}/mistyped, so a new one is made" in hotfeed(*add, app).stderr
    assert hotfeed(*add, app).stderr == ""


def test_verify_finds_each_kind_of_damage(store, app):
    add_windows(store, app.with_suffix(".data"), "--start", NOON, "--binary", app)
    command(store, "compact")
    cut, empty, flipped, swapped, sound = add_windows(store, app.with_suffix(".data"), "--windows", 5)
    store.write("windows/search/notes.txt", b"mine")
    found = answer(store, "verify", env=store.environment("reader"))
    assert (found["objects"], found["damaged"], found["foreign"]) == (7, [], [{"key": "windows/search/notes.txt"}])

    binary, pack = store.keys()[:2]
    for key in binary, pack, flipped:
        content = bytearray(store.read(key))
        content[-9] ^= 4
        store.write(key, bytes(content))
    store.write(cut, store.read(cut)[:-1])
    store.write(empty, b"")
    store.write(swapped, store.read(sound))
    for options in [], ["--service=search"]:
        found = answer(store, "verify", *options, status=1)
        assert {each["key"] for each in found["damaged"]} == {binary, pack, cut, empty, flipped, swapped}
        assert len(found["missing_binaries"]) == 1
    result = command(store, "verify", status=1)
    assert cut in result.stdout and "6 unreadable objects and 1 missing binary" in result.stderr
    assert cut in command(store, "ls").stderr


@pytest.mark.parametrize(
    "words", ["", "list --store x", "ls", "ls --store x y", "add-binary --store x", "ls --store x --shard=0/2"]
)
def test_wrong_usage(words, tmp_path):
    assert "hotfeed store --help" in hotfeed("store", *words.split(), status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("action", ["ls", "compact", "verify"])
def test_a_missing_store_is_not_an_empty_one(action, tmp_path):
    assert "cannot open the store" in hotfeed("store", action, "--store", tmp_path / "absent", status=1).stderr
    assert not (tmp_path / "absent").exists()
