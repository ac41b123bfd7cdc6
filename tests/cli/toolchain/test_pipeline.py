"""The whole loop of train, profile and rebuild: under ThinLTO, through the CMake package, and by the recipes in samples/."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import HOTFEED, PROGRAMS, ROOT, hotfeed, run

BUILD = Path(HOTFEED).parent
PROJECT = PROGRAMS / "pipeline"
SOURCES = [PROJECT / "main.cpp", *sorted(PROJECT.glob("parts/*.c"))]
ROUNDS = "60000000"


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    for name in "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CFLAGS", "CXXFLAGS", "LDFLAGS":
        monkeypatch.delenv(name, raising=False)


def entry_count(code, function):
    """The count that the profile gave a function in LLVM's text, or None."""
    node = re.search(rf"^define .*@{function}\(.* !prof (!\d+)", code, re.MULTILINE)
    return node and int(re.search(rf'^{node[1]} = !{{!"function_entry_count", i64 (-?\d+)', code, re.MULTILINE)[1])


def build_with_thin_lto(compiler, name, *options):
    command = [compiler, "-O2", "-flto=thin", "-Wall", "-Werror"]
    words = hotfeed("flags", "--compiler", compiler, *options).stdout.split()
    assert run(*command, *words, "-c", *SOURCES).stderr == ""
    words = hotfeed("flags", "--compiler", compiler, *options, "--link").stdout.split()
    objects = [f"{source.stem}.o" for source in SOURCES]
    link = [*command, "-fuse-ld=lld", "-Wl,--fatal-warnings,--save-temps", *words, *objects, "-o", name]
    assert run(*link).stderr == ""


@pytest.mark.parametrize(
    "compiler, kind",
    [("clang-14", []), ("clang-19", []), ("clang-19", ["--flow-sensitive"]), ("clang-22", ["--probes"]), ("clang-19", ["--context", "--probes"])],
    ids=lambda value: "".join(value),
)
def test_thin_lto(compiler, kind):
    build_with_thin_lto(compiler, "profiled", *kind)
    assert re.search(r"fold\S*\.llvm\.\d+", run("nm", "profiled").stdout)
    context = [option for option in kind if option == "--context"]
    answer = hotfeed("profile", "--overhead", "20", *context, "-o", "app.prof", "--", "./profiled", ROUNDS).stdout
    text = run("llvm-profdata-19", "merge", "--sample", "--text", "app.prof", "-o", "-").stdout
    assert "fold" in text and ".llvm." not in text
    assert context or re.search(r"^ [\d.]+: mix:", text, re.MULTILINE), "mix was not inlined across modules"

    build_with_thin_lto(compiler, "release", "--use", "app.prof")
    assert run("./release", ROUNDS).stdout == answer

    def stage(name):
        return run(f"/usr/lib/llvm-{compiler[6:]}/bin/llvm-dis", name, "-o", "-").stdout

    # The call to fold is in main only once the link has inlined mix, so its count was applied there.
    linked = stage("main.o.4.opt.bc")
    node = re.search(r"call .*fold\S*\.llvm\.\d+\(.* !prof (!\d+)", linked)[1]
    assert int(re.search(rf'^{node} = !{{!"branch_weights", i32 (\d+)}}', linked, re.MULTILINE)[1]) > 100
    if context:
        return  # The pre-inliner has moved the counts of fold itself into main.
    promoted = stage("mix.o.4.opt.bc")
    assert entry_count(promoted, r"\S*fold\S*\.llvm\.\d+") > 100
    # Its one branch is taken once in 64 times.
    rare, usual = sorted(map(int, re.search(r'"branch_weights", i32 (\d+), i32 (\d+)}', promoted).groups()))
    assert usual > 10 * rare


