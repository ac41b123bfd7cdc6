"""hotfeed flags, with the real compilers."""

import gzip
import os
import re
import shutil

import pytest
from support import HOTFEED, hotfeed, run

SOURCE = "static int twice(int a_variable) { return 2 * a_variable; }\nint main(int n, char **v) { return !v + twice(n); }\n"
PROFILE = "main:9000:41\n 0: 41\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    (tmp_path / "app.c").write_text(SOURCE)
    (tmp_path / "app.prof").write_text(PROFILE)


def flags(compiler, *options):
    line = hotfeed("flags", "--compiler", compiler, *options).stdout
    assert line.count("\n") == 1
    return line.split()


def refusal(*options, status=1):
    result = hotfeed("flags", *options, status=status)
    assert result.stdout == ""
    return result.stderr


def fake_compiler(path, banner):
    path.write_text(f"#!/bin/sh\necho '{banner}'\n")
    path.chmod(0o755)
    return path


def profile_applies_through_a_shell(profile):
    line = 'clang-19 -O2 -Werror $("$0" flags --compiler clang-19 --use "$1") -S -emit-llvm -o - -x c -'
    return '"function_entry_count", i64 4' in run("sh", "-c", line, HOTFEED, profile, input=SOURCE).stdout


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19", "ccache clang-19"])
@pytest.mark.parametrize("options", [[], ["--training"], ["--use", "app.prof"]])
def test_every_kind_of_command_takes_the_flags(tmp_path, compiler, options):
    words = flags(compiler, *options)
    assert not [word for word in words if word.startswith(("-O", "-flto", "-march"))]
    command = [*compiler.split(), "-O2", "-Wall", "-Werror", "-Wl,--build-id=none", *words]
    compile_only = [word for word in command if not word.startswith("-Wl,")]
    (tmp_path / "part.s").write_text("nop\n")
    run(*compiler.split(), "-Werror", *words, "-c", "part.s")
    run(*compile_only, "-c", "app.c")
    run(*command, "app.o", "-o", "linked")
    assert "Build ID" in run("readelf", "-n", "linked").stdout
    # make's built-in rule passes both CFLAGS and LDFLAGS.
    run(*command, *words, "app.c", "-o", "app")
    run("./app", status=2)


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19", "clang-22"])
def test_only_a_training_build_has_other_code(tmp_path, compiler):
    (tmp_path / "sum.c").write_text("int sum(int *a, int n) { int s = 0; while (n--) s += *a++; return s; }\n")

    def code(*words):
        run(compiler, "-O2", "-Werror", *words, "-c", "sum.c")
        return run("objdump", "-d", "sum.o").stdout

    assert "xmm" in code() == code(*flags(compiler)) and "xmm" not in code(*flags(compiler, "--training"))
    assert "never shipped" in refusal("--compiler", compiler, "--training", "--use", "app.prof", status=2)
    assert flags("gcc-12", "--training") == flags("gcc-12")


@pytest.mark.parametrize("compiler", ["clang-19", "clang-22", "ccache clang-19"])
def test_the_plain_line_holds_without_repeated_words_as_in_a_cmake_list(compiler):
    words = dict.fromkeys(["-Xclang", "-disable-llvm-passes", *flags(compiler)])
    code = run(*compiler.split(), "-Werror", *words, "-S", "-emit-llvm", "-o", "-", "app.c").stdout
    assert '"sample-profile-suffix-elision-policy"="selected"' in code


def test_debug_info_keeps_variables():
    run("clang-19", "-g", *flags("clang-19"), "-c", "app.c")
    dwarf = run("llvm-dwarfdump-19", "app.o").stdout
    assert "DW_AT_decl_line" in dwarf and "a_variable" in dwarf


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19", "clang-22"])
@pytest.mark.parametrize("options", [[], ["--probes"], ["--propeller", "--use", "app.prof"]])
def test_code_may_name_its_static_functions(tmp_path, compiler, options):
    (tmp_path / "app.c").write_text("""
        static int one(void) { return 1; }
        int aliased(void) __attribute__((alias("one")));
        static int (*choose(void))(void) { return one; }
        int chosen(void) __attribute__((ifunc("choose")));
        __attribute__((used)) static int four(void) { return 4; }
        __asm__(".globl assembled\\n.set assembled, four");
        int assembled(void);
        int main(void) { return aliased() + chosen() + assembled(); }
    """)
    run(compiler, "-O2", *flags(compiler, *options), "app.c", "-o", "app")
    run("./app", status=6)


