"""However a program is linked and wherever its code is moved, its profile is that of the plain build."""

import re
import subprocess
from pathlib import Path

import pytest
from oracle import build, needs_tracer, profgen, trace
from calls import BASE, Image, Replay, heads
from support import convert, hotfeed, other_warnings, run

pytestmark = needs_tracer

BFD, GOLD, LLD = "-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld-19"
PAGES_64K, PAGES_2M = "-Wl,-z,max-page-size=0x10000", "-Wl,-z,max-page-size=0x200000"
HUGE = 2 << 20
LAYOUTS = {
    "bfd-joined": [BFD, "-Wl,-z,noseparate-code"],
    "bfd-fixed": [BFD, "-no-pie"],
    "bfd-64k": [BFD, PAGES_64K],
    "bfd-2m": [BFD, PAGES_2M, "-Wl,-z,separate-code"],
    "bfd-2m-joined": [BFD, PAGES_2M, "-Wl,-z,noseparate-code"],
    "bfd-static": [BFD, "-static"],
    "bfd-static-pie": [BFD, "-static-pie"],
    "gold": [GOLD],
    "gold-rosegment": [GOLD, "-Wl,--rosegment"],
    "gold-2m-fixed": [GOLD, PAGES_2M, "-no-pie"],
    "lld-shared-page": [LLD],
    "lld-separate": [LLD, "-Wl,-z,separate-code"],
    "lld-no-rosegment": [LLD, "-Wl,--no-rosegment"],
    "lld-64k": [LLD, PAGES_64K],
    "lld-2m-fixed": [LLD, PAGES_2M, "-no-pie"],
    "lld-static": [LLD, "-static"],
    "lld-static-pie": [LLD, "-static-pie"],
}


def lines_of(profile, function="churn"):
    """A function's own counts. Calls into libc are named only where it is linked in."""
    body = re.search(rf"^{function}:.*\n( .*\n)+", profile, re.M)[0]
    return re.sub(r" rand:\d+", "", body)


def traced(binary, *arguments):
    return trace(binary.with_suffix(".data"), binary, *arguments, depth=2000)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    binary = build(folder / "app", "spin.c", BFD)
    return lines_of(profgen(folder / "reference", binary, traced(binary, 10)).read_text())


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, plain, tmp_path):
    binary = build(tmp_path / "app", "spin.c", *LAYOUTS[name])
    result = convert(traced(binary, 10))
    assert lines_of(result.stdout) == plain and not other_warnings(result)
    if name == "lld-shared-page":
        offsets = re.findall(r"LOAD +(\w+)", run("readelf", "-lW", binary).stdout)
        assert len({int(offset, 16) >> 12 for offset in offsets}) < len(offsets)


