"""A profile follows edits to the source. clang is the judge: it must give the edited code the same weights."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import HOTFEED, hotfeed, inspect, run

SOURCE = """\
#include <stddef.h>
#define KEEP __attribute__((noinline))
volatile unsigned sink;

static inline unsigned scramble(unsigned value)
{
    if (value % 16 == 3)
        sink = value;
    return value * 2654435761u >> 7;
}

KEEP static unsigned step(unsigned value,
                          const char *table)
{
    unsigned mixed = scramble(value);
    if (mixed % 8 == 0)
        sink = table[mixed % 3];
    /* first */
    if (mixed % 5 != 0)
        sink = mixed;
    /* second */
    for (unsigned i = 0; i < mixed % 4; i++)
        sink = i;
    return mixed + sink;
}

int main(int count, char **words)
{
    for (unsigned i = 0; i < 25000000u * (unsigned)count; i++)
        sink = step(i, words[0]);
    for (unsigned i = 0; i < 60000000u; i++) /* a caller alone may get no sample, and so no mark */
        sink ^= i;
    return 0;
}
"""
EDITS = {
    "lines": [("    /* first */\n", "    /* one */\n\n    /* more */\n"), ("#define KEEP", "\n\n#define KEEP")],
    "lines removed": [("    /* first */\n", "")],
    "CRLF": [("    /* first */\n", ""), ("step(unsigned", "step(int hint, unsigned"), ("step(i,", "step(0, i,"), ("\n", "\r\n")],
    "rename": [("step(", "advance("), ("scramble(", "stir(")],
    "rename behind an attribute": [("step(", "advance("), ("KEEP static", "__attribute__((noinline)) static")],
    "lines and an attribute": [("    /* first */\n", ""), ("KEEP static", "__attribute__((noinline)) static")],
    "first parameter": [("step(unsigned", "step(const size_t hint, unsigned"), ("step(i,", "step(0, i,")],
    "last parameter": [("*table)", "*table, unsigned long)"), ("words[0])", "words[0], 1)")],
}


def flags(folder, *arguments, compiler="clang-19"):
    return run(HOTFEED, "flags", "--compiler", compiler, *arguments, cwd=folder)


def weights(folder, *arguments, compiler="clang-19"):
    """The profile's counts, as clang has put them on the code."""
    line = flags(folder, "--use", "app.prof", *arguments, compiler=compiler).stdout.split()
    code = run(compiler, "-O1", *line, "-w", "-S", "-emit-llvm", "-o", "-", "app.c", cwd=folder).stdout
    return sorted(re.findall(r'!\{!"(?:branch_weights|function_entry_count)".*', code))


def edit(folder, changes, name="app.c"):
    text = (folder / name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)


