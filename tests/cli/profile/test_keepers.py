"""Static functions of one name, which different files keep in the inputs of a merge. Counts here are exact."""

import re

import pytest
from conda import conda_program
from oracle import trace
from support import HOTFEED, hotfeed, hotfeed_json, run

# The two have the same lines, so that only their files tell them apart.
UNIT = """extern volatile unsigned sink;
__attribute__((noinline)) static void step(unsigned {0})
{{
    if ({0} % {1} == 0)
        sink = {0};
    sink = {1};
}}
void run_{0}(unsigned count)
{{
    for (unsigned i = 0; i < count; i++)
        step(i);
}}
"""
MAIN = """volatile unsigned sink;
void run_a(unsigned), run_b(unsigned);
int main(int count, char **words)
{
    run_a(100 * (words[1][0] - '0'));
    run_b(100 * (words[1][1] - '0'));
}
"""


def steps(path):
    return {each["name"]: each["samples"] for each in hotfeed_json("inspect", path)["top_functions"] if each["name"].startswith("step")}


@pytest.mark.parametrize("compiler, a, b", [("clang-19", "@a.c", "@b.c"), ("gcc-12", "@a", "@b"), ("gcc-16", None, None)])
def test_each_file_keeps_its_own_counts(tmp_path, compiler, a, b):
    sources = {"a.c": UNIT.format("a", 2), "b.c": UNIT.format("b", 16), "main.c": MAIN}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    driver = conda_program("gxx_impl_linux-64=16.2", "x86_64-conda-linux-gnu-gcc") if compiler == "gcc-16" else compiler
    run(driver, "-O1", *hotfeed("flags", "--compiler", driver).stdout.split(), "-c", *sources, cwd=tmp_path)
    run("gcc-12", "-Wl,--build-id", "a.o", "b.o", "main.o", "-o", "app", cwd=tmp_path)
    own = {}
    for load in "41", "14", "40", "04":
        data = trace(tmp_path / "data", tmp_path / "app", load)
        run(HOTFEED, "convert", "--format", "gcc" if "gcc" in compiler else "extbinary", "-o", load, data, cwd=tmp_path)
        own[load] = sorted(steps(tmp_path / load).values())

    def merged(first, second, weight=1):
        run(HOTFEED, "merge", "-o", "sum", "--weighted-input", f"1,{first}", "--weighted-input", f"{weight},{second}", cwd=tmp_path)
        return steps(tmp_path / "sum")

    def named(of_a, of_b, found, names):
        assert sorted(found.values()) == sorted([of_a, of_b])
        assert not a or found == dict(zip(names, (of_a, of_b)))

    (little_b, much_a), (little_a, much_b), (only_a,), (only_b,) = own.values()
    named(much_a + little_a, little_b + much_b, merged("41", "14"), ["step" + str(a), "step" + str(b)])
    named(only_a, only_b, merged("40", "04"), ["step" + str(a), "step" + str(b)])
    named(much_a + 9 * little_a, little_b + 9 * much_b, merged("41", "14", 9), ["step" + str(a), "step"])
    named(9 * much_a, 9 * little_b + only_b, merged("04", "41", 9), ["step", "step" + str(b)])


def text_of(**functions):
    return "".join(f"{name.replace('_', '@')}:{count * len(lines)}:1\n" + "".join(f" {line}: {count}\n" for line in lines)
                   for name, (count, lines) in functions.items())


@pytest.mark.parametrize("second, expected", [
    (text_of(step=(30, [1, 5]), step_a=(2, [1, 2])), {"step": 204, "step@b": 62}),
    (text_of(step=(30, [1, 5])), {"step": 200, "step@b": 62}),
    (text_of(step=(30, [1, 2]), step_c=(2, [1, 7])), {"step": 260, "step@b": 2, "step@c": 4}),
    (text_of(step=(30, [8, 9]), step_a=(2, [1, 2]), step_b=(2, [1, 5])), {"step": 204, "step@b": 6, "step@": 60}),
])
def test_without_marks_the_lines_tell(tmp_path, second, expected):
    (tmp_path / "1").write_text(text_of(step=(100, [1, 2]), step_b=(1, [1, 5])))
    (tmp_path / "2").write_text(second)
    text = hotfeed("merge", "--format=text", "-o-", tmp_path / "1", tmp_path / "2").stdout
    assert {name: int(total) for name, total in re.findall(r"^(\S+):(\d+):\d+$", text, re.M)} == expected
