"""What report and flame share: kernel names, broken stacks, unlike inputs, and names that stay text."""

import struct

import perf_data as pd
import pytest
from support import PROGRAMS, hotfeed, recording, report, run

KERNEL, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
KERNEL_ID, MODULE_ID = b"k" * 20, b"m" * 20
# Another boot than the recorded one. A module's symbols come in any order.
KALLSYMS = """ffffffff9a000000 T _text
ffffffff9a000100 T entry
ffffffff9a000200 t handle
ffffffff9a000210 d data
ffffffff9a000300 T unused
ffffffff9a001000 T _etext
ffffffffc0500080 t second\t[disk]
ffffffffc0500040 t first\t[disk]
"""
HOSTILE = "<b>&\"'</script>\x1b[2J\x07"


def folded(*arguments):
    return hotfeed("flame", "--format", "folded", "--weight", "samples", "-o", "-", *arguments).stdout


def ticks(path, count, event, name="app"):
    data = pd.PerfData(event)
    data.comm(7, name)
    data.mmap(7, 0x1000, 0x1000, f"/absent/{path.name}")
    for _ in range(count):
        data.sample(7, 0x1010)
    return data.write(path)


def clock():
    return pd.Event("cpu-clock", type=pd.SOFTWARE, period=1000000)


def shares(*arguments):
    return {row["function"]: row["self"]["share"] for row in report(*arguments)["rows"]}


def put_kernel(root, kernel_id):
    def note(identity):
        return struct.pack("<III4s", 4, len(identity), 3, b"GNU") + identity

    files = {
        "proc/kallsyms": KALLSYMS.encode(),
        "proc/modules": b"disk 4096 0 - Live 0xffffffffc0500000\n",
        "sys/kernel/notes": note(kernel_id),
        "sys/module/disk/notes/.note.gnu.build-id": note(MODULE_ID),
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def test_kernel_frames_are_named_only_by_the_same_build(tmp_path):
    data = pd.PerfData(pd.Event("cycles", chains=True))
    data.comm(7, "app")
    data.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL, build_id=KERNEL_ID)
    data.mmap(-1, MODULE, 0x1000, "[disk]", build_id=MODULE_ID)
    # The last is a return address at the very end of entry().
    chain = [MODULE + 0x80, MODULE + 0x50, MODULE + 0x10, KERNEL + 0x230, KERNEL + 0x220, KERNEL + 0x200]
    data.sample(7, chain[0], chain=[pd.CONTEXT_KERNEL, *chain], kernel=True)
    path = data.write(tmp_path / "data")
    assert folded("--symfs", put_kernel(tmp_path, KERNEL_ID), path) == "app;entry;handle;handle;[disk];first;second 1\n"
    assert "entry" not in folded("--symfs", put_kernel(tmp_path, b"o" * 20), path)


def test_the_kernels_binary_has_perfs_name(tmp_path):
    data = pd.PerfData(pd.Event("cycles"))
    data.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL, build_id=KERNEL_ID)
    data.sample(7, KERNEL + 0x230, kernel=True)
    path, name = data.write(tmp_path / "data"), "[kernel.kallsyms]"
    for options in [], ["--in", name], ["--in", name + "_text"], ["--symfs", put_kernel(tmp_path, KERNEL_ID)]:
        assert [row["binary"] for row in report(*options, path)["rows"]] == [name]
    assert folded(path).endswith(f"{name} 1\n")
    shown = hotfeed("inspect", path).stdout + hotfeed("inspect", "--json", path).stdout
    assert shown.count(name) == 2 and "_text" not in shown


def test_the_running_kernel_is_named_as_perf_names_it(tmp_path):
    data = tmp_path / "data"
    if run("perf", "record", "-N", "-e", "cpu-clock:k", "-o", data, "true", status=None).returncode:
        pytest.skip("this user may not sample the kernel")
    with open("/proc/kallsyms") as lines:
        symbols = [line.split() for line in lines]
    starts = {(name, start) for start, _, name, *_ in symbols}
    if not any(int(start, 16) for _, start in starts):
        pytest.skip("the kernel hides its addresses from this user")
    copying = ("dd", "if=/dev/zero", "of=/dev/null", "bs=512", "count=300000")
    hotfeed("record", "-e", "cpu-clock:k", "-F", 999, "-o", data, "--", *copying)
    listed = [line.split() for line in run("perf", "script", "-F", "ip,sym,dso", "-i", data).stdout.splitlines()]
    theirs = {words[1] for words in listed if words[-1] == "([kernel.kallsyms])"}
    ours = {row["symbol"] for row in report(data)["rows"] if row["binary"] == "[kernel.kallsyms]"}

    def with_aliases(names):
        places = {start for name, start in starts if name in names}
        return {name for name, start in starts if start in places}

    assert theirs and theirs <= with_aliases(ours) and ours - {None} <= with_aliases(theirs)


