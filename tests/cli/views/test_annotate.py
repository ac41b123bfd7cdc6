"""hotfeed annotate, against llvm-objdump, llvm-symbolizer, perf and the instructions that really ran."""

import json
import os
import pty
import re
import shutil
import subprocess
from collections import Counter
from functools import cache

import pytest
from oracle import build, needs_tracer, perf_script, trace
from perf_data import DATA_SRC, RAW_EVENT, SOFTWARE, WEIGHT, Event, PerfData, words
from replay import build_id, emulated_stacks, recorded, symbols, user_mapping
from support import HOTFEED, PROGRAMS, hotfeed, run

PLAIN = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "PAGER")}
PLAIN |= {"LC_ALL": "C", "TERM": "xterm"}
cached_symbols = cache(symbols)


def annotate(*arguments, **options):
    return hotfeed("annotate", *arguments, **{"env": PLAIN, **options})


def as_json(*arguments):
    return json.loads(annotate("--json", *arguments).stdout)


def by_address(document, binary=None):
    functions = [function for function in document["functions"] if not binary or function["binary"] == str(binary)]
    return {int(row["address"], 16): row for function in functions for row in function["instructions"]}


def objdump(binary, name):
    """Address to text, within the symbol."""
    start, size = cached_symbols(binary)[name]
    span = [f"--start-address={start}", f"--stop-address={start + size}"]
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", *span, binary).stdout
    return {int(address, 16): " ".join(text.split()) for address, text in re.findall(r"^ +(\w+):(.*)", listing, re.M)}


def sampled(path, binary, samples, *events):
    """Each sample is an address, or an address and more arguments of PerfData.sample."""
    data = PerfData(*events)
    data.comm(7, "app", exec=True)
    data.mmap(**user_mapping(binary, build_id=build_id(binary)))
    for sample in samples:
        address, more = sample if isinstance(sample, tuple) else (sample, {})
        data.sample(7, address, **more)
    return data.write(path)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("annotate") / "app", "control_flow.c", "-no-pie")


@pytest.fixture(scope="module")
def traced(app):
    return trace(app.parent / "traced", app)


@needs_tracer
def test_instructions_and_lines_are_llvms(app, traced):
    document = as_json("--in", "app", traced)
    functions = [function for function in document["functions"] if function["instructions"][0]["file"]]
    assert {"main", "deep_inlining", "switch_table", "vectorized"} <= {function["name"] for function in functions}
    for function in functions:
        expected = objdump(app, function["symbol"])
        assert [int(row["address"], 16) for row in function["instructions"]] == list(expected)
        for row in function["instructions"]:
            text = expected[int(row["address"], 16)]
            if text.startswith(("j", "call")):
                assert (row["text"].split()[0], "*" in row["text"]) == (text.split()[0].rstrip("q"), "*" in text)
    rows = next(function for function in functions if function["name"] == "deep_inlining")["instructions"]
    symbolized = run("llvm-symbolizer-19", "--output-style=JSON", "-e", app, *(row["address"] for row in rows)).stdout
    source = (PROGRAMS / "control_flow.c").read_text().splitlines()
    assert any(len(row.get("inlined_at", [])) == 3 for row in rows)
    for row, answer in zip(rows, json.loads(symbolized), strict=True):
        frames = [(frame["function"], frame["line"]) for frame in [row, *row.get("inlined_at", [])]]
        assert frames == [(frame["FunctionName"], frame["Line"]) for frame in answer["Symbol"]]
        assert row["source"] == (source[row["line"] - 1] if row["line"] else None)


@needs_tracer
def test_executions_and_branches_are_those_of_the_source(app, traced):
    functions = {function["name"]: function["instructions"] for function in as_json(traced)["functions"]}
    for choice in (["--binary", app], ["--in", "app"]):
        chosen = as_json(*choice, traced)["functions"]
        assert {function["binary"] for function in chosen} == {str(app)} and len(chosen) < len(functions)
        assert all(function["instructions"] == functions[function["name"]] for function in chosen)
    calls = {name: functions[name][0]["executions"] for name in ("switch_table", "vectorized", "has_cold_part")}
    assert calls == {"switch_table": 67, "vectorized": 4, "has_cold_part": 67}
    (branch,) = (row for row in functions["has_cold_part"] if "taken" in row)
    assert sorted([branch["taken"], branch["not_taken"]]) == [5, 62]
    assert branch["taken_ratio"] == pytest.approx(branch["taken"] / 67, rel=1e-4)
    (call,) = (row for row in functions["switch_table"] if row["text"].startswith("call *"))
    assert {target["name"] for target in call["targets"]} == {"twice", "halved"}
    text = annotate("--symbol", "switch_table", "--symbol", "deep_inlining", traced).stdout
    assert re.search(r"call \*.*% to (twice|halved),", text) and "[inlined innermost]" in text
    assert re.search(r",-*v +j\w+ 0x\w+ +taken \d(.*\n)+.* `[-`|]*> ", text) and "cold instructions" not in text