def test_unique_names_come_on_request_or_with_a_file_that_has_them(tmp_path):
    def names(*options):
        return run("clang-19", *flags("clang-19", *options), "-S", "-emit-llvm", "-o", "-", "app.c").stdout

    name = re.search(r"@(\w+twice\w+\.__uniq\.\d+)", names("--unique-names"))[1]
    assert name not in names() + names("--use", "app.prof")
    (tmp_path / "text").write_text(f"main:9000:41\n 0: {name}:41\n  0: 41\n")
    hotfeed("merge", "--md5", "-o", "hashed", "text")
    (tmp_path / "clusters").write_text(f"!{name}\n!!0\n")
    for options in ["--use", "text"], ["--use", "hashed"], ["--clusters", "clusters"]:
        assert name in names(*options)


def test_release_flags_add_to_the_profiled_ones(tmp_path):
    added = set(flags("clang-19", "--use", "app.prof")) ^ set(flags("clang-19"))
    assert added == {f"-fprofile-sample-use={tmp_path}/app.prof", "-mllvm", "-sample-profile-use-profi",
                     "-enable-ext-tsp-block-placement", "-ext-tsp-apply-without-profile=false",
                     "-profile-summary-cutoff-hot=999500", "-sample-profile-icp-max-prom=6", "-icp-max-prom=6",
                     "-icp-remaining-percent-threshold=15", "-icp-total-percent-threshold=3"}
    assert profile_applies_through_a_shell("app.prof")


@pytest.mark.parametrize("name", ["my project", "a[1]*"])
def test_paths_that_a_shell_would_change(tmp_path, monkeypatch, name):
    directory = tmp_path / name
    directory.mkdir()
    profile = shutil.copy("app.prof", directory)
    assert "Copy or link" in refusal("--compiler", "clang-19", "--use", profile)
    os.symlink(profile, "link.prof")
    assert profile_applies_through_a_shell("link.prof")
    monkeypatch.chdir(directory)
    assert profile_applies_through_a_shell("app.prof")
    assert profile_applies_through_a_shell(profile)


@pytest.mark.parametrize(
    "content, message",
    [
        (None, "hotfeed profile -o"),
        (b"", "hotfeed profile"),
        (b"PERFILE2" + bytes(200), "hotfeed convert"),
        (gzip.compress(PROFILE.encode(), mtime=0), "Unpack it"),
        (PROFILE.encode() + b" oops\n", "line 3"),
    ],
    ids=["missing", "empty", "recording", "compressed", "damaged"],
)
def test_unusable_profiles(tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    assert message in refusal("--compiler", "clang-19", "--use", "bad")


def test_the_compiler_is_told_by_its_answer_not_its_name(tmp_path):
    expected = flags("clang-19")
    assert flags("clang++-19") == expected
    assert flags(fake_compiler(tmp_path / "my cc", "Vendor clang version 17.0.6")) == expected
    assert "is not clang, GCC or rustc" in refusal("--compiler", "ld")
    assert flags(fake_compiler(tmp_path / "clang", "cc (GCC) 12.2.0")) == flags("gcc") == flags("g++") != expected
    assert "too old" in refusal("--compiler", fake_compiler(tmp_path / "cc", "cc (GCC) 8.5.0 20210514 (Red Hat 8.5.0-4)"))
    assert "too old" in refusal("--compiler", fake_compiler(tmp_path / "old", "clang version 11.0.1"))
    assert "cannot run" in refusal("--compiler", "no-such-compiler")
    assert hotfeed("flags", "--compiler", "clang", env={**os.environ, "PATH": str(tmp_path / "none")}).stdout.split() == expected


def test_wrong_usage():
    assert "--compiler" in refusal(status=2)
    assert "app.prof" in refusal("--compiler", "clang-19", "app.prof", status=2)
