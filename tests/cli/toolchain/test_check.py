"""hotfeed check tells fresh, stale and foreign profiles apart, against a binary, IR and a build folder."""

import functools
import gzip
import json
import re
import shlex

import pytest
from oracle import build, profgen, trace
from support import PROGRAMS, hotfeed, run

FRESH = (PROGRAMS / "checked.c").read_text()
REWRITTEN_BODY = "if (rounds > 4) return hot_loop(seed * 3, rounds / 2) + hot_loop(seed, 1);\nreturn seed;\n}"
SOURCES = {
    "fresh": FRESH,
    "moved": "\n" * 7 + FRESH,
    "renamed": FRESH.replace("hot_loop", "hot_cycle"),
    "renamed_callee": FRESH.replace("scramble", "stir"),
    "shifted": FRESH.replace("/* first line */", "\n"),
    "rewritten": re.sub(r"unsigned sum = 0; /\* first.*last line \*/", REWRITTEN_BODY, FRESH, flags=re.S),
    "foreign": (PROGRAMS / "biased.c").read_text(),
    "looping_main": r"""#include <stdio.h>
int main(int c, char **v) {
    unsigned long s = c;
    for (long i = 0; i < 200; i++) {
        if (s & 1)
            s = s * 3 + 1;
        else
            s = s / 2 + i;
    }
    printf("%lu\n", s);
    return 0;
}
""",
    "nested_main": r"""#include <stdio.h>
static int a[1000];
int main(int c, char **v) {
    int t = c;
    a[3] = c;
    for (int r = 0; r < 9; r++)
        for (int i = 1; i < 1000; i++)
            a[i] += a[i - 1] ^ r;
    t += a[999];
    t *= a[5];
    printf("%d\n", t);
    return 0;
}
""",
    "same_shape": r"""#include <stdio.h>
int main(int n, char **w) {
    unsigned long h = n;
    for (long k = 9; k < 999; k += 2) {
        if (h % 7 > 2)
            h = h * 31 + k;
        else
            h = h / 5 ^ k;
    }
    printf("%lx\n", h);
    return 0;
}
""",
    "small_main": r"""#include <stdio.h>
int main(void) {
  puts("hi");
  return 0;
}
""",
}
MODES = ["binary", "ir", "build"]
LINES = ("-g", "-fdebug-info-for-profiling")
PROBES = ("-g", "-fpseudo-probe-for-profiling")
AS_IR = ("-Xclang", "-disable-llvm-passes", "-emit-llvm")


def write_commands(folder, *entries):
    (folder / "compile_commands.json").write_text(json.dumps([{"directory": str(folder), **each} for each in entries]))


@pytest.fixture(scope="module", name="made")
def made_fixture(tmp_path_factory):
    @functools.cache
    def made(source, mode, flags=LINES, compiler="clang-19"):
        """The arguments that name a build of one of SOURCES."""
        folder = tmp_path_factory.mktemp(source)
        (folder / "app.c").write_text(SOURCES[source])
        command = [compiler, "-O2", *flags, "app.c", "-o", "app"]
        if mode == "build":
            write_commands(folder, {"file": "app.c", "arguments": [*command, "-c"]})
            return "-p", folder
        run(*command, *([*AS_IR, "-c"] if mode == "ir" else ["-Wl,--build-id"]), cwd=folder)
        return f"--{mode}", folder / "app"

    return made


@pytest.fixture(scope="module", name="profiled")
def profiled_fixture(made, tmp_path_factory):
    @functools.cache
    def recorded(flags, compiler):
        binary = made("fresh", "binary", flags, compiler)[1]
        return trace(binary.with_suffix(".data"), binary, 40, call_chains=True)

    @functools.cache
    def profiled(*options, flags=LINES, compiler="clang-19"):
        profile = tmp_path_factory.mktemp("profile") / "app.prof"
        hotfeed("convert", *options, "-o", profile, recorded(flags, compiler))
        return profile

    return profiled


def check(*arguments, **options):
    report = json.loads(hotfeed("check", "--json", *([] if "--min-applied" in arguments else ["--min-applied", 0]), *arguments, **options).stdout)
    lost = sum(each["samples"] for kind in ("missing", "stale", "no_debug_info") for each in report[kind])
    assert report["applied_samples"] + lost == report["samples"]
    return report


def names(findings):
    return [each["name"] for each in findings]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["fresh", "moved"])
def test_fresh_profile_applies(made, profiled, source, mode):
    assert check(profiled(), *made(source, mode), "--min-applied", 98)["applied"] >= 0.98


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "source, kind, name",
    [
        ("renamed", "missing", "hot_loop"),
        ("renamed_callee", "missing", "scramble"),
        ("shifted", "stale", "hot_loop"),
        ("rewritten", "stale", "hot_loop"),
    ],
)
def test_edit_lowers_the_share_and_is_named(made, profiled, mode, source, kind, name):
    report = check(profiled(), *made(source, mode))
    assert 0.01 < report["applied"] < 0.75
    assert names(report["missing"] + report["stale"])[0] == names(report[kind])[0] == name
    assert "cool_loop" not in names(report["missing"] + report["stale"])