@pytest.mark.parametrize("linker", ["lld", "gold", "bfd"])
def test_the_link_itself_reads_the_profile(linker):
    """The objects are compiled with a profile that says nothing about them."""
    Path("other.prof").write_text("other:9000:41\n 0: 41\n")
    Path("app.prof").write_text("idle:9000:41\n 2: 41\n")
    command = ["clang-19", "-O2", "-flto=thin", "-Werror", "-fPIC"]
    run(*command, *hotfeed("flags", "--compiler", "clang-19", "--use", "other.prof").stdout.split(), "-c", PROJECT / "parts/idle.c")
    words = hotfeed("flags", "--compiler", "clang-19", "--use", "app.prof", "--link").stdout.split()
    run(*command, *words, f"-fuse-ld={linker}", "-Wl,-plugin-opt=save-temps", "-shared", "idle.o", "-o", "idle.so")
    assert entry_count(run("llvm-dis-19", "idle.o.4.opt.bc", "-o", "-").stdout, "idle") in (41, 42)


def configure(source, tree, generator, compilers, *options, **how):
    environment = {**os.environ, "CC": compilers[0], "CXX": compilers[1]}
    settings = [f"-Dhotfeed_DIR={BUILD}", "-DCMAKE_BUILD_TYPE=Release", *options]
    return run("cmake", "-S", source, "-B", tree, "-G", generator, "-Werror=dev", *settings, env=environment, **how)


def build(tree, target, **how):
    return run("cmake", "--build", tree, "--target", target, env={**os.environ, "VERBOSE": "1"}, **how)


def compiled(result):
    """The commands that compiled something, by source file."""
    return {Path(match[1]).stem: match[0] for match in re.finditer(r"""^.* -c ["']?(.*\.c(pp)?)["']?$""", result.stdout, re.MULTILINE)}


