"""Which binaries a profile covers, and how conversion fails."""

import re
import shutil

import pytest
from oracle import build, needs_tracer, perf_script, trace
from perf_data import PerfData, record, words
from support import build_id, convert, hotfeed, other_warnings, refuse, run

pytestmark = needs_tracer
NO_ID = "-Wl,--build-id=none"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("convert")
    trace(path / "app.data", build(path / "app", "spin.c"), 40, stride=32)
    trace(path / "bare.data", build(path / "bare", "spin.c", NO_ID), 40, stride=32)
    build(path / "other", "spin.c", "-DOTHER_CODE", "-DNAME=stir", NO_ID)
    return path


def test_finds_the_program_and_accounts_for_every_range(folder):
    result = convert(folder / "app.data")
    assert re.search(r"^churn:\d+:40$", result.stdout, re.M)
    assert result.stdout == convert("--binary", folder / "app", folder / "app.data").stdout
    assert not other_warnings(result) and "hotfeed flags" in result.stderr
    assert "system libraries: " in result.stderr and "libc.so.6" in result.stderr
    shares = re.findall(r"(?:mapped|dropped): +<?([\d.]+)% of ranges", result.stderr)
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.4)


def test_inputs_add_up(folder):
    assert re.search(r"^churn:\d+:80$", convert(folder / "app.data", folder / "app.data").stdout, re.M)


def test_a_renamed_copy_matches_by_build_id_and_counts_once(folder, tmp_path):
    copy = shutil.copy(folder / "app", tmp_path / "renamed")
    result = convert("--binary", copy, "--binary", folder / "app", folder / "app.data")
    assert result.stdout == convert(folder / "app.data").stdout and not other_warnings(result)


@pytest.mark.parametrize("name", ["bare", "renamed"])
def test_without_a_build_id_a_match_by_fit_warns(folder, tmp_path, name):
    result = convert("--binary", shutil.copy(folder / "bare", tmp_path / name), folder / "bare.data")
    assert result.stdout == convert(folder / "app.data").stdout
    assert other_warnings(result) and "without a build ID" in result.stderr


@pytest.mark.parametrize("name", ["bare", "renamed"])
def test_without_a_build_id_other_code_is_refused(folder, tmp_path, name):
    other = shutil.copy(folder / "other", tmp_path / name)
    assert "not the binary that was recorded" in refuse(tmp_path, "--binary", other, folder / "bare.data")


def test_another_build_is_refused_with_both_ids(folder, tmp_path):
    rebuilt = build(tmp_path / "app", "spin.c", "-DOTHER_CODE")
    message = refuse(tmp_path, "--binary", rebuilt, folder / "app.data")
    for binary in (rebuilt, folder / "app"):
        assert build_id(binary) in message


def test_a_program_rebuilt_since_the_recording_is_refused(tmp_path):
    data = trace(tmp_path / "data", build(tmp_path / "app", "spin.c"), 5)
    build(tmp_path / "app", "spin.c", "-DOTHER_CODE")
    assert "not the binary that was recorded" in refuse(tmp_path, data)


def test_a_stranger_is_told_which_binary_was_hot(folder, tmp_path):
    stranger = build(tmp_path / "stranger", "spin.c", "-DOTHER_CODE")
    assert f"hot: {folder / 'app'}" in refuse(tmp_path, "--binary", stranger, folder / "app.data")


def test_missing_debug_info_names_the_remedy(tmp_path):
    data = trace(tmp_path / "data", build(tmp_path / "app", "spin.c", "-g0"), 5)
    for arguments in ([data], ["--binary", tmp_path / "app", data]):
        message = refuse(tmp_path, *arguments)
        assert "no debug info" in message and "hotfeed flags" in message
    assert "unstripped copy" in refuse(tmp_path, data)


def test_text_without_mappings_needs_the_binary(folder, tmp_path):
    text = perf_script(tmp_path / "text", folder / "app.data", mmap_lines=False)
    assert "--binary" in refuse(tmp_path, text)
    assert "--show-mmap-events" in refuse(tmp_path, "--binary", folder / "app", text)


def test_the_output_never_replaces_an_input(folder, tmp_path):
    data = shutil.copy(folder / "app.data", tmp_path)
    assert "also an input" in hotfeed("convert", "-o", data, data, status=1).stderr
    assert "is an ELF binary" in hotfeed("convert", "-o", folder / "app", data, status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["x"], ["-o", "x"], ["-o", "x", "--output-dir", "y", "z"]])
def test_wrong_usage(arguments):
    assert "--help" in hotfeed("convert", *arguments, status=2).stderr


def test_numbered_names_do_not_collide(folder, tmp_path):
    (tmp_path / "sub").mkdir()
    copies = [shutil.copy(folder / "app", tmp_path / name) for name in ("app.2", "app", "sub/app")]
    binaries = [f"--binary={copy}" for copy in copies]
    summary = hotfeed("convert", "--output-dir", tmp_path / "each", *binaries, folder / "app.data").stderr
    assert sorted(path.name for path in (tmp_path / "each").iterdir()) == ["app.2.prof", "app.3.prof", "app.prof"]
    assert summary.count("source:") == 1


def test_damaged_records_are_reported_whatever_the_outcome(folder, tmp_path):
    data = PerfData()
    data.records.append(record(9, words(1)))
    damaged = data.write(tmp_path / "damaged")
    assert "1 record skipped as damaged" in " ".join(hotfeed("inspect", damaged).stdout.split())
    assert "1 damaged record" in convert(folder / "app.data", damaged).stderr
    assert "1 damaged record" in refuse(tmp_path, damaged)


def test_call_chains_without_mappings_may_hold_file_offsets(tmp_path):
    app = build(tmp_path / "app", "spin.c", "-no-pie")
    listing = run("objdump", "-dF", "--no-show-raw-insn", "--disassemble=churn", app).stdout
    start, offset = (int(word, 16) for word in re.search(r"(\w+) <churn> \(File Offset: (\w+)\):", listing).groups())
    addresses = [int(word, 16) for word in re.findall(r"^ +(\w+):\t", listing, re.M)]

    def chains(shift):
        return "".join(f"app 7 1.000001: 1 cpu-clock:\n\t{at + shift:16x} churn ({app})\n\n" for at in addresses)

    expected = convert("--binary", app, "-", input=chains(0)).stdout
    assert "churn:" in expected
    assert convert("--binary", app, "-", input=chains(offset - start)).stdout == expected
    convert("--binary", app, "-", input=chains(offset - start + 1), status=1)


def test_the_next_step_is_one_that_flags_accepts(folder, tmp_path):
    summary = hotfeed("convert", "-o", tmp_path / "two words", folder / "app.data").stderr
    assert "rename:" in summary and "--use PROFILE)" in summary
