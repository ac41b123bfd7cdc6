"""hotfeed flags: what each kind of build and profile gets, with the real compilers and linkers."""

import os
import re
import shlex
import struct

import pytest
from support import hotfeed, run

CLANGS = ["clang-14", "clang-19", "clang-22"]
SOURCE = """__attribute__((weak, noinline)) void work(void) { __asm__ volatile(""); }
int main(int count, char **words) {
    if (count > 5)
        work();
    count = !words[0];
    if (count == 0)
        work();
    return !words;
}
"""
LINES = "main:100000:1000\n 1: 1000\n 2: 0\n 3: 1000\n 4: 1000\n 5: 900 work:900\n 6: 1000\n"
UNSTABLE = {**os.environ, "RUSTC_BOOTSTRAP": "1"}


@pytest.fixture(scope="module", autouse=True)
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("kinds")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        (directory / "app.c").write_text(SOURCE)
        (directory / "app.rs").write_text('#[no_mangle]\npub fn work() { println!("done"); }\nfn main() { work() }\n')
        (directory / "lines").write_text(LINES)
        (directory / "probes").write_text("main:9000:41\n 1: 41\n !CFGChecksum: 7\n")
        (directory / "contexts").write_text("[main]:9000:41\n 1: 41\n[main:5 @ work]:900:41\n 0: 41\n")
        (directory / "fs-text").write_text(LINES + " 6.16384: 500\n")
        merge = ["llvm-profdata-19", "merge", "--sample", "--extbinary"]
        run(*merge, "--profile-isfs", "fs-text", "-o", "fs")
        run(*merge, "--gen-partial-profile", "lines", "-o", "partial")
        for version in 1, 2, 3:
            write_gcc_profile(directory / f"gcc{version}", version)
        yield