@pytest.mark.parametrize(
    "generator, compilers, options, flag",
    [
        ("Ninja", ("clang-19", "clang++-19"), ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", "-DKIND=PROBES;CONTEXT"], "-fprofile-sample-use="),
        ("Unix Makefiles", ("gcc", "g++"), [], "-fauto-profile="),
    ],
    ids=["clang", "gcc"],
)
def test_one_function_gives_all_the_steps(tmp_path, generator, compilers, options, flag):
    source, tree = shutil.copytree(PROJECT, tmp_path / "my source"), tmp_path / "my build"
    configure(source, tree, generator, compilers, "-DCMAKE_C_FLAGS=-Werror -DMINE", "-DCMAKE_CXX_FLAGS=-Werror", *options)
    assert "hotfeed record --training" in build(tree, "app-train").stdout
    assert "hotfeed record" not in build(tree, "app-profile").stdout
    result = build(tree, "app-optimized")
    commands = compiled(result)
    assert set(commands) == {"main", "mix", "scramble", "idle"}
    assert all(flag in command for command in commands.values()) and "-DMINE" in commands["mix"]
    assert ("-plugin-opt=-sample-profile-use-profi" in result.stdout) == bool(options)
    assert run(tree / "app.pgo/app").stdout == run(tree / "app").stdout
    assert "app.pgo/build" in run("ldd", tree / "app.pgo/app").stdout

    again = build(tree, "app-optimized")
    assert not compiled(again) and "hotfeed record" not in again.stdout
    with open(source / "parts/scramble.c", "a") as file:
        file.write("unsigned added;\n")
    assert "hotfeed record" in build(tree, "app-profile").stdout


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_only_a_changed_profile_rebuilds(tmp_path, generator):
    profile, tree = tmp_path / "kept profile", tmp_path / "my build"

    def store(hot_function):
        profile.write_text(f"{hot_function}:900000:41000\n 0: 41000\n 2: 41000\n")
        newest = max(path.stat().st_mtime_ns for path in tmp_path.rglob("*"))
        os.utime(profile, ns=(newest + 1,) * 2)

    def is_hot():
        return ".text.hot" in run("readelf", "-SW", tree / "parts/CMakeFiles/mix.dir/mix.c.o").stdout

    store("mix")
    configure(PROJECT, tree, generator, ("clang-19", "clang++-19"), f"-DHOTFEED_PROFILE_app={profile}", "-DCMAKE_C_COMPILER_LAUNCHER=ccache")
    assert len(compiled(build(tree, "app"))) == 4 and is_hot()
    store("mix")
    assert not compiled(build(tree, "app"))
    store("idle")
    assert len(compiled(build(tree, "app"))) == 4 and not is_hot()
    assert len(list(tree.glob("app.pgo/*.prof"))) == 1

    store("mix")
    os.utime(profile, (1, 1))
    refused = build(tree, "app", status=None)
    assert refused.returncode and "older file" in refused.stdout + refused.stderr
    build(tree, "app")
    assert is_hot()


def write_project(text):
    Path("CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(hotfeed REQUIRED)\nadd_executable(app app.c)\n{text}\n'
    )
    Path("app.c").write_text("int main(void) { return 7; }\n")


def test_misuse_and_failed_training():
    for call, message in [
        ("hotfeed_optimize(absent)", "not a target"),
        ("hotfeed_optimize(app input.txt)", "after ARGS"),
        ("add_library(part SHARED app.c)\nhotfeed_optimize(part)", "Give a COMMAND"),
        ("hotfeed_optimize(app PROBES)", "no support for pseudo probes"),
    ]:
        write_project(call)
        assert message in " ".join(configure(".", "out", "Ninja", ("gcc", "g++"), status=1).stderr.split())
    write_project("hotfeed_optimize(app)")
    configure(".", "out", "Ninja", ("gcc", "g++"))
    for _ in range(2):
        result = build("out", "app-optimized", status=None)
        assert result.returncode and "hotfeed record" in result.stdout and not Path("out/app.pgo/profile").exists()

    Path("busy.sh").write_text("i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done\n")
    write_project("hotfeed_optimize(app COMMAND sh busy.sh)")
    assert "each binary that was named was idle" in build("out", "app-profile", status=1).stdout


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_arguments_and_paths_stay_text(tmp_path, generator):
    texts = ["", "x;y", "$(PATH)", "$PATH", ">", "kept", "&&", "[", "it's", "back\\", "two\nlines", "*", "]"]
    folder = tmp_path / "$(PATH) it's"
    folder.mkdir()
    words = " ".join(f"[=[{text}]=]" for text in texts)
    write_project(f"""hotfeed_optimize(app ARGS {words} "$<TARGET_FILE_NAME:app>'s" WORKING_DIRECTORY [=[{folder}]=] RECORD_OPTIONS --source timer)""")
    Path("app.c").write_text("""#include <stdio.h>
        int main(int count, char **words) {
            FILE *file = fopen("seen", "w");
            for (int i = 1; i < count; i++) fprintf(file, "%s|", words[i]);
            for (volatile int i = 0; i < 50000000; i++) {}
        }""")
    configure(".", "out", generator, ("clang-19", "clang++-19"), "-DCMAKE_C_COMPILER_WORKS=ON")
    build("out", "app-train")
    assert os.listdir(folder) == ["seen"] and (folder / "seen").read_text().split("|") == [*texts, "app's", ""]


@pytest.mark.parametrize("generator, call", [("Unix Makefiles", "hotfeed_optimize(app)"), ("Ninja", "add_subdirectory(below)")])
def test_a_profile_that_hardly_applies_is_told(generator, call):
    write_project(call)
    Path("below").mkdir()
    Path("below/CMakeLists.txt").write_text("hotfeed_optimize(app)\n")
    for function, is_told in ("main", False), ("elsewhere", True):
        Path("$(PATH).prof").write_text(f"{function}:9000:41\n 0: 41\n")
        configure(".", "out", generator, ("clang-19", "clang++-19"), "-DHOTFEED_PROFILE_app=$(PATH).prof", "-DCMAKE_C_COMPILER_WORKS=ON")
        result = build("out", "all")
        assert ("little of the profile applies" in result.stdout + result.stderr) == is_told


def test_a_library_trained_by_a_command():
    write_project(
        f"""add_library(scramble SHARED "{PROJECT}/parts/scramble.c")
        target_link_libraries(app scramble)
        hotfeed_optimize(scramble COMMAND app RECORD_OPTIONS --overhead 20)"""
    )
    Path("app.c").write_text("unsigned scramble(unsigned);\nint main(void) { for (unsigned i = 0; i < 30000000; i++) scramble(i); }\n")
    assert "not optimized" in configure(".", "out", "Ninja", ("clang-19", "clang++-19"), "-DCMAKE_BUILD_TYPE=").stderr
    assert "not optimized" not in configure(".", "out", "Ninja", ("clang-19", "clang++-19")).stderr
    build("out", "scramble-optimized")
    assert Path("out/scramble.pgo/libscramble.so").exists()
    assert ".text.hot" in run("readelf", "-SW", *Path("out/scramble.pgo/build").rglob("scramble.c.o")).stdout


def test_the_sample_with_an_installed_package(tmp_path):
    package = tmp_path / "prefix/share/cmake/hotfeed"
    package.mkdir(parents=True)
    for path in BUILD.glob("hotfeed-*.cmake"):
        shutil.copy(path, package)
    (tmp_path / "prefix/bin").mkdir()
    (tmp_path / "prefix/bin/hotfeed").symlink_to(HOTFEED)
    run("cmake", "-S", ROOT / "samples", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_COMPILER=clang-19", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix")
    assert f"{tmp_path}/prefix/bin/hotfeed record" in build("out", "interpreter-optimized").stdout
    Path("script").write_text("def main() { print 6 * 7; return 0; }\n")
    assert run("out/interpreter.pgo/interpreter", "script").stdout == "42\n"


def test_the_make_recipe(tmp_path):
    shutil.copytree(ROOT / "samples", "my samples", ignore=shutil.ignore_patterns("cargo"))
    make = ["make", "-C", "my samples", "CC=gcc", "CFLAGS=-O2 -Werror"]
    run(*make)
    name = Path("my samples/profile.name").read_text().strip()
    assert "-fauto-profile" in run("readelf", "--debug-dump=info", "--dwarf-depth=1", "my samples/interpreter").stdout
    assert Path("my samples", name).read_bytes() == Path("my samples/interpreter.prof").read_bytes()
    Path("my samples/interpreter.prof").touch()
    assert "-o interpreter" not in run(*make).stdout


def test_the_cargo_recipe(monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "samples/cargo", "crate", ignore=shutil.ignore_patterns("target")))
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    run("./optimize.sh")
    assert run("target/release/collatz").stdout == "871\n"
    (profile,) = Path("target").glob("*.prof")
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    monkeypatch.setenv("RUSTFLAGS", hotfeed("flags", "--compiler", "rustc", "--use", profile).stdout.strip())
    run("cargo", "rustc", "--release", "--", "--emit=llvm-ir")
    code = "".join(path.read_text() for path in Path("target/release/deps").glob("*.ll"))
    assert entry_count(code, r"\S*steps\S*") > 0


def test_the_ci_job_trains_only_when_it_must(tmp_path):
    environment = {**os.environ, "CC": "clang-19", "CXX": "clang++-19", "CMAKE_GENERATOR": "Ninja", "hotfeed_DIR": str(BUILD)}
    profile = tmp_path / "stored.prof"
    profile.write_text("another_program:9000:41\n 0: 41\n")
    job = [ROOT / "samples/ci-job.sh", PROJECT, "app", profile]
    assert "Training app" in run(*job, env=environment).stdout
    assert b"fold" in profile.read_bytes()
    assert run("release/app").stdout == run("profiled/app").stdout
    assert "Building" not in run(*job, env=environment).stdout
    assert profile.stat().st_mtime_ns < Path("release/app").stat().st_mtime_ns
