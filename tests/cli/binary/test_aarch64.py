"""Cross-compiled AArch64 programs, with the branches that they took under qemu."""

import re
import shutil

import pytest
from oracle import build, perf_script, profgen
from replay import build_id, emulated_stacks, recorded, user_mapping
from support import HOTFEED, TOOLS, convert, run

CROSS = ("--target=aarch64-linux-gnu", "-fuse-ld=lld-19", "-static")
NO_ID = "-Wl,--build-id=none"


def record(path, stacks, binary, branches=True, **mapping):
    return recorded(stacks, user_mapping(binary, **mapping), architecture="aarch64", branches=branches).write(path)


@pytest.mark.parametrize("flags", [[], ["-mbranch-protection=standard"]])
def test_the_profile_is_that_of_llvm_profgen(tmp_path, flags):
    app = build(tmp_path / "app", "control_flow.c", *CROSS, *flags)
    data = record(tmp_path / "data", emulated_stacks(app, tmp_path / "log"), app, build_id=build_id(app))
    text = perf_script(tmp_path / "text", data)
    expected = profgen(tmp_path / "expected", app, text).read_text()
    assert "fibonacci:" in expected and "innermost:" in expected
    assert convert(data).stdout == expected
    assert convert("--binary", app, text).stdout == expected


def test_sve_and_authenticated_returns_count(tmp_path):
    """llvm-profgen 19 does not decode these and drops their ranges, so the source is the oracle."""
    app = build(tmp_path / "app", "control_flow.c", *CROSS, "-march=armv9-a", "-mbranch-protection=pac-ret")
    listing = run("llvm-objdump-19", "-d", "--disassemble-symbols=vectorized,switch_table", app).stdout
    assert "retaa" in listing and "ld1w" in listing
    data = record(tmp_path / "data", emulated_stacks(app, tmp_path / "log"), app, build_id=build_id(app))
    result = convert(data)
    assert "do not fall on an instruction" not in result.stderr
    assert re.search(r"^vectorized:.*\n( .*\n)* 5: 4\n", result.stdout, re.M)  # the return of each of four calls
    returns = sum(x % 7 not in (0, 3) for x in range(67))  # the other two cases are tail calls
    assert re.search(rf"^switch_table:.*\n( .*\n)* 22: {returns}\n", result.stdout, re.M)


KINDS = {
    "return": "ret; ret x3; retaa; retab; eret; eretaa; eretab",
    "indirect_jump": "br x1; braa x1, x2; brab x1, sp; braaz x1; brabz x30",
    "indirect_call": "blr x1; blraa x1, x2; blrab x1, sp; blraaz x1; blrabz x30",
    "conditional": "b.eq main; b.le end; bc.ne main; bc.gt end; cbz x0, main; cbnz w1, end; tbz x0, 40, main;"
    "tbnz w0, 1, end",
    "jump": "b main; b end",
    "call": "bl main; bl end",
    "trap": "brk 1; udf 0; hlt 0",
    "padding": "nop",
    "plain": "paciasp; autibsp; bti c; svc 0; ptrue p0.b; whilelo p0.s, x0, x1; ldadd x0, x1, [x2]; pacia x0, x1; sb",
}


@pytest.mark.parametrize("base", [0x400000, 0xFFFF800008000000])
def test_instructions_newer_than_capstone_are_classified(tmp_path, base):
    lines = [(kind, line.strip()) for kind, text in KINDS.items() for line in text.split(";")]
    source = ".globl main\nmain:\n" + "".join(line + "\n" for _, line in lines) + "end:\n"
    flags = ["-march=armv9.3-a", "-nostdlib", f"-Wl,-e,main,-Ttext={base:#x}", "-o", tmp_path / "a"]
    run("clang-19", *CROSS, *flags, "-x", "assembler", "-", input=source)
    targets = {"main": base, "end": base + 4 * len(lines)}
    expected = [(base + 4 * i, kind, targets.get(line.split()[-1], 0)) for i, (kind, line) in enumerate(lines)]
    rows = map(str.split, run(TOOLS / "dump_binary", "instructions", tmp_path / "a").stdout.splitlines())
    assert [(int(row[0], 16), row[1], int(row[2], 16)) for row in rows] == expected


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    app = build(folder / "app", "stand_in.c", *CROSS, NO_ID)
    return app, emulated_stacks(app, folder / "log")


def test_without_a_build_id_the_branches_must_agree(bare, tmp_path):
    app, stacks = bare
    data = record(tmp_path / "data", stacks, app)
    result = convert("--binary", shutil.copy(app, tmp_path / "renamed"), data)
    assert result.stdout == profgen(tmp_path / "expected", app, perf_script(tmp_path / "text", data)).read_text()
    assert "without a build ID" in result.stderr
    other = build(tmp_path / "app", "stand_in.c", *CROSS, NO_ID, "-DOTHER_CODE")
    assert "not the binary that was recorded" in convert("--binary", other, data, status=1).stderr


def test_without_branches_only_the_name_can_match(bare, tmp_path):
    app, stacks = bare
    data = record(tmp_path / "data", stacks, app, branches=False)
    result = convert("--binary", app, data)
    assert "elsewhere:" in result.stdout and "make sure that this one ran" in result.stderr
    assert f"hot: {app}" in convert("--binary", shutil.copy(app, tmp_path / "renamed"), data, status=1).stderr


def test_different_architectures_are_refused(bare, tmp_path):
    app, stacks = bare
    x86 = build(tmp_path / "app", "stand_in.c", "--target=x86_64-linux-gnu")
    message = convert("--binary", x86, record(tmp_path / "arm", stacks, app), status=1).stderr
    assert "is for x86, but the recording was made on AArch64" in message
    data = recorded(stacks, user_mapping(app)).write(tmp_path / "x86")
    for arguments in ([data], ["--binary", app, data]):
        assert "is for AArch64, but the recording was made on x86" in convert(*arguments, status=1).stderr


def test_capstone_is_not_loaded_at_start():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", HOTFEED).stdout)
    assert needed and not any("capstone" in name for name in needed)