@pytest.mark.parametrize("source", ["timer", pytest.param("software", marks=needs_tracer)])
def test_samples_are_perfs(tmp_path, source):
    app = build(tmp_path / "spin", "spin.c", "-static")
    hotfeed("record", "--source", source, "--overhead=20", "-o", tmp_path / "data", "--", app, 4_000_000)
    document = as_json(tmp_path / "data")
    (event,) = document["events"]
    lines = run("perf", "script", "-i", tmp_path / "data", "-F", "event,ip,dso").stdout.splitlines()
    rows = [line.split() for line in lines]
    expected = Counter(int(row[1], 16) for row in rows if row[0] == event["name"] + ":" and row[2] == f"({app})")
    found = {address: row["samples"] for address, row in by_address(document, app).items() if row["samples"]}
    assert found == expected and expected
    assert (document["executions"] > 0) == (source == "software")


def test_computed_stacks_give_executions_and_ticks_give_samples(app, tmp_path):
    first, second, *_, last = objdump(app, "twice")
    stacks, ticks = Event("task-clock", SOFTWARE, 1, branches=True), Event("cpu-clock", SOFTWARE, 0)
    samples = [(first, {"branches": [(last, first), (first - 1, first)]})] * 3
    data = sampled(tmp_path / "data", app, [*samples, (second, {"event": 1})], stacks, ticks)
    rows = by_address(as_json("--symbol", "twice", data))
    assert [(rows[at]["samples"], rows[at]["executions"]) for at in (first, second)] == [(0, 3), (1, 3)]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the assembler is not x86-64's")
def test_operand_sizes_are_spelled_as_objdump_spells_them(tmp_path):
    code = """movss (%rax),%xmm0; movsd %xmm0,(%rax); movups (%rax),%xmm0; movd (%rax),%xmm1; movq (%rax),%xmm1
        cvtsi2sdl (%rax),%xmm0; cvtsi2ssq (%rax),%xmm0; cvtss2sd (%rax),%xmm0; vmovdqu (%rax),%ymm0
        vbroadcastss (%rax),%ymm0; pmovzxbw (%rax),%xmm0; movzbl (%rax),%eax; movzwl %ax,%eax; movsbq (%rax),%rax
        movslq (%rax),%rax; movswl (%rax),%eax; flds (%rax); fldl (%rax); fldt (%rax); fstpl (%rax); fmuls (%rax)
        filds (%rax); fildl (%rax); fistpll (%rax); fldcw (%rax); incl (%rax); movb $1,(%rax)
        divq (%rax); notb (%rax); cmpw $1,(%rax)"""
    (tmp_path / "a.s").write_text(f".globl _start\n.type _start,@function\n_start: {code}\n.size _start,.-_start\n")
    run("cc", "-nostdlib", "-static", "-Wl,--build-id", "-o", tmp_path / "a", tmp_path / "a.s")
    expected = objdump(tmp_path / "a", "_start")
    rows = by_address(as_json(sampled(tmp_path / "data", tmp_path / "a", [min(expected)], Event())))
    assert [row["text"].split()[0] for row in rows.values()] == [text.split()[0] for text in expected.values()]


def test_mispredictions_and_cycles(app, tmp_path):
    first, *_, last = objdump(app, "twice")
    stacks = [[(last, first, flags | cycles << 4), (first - 1, first)] for flags, cycles in [(1, 30), (2, 6), (2, 6)]]
    data = sampled(tmp_path / "data", app, [(first, {"branches": stack}) for stack in stacks], Event(branches=True))
    row = by_address(as_json(data))[last]
    assert (row["recorded"], row["mispredicted"], row["cycles"]) == (3, 1, 14)
    assert "mispredicted 33.3%, 14.0 cycles" in annotate(data).stdout


