"""convert --format pprof, read by a plain protobuf decoder and by Go's compiler."""

import gzip
import re

import pytest
from conda import go
from perf_data import SOFTWARE, Event, PerfData
from protobuf import fields, varints
from replay import build_id, symbols, user_mapping
from support import PROGRAMS, hotfeed, run

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void inner(void) {
    sink = 1;
}
void leaf(void) {
    inner();
}
int main(void) { return 0; }
"""


def converted(tmp_path, *flags, chains=True):
    (tmp_path / "app.c").write_text(SOURCE)
    app = tmp_path / "app"
    run("clang-19", "-O1", "-no-pie", *flags, "-o", app, tmp_path / "app.c")
    leaf, main = (symbols(app)[name][0] for name in ("leaf", "main"))
    data = PerfData(Event(name="cpu-clock", type=SOFTWARE, period=250000, chains=chains))
    data.comm(7, "app", exec=True)
    data.mmap(**user_mapping(app, build_id=build_id(app)))
    for _ in range(3):
        data.sample(7, leaf, chain=[leaf, main + 1])
    result = hotfeed("convert", "--format", "pprof", "-o", tmp_path / "out", data.write(tmp_path / "perf.data"))
    return fields(gzip.decompress((tmp_path / "out").read_bytes())), result.stderr


@pytest.mark.parametrize(
    "flag, expected",
    [("-g", [[("inner", [3], [2]), ("leaf", [6], [5])], [("main", [8], [8])]]), ("-g0", [[("leaf", [], [])], [("main", [], [])]])],
)
def test_stacks_lines_and_mappings(tmp_path, flag, expected):
    profile, messages = converted(tmp_path, flag)
    strings = [text.decode() for text in profile[6]]
    assert strings[0] == "" and "Record with -g" not in messages
    types = [(strings[kind[1][0]], strings[kind[2][0]]) for kind in map(fields, profile[1])]
    assert types == [("samples", "count"), ("cpu", "nanoseconds")]
    [sample], [mapping] = map(fields, profile[2]), map(fields, profile[3])
    assert list(varints(sample[2][0])) == [3, 750000]
    assert (strings[mapping[5][0]], strings[mapping[6][0]]) == (str(tmp_path / "app"), build_id(tmp_path / "app").hex())
    locations, functions = ({entry[1][0]: entry for entry in map(fields, profile[number])} for number in (4, 5))
    stack = [locations[number] for number in varints(sample[1][0])]
    assert all(place[2] == mapping[1] and mapping[2] <= place[3] < mapping[3] for place in stack)
    lines = [[(functions[line[1][0]], line[2]) for line in map(fields, place[4])] for place in stack]
    assert [[(strings[function[2][0]], line, function[5]) for function, line in place] for place in lines] == expected


def test_missing_callers_and_wrong_usage_are_reported(tmp_path):
    assert "Record with -g" in converted(tmp_path, "-g", chains=False)[1]
    assert "give -o" in hotfeed("convert", "--format", "pprof", "--output-dir", tmp_path, "perf.data", status=2).stderr


def test_cycles_are_not_added_to_nanoseconds(tmp_path):
    inputs = []
    for event, count in (Event("cpu-clock", type=SOFTWARE, period=1000000), 30), (Event("cycles", period=7), 10):
        data = PerfData(event)
        data.mmap(7, 0x1000, 0x1000, f"/absent/{count}")
        for _ in range(count):
            data.sample(7, 0x1010)
        inputs.append(data.write(tmp_path / str(count)))
    assert "no common unit" in hotfeed("convert", "--format", "pprof", "-o", tmp_path / "out", *inputs).stderr
    profile = fields(gzip.decompress((tmp_path / "out").read_bytes()))
    assert sorted(list(varints(sample[2][0])) for sample in map(fields, profile[2])) == [[10, 10], [30, 30]]


def test_go_optimizes_with_the_profile(tmp_path):
    source, program, profile = PROGRAMS / "go_work.go", tmp_path / "work", tmp_path / "default.pgo"
    assert "inlining call to scramble" not in go("build", "-gcflags=-m", "-o", program, source).stderr
    summary = hotfeed("profile", "--source", "timer", "--format", "pprof", "-o", profile, "--", program).stderr
    # Only the scheduler's own stacks have no known root.
    assert float(re.search(r"broken call stacks: [\d,]+ \(([\d.]+)%", summary)[1]) < 20
    # Caller, callee, and the call's line counted from the caller's own.
    edges = go("tool", "preprofile", "-i", profile).stdout
    assert "main.main\nmain.(*square).area\n3 " in edges and "main.main\nmain.scramble\n4 " in edges
    # -pgo would pass this flag to every package, and so compile the runtime again.
    flags = f"-gcflags=-m -pgoprofile={profile} -d=pgoinlinecdfthreshold=100"
    decisions = go("build", flags, "-o", program, source).stderr
    assert "inlining call to scramble" in decisions and "PGO devirtualizing interface call" in decisions
