"""Branch stacks through the recorder's writer, which no live test reaches on a machine without the hardware."""

import oracle
import pytest
from support import TOOLS, recording, run


@pytest.mark.parametrize("name", ["lbr-amd.data", "lbr-callchain.data"])
def test_perf_reads_the_same_branch_stacks(name, tmp_path):
    run(TOOLS / "rewrite_recording", recording(name), tmp_path / "copy.data")
    original, copy = (
        run("perf", "script", "-f", "-G", "-F", "tid,time,brstack", "-i", path).stdout
        for path in (recording(name), tmp_path / "copy.data")
    )
    assert "/0x" in original and sorted(copy.splitlines()) == sorted(original.splitlines())


@oracle.needs_tracer
def test_llvm_profgen_makes_the_same_profile(tmp_path):
    program = oracle.build(tmp_path / "program", "control_flow.c")
    original = oracle.trace(tmp_path / "original.data", program)
    run(TOOLS / "rewrite_recording", original, tmp_path / "copy.data")
    expected = oracle.profgen(tmp_path / "original.txt", program, original).read_text()
    assert "main:" in expected
    assert oracle.profgen(tmp_path / "copy.txt", program, tmp_path / "copy.data").read_text() == expected
