"""The text and extbinary readers and writers, against llvm-profdata."""

import hashlib

import pytest
from llvm_profiles import llvm, random_profile, write
from support import TOOLS, run


def ours(form, source):
    output = source.with_name(f"{source.name}.ours.{form}")
    run(TOOLS / "rewrite_profile", form, source, output)
    return output


def show(path, *options):
    return run("llvm-profdata-19", "show", "--sample", *options, path).stdout


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", ["text", "extbinary"])
def test_writes_the_same_bytes_as_llvm(tmp_path, form, seed):
    source = random_profile(tmp_path, seed)
    assert ours(form, source).read_bytes() == llvm(form, source).read_bytes()


def test_llvm_reads_the_functions_and_the_summary(tmp_path):
    source = random_profile(tmp_path)
    binary = ours("extbinary", source)
    assert "Detailed summary" in show(binary, "--detailed-summary")
    assert show(binary, "--detailed-summary") == show(source, "--detailed-summary")
    assert llvm("text", llvm("extbinary", binary, version=14)).read_bytes() == llvm("text", source).read_bytes()


@pytest.mark.parametrize("name, unique", [("f.__uniq.12", True), ("f", False)])
def test_unique_flag_follows_the_names(tmp_path, name, unique):
    binary = ours("extbinary", write(tmp_path / "p", f"main:9:1\n 1: 9 {name}:9\n"))
    assert ("uniq" in show(binary, "--show-sec-info-only")) == unique


@pytest.mark.parametrize("version", [14, 19])
@pytest.mark.parametrize("options", [[], ["--compress-all-sections"]])
def test_reads_what_llvm_writes(tmp_path, version, options):
    text = llvm("text", random_profile(tmp_path))
    symbols = write(tmp_path / "symbols", "main\nnever_sampled\n")
    binary = llvm("extbinary", text, f"--prof-sym-list={symbols}", *options, version=version)
    assert ours("text", binary).read_bytes() == text.read_bytes()
    assert show(ours("extbinary", binary), "--show-prof-sym-list").endswith("\nmain\nnever_sampled\n")


@pytest.mark.parametrize("version", [14, 19])
def test_md5_names_become_decimal(tmp_path, version):
    main, leaf = (int.from_bytes(hashlib.md5(name).digest()[:8], "little") for name in (b"main", b"leaf"))
    source = write(tmp_path / "p", "main:9:1\n 1: 5 leaf:5\n 2: leaf:4\n  0: 4\n")
    text = ours("text", llvm("extbinary", source, "--use-md5", version=version))
    assert text.read_text() == f"{main}:9:1\n 1: 5 {leaf}:5\n 2: {leaf}:4\n  0: 4\n"
    assert ours("text", text).read_text() == text.read_text()


def test_text_may_not_hold_more_targets_than_extbinary_gives_back(tmp_path):
    halves = (" 1: 9" + "".join(f" {letter}{n}:1" for n in range(2**15 + 1)) + "\n" for letter in "ab")
    source = write(tmp_path / "p", "main:9:1\n" + "".join(halves))
    assert "65536 call targets" in run(TOOLS / "rewrite_profile", "extbinary", source, "-", status=1, text=False).stderr.decode()


def test_extbinary_keeps_the_mark_of_a_copy(tmp_path):
    source = write(tmp_path / "copy", "f:9:1\n 1: 9\nmain:9:1\n 1: f:9\n  1: 9\n  !Attributes: 4\n")
    first = ours("extbinary", source)
    assert ours("extbinary", first).read_bytes() == first.read_bytes()
    assert "!Attributes: 4" in llvm("text", first).read_text()


@pytest.mark.parametrize("version", [14, 19])
def test_reads_the_older_binary_format(tmp_path, version):
    text = llvm("text", random_profile(tmp_path))
    assert ours("text", llvm("binary", text, version=version)).read_bytes() == text.read_bytes()


def test_compact_binary_format_is_refused_with_a_remedy(tmp_path):
    old = llvm("compbinary", random_profile(tmp_path), version=14)
    assert "--extbinary" in run(TOOLS / "rewrite_profile", "text", old, "-", status=1).stderr


def test_a_long_function_in_descending_order(tmp_path):
    """Keeping these in order while reading would move a hundred gigabytes."""
    places = [f" {offset}.{part}: " for offset in range(40000) for part in (1, 2)]
    lines = [f"{place}3\n" for place in places] + [f"{place}f:2\n  1: 2\n" for place in places[:20000]]
    source = write(tmp_path / "descending", "main:9:1\n" + "".join(reversed(lines)))
    assert ours("text", source).read_text() == "main:9:1\n" + "".join(lines)
