"""Programs that spend their time in the same source are still told apart."""

import json
import shutil
from pathlib import Path

import pytest
from oracle import trace
from support import PROGRAMS, hotfeed, run

WORK = PROGRAMS / "optimize/work.c"
HEAD = "unsigned work(unsigned);\nint main(int count, char **words)\n{\n"
CLIENT = HEAD + "    unsigned asked = work(3000 * count);\n    asked += work(7);\n    return !work(asked % 2);\n}\n"
SERVER = HEAD + "    for (int i = 0; i < count; i++)\n        work(40000000);\n    return !words;\n}\n"
FLAGS = ["clang-19", "-O2", "-g", "-fdebug-info-for-profiling", "-Wl,--build-id"]


def build(program, source, text):
    Path(source).parent.mkdir(parents=True, exist_ok=True)
    Path(source).write_text(text)
    run(*FLAGS, source, WORK, "-o", program)
    return program


@pytest.fixture(autouse=True)
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build("ask", "client/main.c", CLIENT)
    hotfeed("convert", "-o", "ask.prof", trace(tmp_path / "data", tmp_path / "ask"))


@pytest.mark.parametrize("program, source", [("serve", "server.c"), ("serve", "server/main.c"), ("server/ask", "server/server.c")])
def test_another_program_fails_the_check(program, source):
    check = ["check", "ask.prof", "--binary", build(program, source, SERVER)]
    assert "another program: ask" in hotfeed(*check, status=3).stdout
    assert "--any-program" in hotfeed(*check, "--min-applied", 90, status=3).stderr
    assert json.loads(hotfeed(*check, "--min-applied", 0, "--json").stdout)["other_program"] == "ask"
    hotfeed(*check, "--min-applied", 90, "--any-program")
    hotfeed(*check, "--binary", "ask", "--min-applied", 90)


@pytest.mark.parametrize(
    "program, source, text",
    [("ask-2", "v2/start.c", CLIENT.replace("(7)", "(8)")), ("ask", "v2/main.c", SERVER)],
    ids=["renamed", "rewritten"],
)
def test_a_later_build_passes(program, source, text):
    shutil.rmtree("client")
    check = ["check", "ask.prof", "--binary", build(program, source, text), "--min-applied", 90, "--json"]
    assert json.loads(hotfeed(*check).stdout)["other_program"] is None


def test_without_source_one_name_is_enough():
    renamed, other = build("ask-2", "v2/main.c", CLIENT), build("serve", "v2/server.c", SERVER)
    shutil.rmtree("v2")
    hotfeed("check", "ask.prof", "--binary", renamed)
    hotfeed("check", "ask.prof", "--binary", other, status=3)


def test_ir_and_optimize_tell_too():
    Path("server.c").write_text(SERVER)
    run(*FLAGS[:-1], "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "server.c", "client/main.c", WORK)
    hotfeed("check", "ask.prof", "--ir", "work.bc", "main.bc", "--min-applied", 90)
    hotfeed("check", "ask.prof", "--ir", "work.bc", "server.bc", "--min-applied", 90, status=3)
    repeat = ["--build", f"clang-19 -O2 server.c {WORK} -o serve", "--program", "serve", "--work-dir", "jobs"]
    assert "another program" in hotfeed("optimize", *repeat, "--use", "ask.prof", status=3).stderr


def test_so_does_a_profile_for_gcc(tmp_path):
    Path("server.c").write_text(SERVER)
    for source, program in ("client/main.c", "ask"), ("server.c", "serve"):
        run("gcc-12", "-O2", "-g", "-Wl,--build-id", source, WORK, "-o", program)
    hotfeed("convert", "--format", "gcc", "-o", "ask.afdo", trace(tmp_path / "data", tmp_path / "ask"))
    hotfeed("check", "ask.afdo", "--binary", "ask", "--min-applied", 90)
    assert "--any-program" in hotfeed("check", "ask.afdo", "--binary", "serve", "--min-applied", 90, status=3).stderr
    assert run("gcc-12", "-O2", "-fauto-profile=ask.afdo", "-S", "-o", "-", WORK).stdout.count(".text.hot")


def test_a_choice_among_programs_is_told():
    build("serve", "server.c", SERVER)
    build("load", "load.c", SERVER + "int differs;\n")
    run("clang-19", "-O2", "load.c", WORK, "-o", "driver")
    profile = ["profile", "--source", "timer", "-o", "app.prof"]
    told = hotfeed(*profile, "--save-recording", "both", "--", "sh", "-c", "./serve; ./load a b c").stderr
    assert "warning: several programs" in told and f"left out: {Path('serve').resolve()}" in told
    assert "several programs" not in hotfeed("convert", "--binary", "serve", "-o", "app.prof", "both").stderr
    assert "several programs" not in hotfeed(*profile, "--", "sh", "-c", "./serve a b c; ./driver").stderr
