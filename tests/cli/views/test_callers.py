"""report --callers, --callees and --sort, on stacks whose answers are known."""

import re

import pytest
from perf_data import Event, PerfData
from support import hotfeed, report, run

SOURCE = """
volatile int sink;
extern "C" void leaf() { sink = 1; }
extern "C" void nickname() __attribute__((alias("leaf")));
static inline __attribute__((always_inline)) void wrapper() { leaf(); }
namespace ns {
void work(int) { leaf(); }
void work(double) { work(1); }
void workshop() { leaf(); }
}
int main() { wrapper(); }
"""
USER_CONTEXT = 2**64 - 512  # at its end, this marks a chain as broken
RECURSIVE = "main;a;f 10\nmain;b;f;f;f;g 20\nmain;a;f;g;f;g;g 40\nmain;f;h;g 5\nf 1\n[broken stack];f 2\nmain;other 22\n"


def sums(result, key="function"):
    return [(row[key], row["self"]["samples"], row["total"]["samples"]) for row in result["rows"]]


def focus(result):
    return tuple(result["focus"][key]["samples"] for key in ("self", "total", "recursive"))


@pytest.fixture(name="folded")
def folded_fixture(tmp_path):
    (tmp_path / "folded").write_text(RECURSIVE)
    return tmp_path / "folded"


def test_a_stack_adds_to_each_call_once(folded):
    callers, callees = report("--callers", "f", folded), report("--callees", "f", folded)
    assert sums(callers) == [("a", 10, 50), ("g", 0, 40), ("b", 0, 20), ("main", 0, 5), ("[broken stack]", 2, 2), ("[no recorded caller]", 1, 1)]
    assert sums(callees) == [("g", 60, 60), ("h", 0, 5)]
    assert focus(callers) == focus(callees) == (13, 78, 60)
    assert (callers["rows"][0]["part"], callers["rows"][0]["total"]["share"]) == (pytest.approx(50 / 78), 0.5)
    text = hotfeed("report", "--callers", "f", "--top", 1, folded).stdout
    assert "f: self 13.0%, total 78.0%; 76.9% of that is in recursion" in text
    assert "  10.0%   50.0%   64.1%          50  a\nand 5 more" in text
    assert "No sample lies in anything" in hotfeed("report", "--callees", "other", folded).stdout


def test_sorting_comes_before_the_cut(folded):
    assert sums(report("--sort", "total", "--top", 3, folded)) == [("main", 0, 97), ("f", 13, 78), ("g", 65, 65)]
    assert sums(report("--top", 2, folded)) == [("g", 65, 65), ("other", 22, 22)]
    assert [row[0] for row in sums(report("--callers", "f", "--sort", "self", "--top", 2, folded))] == ["a", "[broken stack]"]


def test_copies_and_instances_are_one_but_closures_are_not():
    def callees(name, text):
        return hotfeed("report", "--callees", name, "-", input=text).stdout

    assert "3 functions named f: self 50.0%, total 75.0%" in callees("f", "f 1\nf.part.0 1\nf<int>;g 1\nfar 1\n")
    assert "1  main.work.func1\n" in callees("main.work", "main.work;main.work.func1 1\n")


@pytest.fixture(scope="module", name="program")
def program_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("callers")
    (folder / "app.cpp").write_text(SOURCE)
    run("clang-19", "-g", "-O0", "-no-pie", "-o", folder / "app", folder / "app.cpp")
    return folder / "app"


def recorded(program, path, chains=True):
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", program).stdout

    def after_call(symbol):
        lines = listing.split(f"<{symbol}>:\n")[1].splitlines()
        return int(lines[next(i for i, line in enumerate(lines) if "call" in line or "\tbl" in line) + 1].split(":")[0], 16)

    leaf = int(re.search(r"(\w+) <(leaf|nickname)>:", listing)[1], 16)
    main, of_int, of_double, workshop = map(after_call, ["main", "_ZN2ns4workEi", "_ZN2ns4workEd", "_ZN2ns8workshopEv"])
    data = PerfData(Event(chains=chains))
    data.mmap(7, 0x400000, 0x100000, program)
    stacks = [[leaf, main]] + [[leaf, of_int, workshop]] * 2 + [[leaf, of_int, of_double, workshop]] * 4
    for chain in [*stacks, *[[leaf, USER_CONTEXT]] * 8, *[[leaf]] * 16]:
        data.sample(7, leaf, chain=chain if chains else ())
    return data.write(path)


def test_overloads_aliases_inlining_and_lines(program, tmp_path):
    data = recorded(program, tmp_path / "data")
    for name in "ns::work", "ns::work(int)":
        result = report("--callers", name, data)
        assert (sums(result), focus(result)) == ([("ns::workshop", 0, 6)], (0, 6, 4))
        assert [row["symbol"] for row in result["focus"]["functions"]] == ["_ZN2ns4workEi", "_ZN2ns4workEd"]
    assert sums(report("--callers", "_ZN2ns4workEi", data)) == [("ns::work", 0, 4), ("ns::workshop", 0, 2)]
    assert report("--callers", "nickname", data)["rows"] == report("--callers", "leaf", data)["rows"]
    for option, name, other, inlined in ("--callees", "main", "wrapper", True), ("--callers", "wrapper", "main", True), ("--callees", "wrapper", "leaf", False):
        assert [(row["function"], row["inlined"]) for row in report(option, name, data)["rows"]] == [(other, inlined)]
    assert sums(report("--callers", "_ZN2ns4workEi", "--by", "line", data), "line") == [(8, 0, 4), (9, 0, 2)]


def test_unknown_callers_say_why(program, tmp_path):
    data, flat = recorded(program, tmp_path / "data"), recorded(program, tmp_path / "flat", chains=False)
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "counts", data)
    assert sums(report("--callers", "leaf", tmp_path / "counts")) == sums(report("--callers", "leaf", data))
    assert ("[no recorded caller]", 47, 47) in sums(report("--callers", "leaf", data, flat))
    broken = report(data)["broken"]["samples"]
    assert broken == 8 and ("[broken stack]", 8, 8) in sums(report("--callers", "leaf", data))
    assert "Record with -g" in hotfeed("report", "--callers", "leaf", flat, status=1).stderr
    assert "similar: ns::workshop" in hotfeed("report", "--callers", "SHOP", data, status=1).stderr
    assert "hot: leaf" in hotfeed("report", "--callees", "absent", data, status=1).stderr


@pytest.mark.parametrize(
    "options",
    [["--callers", "f", "--callees", "f"], ["--callers", ""], ["--callers", "f", "--by", "thread"], ["--memory", "--sort", "self"], ["--sort", "name"]],
)
def test_wrong_usage(options):
    hotfeed("report", *options, "perf.data", status=2)
