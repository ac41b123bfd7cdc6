"""A profile that was pulled without source marks follows edits by what the debug info said of its lines.

Runs are single-stepped, and the edits make no code, so the right result is the profile of the edited program."""

import shutil

import pytest
from oracle import build, needs_tracer, trace
from stores import DirectoryStore
from support import hotfeed
from windows import NOON, add_windows

pytestmark = needs_tracer
SOURCE = """\
#define APART __attribute__((noinline))
#define BUMP(x) do { sink += (x); sink ^= 5; } while (0)
#define stir prefixed_stir
volatile unsigned sink, rounds = 24;
struct Pair {
\tunsigned a, b;
\tAPART Pair(unsigned x) : a{x}, b{x + sink} {
\t\t/* in Pair */
\t\tif (a % 3 == 1)
\t\t\tsink = a * b;
\t\tsink -= b;
\t}
\ttemplate <class T> T fold(T x) const;
};
template <class T>
APART T Pair::
fold(T x) const
{
\tsink = sizeof "/* {" + a;
\t/* in fold */
\tif (x % 4 == 1)
\t\tBUMP(x);
\treturn x + b;
}
APART void step(unsigned i)
{
\t/* in step */
\tif (i % 8 == 0)
\t\tsink = i;
\tsink += Pair(i).fold(i);
}
APART void step(long i)
{
\tif (i % 8 == 0)
\t\tsink = i;
\t/* in step */
\tsink += Pair(i).fold(i);
}
APART void churn(unsigned i)
{
\tauto twist = [](unsigned x) APART {
\t\tsink = x * 3 + sink;
\t\t/* in lambda */
\t\tif (x % 6 == 2 && sink != 7)
\t\t\tsink = sink / x;
\t\treturn sink >> 2 | x;
\t};
\t/* block */
\tfor (unsigned k = 0; k < i % 3; k++)
\t\tsink = sink + twist(k + i);
\tsink = sink * 5 + i;
\t/* end */
\tstep((long)i);
}
APART void stir(unsigned i)
{
\tsink = sink * 9 + i;
\t/* in step */
\tif (i % 5 == 1 && sink > 3)
\t\tsink = sink % i;
\tsink = (sink << 1) - i;
}
extern "C" void _start()
{
\tfor (unsigned i = 0; i < rounds; i++) {
\t\tstep(i);
\t\tchurn(i);
\t\tstir(i);
\t}
\t__asm__ volatile("syscall" : : "a"(60), "D"(0));
}
"""
EDITED = "// A licence.\n\n" + SOURCE.replace("\t\t/* in Pair */\n", "").replace("/* in fold */", "/* a = b;\n\tif (x) {\n*/")
EDITED = EDITED.replace("/* in step */", "\n#define UNUSED \\\n\tif (i % 8 == 0)\n").replace("/* in lambda */", "\n\t\t// x = y;")
EDITED = EDITED.replace("/* block */\n\tfor", "// Why.\n\n\t\tfor").replace("\t\tsink = sink + twist", "\t\t\tsink = sink + twist")
EDITED = EDITED.replace("\tsink = sink * 5", "\t\tsink = sink * 5").replace("\t/* end */\n", "").replace("\n", "\r\n")


class Program:
    def __init__(self, folder, compiler):
        self.folder, self.compiler = folder, compiler
        self.right = self.pull("edited", EDITED)
        self.old = self.pull("old", SOURCE)

    def pull(self, name, text):
        (self.folder / "app.cpp").write_text(text)
        binary = build(self.folder / name, self.folder / "app.cpp", "-g", "-nostdlib", "-static", "-fno-exceptions",
                       compiler=self.compiler)
        store, output = DirectoryStore(self.folder / f"{name}.store"), self.folder / f"{name}.prof"
        add_windows(store, trace(self.folder / f"{name}.data", binary, depth=8), "--binary", binary, "--start", NOON)
        hotfeed("pull", "--store", store.url, *(["--format", "gcc"] if "clang" not in self.compiler else []), "-o", output, "search")
        return output

    def follow(self, text, checkout):
        """In another checkout. Returns the profile that the flags name, and what was said."""
        (checkout / "app.cpp").write_text(text)
        result = hotfeed("flags", "--compiler", self.compiler, "--use", shutil.copy(self.old, checkout / "app.prof"), cwd=checkout)
        return checkout / ("app.prof.edited" if "app.prof.edited" in result.stdout else "app.prof"), result.stderr


def counts(profile):
    return hotfeed("merge", "--no-marks", "-o", "-", profile, text=False).stdout


@pytest.fixture(scope="module", params=["clang++-19", "g++-12"])
def program(request, tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program"), request.param)


def test_overloads_templates_lambdas_and_macros_are_followed(program, tmp_path):
    profile, report = program.follow(EDITED, tmp_path)
    assert counts(profile) == counts(program.right) != counts(program.old)
    assert "changed since" in report


@pytest.mark.parametrize("text", [SOURCE, SOURCE.replace("\n", "\r\n"), SOURCE.replace("in step", "other words")],
                         ids=["same", "CRLF", "comment"])
def test_unmoved_lines_leave_the_profile_alone(program, text, tmp_path):
    profile, report = program.follow(text, tmp_path)
    assert profile.name == "app.prof" and "function" not in report and "not found" not in report


def test_a_rewritten_function_is_reported_and_keeps_its_counts(program, tmp_path):
    body = SOURCE[SOURCE.index("\tsink = sizeof"):SOURCE.index("}\nAPART void step(unsigned")]
    text = SOURCE.replace(body, "    do {\n        x >>= 1;\n\n    } while (x > 9);\n    return 0;\n")
    profile, report = program.follow(text, tmp_path)
    assert profile.name == "app.prof" and "1 function of" in report and "changed too much" in report


def test_an_unrelated_file_of_that_name_is_passed_over(program, tmp_path):
    profile, report = program.follow("int main()\n{\n\treturn 0;\n}\n", tmp_path)
    assert profile.name == "app.prof" and "function" not in report