@pytest.fixture(scope="module")
def precise(app):
    first, second, third, *_ = objdump(app, "deep_inlining")
    events = [Event("branch-misses:pp", config=5, precise=2), Event("cycles:u")]
    events.append(Event("mem-loads:pp", RAW_EVENT, 0x1CD, precise=2, more_fields=WEIGHT | DATA_SRC))
    l1, ram = (2 | (2 | level) << 5 for level in (0x08, 0x80))  # loads that hit there
    samples = [first] * 5 + [(second, {"event": 1, "period": 3000}), (third, {"event": 1})]
    samples += [(third, {"event": 2, "tail": words(*load)}) for load in [(4, l1), (6, l1), (290, ram)]]
    return sampled(app.parent / "precise", app, samples, *events), first, second, third


def test_each_event_has_a_column_and_loads_have_latency(precise):
    data, first, second, third = precise
    document = as_json(data)
    events = [(event["name"], event["samples"], event["precise"]) for event in document["events"]]
    assert events == [("cycles:u", 2, False), ("branch-misses:pp", 5, True), ("mem-loads:pp", 3, True)]
    assert [note.split()[2] for note in document["notes"] if "skid" in note] == ["cycles:u"]
    rows = by_address(document)
    assert (rows[first]["samples"], rows[first]["events"]) == (0, {"branch-misses:pp": 5})
    assert (rows[second]["samples"], rows[second]["share"]) == (1, 0.75)
    assert rows[third]["latency"] == 100
    assert rows[third]["levels"] == [{"name": "L1", "count": 2}, {"name": "RAM", "count": 1}]
    text = annotate(data).stdout
    assert re.search(r"cycles:u branch-misses:pp mem-loads:pp\n", text)
    assert re.search(r"25.0% +100.0% .* latency 100, 66.7% L1, 33.3% RAM\n", text)
    assert by_address(as_json("--event", "branch-misses", data))[first]["samples"] == 5
    assert by_address(as_json(data, data))[third]["levels"][0]["count"] == 4


@pytest.mark.parametrize("width", [20, 44, 80])
def test_lines_fit_the_width(precise, width):
    text = annotate("--width", width, precise[0]).stdout
    assert max(map(len, text.splitlines())) <= width
    assert width < 80 or "33.3% RAM" in text


def test_cold_code_is_folded_and_cold_functions_are_left_out(app, tmp_path):
    hot, cold = list(objdump(app, "deep_inlining")), symbols(app)["twice"][0]
    data = sampled(tmp_path / "data", app, [hot[0]] * 999 + [cold])
    text = annotate(data).stdout
    assert f"... {len(hot) - 3} cold instructions" in text and "1 colder function" in text and "twice" not in text
    assert "\ntwice\n" in annotate("--top", 2, data).stdout
    assert f"{hot[-1]:x}" in annotate("--no-fold", data).stdout
    assert "hot: deep_inlining" in annotate("--symbol", "never_called", data, status=1).stderr
    assert annotate("-o", tmp_path / "out", data).stdout == "" and (tmp_path / "out").read_text() == text
    assert "%e" in text and "%e" not in annotate("--intel", data).stdout
    annotate("-o", data, data, status=1)
    annotate("--source-map", "nowhere", data, status=2)


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_without_debug_info(app, tmp_path, strip):
    run("objcopy", strip, app, tmp_path / "bare")
    addresses = list(objdump(app, "vectorized"))
    data = sampled(tmp_path / "data", tmp_path / "bare", addresses)
    document = as_json(data)
    rows = by_address(document)
    assert [address for address, row in rows.items() if row["samples"] == 1 and not row["file"]] == addresses
    assert (document["functions"][0]["name"] == "vectorized") == (strip == "--strip-debug")
    assert "has no debug info" in annotate(data).stdout
    assert by_address(as_json("--binary", app, data))[addresses[0]]["line"]
    (tmp_path / "bare").unlink()
    assert "--binary" in annotate(data, status=1).stderr


def test_moved_source_and_names_stay_text(tmp_path):
    old, new, nasty = tmp_path / "old", tmp_path / "new", '</script> & "\\ \x1b[2J\x9b\x07'
    old.mkdir()
    source = f"namespace ns {{ int work(int x) {{ return x * 3; /* {nasty} */ }} }}\r\nint main() {{}}\n"
    (old / "a\x1b[1m.cpp").write_bytes(source.encode() + b"// \xff\n")
    app = build(tmp_path / "app\x1b[0m", old / "a\x1b[1m.cpp", "-no-pie")
    data = sampled(tmp_path / "data", app, [symbols(app)["_ZN2ns4workEi"][0]])
    shutil.move(old, new)
    for name in ("ns::work", "ns::work(int)", "_ZN2ns4workEi"):
        (function,) = as_json("--symbol", name, data)["functions"]
        assert function["name"] == "ns::work" and function["instructions"][0]["source"] is None
    assert "Source not found" in annotate("--source-map", f"{str(old)[:-1]}={str(new)[:-1]}", data).stdout
    moved = ["--source-map", f"{old}/={new}", data]
    assert as_json(*moved)["functions"][0]["instructions"][0]["source"] == source.split("\r")[0]
    assert r"\x1b[2J\xc2\x9b\x07" in annotate(*moved).stdout
    for form in ([], ["--json"]):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", annotate(*form, *moved).stdout)