def profile(folder, source, *options):
    """With unique names, which are the harder to follow: they spell the parameters of static C functions."""
    (folder / "app.c").write_text(source)
    run("clang-19", "-O1", *options, *flags(folder, "--unique-names").stdout.split(), "app.c", "-o", "app", cwd=folder)
    run(HOTFEED, "profile", "--source", "timer", "--save-recording", "data", "-o", "app.prof", "--", "./app", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return profile(tmp_path_factory.mktemp("trained"), SOURCE)


@pytest.fixture(scope="module")
def before(trained):
    return weights(trained)


@pytest.fixture
def checkout(trained, tmp_path):
    """Another copy of the tree, as a release build has. The first stays as it was."""
    return shutil.copytree(trained, tmp_path / "checkout")


def test_unchanged_source_is_left_alone(checkout):
    edit(checkout, [("#define KEEP", "\n#define KEEP"), ("    return mixed", "\treturn  mixed")])
    result = flags(checkout, "--use", "app.prof")
    assert result.stderr == "" and "app.prof " in result.stdout and not (checkout / "app.prof.edited").exists()


@pytest.mark.parametrize("name", EDITS)
def test_counts_follow(checkout, before, name):
    edit(checkout, EDITS[name])
    assert "app.prof.edited follows the edits" in flags(checkout, "--use", "app.prof").stderr
    assert weights(checkout) == before
    assert weights(checkout, "--ignore-edits") != before


def test_counts_follow_in_an_amalgamation(tmp_path):
    before = weights(profile(tmp_path, SOURCE.replace("KEEP static", '#line 40 "gone/step.c"\nKEEP static')))
    edit(tmp_path, EDITS["lines"])
    assert weights(tmp_path) == before != weights(tmp_path, "--ignore-edits")


BODY = "{\n    sink = 1;\n    sink = 2;\n    sink = 3;\n    return sink;\n}\n"
HOT = {
    "none": "int none() const\n",
    "middle": "int middle(pair<int, int> a, void (*b)(), S c) const\n",
    "generic": "int generic(S a, const S &b) const\n",
    "over": "int over(S a,\n    int b)\n",
    "same": "int same(int a)\n",
    "twin": "int twin(int a)\n",
    "first": "int first(int a)\n",
    "second": "int second(int a)\n",
}
DEFINED = {name: "KEEP " + head + BODY.replace("sink = ", f"sink = {number}") for number, (name, head) in enumerate(HOT.items(), 1)}
TWIN_LINES = DEFINED["twin"].replace("twin(", "idle_twin(").replace("KEEP", "inline")
CROWD = f"""#define KEEP __attribute__((noinline))
namespace std {{ using size_t = unsigned long; }}
template <class A, class B> struct pair {{}};
struct S {{ int x; }};
volatile int sink;
struct C {{
{DEFINED["none"]}{DEFINED["middle"]}template <class T> {DEFINED["generic"]}}};
{DEFINED["over"]}{DEFINED["over"].replace("int b", "int b, long c").replace("KEEP", "inline")}
namespace same {{
{DEFINED["same"]}}}
{DEFINED["twin"]}{TWIN_LINES}{DEFINED["first"]}{DEFINED["second"]}
#define LOOP(call) for (int i = 0; i < 30000000; i++) call
int main()
{{
    LOOP(C().none());
    LOOP(C().middle({{}}, {{}}, {{}}));
    LOOP(C().generic<long>({{}}, {{}}));
    LOOP(over({{}}, i));
    LOOP(same::same(i));
    LOOP(twin(i));
    LOOP(first(i));
    LOOP(second(i));
}}
"""


def functions(path):
    """The text of each function but main, by name, as LLVM reads it."""
    text = run("llvm-profdata-19", "merge", "--sample", "--text", path).stdout
    return dict(re.findall(r"^(_Z[^:]+):(.*\n(?: .*\n)*)", text, re.MULTILINE))


@pytest.fixture(scope="module")
def trained_crowd(tmp_path_factory):
    folder = profile(tmp_path_factory.mktemp("crowd"), CROWD, "-xc++")
    assert len(functions(folder / "app.prof")) == len(HOT)
    return folder


@pytest.fixture
def crowd(trained_crowd, tmp_path):
    return shutil.copytree(trained_crowd, tmp_path / "crowd")


def test_new_names_are_the_compilers(crowd):
    edit(crowd, [("none() const", "none(bool b = true) const"),
                 ("(*b)(), S c", "(*b)(), std::size_t /* n, */, S renamed"), ("middle({}", "middle({}, {}"),
                 ("S a, const S &b", "double x, S a, unsigned y, const S &b"), ("<long>(", "<long>({}, {}, "),
                 ("same(", "other("), ("int twin(int a)", "int sibling(int b)"), ("(twin(", "(sibling("),
                 ("int first(int a)", "int first(int b)")])
    assert "too much" not in flags(crowd, "--use", "app.prof").stderr
    code = run("clang-19", "-xc++", "-S", "-emit-llvm", "-o", "-", "app.c", cwd=crowd).stdout
    old, new = functions(crowd / "app.prof"), functions(crowd / "app.prof.edited")
    assert set(new) == set(re.findall(r"^define .*@(_Z\w+)", code, re.MULTILINE))
    assert len(set(new) - set(old)) == 5 and sorted(new.values()) == sorted(old.values())


@pytest.mark.parametrize("changes", [
    [(DEFINED["twin"], "")],
    [(DEFINED["twin"], "int added(int a)\n{\n    return a;\n}\n")],
    [(DEFINED["over"], "")],
    [("first(int a)", "first(long a)")],
    [(DEFINED["second"], ""), ("int first(int a)", "int second(int b)")],
], ids=["a twin remains", "a new function before the twin", "an overload remains", "another type", "the name is taken"])
def test_counts_never_go_to_another_function(crowd, changes):
    edit(crowd, changes)
    result = flags(crowd, "--use", "app.prof")
    assert "changed too much to follow" in result.stderr and not (crowd / "app.prof.edited").exists()


def test_an_edited_function_is_not_taken_for_its_twin(crowd):
    edit(crowd, [(HOT["twin"] + "{\n", HOT["twin"] + "{\n\n\n")])
    assert "1 function changed since" in flags(crowd, "--use", "app.prof").stderr
    old, new = functions(crowd / "app.prof"), functions(crowd / "app.prof.edited")
    assert set(old) == set(new) and [name for name in old if old[name] != new[name]] == ["_Z4twini"]


def test_a_prefix_is_renamed_throughout(tmp_path):
    """More functions than are ever compared with one, and pairs of them have the same body."""
    count = 80
    source = "volatile unsigned sink;\n" + "".join(
        f"__attribute__((noinline)) void old{i}(void)\n{{\n    for (int i = 0; i < 20000; i++)\n        sink += {i // 2};\n}}\n" for i in range(count))
    calls = "".join(f"        old{i}();\n" for i in range(count))
    profile(tmp_path, f"{source}int main(void)\n{{\n    for (int i = 0; i < 150; i++) {{\n{calls}    }}\n}}\n")
    edit(tmp_path, [("void old", "void new")])
    assert "too much" not in flags(tmp_path, "--use", "app.prof").stderr
    old, new = (run("llvm-profdata-19", "merge", "--sample", "--text", tmp_path / name).stdout for name in ("app.prof", "app.prof.edited"))
    assert len(re.findall(r"^old", old, re.MULTILINE)) > count / 2 and new == old.replace("old", "new")


@pytest.mark.parametrize("attribute", ["always_inline", "noinline"])
def test_a_name_with_two_definitions_is_marked_only_with_homes(tmp_path, attribute):
    """Both stand on one line number, and the build lacks the flag that tells them apart. Inlined copies have no homes."""
    start = f"extern volatile int sink;\n__attribute__(({attribute})) static int work(void)\n"
    loop = "for (int i = 0; i < 12000000; i++) work();"
    own_work = "for (int i = 0; i < 60000000; i++) sink ^= i;"  # a caller alone may get no sample, and so no mark
    (tmp_path / "a.c").write_text(f"{start}{BODY}void other(void) {{ {loop} }}\n")
    (tmp_path / "b.c").write_text(f"{start}{BODY.replace('3', '4')}volatile int sink; void other(void);\nint main(void) {{ other(); {loop} {own_work} }}\n")
    run("clang-19", "-O1", "-g", "a.c", "b.c", "-o", "app", cwd=tmp_path)
    hotfeed("profile", "--source", "timer", "-o", "app.prof", "--", "./app", cwd=tmp_path)
    for name in "a.c", "b.c":
        edit(tmp_path, [("work(void)", "labour(void)")], name)
    told = flags(tmp_path, "--use", "app.prof").stderr
    if attribute == "always_inline":
        assert inspect(tmp_path / "app.prof")["source_mark_count"] and told == ""
        return
    old, new = (hotfeed("merge", "--format=text", "-o-", tmp_path / name).stdout for name in ("app.prof", "app.prof.edited"))
    assert "work@" in old and sorted(new.splitlines()) == sorted(old.replace("work", "labour").splitlines())


def test_another_projects_file_is_passed_over(trained, tmp_path):
    (tmp_path / "app.c").write_text("int main(int count, char **words)\n{\n\n    return 0;\n}\n")
    assert flags(tmp_path, "--use", trained / "app.prof").stderr == ""


def test_check_tells_which_profile_it_judges(checkout):
    edit(checkout, EDITS["rename"])
    run("clang-19", "-O1", *flags(checkout, "--unique-names").stdout.split(), "app.c", "-o", "app", cwd=checkout)
    command = ["check", "app.prof", "--binary", "app", "--min-applied", "99"]
    assert "add --follow-edits" in hotfeed(*command, cwd=checkout, status=3).stderr
    assert hotfeed(*command, "--follow-edits", cwd=checkout).stderr == ""
    assert not (checkout / "app.prof.edited").exists()


def test_damaged_marks_are_a_warning(checkout, trained):
    content = (checkout / "app.prof").read_bytes()
    edit(checkout, EDITS["rename"])
    for damaged, message in (content[:-1] + b"x", "damaged"), (content.replace(b"\2" + bytes(trained), b"\x7f" + bytes(trained)), "version"):
        (checkout / "app.prof").write_bytes(damaged)
        result = flags(checkout, "--use", "app.prof")
        assert "cannot follow edits" in result.stderr and message in result.stderr and "app.prof " in result.stdout


def test_cmake_follows_edits_before_each_build(checkout):
    (checkout / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(hotfeed REQUIRED)\n"
                                             "add_executable(app app.c)\nhotfeed_optimize(app)\n")
    tree = checkout.parent / "my build"
    run("cmake", "-S", checkout, "-B", tree, "-GNinja", f"-Dhotfeed_DIR={Path(HOTFEED).parent}", "-DCMAKE_C_COMPILER=clang-19",
        "-DCMAKE_C_COMPILER_WORKS=ON", f"-DCMAKE_C_FLAGS=-O1 -ffunction-sections -ffile-prefix-map={checkout}/=",
        "-DHOTFEED_PROFILE_app=app.prof")

    def hot_sections():
        run("cmake", "--build", tree)
        return str(re.findall(r"\.text\.hot\.\S+", run("readelf", "-SW", tree / "CMakeFiles/app.dir/app.c.o").stdout))

    assert "step" in hot_sections()
    edit(checkout, EDITS["rename"])
    assert "advance" in hot_sections()
    assert "Building" not in run("cmake", "--build", tree).stdout and not (checkout / "app.prof.edited").exists()


def test_what_cannot_be_followed_is_told(checkout):
    edit(checkout, [("*table)", "*table, struct options *options)")])
    result = flags(checkout, "--use", "app.prof")
    assert "1 function of app.prof changed too much to follow" in result.stderr and "app.prof " in result.stdout


def test_source_map(checkout, trained, tmp_path):
    edit(checkout, EDITS["rename"])
    assert flags(tmp_path, "--use", checkout / "app.prof").stderr == ""
    assert "2 functions changed" in flags(tmp_path, "--use", checkout / "app.prof", f"--source-map={trained}={checkout}").stderr
    run(HOTFEED, "flags", "--compiler", "clang-19", "--source-map", "old", status=2)


def test_an_output_that_cannot_be_written_is_a_warning(checkout):
    edit(checkout, EDITS["rename"])
    (checkout / "app.prof.edited").mkdir()
    result = flags(checkout, "--use", "app.prof")
    assert "cannot follow edits" in result.stderr and "app.prof " in result.stdout


def test_source_that_is_newer_than_the_binary_is_not_marked(tmp_path):
    profile(tmp_path, SOURCE)
    later = (tmp_path / "app").stat().st_mtime + 5
    os.utime(tmp_path / "app.c", (later, later))
    run(HOTFEED, "convert", "data", "-o", "app.prof", cwd=tmp_path)
    assert b"app.c" not in (tmp_path / "app.prof").read_bytes()


@pytest.mark.parametrize("version", [14, 19, 22])
def test_llvm_skips_the_marks(trained, checkout, version):
    assert b"app.c" in (checkout / "app.prof").read_bytes() and inspect(checkout / "app.prof")["source_mark_count"] == 3
    marked = weights(checkout, compiler=f"clang-{version}")
    run(HOTFEED, "merge", "--no-marks", "-o", checkout / "app.prof", trained / "app.prof")
    assert b"app.c" not in (checkout / "app.prof").read_bytes()
    assert "cannot follow edits" in hotfeed("inspect", checkout / "app.prof").stdout
    assert marked and weights(checkout, compiler=f"clang-{version}") == marked


@pytest.mark.parametrize("version", [14, 19, 22])
def test_no_flag_helps_without_a_profile(checkout, version):
    compiler = f"clang-{version}"
    release = [flag for flag in flags(checkout, "--use", "app.prof", compiler=compiler).stdout.split() if "sample-use" not in flag]
    training = flags(checkout, "--unique-names", compiler=compiler).stdout.split()
    assert release != training
    code = [run(compiler, "-O2", *line, "-S", "-o", "-", "app.c", cwd=checkout).stdout for line in (training, release)]
    assert code[0] == code[1]