@pytest.fixture(scope="module", params=[(BFD, "-pie"), (LLD, "-no-pie")], ids=["bfd-pie", "lld-fixed"])
def mover(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("huge")
    return build(folder / "app", "huge_text.c", PAGES_2M, "-Wl,-z,separate-code", *request.param)


@pytest.mark.parametrize("amount", ["all", "part"])
def test_moved_text_is_recorded_from_the_start(mover, amount, tmp_path):
    arguments = ["--format=text", "-o", tmp_path / "out", "--save-recording", tmp_path / "data"]
    hotfeed("profile", "--source=timer", *arguments, "--", mover, amount, 1_000_000)
    assert "churn" in heads((tmp_path / "out").read_text())
    assert "//anon" in run("perf", "script", "--show-mmap-events", "-F", "ip", "-i", tmp_path / "data").stdout


def test_moved_text_under_perf_with_data_mappings(mover, tmp_path):
    run("perf", "record", "-N", "-d", "-e", "cpu-clock:u", "-o", tmp_path / "data", mover, "all", 1_000_000)
    assert "churn" in heads(convert(tmp_path / "data").stdout)


@pytest.mark.parametrize(("recorder", "amount"), [("hotfeed", "all"), ("hotfeed", "part"), ("perf", "part")])
def test_moved_text_after_attaching(mover, recorder, amount, tmp_path):
    data = tmp_path / "data"
    with subprocess.Popen([mover, amount, "1000000000"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            code = re.findall(rf"r-xp .*{re.escape(str(mover))}", Path(f"/proc/{process.pid}/maps").read_text())
            assert len(code) == (amount == "part")
            if recorder == "perf":
                run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", data, "-p", process.pid, "sleep", 0.4)
            else:
                hotfeed("record", "--source=timer", "-o", data, "-p", process.pid, "--duration=0.4")
        finally:
            process.kill()
    result = convert(data)
    assert "churn" in heads(result.stdout)
    assert "do not fall on" not in result.stderr and "without a file" not in result.stderr


@pytest.mark.parametrize(
    ("code_length", "start", "length", "is_moved"),
    [
        (3 * HUGE, 0, HUGE, True),
        (0x1000, 0, HUGE, True),
        (0x1000, 0, 0x1000, False),
        (3 * HUGE, 0, 0x10000, False),
        (0x1000, -HUGE, 2 * HUGE, False),
        (0x1000, 0, 4 * HUGE, False),
    ],
)
def test_anonymous_code_over_a_library_is_moved_text_or_a_jit(code_length, start, length, is_moved, tmp_path):
    host = Image(build(tmp_path / "host", "spin.c"), "churn")
    library = Image(build(tmp_path / "libstir.so", "spin.c", "-DNAME=stir", "-shared", "-fPIC"), "stir")
    code = BASE + 8 * HUGE
    data = Replay()
    data.start(7, host)
    data.load(7, library, code - 0x1000, length=code_length)
    data.call(7, library, 3, code - 0x1000)
    data.mmap(7, code + start, length, "//anon")
    data.call(7, library, 5, code - 0x1000)
    result = convert(data.write(tmp_path / "data"))
    assert heads(result.stdout) == {"stir": 8 if is_moved else 3}
    assert ("62.5% of ranges are in code without a file" in result.stderr) != is_moved


@pytest.mark.parametrize(("recorder", "function"), [("hotfeed", "last"), ("perf", "last"), ("perf", "middle")])
def test_text_in_small_pages_after_attaching(recorder, function, tmp_path):
    binary, data = build(tmp_path / "app", "small_text.c", BFD), tmp_path / "data"
    with subprocess.Popen([binary, function], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            if recorder == "perf":
                run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", data, "-p", process.pid, "sleep", 0.15)
            else:
                hotfeed("record", "--source=timer", "-o", data, "-p", process.pid, "--duration=0.15")
        finally:
            process.kill()
    result = convert(data)
    assert set(heads(result.stdout)) - {"main"} == {function}
    assert "mapped:  100.0%" in result.stderr


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Its code takes the pages 1 to 3 of the file."""
    return build(tmp_path_factory.mktemp("pages") / "app", "small_text.c", BFD)


@pytest.mark.parametrize(
    ("function", "listing", "is_moved"),
    [
        ("last", "1 r-xp file, 2 r-xp file, 3 r-xp anon", True),
        ("middle", "1 r-xp anon, 2 r-xp anon, 3 r-xp file", True),
        ("middle", "1 r-xp file, 2 rwxp anon, 3 r-xp file", True),
        ("last", "1 r-xp file, 2 r-xp file, 3 rwxp anon", False),
        ("middle", "2 rwxp anon, 3 r-xp file", False),
        ("last", "1 r-xp file, 3 r-xp anon", False),
        ("last", "-9 r-xp view, 2 r-xp file, 3 r-xp anon", False),
    ],
)
def test_listed_small_pages_are_moved_text_or_a_jit(pages, function, listing, is_moved, tmp_path):
    """Each item of the listing is a page, its mode, and what it holds. A view is the first page of code again."""
    lines = []
    for page, mode, kind in map(str.split, listing.split(",")):
        start, offset = BASE + int(page) * 0x1000, 0x1000 if kind == "view" else int(page) * 0x1000
        what = f"0 00:00 0 0]: {mode} //anon" if kind == "anon" else f"{offset:#x} 00:00 0 0]: {mode} {pages}"
        lines.append(f"PERF_RECORD_MMAP2 7/7: [{start:#x}(0x1000) @ {what}")
    entry = BASE + Image(pages, function).addresses[0]
    lines += [f" {entry:x} {entry:#x}/0x10/P/-/-/0 0x10/{entry:#x}/P/-/-/0"] * 5
    (tmp_path / "script").write_text("\n".join(lines) + "\n")
    result = convert("--binary", pages, tmp_path / "script", status=0 if is_moved else 1)
    assert heads(result.stdout) == ({function: 5} if is_moved else {})
    assert is_moved or "hot: //anon (100" in result.stderr


@pytest.fixture(scope="module")
def nameless(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nameless")
    return build(folder / "nameless", "nameless.c"), build(folder / "app", "spin.c", BFD)


@pytest.mark.parametrize("kind", ["memfd", "tmpfile", "deleted"])
def test_a_program_without_a_name(nameless, kind, tmp_path):
    launcher, binary = nameless
    arguments = ["--source=timer", "--format=text", "-o", "out", "--save-recording", "data"]
    hotfeed("profile", *arguments, "--", launcher, kind, binary, 2_000_000, cwd=tmp_path)
    assert "churn" in heads((tmp_path / "out").read_text())
    assert convert("--binary", binary, tmp_path / "data").stdout == (tmp_path / "out").read_text()
    assert "pass it with --binary" in convert(tmp_path / "data", status=1).stderr


@pytest.mark.parametrize(("has_id", "is_attached"), [(True, False), (False, False), (False, True)])
def test_a_memfd_is_the_program_or_a_jit(nameless, has_id, is_attached, tmp_path):
    image = Image(nameless[1], "churn")
    data = Replay()
    begin = data.load if is_attached else data.start
    begin(7, image, path="/memfd:app (deleted)", build_id=image.build_id if has_id else None, inode=5)
    data.call(7, image, 3)
    data.load(7, image, BASE + HUGE, path="/memfd:jit (deleted)", build_id=None, inode=6)
    data.call(7, image, 1, BASE + HUGE)
    result = convert("--binary", image.path, data.write(tmp_path / "data"))
    assert heads(result.stdout) == {"churn": 3}
    assert "25.0% of ranges are in code without a file" in result.stderr