@pytest.mark.parametrize("mode", MODES)
def test_foreign_profile_fails_the_gate_and_is_still_reported(made, profiled, mode):
    report = check(profiled(), *made("foreign", mode), "--min-applied", 50, status=3)
    assert report["applied"] < 0.02 and names(report["stale"]) == ["main"]
    result = hotfeed("check", profiled(), *made("foreign", mode), "--min-applied=50%", status=3)
    assert re.search(r"Missing: .*\n +[\d.]+%  hot_loop\n", result.stdout) and "below --min-applied 50" in result.stderr
    assert "another program" in hotfeed("check", profiled(), *made("foreign", mode), status=3).stderr
    hotfeed("check", profiled(), *made("shifted", mode))


@pytest.mark.parametrize("mode", MODES)
def test_probes_are_judged_by_checksum(made, profiled, mode):
    profile = profiled(flags=PROBES)
    assert check(profile, *made("shifted", mode, PROBES))["applied"] == 1
    report = check(profile, *made("rewritten", mode, PROBES))
    assert report["applied"] < 0.5 and "checksum" in report["stale"][0]["reason"]


def test_probe_profile_needs_probes(made, profiled):
    assert "-fpseudo-probe" in hotfeed("check", profiled(flags=PROBES), *made("fresh", "binary"), status=1).stderr


@pytest.mark.parametrize("mode", ["binary", "ir"])
@pytest.mark.parametrize(
    "options, flags",
    [
        (["--md5"], LINES),
        (["--md5"], PROBES),
        (["--context"], (*LINES, "-fno-omit-frame-pointer")),
        (["--context", "--flat-contexts"], (*PROBES, "-fno-omit-frame-pointer")),
        ([], (*LINES, "-mllvm", "-enable-fs-discriminator")),
    ],
)
def test_other_kinds_of_profile(made, profiled, mode, options, flags):
    profile = profiled(*options, flags=flags)
    assert check(profile, *made("fresh", mode, flags))["applied"] >= 0.98
    assert check(profile, *made("renamed", mode, flags))["applied"] < 0.5


def test_gcc(made, profiled):
    profile = profiled("--format", "gcc", flags=("-g",), compiler="gcc")
    sources = ("fresh", "moved", "foreign", "renamed", "shifted", "rewritten")
    shares = {name: check(profile, *made(name, "binary", ("-g",), "gcc"))["applied"] for name in sources}
    assert shares["fresh"] == shares["moved"] == 1 and shares["foreign"] < 0.02
    assert max(shares["renamed"], shares["shifted"], shares["rewritten"]) < 0.75
    assert "--binary" in hotfeed("check", profile, *made("fresh", "ir"), status=1).stderr
    assert "--binary" in hotfeed("check", profiled(), *made("fresh", "build", ("-g",), "gcc"), status=1).stderr


def test_format_that_the_compiler_cannot_read(made, profiled):
    by_gcc, by_clang = made("fresh", "binary", ("-g",), "gcc"), made("fresh", "binary")
    for_gcc = profiled("--format", "gcc", flags=("-g",), compiler="gcc")
    assert "which cannot read this profile" in hotfeed("check", profiled(), *by_gcc).stderr
    assert "only GCC reads this profile" in hotfeed("check", for_gcc, *by_clang).stderr
    assert hotfeed("check", for_gcc, *by_gcc).stderr == hotfeed("check", profiled(), *by_clang).stderr == ""


def test_build_that_lacks_the_profiles_probes(made, profiled):
    profile = profiled(flags=PROBES)
    assert "is built without them" in hotfeed("check", profile, *made("fresh", "build")).stderr
    assert hotfeed("check", profile, *made("fresh", "build", PROBES)).stderr == ""


def test_functions_spread_over_two_binaries(made, profiled):
    one, other = made("renamed", "binary"), made("renamed_callee", "binary")
    alone = [check(profiled(), *binary)["missing_samples"] for binary in (one, other)]
    assert min(alone) > 0 == check(profiled(), *one, *other)["missing_samples"]


def test_llvm_profgens_profile_of_cpp(tmp_path):
    binary = build(tmp_path / "app", "classes.cpp")
    profile = tmp_path / "app.prof"
    profgen(profile, binary, trace(tmp_path / "data", binary))
    ir = build(tmp_path / "app.ll", "classes.cpp", *AS_IR, "-S", "-w")
    assert check(profile, "--binary", binary)["applied"] >= 0.98
    assert check(profile, "--ir", ir)["applied"] >= 0.98


@pytest.mark.parametrize("flags", [(*LINES, "-fno-inline"), ("-g", "-O1")])
def test_build_that_is_optimized_differently(made, profiled, flags):
    assert check(profiled(), *made("fresh", "binary", flags))["applied"] >= 0.85


