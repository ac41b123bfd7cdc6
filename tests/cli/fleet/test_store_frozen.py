"""tests/frozen/version-1 is a store that every release must read: never make it again.

It holds five windows of one single-stepped run of programs/frozen/search.c, each with 106 samples. Four are in packs, and
one of those lies beside its pack too, as after a retry. The service "timed run" has 30 made-up timer samples, with
counters and losses."""

import hashlib
import json
import re

import pytest
from stores import directory_store, seaweed, store  # noqa: F401
from support import ROOT, hotfeed, run
from windows import NOON, answer, command

FROZEN = ROOT / "tests" / "frozen" / "version-1"


def thaw(place):
    for path in FROZEN.rglob("*"):
        if path.is_file():
            place.write(str(path.relative_to(FROZEN)), path.read_bytes())


def test_it_opens_whole_before_and_after_compaction(store):
    thaw(store)
    for objects in 7, 6:
        found = answer(store, "verify")
        assert found["objects"] == objects and not any(found[key] for key in ("damaged", "missing_debug_info", "foreign"))
        service, timed = answer(store, "ls")["services"]
        assert (timed["name"], timed["samples"]) == ("timed run", 30)
        assert [service[key] for key in ("name", "windows", "hosts", "samples")] == ["search", 5, 2, 5 * 106]
        assert [period["end"] for period in service["periods"]] == ["2023-11-15T12:02:00Z", "2023-11-15T13:01:00Z"]
        assert [(build["path"], build["binary"]) for build in service["builds"]] == [("/srv/search", "complete")]
        options = ["--since=2023-01-01", "--strict", "--format=text", "-o-"]
        pulled = hotfeed("pull", "--store", store.url, *options, '{service="search"}', env=store.env)
        assert re.search(r"^rank:.*\n 1: 1500\n", pulled.stdout, re.M)  # each run calls it 300 times
        command(store, "compact")


def test_a_pack_holds_the_lines_contexts_and_stacks_of_its_windows():
    pack, window = min(FROZEN.glob("packs/search/**/*.counts")), min(FROZEN.glob("windows/search/**/*.counts"))
    (binary,) = FROZEN.glob("binaries/*/full-*")
    outputs = []
    for words in "convert --format=text", "convert --format=text --context", "flame --format=folded":
        packed, loose = (hotfeed(*words.split(), "--binary", binary, "-o-", *inputs).stdout for inputs in ([pack], [window] * 2))
        assert packed == loose
        outputs.append(packed)
    lines, contexts, stacks = outputs
    assert re.search(r"^rank:.*\n 1: 600\n", lines, re.M)  # the source calls it 300 times
    assert contexts != lines and "_start;search;rank " in stacks


def test_the_store_with_build_times_and_a_clock_error(tmp_path):
    """In one pack, build 0202… has three windows from 12:00, and 0101… one from 12:10. A window of host late0 is marked."""
    manifest = tmp_path / "manifest"
    store = FROZEN.with_name("hotfeed-labels")
    log = hotfeed("pull", "--store", store, "--strict", "--format=counts", "-o", tmp_path / "out", "--manifest", manifest, "{}").stderr
    found = json.loads(manifest.read_text())
    assert (found["windows"], found["left_out"]["clock_behind"]) == (4, 1) and "host 'late0' was behind" in log
    minutes = {build["build_id"][:4]: [(build[key] // 10**9 - NOON) / 60 for key in ("first_ns", "last_ns")] for build in found["builds"]}
    assert minutes == {"0202": [0, 3], "0101": [10, 11]}


@pytest.mark.parametrize("folder", ["windows/", "packs/"])
def test_a_newer_version_is_refused_by_name_and_left_alone(folder, directory_store):
    thaw(directory_store)
    key = directory_store.keys(f"{folder}search/")[-1]
    content = run("zstd", "-dc", input=directory_store.read(key), text=False).stdout
    content = content.replace(b"counts\n\0\1", b"counts\n\0\2", 1)
    newer = run("zstd", f"--stream-size={len(content)}", input=content, text=False).stdout
    directory_store.delete(key)
    key = re.sub(r"\w{32}(?=\.counts)", hashlib.sha256(newer).hexdigest()[:32], key)
    directory_store.write(key, newer)
    refusal = f"{key} is a counts file of version 2"
    (found,) = answer(directory_store, "verify", status=1)["damaged"]
    assert found["is_newer"] and refusal in found["reason"] and refusal in command(directory_store, "ls").stderr
    options = ["--since=2023-01-01", "--strict", "--format=text", "-o-"]
    assert refusal in hotfeed("pull", "--store", directory_store.url, *options, '{service="search"}', status=1).stderr
    command(directory_store, "compact")
    assert directory_store.read(key) == newer