def in_terminal(data, *options, **variables):
    ours, theirs = pty.openpty()
    command = [HOTFEED, "annotate", *options, str(data)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, env=PLAIN | variables) as process:
        os.close(theirs)
        seen = b""
        try:
            while chunk := os.read(ours, 65536):
                seen += chunk
        except OSError:  # the other end is closed
            pass
    os.close(ours)
    assert process.returncode == 0
    return seen.decode()


def test_colour_and_pager_in_a_terminal(precise):
    data, pager = precise[0], "sed s/^/paged:/"
    assert "paged:\x1b[1mdeep_inlining\x1b[0m" in in_terminal(data, PAGER=pager)
    assert "\ndeep_inlining" in in_terminal(data, "--no-pager", PAGER=pager, NO_COLOR="1")
    assert "\ndeep_inlining" in in_terminal(data, PAGER=pager, TERM="dumb")
    assert "deep_inlining" in in_terminal(data, PAGER="no-such-pager")
    assert in_terminal(data, PAGER="true") == ""
    assert "\x1b[1m" in annotate("--color", "always", data).stdout


def test_aarch64(tmp_path):
    cross = ["--target=aarch64-linux-gnu", "-fuse-ld=lld-19", "-static", "-mbranch-protection=standard"]
    app = build(tmp_path / "app", "control_flow.c", *cross)
    stacks = emulated_stacks(app, tmp_path / "log")
    data = recorded(stacks, user_mapping(app, build_id=build_id(app)), architecture="aarch64").write(tmp_path / "data")
    ran = Counter(int(word, 16) for word in re.findall(r"^Trace .*?\[\w+/(\w+)/", (tmp_path / "log").read_text(), re.M))
    for name in ("switch_table", "deep_inlining"):
        rows, expected = by_address(as_json("--symbol", name, data)), objdump(app, name)
        assert {address: row["executions"] for address, row in rows.items()} == {at: ran[at] for at in expected}
        branches = [at for at, text in expected.items() if re.match(r"b|cb|tb|ret|paci|auti", text)]
        assert [rows[at]["text"].split()[0] for at in branches] == [expected[at].split()[0] for at in branches]
        assert all(rows[at]["target"] in rows[at]["text"].split() for at in branches if "target" in rows[at])


@needs_tracer
@pytest.mark.parametrize("mmap_lines", [True, False])
def test_text_gives_the_executions_of_its_recording(app, traced, tmp_path, mmap_lines):
    text = perf_script(tmp_path / "text", traced, mmap_lines=mmap_lines)
    found, expected = (by_address(as_json("--binary", app, "-s", "switch_table", path)) for path in (text, traced))
    assert [row["executions"] for row in found.values()] == [row["executions"] for row in expected.values()]


def test_of_a_large_binary_without_function_bounds_only_the_sampled_surroundings_are_listed(tmp_path):
    app = build(tmp_path / "app", "spin.c", "-static")
    addresses = [symbols(app)[name][0] for name in ("churn", "malloc")]
    run("objcopy", "--strip-all", "--remove-section=.eh_frame", app)
    rows = by_address(as_json(sampled(tmp_path / "data", app, addresses)))
    assert [address for address, row in rows.items() if row["samples"]] == sorted(addresses) and len(rows) == 2 * 17


def test_cycles_are_not_added_to_nanoseconds(app, tmp_path):
    first, second = (symbols(app)[name][0] for name in ("switch_table", "deep_inlining"))
    timed = sampled(tmp_path / "timed", app, [first] * 30, Event("cpu-clock", type=SOFTWARE, period=1000000))
    counted = sampled(tmp_path / "counted", app, [second] * 10, Event("cycles", period=7))
    result = annotate("--json", timed, counted)
    rows = by_address(json.loads(result.stdout))
    assert (rows[first]["share"], rows[second]["share"]) == (0.75, 0.25) and "no common unit" in result.stderr