def write_gcc_profile(path, version):
    """One function, main, entered 41 times."""
    def words(*values):
        return struct.pack(f"<{len(values)}I", *values)

    def name(text):
        padded = text.ljust(len(text) // 4 * 4 + 4, b"\0")
        stored = words(len(padded) // 4) + padded if version == 1 else words(len(text) + 1) + text + b"\0"
        return stored + (words(0xFFFFFFFF) if version == 3 else b"")

    summary = words(0xA8000000) + struct.pack("<6Q", 41, 41, 41, 1, 1, 0) if version == 3 else b""
    names = words(0xAA000000, 0, *[0] * (version == 3), 2) + name(b"") + name(b"main")
    function = words(41, 0, *[0, 0] * (version == 3), 1, 1, 0, 1 << 16, 0, 41, 0)
    path.write_bytes(words(0x67636461, version, 0) + summary + names + words(0xAC000000, 0, 1) + function + words(0xAE000000, 0, 0))


def flags(compiler, *options, **how):
    words = hotfeed("flags", "--compiler", compiler, *options, **how).stdout.split()
    assert not [word for word in words if word.startswith(("-O", "-flto", "-march"))]
    return words


def refusal(compiler, *options, **how):
    result = hotfeed("flags", "--compiler", compiler, *options, status=1, **how)
    assert result.stdout == ""
    return result.stderr


def compile_to_text(compiler, options, *extra):
    return run(compiler, "-O2", "-Werror", *flags(compiler, *options), *extra, "-S", "-o", "-", "app.c")


@pytest.mark.parametrize("compiler", CLANGS)
@pytest.mark.parametrize(
    "options",
    [
        "--context --probes --bolt",
        "--flow-sensitive --propeller",
        "--use partial --stale --flow-sensitive",
        "--use probes --context",
        "--use contexts",
        "--use fs-text",
    ],
)
def test_clang_and_its_linkers_take_them(compiler, options):
    command = [compiler, "-O2", "-Werror", "-flto=thin"]
    run(*command, *flags(compiler, *options.split()), "-c", "app.c")
    for linker in ["lld"] + ["gold", "bfd"] * (options == "--use fs-text"):
        run(*command, f"-fuse-ld={linker}", *flags(compiler, *options.split(), "--link"), "app.o", "-o", "app")
        run("./app")
    if "--propeller" in options:
        assert ".llvm_bb_addr_map" in run("readelf", "-SW", "app").stdout
    if "--probes" in options:
        assert {".pseudo_probe", ".rela.text"} <= set(run("readelf", "-SW", "app").stdout.split())
    if "--flow-sensitive" in options:
        assert "__llvm_fs_discriminator__" in run("nm", "app").stdout


@pytest.mark.parametrize("compiler", CLANGS)
def test_a_flow_sensitive_profile_reaches_the_code_generator(compiler):
    assert "SampleFDO loader in MIR" in compile_to_text(compiler, ["--use", "fs"], "-mllvm", "-debug-pass=Structure").stderr
    assert "-profile-isfs" in flags(compiler, "--use", "fs-text")
    assert "-enable-fs-discriminator" not in flags(compiler, "--use", "lines")


@pytest.mark.parametrize("compiler", ["clang-19", "clang-22"])
def test_stale_matching_leaves_a_fresh_line_profile_alone(compiler):
    def weights(*options):
        text = compile_to_text(compiler, ["--use", "lines", *options], "-emit-llvm").stdout
        return re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', text)

    assert [sorted(pair) for pair in weights()] == [["0", "1000"], ["100", "900"]]
    assert weights("--stale") != weights()
    assert "-salvage-stale-profile" in flags(compiler, "--use", "probes")


def test_a_partial_profile_makes_nothing_cold():
    def unsampled_is_cold(profile):
        command = ["clang-19", "-O2", "-fprofile-sample-accurate", *flags("clang-19", "--use", profile)]
        return '"function_entry_count", i64 0' in run(*command, "-S", "-emit-llvm", "-o-", "-xc", "-", input="void f(void) {}").stdout

    assert unsampled_is_cold("lines") and not unsampled_is_cold("partial")


@pytest.mark.parametrize("compiler", ["clang-19", "gcc"])
def test_context_keeps_frame_pointers_in_leaves(compiler):
    def frames(*options):
        command = [compiler, "-O2", "-Werror", "-momit-leaf-frame-pointer", *flags(compiler, *options)]
        return "%rbp" in run(*command, "-S", "-o-", "-xc", "-", input="int f(int i) { volatile int a[4]; return a[i]; }").stdout

    assert frames("--context") and not frames()


def test_release_build_pays_for_no_frame_pointers():
    assert flags("clang-19", "--use", "probes", "--context") == flags("clang-19", "--use", "probes")


@pytest.mark.parametrize("compiler", CLANGS)
@pytest.mark.parametrize("lto", [[], ["-flto=thin"]], ids=["plain", "thin"])
def test_propeller_lays_blocks_out(tmp_path, compiler, lto):
    (tmp_path / "clusters").write_text("!main\n!!0\n")
    (tmp_path / "order").write_text("main.cold\nabsent\nmain\n")
    options = ["--clusters", tmp_path / "clusters", "--symbol-order", tmp_path / "order", *["--link"] * len(lto)]
    result = run(compiler, "-O2", "-Werror", *lto, *flags(compiler, *options), "app.c", "-o", "app")
    assert result.stderr == ""
    assert [name for name in run("nm", "-nj", "app").stdout.split() if name.startswith("main")] == ["main.cold", "main"]
    run("./app")


def test_gcc_applies_its_profile():
    options = ["--use", "gcc2", "--context", "--bolt"]
    assert flags("gcc", *options, "--link") == flags("gcc", *options)
    run("gcc", "-O2", "-Wall", "-Werror", "-flto", *flags("gcc", *options), "app.c", "-o", "app")
    run("./app")
    assert "count: 41" in compile_to_text("gcc", options, "-fdump-tree-optimized=stderr").stderr


@pytest.mark.parametrize("major, version", [(11, 1), (12, 2), (15, 2), (16, 3)])
def test_each_gcc_reads_one_version(tmp_path, major, version):
    compiler = tmp_path / "cc"
    compiler.write_text(f"#!/bin/sh\necho 'cc (GCC) {major}.1.0'\n")
    compiler.chmod(0o755)
    assert flags(compiler, "--use", f"gcc{version}")[-1].startswith("-fauto-profile=/")
    added = set(flags(compiler, "--use", f"gcc{version}")) - set(flags(compiler))
    assert {flag.partition("=")[0] for flag in added} == {"-fauto-profile", "-fno-tracer", *["-fno-unroll-loops"] * (major < 13)}
    assert f"--gcov-version {version}" in refusal(compiler, "--use", f"gcc{version % 3 + 1}")


@pytest.mark.parametrize("level", ["-O1", "-O2", "-O3", "-Os"])
def test_gcc_s_tuning_changes_nothing_without_a_profile(level):
    tuning = [flag for flag in flags("gcc-12", "--use", "gcc2") if not flag.startswith("-fauto-profile=")]

    def settings(options):
        return run("gcc-12", level, *options, "-Q", "--help=optimizers", "--help=params", "-fsyntax-only", "-xc",
                   "/dev/null").stdout

    assert settings([*tuning, "-ftracer"]) != settings(tuning)
    assert settings(tuning) == settings(flags("gcc-12"))


def test_what_does_not_go_together():
    assert "--format gcc" in refusal("gcc", "--use", "lines")
    assert "profile for GCC" in refusal("clang-19", "--use", "gcc2")
    assert "profile for GCC" in refusal("rustc", "--use", "gcc2", env=UNSTABLE)
    assert "pseudo probes" in refusal("rustc", "--use", "probes", env=UNSTABLE)
    assert "profile of lines" in refusal("clang-19", "--use", "lines", "--probes")
    assert "both" in refusal("clang-19", "--probes", "--flow-sensitive")
    for option in "--probes", "--flow-sensitive", "--propeller", "--stale":
        assert "no support" in refusal("gcc", option)


def test_quoted_flags_keep_any_path(tmp_path):
    profile = tmp_path / "it's a $profile"
    profile.write_text(LINES)
    line = hotfeed("flags", "--compiler", "clang-19", "--use", profile, "--quote").stdout
    assert f"-fprofile-sample-use={profile}" in shlex.split(line)
    assert "control character" in refusal("clang-19", "--quote", "--use", profile.rename(tmp_path / "two\nlines"))


def test_rustc_gets_only_what_it_accepts():
    stable = {**os.environ, "RUSTC_BOOTSTRAP": "-1"}
    run("rustc", "-Dwarnings", *flags("rustc", "--context", "--bolt", env=stable), "app.rs", "-o", "app", env=stable)
    assert run("./app").stdout == "done\n"
    assert "RUSTC_BOOTSTRAP=1" in refusal("rustc", "--use", "lines", env=stable)


@pytest.mark.parametrize("options", [[], ["--flow-sensitive", "--stale", "--link"]])
def test_rustc_applies_the_profile(tmp_path, options):
    (tmp_path / "profile").write_text("work:9000:41\n 0: 41\n")
    words = flags("rustc", "--use", tmp_path / "profile", *options, env=UNSTABLE)
    code = run("rustc", "-O", "-Dwarnings", *words, "--crate-type=lib", "-Adead-code", "--emit=llvm-ir", "app.rs", "-o", tmp_path / "ir", env=UNSTABLE)
    assert code.stderr == "" and '"function_entry_count", i64 4' in (tmp_path / "ir").read_text()
