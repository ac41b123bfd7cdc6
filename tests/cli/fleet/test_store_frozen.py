"""tests/frozen/version-1 is a store that every release must read: never make it again.

It holds five windows of one single-stepped run of programs/frozen/search.c, each with 106 samples. Four are in packs, and
one of those lies beside its pack too, as after a retry. The service "timed run" has 30 made-up timer samples, with
counters and losses."""

import hashlib
import re

import pytest
from stores import directory_store, seaweed, store  # noqa: F401
from support import ROOT, hotfeed, run
from windows import answer, command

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
