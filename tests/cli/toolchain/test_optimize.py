"""hotfeed optimize with each build system, and servers under --load."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import machine
import pytest
from support import HOTFEED, PROGRAMS, ROOT, build_id, hotfeed, run, started, wait_until

TRAIN = "./app 40000000"
COMPILE = "clang-19 -O2 main.c work.c -o app"
MAKEFILE = """
CC = {}
override CFLAGS = -O2
app: main.o work.o
\t$(CC) -s -Wl,-O1,--strip-all $^ -o $@
\tstrip $@
clean:
\trm -f app *.o
"""
CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_library(work SHARED work.c)\nadd_executable(app main.c)\ntarget_link_libraries(app work)\n"
# Work that depends on which build is in place, so that no verdict rests on the machine's noise.
UNEVEN = "if cmp -s app plain; then ./app {}; else ./app {}; fi"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    machine.require_perf_events()
    monkeypatch.chdir(shutil.copytree(PROGRAMS / "optimize", tmp_path / "project"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    for name in "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTC_BOOTSTRAP":
        monkeypatch.delenv(name, raising=False)
    Path("app.prof").write_text("old")


def keeping_plain(build, program="app", copy="plain"):
    """The last build without a profile is the one to compare with."""
    return f'{build} && if [ -d "$HOTFEED_BUILD" ] && [ ! -e "$HOTFEED_BUILD/profile" ]; then cp {program} {copy}; fi'


def arguments(build, *options, program="app", train=TRAIN):
    limits = ["--overhead", "50", "--pairs", "2", "--train-runs", "2"]
    return ["optimize", "--build", build, "--program", program, "--train", train, "-o", "app.prof", *limits, *options]


def optimize(build, *options, program="app", train=TRAIN):
    """The measured work is short for the optimized build alone, so that it never counts as slower."""
    build = keeping_plain(build, program)
    measure = f"if cmp -s {program} plain; then head -c 20000000 /dev/zero | md5sum; fi"
    result = json.loads(hotfeed(*arguments(build, "--json", "--measure", measure, *options, program=program, train=train)).stdout)
    assert result["applied"] > 0.8
    return result


def failure(build, *options, **keywords):
    message = hotfeed(*arguments(build, *options, **keywords), status=1).stderr
    assert Path("app.prof").read_text() == "old"
    return message


def has_profile(binary):
    """Only with a profile do the compilers put a hot function in a section of this name, which the linker then merges."""
    return ".text.hot" in run("readelf", "-SW", binary).stdout


def processes_here():
    def is_here(entry):
        try:
            return entry.name.isdigit() and int(entry.name) != os.getpid() and (entry / "cwd").readlink() == Path.cwd()
        except OSError:
            return False

    return [entry.name for entry in Path("/proc").iterdir() if is_here(entry)]


@pytest.mark.parametrize("compiler", ["clang-19", "/usr/bin/clang-19", "/usr/bin/ccache /usr/bin/clang-19"])
def test_make_that_ignores_cflags_and_strips(compiler):
    Path("Makefile").write_text(MAKEFILE.format(compiler))
    run("make")
    assert not has_profile("work.o")
    result = optimize("make clean app")
    assert has_profile("work.o") and build_id("app") != build_id("plain")
    assert "Function: work" in run("llvm-profdata-19", "show", "--sample", "app.prof").stdout
    assert run("./app", 5000).stdout == run("./plain", 5000).stdout

    optimized = build_id("app")
    run("make", "clean", "app")
    assert not has_profile("work.o")
    run("sh", "-c", result["release_command"])
    assert has_profile("work.o") and build_id("app") == optimized


def test_a_tree_configured_earlier_with_gcc_behind_ccache_links(monkeypatch):
    monkeypatch.setenv("PATH", f"/usr/lib/ccache:{os.environ['PATH']}")
    Path("configure.ac").write_text("AC_INIT([app], [1])\nAC_PROG_CC([gcc-12])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    Path("Makefile.in").write_text(MAKEFILE.format("@CC@"))
    run("sh", "-c", "autoconf && ./configure")
    optimize("make clean app")
    assert Path("app.prof").read_bytes().startswith(b"adcg")
    assert b"-fauto-profile" in Path("work.o").read_bytes()


def test_configure_and_install_with_a_compiler_by_path():
    Path("tools").mkdir()
    Path("tools/compile").symlink_to(shutil.which("gcc-12"))
    Path("configure.ac").write_text("AC_INIT([app], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    Path("Makefile.in").write_text(MAKEFILE.format("@CC@") + "install: app\n\tinstall -D -s app @prefix@/bin/app\n")
    run("autoconf")
    build = "./configure CC=$PWD/tools/compile --prefix=$PWD/prefix && make clean install"
    optimize(build, program="prefix/bin/app", train="prefix/bin/app 40000000")
    assert b"-fauto-profile" in Path("prefix/bin/app").read_bytes()
    assert os.environ["XDG_CACHE_HOME"] not in Path("Makefile").read_text()


def test_a_compiler_that_cc_gives_by_path(monkeypatch):
    monkeypatch.setenv("CC", f"{shutil.which('clang-19')} -O2")
    result = optimize("$CC -c work.c main.c && $CC work.o main.o -o app")
    assert has_profile("work.o") and result["release_command"].startswith("CC=")


def test_cmake_configured_earlier_with_a_shared_library():
    Path("CMakeLists.txt").write_text(CMAKE)
    run("cmake", "-B", "out", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_C_COMPILER_LAUNCHER=ccache")
    cache = Path("out/CMakeCache.txt").read_text()
    build, train = keeping_plain("cmake --build out --clean-first", "out/libwork.so", "plain.so"), "out/app 40000000"
    measure = "if cmp -s out/libwork.so plain.so; then out/app 40000000; echo plain; else echo optimized; fi >> turns"
    result = hotfeed(*arguments(build, "--measure", measure, program="out/app", train=train))
    assert has_profile("out/CMakeFiles/work.dir/work.c.o") and "--library out/libwork.so" in result.stdout
    assert [word for word in Path("turns").read_text().split() if word.isalpha()] == ["optimized", "plain", "optimized", "optimized", "plain"]
    assert Path("out/CMakeCache.txt").read_text() == cache


def test_cmake_configured_by_the_build_goes_on_working():
    Path("CMakeLists.txt").write_text(CMAKE.replace("SHARED", "STATIC"))
    build = "cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=clang-19 && cmake --build out --clean-first"
    optimize(build, program="out/app", train="out/app 40000000")
    assert has_profile("out/CMakeFiles/work.dir/work.c.o")
    cache = Path("out/CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=Release" in cache and os.environ["XDG_CACHE_HOME"] not in cache
    run("sh", "-c", build)
    assert not has_profile("out/CMakeFiles/work.dir/work.c.o")


def test_meson_which_finds_ccache_by_itself():
    Path("meson.build").write_text("project('app', 'c')\nexecutable('app', 'main.c', 'work.c')\n")
    run("meson", "setup", "--buildtype=release", "out")
    assert "ccache" in Path("out/build.ninja").read_text()
    optimize("ninja -C out -t clean && ninja -C out", program="out/app", train="out/app 40000000")
    assert b"-fauto-profile" in Path("out/app.p/work.c.o").read_bytes()


def test_thin_lto_links_with_the_profile():
    build = "clang-19 -O2 -flto=thin -c main.c work.c && clang-19 -v -flto=thin -fuse-ld=lld main.o work.o -o app 2> link"
    optimize(build)
    assert "-plugin-opt=sample-profile=" in Path("link").read_text() and "-plugin-opt=-sample-profile-use-profi" in Path("link").read_text()


def test_cargo():
    shutil.copytree(ROOT / "samples" / "cargo", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("target"))
    optimize("cargo clean && cargo rustc --offline --release -- --emit=llvm-ir", program="target/release/collatz", train="target/release/collatz 300000")
    assert any("SampleProfile" in path.read_text() for path in Path("target/release/deps").glob("*.ll"))


def test_debug_info_that_points_to_another_copy_of_the_source(tmp_path):
    copy = shutil.copytree(Path.cwd(), tmp_path / "pristine")
    assert optimize(f"{COMPILE} -fdebug-prefix-map=$PWD={copy}")["applied"] == 1


def test_post_link_and_its_release_command():
    result = optimize(COMPILE, "--post-link")
    assert "work" in Path("app.prof.fdata").read_text()
    Path("app").unlink()
    run("sh", "-c", result["release_command"])
    assert ".note.bolt_bat" in run("readelf", "-SW", "app").stdout
    assert run("./app", 5000).stdout == run("./plain", 5000).stdout


def test_post_link_leaves_out_what_bolt_cannot_move(monkeypatch):
    """The message is BOLT 19's for PostgreSQL's ExecInterpExpr."""
    Path("bin").mkdir()
    Path("bin/llvm-bolt").write_text("""#!/bin/sh
