"""A kept profile in another checkout. Sources are named by absolute paths, as CMake names them."""

import re
import shutil

import pytest
from support import hotfeed, run

SOURCE = """\
volatile unsigned sink;
__attribute__((noinline)) static void work(unsigned rounds)
{
    /* room */
    for (unsigned i = 0; i < rounds; i++)
        if (i % 32 == 0)
            sink = i;
        else
            sink += 5;
}
int main(int count, char **words)
{
    work(100000000u * (unsigned)count);
    return !words;
}
"""


def flags(folder, *options):
    return hotfeed("flags", "--compiler", "clang-19", *options, cwd=folder)


def train(top, *options):
    """Leaves a profile that was made at the top, and one that was made in the build folder."""
    run("clang-19", "-O1", *flags(top, *options).stdout.split(), *sorted(top.glob("src/*.c")), "-o", "app", cwd=top / "build")
    result = hotfeed("profile", "--source", "timer", "--save-recording", "data", "-o", "top.prof", "--", "build/app", cwd=top)
    hotfeed("convert", "-o", "../build.prof", "../data", cwd=top / "build")
    return result.stderr


def project(top):
    (top / "src").mkdir(parents=True)
    (top / "build").mkdir()
    (top / "src/app.c").write_text(SOURCE)
    return top


def weights(top, folder, *options):
    line = flags(folder, "--use", *options).stdout.split()
    code = run("clang-19", "-O1", *line, "-S", "-emit-llvm", "-o", "-", top / "src/app.c").stdout
    return re.findall(r'!"branch_weights".*', code)


def edited_copy(first, second):
    shutil.copytree(first, second)
    (second / "src/app.c").write_text(SOURCE.replace("/* room */", "\n\n\n"))
    return second


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    top = project(tmp_path_factory.mktemp("first") / "a=b")
    assert "same name" not in train(top)
    return top


@pytest.mark.parametrize("profile", ["top.prof", "build.prof"])
@pytest.mark.parametrize("folder", [".", "build"])
def test_it_applies_after_a_move_and_an_edit(first, tmp_path, profile, folder):
    second = edited_copy(first, tmp_path / "deeper/second")
    before = weights(first, first, profile)
    assert before and weights(second, second / folder, second / profile) == before
    assert weights(second, second, profile, "--ignore-edits") != before


def test_source_is_found_beside_the_profile_or_missed_aloud(tmp_path):
    first = project(tmp_path / "first")
    train(first)
    before = weights(first, first, "top.prof")
    second = edited_copy(first, tmp_path / "second")
    shutil.rmtree(first)
    assert weights(second, tmp_path, second / "top.prof") == before
    shutil.copy(second / "top.prof", tmp_path)
    assert "was not found" in flags(tmp_path, "--use", "top.prof").stderr


def test_functions_of_one_name_and_unique_names(tmp_path):
    first = project(tmp_path / "first")
    (first / "src/other.c").write_text(SOURCE.replace("volatile", "\nextern volatile").replace("int main", "__attribute__((constructor)) int early"))
    assert re.search(r"same name, as for work .*\n.*--unique-names", train(first))
    assert "same name" not in train(first, "--unique-names")
    assert flags(first, "--use", "top.prof").stderr == "" and weights(first, first, "top.prof")
    second = shutil.copytree(first, tmp_path / "second")
    assert "paths of another checkout" in flags(second, "--use", "top.prof").stderr