@pytest.mark.parametrize("compiler", ["clang-14", "clang-22"])
def test_other_llvm_versions(made, profiled, compiler):
    assert check(profiled(), *made("fresh", "ir", LINES, compiler))["applied"] >= 0.98
    assert check(profiled(), *made("shifted", "ir", LINES, compiler))["applied"] < 0.75


def test_function_counts_once_over_several_modules(made, profiled):
    fresh, foreign = made("fresh", "ir")[1], made("foreign", "ir")[1]
    alone = check(profiled(), "--ir", fresh)
    assert check(profiled(), "--ir", foreign, fresh, fresh) == check("--ir", fresh, profiled(), "--ir", fresh) == alone


@pytest.mark.parametrize("mode", ["binary", "ir"])
def test_without_debug_info(made, profiled, mode):
    result = hotfeed("check", "--json", profiled(), *made("fresh", mode, ()))
    report = json.loads(result.stdout)
    assert report["applied"] == 0 and names(report["no_debug_info"])[0] == "hot_loop"
    assert "has no debug info" in result.stderr


def test_optimized_ir_gives_an_estimate(profiled, tmp_path):
    run("clang-19", "-O2", *LINES, "-S", "-emit-llvm", PROGRAMS / "checked.c", "-o", tmp_path / "app.ll")
    result = hotfeed("check", profiled(), "--ir", tmp_path / "app.ll", "--min-applied", 85)
    assert "already optimized" in result.stderr


def test_commands_run_without_a_shell_and_write_nothing(profiled, tmp_path):
    (tmp_path / "my app.c").write_text(FRESH + '_Static_assert(sizeof TEXT == sizeof "$(a) b;", "");\n')
    (tmp_path / "my app.o").write_text("old")
    words = ["ccache", "clang-19", "-O2", "-Werror", '-DTEXT="$(a) b;"', "-fprofile-sample-use=gone.prof", "-MD"]
    words += ["-MT", "x", "-MF", "app.d", "-ftime-trace", "-save-temps", "-o", "my app.o", "-c", "my app.c"]
    assembly = {"file": "start.S", "command": "as start.S"}
    write_commands(tmp_path, {"file": "my app.c", "command": shlex.join(words)}, assembly)
    assert check(profiled(), "-p", tmp_path)["applied"] >= 0.98
    assert sorted(path.name for path in tmp_path.iterdir()) == ["compile_commands.json", "my app.c", "my app.o"]
    assert (tmp_path / "my app.o").read_text() == "old"


@pytest.mark.parametrize(
    "text, message",
    [
        (None, "CMAKE_EXPORT_COMPILE_COMMANDS"),
        ("{", "not a JSON list"),
        ("[]", "compiles no C"),
        ("[1]", "entry 1"),
        ('[{"directory": ".", "file": "a.c", "command": "clang-19 \'a.c"}]', "unclosed quote"),
        ('[{"directory": ".", "file": "a.c", "command": "clang-19 a.c"}]', "no such file or directory: 'a.c'"),
        ('[{"directory": ".", "file": "a.c", "command": "./gone a.c"}]', "cannot run ./gone"),
    ],
)
def test_bad_build_folder(profiled, tmp_path, text, message):
    if text:
        (tmp_path / "compile_commands.json").write_text(text)
    assert message in hotfeed("check", profiled(), "-p", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "empty"),
        (b"int main;", "cannot read it as IR"),
        (b"BC\xc0\xde" + bytes(range(200)), "LLVM"),
        (b'!0 = !{!"clang version 99.0.0"}', "Install the package libllvm99"),
    ],
)
def test_bad_ir(profiled, tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    assert message in hotfeed("check", profiled(), "--ir", tmp_path / "bad", status=1).stderr


def test_profile_that_llvm_cannot_load(made, profiled, tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(profiled().read_bytes()))
    assert "LLVM refuses the profile" in hotfeed("check", tmp_path / "packed", *made("fresh", "ir"), status=1).stderr


def test_wrong_usage(made, profiled):
    hotfeed("check", profiled(), status=2)
    hotfeed("check", *made("fresh", "binary"), status=2)
    hotfeed("check", profiled(), *made("fresh", "binary"), *made("fresh", "ir"), status=2)
    hotfeed("check", profiled(), *made("fresh", "binary"), "--min-applied", 101, status=2)
    assert "cannot load" in hotfeed("check", profiled(), *made("fresh", "ir"), "--libllvm", "/gone", status=1).stderr


@pytest.mark.parametrize("mode", ["binary", "ir"])
@pytest.mark.parametrize("source", ["nested_main", "small_main", "same_shape"])
def test_foreign_program_that_works_in_main(made, tmp_path, mode, source):
    binary, profile = made("looping_main", "binary")[1], tmp_path / "app.prof"
    hotfeed("convert", "-o", profile, trace(tmp_path / "data", binary))
    assert check(profile, *made("looping_main", mode))["applied"] == 1
    assert check(profile, *made(source, mode))["applied"] < 0.1
    hotfeed("check", profile, *made(source, mode), status=3)