case "$*" in *-skip-funcs=*) exec llvm-bolt-19 "$@";; esac
echo 'BOLT-ERROR: unable to get new address corresponding to input address 0x1 in function rare/1(*2). Consider adding this function to --skip-funcs=...'
exit 1
""")
    Path("bin/llvm-bolt").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")
    optimize(COMPILE, "--post-link")
    sections = {name: place for place, name in re.findall(r"F (\S+)\t\w+ +(\w+)$", run("objdump", "-t", "app").stdout, re.M)}
    assert (sections["rare"], sections["work"]) == (".bolt.org.text", ".text")
    assert ".debug_info" in run("readelf", "-SW", "app").stdout


def test_the_baseline_is_not_the_training_build():
    measure = "cp app timed-$(md5sum < app | cut -c1-8); ./app 1000000"
    Path("sum.c").write_text("int sum(int *a, int n) { int s = 0; while (n--) s += *a++; return s; }\n")
    hotfeed(*arguments(f"{COMPILE} sum.c", "--measure", measure, train=f"cp -n app trained; {TRAIN}"))
    run("sh", "-c", f"{COMPILE} sum.c -o reference")

    def code(binary):
        run("objcopy", "-O", "binary", "-j", ".text", binary, "text")
        return Path("text").read_bytes()

    assert code("reference") in map(code, Path().glob("timed-*")) and code("reference") != code("trained")


def test_short_training_is_repeated_up_to_its_bound():
    result = optimize(COMPILE, "--train-runs", "3", "--overhead", "2", train="echo >> runs; ./app 30000000")
    assert (result["training_runs"], result["enough_samples"], Path("runs").read_text()) == (3, False, "\n\n\n")


def test_the_verdicts():
    slower = hotfeed(*arguments(keeping_plain(COMPILE), "--json", "--pairs", "6", "--measure", UNEVEN.format(1, 20000000)), status=3)
    assert json.loads(slower.stdout)["speedup_high"] < 1
    assert Path("app.prof").read_text() == "old" and build_id("app") == build_id("plain")
    faster = json.loads(hotfeed(*arguments(keeping_plain(COMPILE), "--json", "--pairs", "6", "--measure", UNEVEN.format(20000000, 1))).stdout)
    assert faster["verdict"] == "faster" and 1 < faster["speedup_low"] < faster["speedup"] < faster["speedup_high"]
    # Each build is slow in one of the two pairs.
    swinging = "echo >> turns; case $(wc -l < turns) in 2|4) ./app 40000000;; esac"
    assert "within the noise" in hotfeed(*arguments(COMPILE, "--measure", swinging)).stdout


def test_builds_that_escape_the_flags():
    assert "compiled nothing with hotfeed's flags" in failure(f"env -i PATH=/usr/bin {COMPILE}")
    Path("Makefile").write_text(MAKEFILE.format("clang-19"))
    assert "have --build clean first" in failure("make")
    partial = hotfeed(*arguments("rm main.o; make"), status=3)
    assert "not compiled with it, such as work.c" in partial.stderr and Path("app.prof").read_text() == "old"


def test_code_for_training_never_stays_in_the_release():
    Path("bundled.c").write_text("int seldom(int value) { return value + 1; }\n")
    once = "{ [ -e bundled.o ] || clang-19 -O2 -c bundled.c; }"
    message = failure(f"{once} && {COMPILE} bundled.o")
    assert "kept 1 file as compiled for training, such as bundled.c" in message
    assert "app is left as built for training" in message
    # A tool of the build is no part of the program.
    Path("bundled.o").unlink()
    optimize(f"{once} && {COMPILE}")


def test_a_part_that_escapes_is_told():
    escaping = "env -i PATH=/usr/bin clang-19 -O2 -c"
    Path("other").mkdir()
    Path("other/work.c").write_text("int idle(void) { return 1; }\n")
    build = f"{escaping} -g work.c && clang-19 -O2 main.c other/work.c work.o -o app"
    assert "not compiled with it, such as work.c" in hotfeed(*arguments(build), status=3).stderr

    Path("both.c").write_text("unsigned work(unsigned), again(unsigned);\nint main(void) { return work(20000000) != again(20000000); }\n")
    build = f"{escaping} -Dwork=again work.c -o again.o && clang-19 -O2 both.c work.c again.o -o app"
    message = hotfeed(*arguments(build), status=None).stderr
    assert "did not get hotfeed's flags, such as again" in message


def test_the_linkers_stubs_have_not_escaped():
    Path("stubs.c").write_text("int abs(int);\nint main(void) { int sum = 0; for (int i = 0; i < 40000000; i++) sum |= abs(i); return !sum; }\n")
    result = hotfeed(*arguments("clang-19 -O2 -fno-builtin stubs.c -o app", "--measure", "true"), status=None)
    assert "applies" in result.stderr and "did not get" not in result.stderr


def test_a_failed_step_names_its_command_and_log():
    message = failure(COMPILE, train="echo no input; exit 7")
    assert "the training failed with status 7" in message and "command: echo no input; exit 7" in message
    assert message.endswith("| no input\n")
    assert "no input\n" in Path(message.split("log:")[1].split()[0]).read_text()
    assert "the measured command replaced app" in failure(COMPILE, "--measure", COMPILE + " -Wl,--build-id")
    assert "holds other files" in failure(COMPILE, "--work-dir", ".")


def test_a_training_that_runs_a_copy_could_not_be_timed():
    assert "which is a copy of app" in failure(f"{COMPILE} && cp app installed", train="./installed 40000000")


def repeat(build, *options, **keywords):
    Path("app.prof").write_text("work:9000:41\n 0: 41\n")
    return hotfeed("optimize", "--build", build, "--program", "app", "--use", "app.prof", "--min-applied", 0, *options, **keywords)


def test_commands_that_flags_at_the_end_would_break():
    Path("all.h").write_text("int everywhere;\n")
    headers = "gcc-12 -O2 all.h -o all.h.gch && clang-19 -O2 -Werror -x c-header all.h -o all.h.pch"
    assert "does not optimize" not in repeat(f"{headers} && clang-19 -O2 -o app -- main.c work.c").stderr


def test_a_tool_that_is_only_named_like_strip_runs():
    shutil.copy(shutil.which("tac"), "comment-strip")
    Path("lines").write_text("a\nb\n")
    repeat(f"./comment-strip lines > named && ./comment-strip < lines > piped && {COMPILE}")
    assert Path("named").read_text() == Path("piped").read_text() == "b\na\n"


def test_builds_that_cannot_use_the_profile():
    assert "does not optimize" in repeat("clang-19 -O2 -O0 main.c work.c -o app").stderr
    message = repeat("gcc-12 -O2 main.c work.c -o app", status=1).stderr
    assert "is a profile for LLVM" in message and "clean" not in message


def test_a_home_that_cannot_hold_the_wrappers(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CACHE_HOME")
    (tmp_path / "my home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    assert ".hotfeed/logs" in repeat(COMPILE).stdout


def test_a_server_is_trained_and_timed_without_its_load():
    load = "./app ask socket 40000000"
    # The load is long only for the optimized build, and the server's work only for the plain one.
    measure = "if cmp -s app plain; then ./app ask socket 40000000; else ./app ask socket 1; ./app 120000000; fi"
    train = "./app serve socket; exit 1"
    result = json.loads(hotfeed(*arguments(keeping_plain(COMPILE), "--json", "--load", load, "--measure", measure, train=train)).stdout)
    assert result["speedup"] > 1
    functions = run("llvm-profdata-19", "show", "--sample", "app.prof").stdout
    assert "Function: work" in functions and "generate_load" not in functions
    assert len(Path("ended").read_text()) >= result["training_runs"] + 5 and processes_here() == []


@pytest.mark.parametrize("number, step", [(signal.SIGINT, "build"), (signal.SIGINT, "load"), (signal.SIGKILL, "load")])
def test_a_signal_leaves_no_process(number, step):
    hang = "(setsid sleep 300 &); touch hanging; sleep 300"
    words = arguments(hang) if step == "build" else arguments(COMPILE, "--load", hang, train="./app serve socket")
    with started(HOTFEED, *words, start_new_session=True) as process:
        wait_until(Path("hanging").exists)
        os.killpg(process.pid, number)
        assert process.wait(120) == -number
        if number == signal.SIGKILL:
            wait_until(lambda: not processes_here())
        assert processes_here() == [] and Path("app.prof").read_text() == "old"


def test_profile_with_a_load():
    run(*COMPILE.split(), *hotfeed("flags", "--compiler", "clang-19").stdout.split())
    profile = ["profile", "--overhead", "50", "--format", "text", "-o", "app.prof", "--load"]
    assert "the load failed with status 4" in hotfeed(*profile, "exit 4", "--", "./app", "serve", "socket", status=125).stderr
    assert "before its load was done" in hotfeed(*profile, "touch ran", "--", "./app", "1", status=125).stderr
    assert Path("app.prof").read_text() == "old" and not Path("ran").exists()
    hotfeed(*profile, "./app ask socket 80000000", "--", "./app", "serve", "socket")
    assert "work:" in Path("app.prof").read_text() and "generate_load" not in Path("app.prof").read_text()
    assert Path("ended").read_text() == "xx" and processes_here() == []


def test_ctrl_c_ends_a_tcp_server_and_its_load():
    # It is never idle, so only its socket can show that it is ready.
    server = "import socket, time\ns = socket.create_server(('127.0.0.1', 0))\nwhile True:\n    time.sleep(0.3); end = time.time() + 0.2\n    while time.time() < end: pass"
    words = ["profile", "-o", "app.prof", "--load", "touch hanging; sleep 300", "--", sys.executable, "-c", server]
    with started(HOTFEED, *words, start_new_session=True) as process:
        wait_until(Path("hanging").exists)
        os.killpg(process.pid, signal.SIGINT)
        process.wait(120)
        assert processes_here() == []


def test_a_server_that_never_listens_is_ready_when_idle():
    run(*COMPILE.split(), *hotfeed("flags", "--compiler", "clang-19").stdout.split())
    hotfeed("profile", "--overhead", "50", "-o", "app.prof", "--load", "test -s answer", "--", "sh", "-c", "./app 80000000 > answer; exec sleep 300")
    assert processes_here() == []
