"""Static functions of one name never share their counts, and under `optimize` each gets its own."""

import json
import re
import shutil
from pathlib import Path

import pytest
from oracle import profdata_text, trace
from support import hotfeed, run

# Both have it on the same lines, and in files of the same name.
PART = """#include "../common.h"
__attribute__((noinline)) static void step(unsigned i)
{{
    if (i % 16 {test} 0)
        __asm__ volatile("nop");
    else
        other = sink;
}}
void {name}(unsigned rounds)
{{
    for (unsigned i = 0; i < rounds; i++)
        step(i);
    for (unsigned i = 0; i < 10; i++)
        common(i);
}}
"""
COMMON = "extern volatile unsigned sink, other;\n__attribute__((noinline)) static void common(unsigned i) { sink += i; }\n"
MAIN = """#include <stdlib.h>
volatile unsigned sink, other;
void seldom(unsigned), often(unsigned);
int main(int count, char **words) { seldom(atoi(words[1])); often(atoi(words[2])); return count - 3; }
"""
SOURCES = ["main.c", "seldom/part.c", "often/part.c"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "first").mkdir()
    monkeypatch.chdir(tmp_path / "first")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, test in ("seldom", "=="), ("often", "!="):
        Path(name).mkdir()
        Path(name, "part.c").write_text(PART.format(name=name, test=test))
    Path("common.h").write_text(COMMON)
    Path("main.c").write_text(MAIN)


def flags(*options):
    return hotfeed("flags", "--compiler", "clang-19", *options).stdout.split()


def train(seldom, often, *options, kind=()):
    run("clang-19", "-O1", *flags(*kind), *SOURCES, "-o", "app")
    return hotfeed("convert", *options, "-o", "app.prof", trace(Path("data"), Path("app").resolve(), seldom, often)).stderr


def share_taken(code):
    """By the profile that the compiler gave `step`, how often it takes the arm that loads nothing; None without one."""
    body = re.search(r"^define [^\n]*@step\(.*?^}", code, re.MULTILINE | re.DOTALL)[0]
    node = re.search(r"br i1 .* label %(\d+), label .*!prof (!\d+)", body)
    if not node:
        return None
    weights = [int(each) for each in re.search(rf'^{node[2]} = !{{!"branch_weights", i32 (\d+), i32 (\d+)', code, re.MULTILINE).groups()]
    first_loads = "load" in body.split(f"\n{node[1]}:")[1].split("\n\n")[0]
    return weights[first_loads] / sum(weights)


def compiled(source):
    return run("clang-19", "-O1", *flags("--use", "app.prof"), "-S", "-emit-llvm", "-o", "-", source).stdout


def listed():
    return run("llvm-profdata-19", "show", "--sample", "--show-prof-sym-list", "app.prof").stdout.splitlines()


def test_a_much_hotter_one_keeps_its_name_and_its_weights():
    assert re.search(r"same name, as for step in \S*often/part.c", train(1600, 400))
    assert share_taken(compiled("seldom/part.c")) == pytest.approx(1 / 16, abs=0.01)
    heads = {name: int(head) for name, head in re.findall(r"^(\S+):\d+:(\d+)$", profdata_text("app.prof"), re.MULTILINE)}
    assert heads["step"] == pytest.approx(4 * heads["step@often/part.c"], rel=0.05)
    assert heads["common"] == pytest.approx(heads["step"] / 80, rel=0.2) and not any(name.startswith("common@") for name in heads)
    report = json.loads(hotfeed("check", "app.prof", "--binary", "app", "--json").stdout)
    assert [each["name"] for each in report["stale"]] == ["step@often/part.c"] and 0.8 < report["applied"] < 0.95


@pytest.mark.parametrize("kind", [(), ("--probes",)])
def test_equally_hot_ones_get_no_weights_and_are_not_cold(kind):
    train(800, 800, "--symbol-list", kind=kind)
    for source in SOURCES[1:]:
        assert share_taken(compiled(source)) is None
    assert "common" in listed() and "step" not in listed()
    hotfeed("check", "app.prof", "--binary", "app", "--min-applied", 70, status=3)


def test_a_merged_list_does_not_make_them_cold():
    train(0, 0, "--symbol-list")
    Path("app.prof").rename("idle.prof")
    train(800, 800, "--symbol-list")
    Path("app.prof").rename("busy.prof")
    for inputs, is_cold in (["idle.prof"], True), (["idle.prof", "busy.prof"], False), (["busy.prof", "idle.prof"], False):
        hotfeed("merge", "-o", "app.prof", *inputs)
        assert ("step" in listed()) == is_cold


@pytest.mark.parametrize("often", [400, 1600])
@pytest.mark.parametrize(
    "build",
    [
        "for each in main.c seldom/part.c often/part.c; do clang-19 -O1 -flto -c $PWD/$each -o $each.o; done; clang-19 -flto -fuse-ld=lld *.o */*.o -o app",
        f"clang-19 -O1 -Werror -flto -fuse-ld=lld {' '.join(SOURCES)} -lm -o app",
    ],
    ids=["apart", "together"],
)
def test_optimize_gives_each_its_own_after_a_move_and_an_edit(tmp_path, monkeypatch, build, often):
    train(1600, often)
    monkeypatch.chdir(shutil.move(Path.cwd(), tmp_path / "second"))
    edited = Path("often/part.c")
    edited.write_text(edited.read_text().replace("{\n    if", "{\n\n\n    if"))
    result = hotfeed("optimize", "--json", "--build", f"{build} -Wl,--save-temps", "--program", "app", "--use", "app.prof")
    assert json.loads(result.stdout)["applied"] > 0.8 and "one name" not in result.stderr
    code = run("llvm-dis-19", "app.0.0.preopt.bc", "-o", "-").stdout
    second = re.sub(r"@step\.\d+\(", "@step(", code.replace("@step(", "@first("))
    assert sorted([share_taken(code), share_taken(second)]) == pytest.approx([1 / 16, 15 / 16], abs=0.01)


def test_optimize_does_so_for_gcc():
    for name in "seldom", "often":
        Path(name, "part.c").rename(Path(name, f"{name}.c"))
    sources = "main.c seldom/seldom.c often/often.c"
    run("gcc-12", "-O1", "-g", "-Wl,--build-id", *sources.split(), "-o", "app")
    hotfeed("convert", "--format", "gcc", "--raw-counts", "-o", "app.afdo", trace(Path("data"), Path("app").resolve(), 1600, 400))
    hotfeed("optimize", "--build", f"gcc-12 -O1 -fdump-ipa-afdo -c {sources} && gcc-12 *.o -o app", "--program", "app", "--use", "app.afdo")

    def most_in_step(name):
        (dump,) = Path().glob(f"{name}.c.*.afdo")
        body = dump.read_text().split("void step (")[-1].split("\n}")[0]
        return max(map(int, re.findall(r"\[count: (\d+)\]", body)))

    assert most_in_step("seldom") == pytest.approx(4 * most_in_step("often"), rel=0.15)