def test_broken_stacks_keep_their_share_in_every_view(tmp_path):
    program, data, text = tmp_path / "program", tmp_path / "data", tmp_path / "text"
    run("cc", "-O2", "-fomit-frame-pointer", "-pthread", PROGRAMS / "stacks.c", "-o", program)
    hotfeed("record", "-g", "--source", "timer", "-o", data, "--", "sh", "-c", '"$0" huge; "$0"', program)
    text.write_text(folded(data))
    stacks = [line.rsplit(" ", 1) for line in text.read_text().splitlines()]
    broken = sum(int(weight) for stack, weight in stacks if stack.split(";")[1] == "[broken stack]")
    total = sum(int(weight) for _, weight in stacks)
    assert 0.1 * total < broken < 0.9 * total
    for source in (data, text):
        assert (report(source)["broken"]["samples"], report(source)["samples"]) == (broken, total)
        assert "which the totals of their outer callers lack" in hotfeed("report", source).stdout
        assert hotfeed("flame", "-o", "-", source).stdout.count("<title>[broken stack] (") >= 1
    assert folded(text) == text.read_text()


def test_unlike_units_are_not_added(tmp_path):
    timed, counted = ticks(tmp_path / "timed", 30, clock()), ticks(tmp_path / "counted", 10, pd.Event(period=7))
    (tmp_path / "text").write_text("[text] 90\n")
    assert shares(timed, counted) == {"[timed]": 0.75, "[counted]": 0.25}
    assert shares(timed, tmp_path / "text") == {"[timed]": 0.25, "[text]": 0.75}
    assert "no common unit" in hotfeed("report", timed, counted).stderr
    assert "no common unit" not in hotfeed("report", timed, timed).stderr


def test_cycles_beside_a_clock_are_weighed_by_time(tmp_path):
    timed, real = ticks(tmp_path / "timed", 464, clock()), recording("lbr-callchain.data")
    both = report(timed, real)
    seconds = report(timed)["weight"] / 1e9
    # 1,856 samples at 4,000 Hz last as long as 464 at 1,000 Hz.
    assert both["unit"] == "nanoseconds" and both["weight"] / 1e9 == pytest.approx(2 * seconds, rel=0.02)


def test_events_that_are_asked_for_and_not_shown_are_named(tmp_path):
    timed = ticks(tmp_path / "timed", 3, clock())
    faults = ticks(tmp_path / "faults", 2, pd.Event("page-faults", type=pd.SOFTWARE, config=2))
    assert "2 samples of the event 'page-faults' are left out" in hotfeed("report", timed, faults).stderr
    both = ("--event", "cpu-clock", "--event", "page-faults")
    assert "'page-faults' is left out, since this view" in hotfeed("report", *both, timed, faults).stderr
    assert "no sample is of the event 'page-faults'" in hotfeed("flame", "-o", "-", *both, timed).stderr


def test_a_base_that_cannot_be_compared_is_pointed_out(tmp_path):
    def messages(base):
        return hotfeed("flame", "-o", "-", "--diff", base, ticks(tmp_path / "new", 3, clock())).stderr

    faults = pd.Event("page-faults:u", type=pd.SOFTWARE, config=2)
    assert "the base measures page-faults, but the graph time" in messages(ticks(tmp_path / "old", 3, faults))
    assert "under one name" in messages(ticks(tmp_path / "old", 3, clock(), name="other"))
    assert "warning: the base" not in messages(ticks(tmp_path / "old", 3, pd.Event()))
    assert "under one name" not in messages(tmp_path / "old")


def test_inlining_a_function_is_no_change_of_its_share(tmp_path):
    (tmp_path / "old").write_text("main;work 3\nmain;read 1\n")
    (tmp_path / "new").write_text("main;work_[i] 3\nmain;read_[k] 1\n")
    arguments = ("--diff", tmp_path / "old", tmp_path / "new")
    assert folded(*arguments) == "main;read 1 1\nmain;work 3 3\n"
    assert "stacks that are gone" not in hotfeed("flame", "-o", "-", *arguments).stdout


@pytest.mark.parametrize(
    "command",
    [
        *(("report", "--by", key) for key in ("function", "line", "binary", "thread")),
        ("flame", "--format", "folded", "-o", "-"),
        ("flame", "-o", "-"),
        ("inspect",),
    ],
)
def test_names_of_threads_files_and_events_stay_text(tmp_path, command):
    data = ticks(tmp_path / HOSTILE.replace("/", ""), 3, pd.Event(HOSTILE), name=HOSTILE)
    result = hotfeed(*command, data)
    assert "\\x1b[2J\\x07" in result.stdout
    assert not {"\x1b", "\x07"} & set(result.stdout + result.stderr)
    assert not result.stdout.startswith("<?xml") or "<b>" not in result.stdout
