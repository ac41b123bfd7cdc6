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
