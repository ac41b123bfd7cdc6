"""Code that the linker changed: folded functions and calls through stubs. The right values follow from the programs."""

import re
from types import SimpleNamespace

import pytest
from oracle import needs_tracer, trace
from perf_data import SOFTWARE, WEIGHT, Event, PerfData, words
from replay import build_id, symbols, traced_stacks, user_mapping
from support import PROGRAMS, convert, hotfeed, hotfeed_json, run
from test_gcc import parse as parse_gcc

pytestmark = needs_tracer
FOLDER = PROGRAMS / "linker"
TWINS = [FOLDER / "twins.c", FOLDER / "far_twin.c"]
CLANG = "clang-19 -gline-tables-only -fdebug-info-for-profiling -fno-unroll-loops"
PROBES = "-fpseudo-probe-for-profiling"
LLD_ICF = "-ffunction-sections -fuse-ld=lld -Wl,--icf=all"
GOLD_ICF = "-ffunction-sections -fuse-ld=gold -Wl,--icf=all"
CFI = "-flto=thin -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-icall -fno-sanitize-ignorelist"


def build(output, command, *inputs):
    run(*command.split(), "-O2", "-Wl,--build-id", *inputs, "-o", output)
    return output


def parse_text(text):
    """As parse_gcc, with one level of inlined calls."""
    functions = {}
    for name, head, body in re.findall(r"^(\S+):\d+:(\d+)\n((?: .*\n)*)", text, re.M):
        own = re.findall(r"^ ([\d.]+): (\d+)(.*)", body, re.M)
        functions[name] = SimpleNamespace(
            head=int(head),
            body=body,
            lines={at: int(count) for at, count, _ in own},
            targets={callee: int(count) for *_, calls in own for callee, count in re.findall(r"(\S+):(\d+)", calls)},
        )
    return functions


def clang_profile(data, *binaries):
    return parse_text(convert(*(f"--binary={binary}" for binary in binaries), data).stdout)


def gcc_profile(data, binary):
    hotfeed("convert", "--binary", binary, "--format", "gcc", "-o", data.with_suffix(".afdo"), data)
    return parse_gcc(data.with_suffix(".afdo"))[1]


def traced(binary):
    """As one stack, so that each branch counts once."""
    return trace(binary.with_suffix(".data"), binary, depth=2048)


def addresses(binary):
    return {name: address for address, name in re.findall(r"^(\w+) \w (\S+)$", run("nm", binary).stdout, re.M)}


@pytest.mark.parametrize(
    ("compiler", "folding"),
    [(CLANG, LLD_ICF), (f"{CLANG} {PROBES}", LLD_ICF), (f"{CLANG} -g -gdwarf-4", GOLD_ICF)],
    ids=["lld", "probes", "gold"],
)
def test_folded_functions_have_the_profiles_of_unfolded_ones(tmp_path, compiler, folding):
    plain, folded = build(tmp_path / "plain", compiler, *TWINS), build(tmp_path / "folded", f"{compiler} {folding}", *TWINS)
    at = addresses(folded)
    assert at["never"] == at["often"] and at["idle"] == at["busy"] and at["pointed_at"] == at["like_pointed_at"]
    assert folding == GOLD_ICF or at["seldom"] == at["often"]  # gold leaves the other unit's alone
    expected, ours = clang_profile(traced(plain), plain), clang_profile(traced(folded), folded)
    assert set(ours) == set(expected) | {"like_pointed_at"}
    for name, calls in ("often", 30), ("seldom", 10), ("busy", 40), ("leaf_of_busy", 40):
        assert (ours[name].head, ours[name].body) == (calls, expected[name].body)
    # Nothing tells which of the two the pointer was meant for.
    assert ours["pointed_at"].head == ours["like_pointed_at"].head == 20
    assert ours["main"].targets == {"often": 30, "seldom": 10, "busy": 40, "pointed_at": 20, "like_pointed_at": 20}


def test_gold_folds_what_gcc_compiled(tmp_path):
    compiler = "gcc -g -fno-ipa-icf"
    plain, folded = build(tmp_path / "plain", compiler, *TWINS), build(tmp_path / "folded", f"{compiler} {GOLD_ICF}", *TWINS)
    assert addresses(folded)["never"] == addresses(folded)["often"]
    expected, ours = gcc_profile(traced(plain), plain), gcc_profile(traced(folded), folded)
    assert set(ours) == set(expected) | {"like_pointed_at"}
    for name in "often", "seldom", "busy", "leaf_of_busy":
        assert ours[name] == expected[name]
    half = expected["main"].targets["pointed_at"] // 2
    assert ours["main"].targets == {"pointed_at": half, "like_pointed_at": half}


@pytest.mark.parametrize(("language", "name"), [("c", "often"), ("c++", "_ZL5oftenj")])
def test_gcc_folds_static_functions(tmp_path, language, name):
    source = tmp_path / "twins.c"
    text = TWINS[0].read_text().replace("step_of_never(i)", "step_of_often(i)")
    source.write_text(text + "void seldom(unsigned n) { sink = n; }")
    binary = build(tmp_path / "app", f"gcc -g -DLOCAL=static -I{FOLDER} -x {language}", source)
    never = name.replace("often", "never")
    assert addresses(binary)[name] == addresses(binary)[never]
    ours = gcc_profile(traced(binary), binary)
    assert never not in ours and ours[name].head == 30 * ours["main"].head


def test_gcc_leaves_a_jump_for_a_folded_function(tmp_path):
    body = "(unsigned n) { for (unsigned i = 0; i < n; i++) sink += sink & 1 ? sink / n : sink * i >> 3; sink ^= sink >> 5; }\n"
    (tmp_path / "app.c").write_text(
        f"volatile unsigned sink; void far(void);\nvoid never{body}void often{body}void forwards(unsigned n) {{ never(n); }}\n"
        "int main(int count, char **words) { for (int i = 0; i < 20; i++) count > 5 ? never(count) : often(count + 2); far(); }"
    )
    (tmp_path / "far.c").write_text("void often(unsigned); void far(void) { for (int i = 0; i < 6; i++) often(3); }")
    binary = build(tmp_path / "app", "gcc -g -fno-inline", tmp_path / "app.c", tmp_path / "far.c")
    assert symbols(binary)["often"][1] <= 5 and symbols(binary)["forwards"][1] <= 5
    ours = gcc_profile(traced(binary), binary)
    # Within the unit GCC has renamed the calls, so they count for both.
    assert {name: each.head / ours["main"].head for name, each in ours.items()} == {"main": 1, "far": 1, "often": 16, "never": 10}


def test_functions_that_clang_merged_share_their_counts(tmp_path):
    binary = build(tmp_path / "app", f"{CLANG} -Xclang -fmerge-functions", *TWINS)
    ours = clang_profile(traced(binary), binary)
    assert ours["often"].head == ours["never"].head == ours["main"].targets["often"] == ours["main"].targets["never"] == 15
    assert ours["often"].lines == ours["never"].lines and ours["seldom"].head == 10


def contexts(binary):
    data = trace(binary.with_suffix(".data"), binary, depth=2048, stride=2047, call_chains=True)
    text = convert("--context", "--flat-contexts", data).stdout
    return {name: (int(head), body) for name, head, body in re.findall(r"^\[(.*)\]:\d+:(\d+)\n((?: .*\n)*)", text, re.M)}


@pytest.mark.parametrize("kind", ["", PROBES], ids=["lines", "probes"])
def test_folded_functions_keep_their_contexts(tmp_path, kind):
    compiler = f"{CLANG} {kind} -fno-omit-frame-pointer"
    expected = contexts(build(tmp_path / "plain", compiler, *TWINS))
    ours = contexts(build(tmp_path / "folded", f"{compiler} {LLD_ICF}", *TWINS))
    named = [name for name in expected if re.search("often|seldom|busy", name)]
    assert len(named) == 6 and {name: ours[name] for name in named} == {name: expected[name] for name in named}
    assert not [name for name in ours if re.search("never|idle", name)]


def as_software_traces(binary, marker):
    """Whole rounds of the program, each of which starts with a call of the marker, as evenly spread traces."""
    branches = traced_stacks(traced(binary))[0][::-1]
    entry = symbols(binary)[marker][0]
    marks = [i for i, (_, to) in enumerate(branches) if to == entry]
    branches = branches[marks[4] : marks[24]]
    data = PerfData(Event("task-clock:u", SOFTWARE, 1, 10**6, branches=True, more_fields=WEIGHT),
                    Event("cpu-clock:u", SOFTWARE, 0, 10**6, more_fields=WEIGHT))  # fmt: skip
    data.comm(7, "app", exec=True)
    data.mmap(**user_mapping(binary, build_id=build_id(binary)))
    for start, (address, _) in [*enumerate(branches)] * 4:
        stack = (branches * 2)[start : start + 100][::-1]
        data.sample(7, stack[0][1], stack, period=10**6, tail=words(0))
        data.sample(7, address, event=1, period=10**6, tail=words(0))
    return data.write(binary.with_suffix(".software"))


def test_no_folded_function_that_ran_is_cold(tmp_path):
    binary = build(tmp_path / "app", f"{CLANG} {LLD_ICF} -no-pie", *TWINS)
    hotfeed("convert", "-o", tmp_path / "profile", as_software_traces(binary, "busy"))
    shown = run("llvm-profdata-19", "show", "--sample", "--show-prof-sym-list", tmp_path / "profile").stdout
    cold = set(shown.partition("symbol list")[2].split())
    assert "unused" in cold and not cold & {"often", "seldom", "busy", "leaf_of_busy", "pointed_at"}
    assert "Function: often" in shown and "Function: never" not in shown
    assert hotfeed_json("check", tmp_path / "profile", "--binary", binary)["applied"] == 1


STUBS = FOLDER / "stubs.c"
LIBRARY = "-shared -fPIC -DONLY_LIBRARY -fsemantic-interposition"
TARGETS = {
    "mostly_red": {"red": 30, "blue": 10},
    "mostly_blue": {"red": 8, "blue": 32},
    "play": {"mostly_red": 40, "mostly_blue": 40, "direct": 40},
}
HEADS = {"red": 38, "blue": 42, "direct": 40, "mostly_red": 40, "mostly_blue": 40, "play": 40}


def assert_calls(profile, targets=TARGETS):
    assert {name: profile[name].targets for name in targets} == targets
    assert {name: profile[name].head for name in HEADS} == HEADS


@pytest.mark.parametrize(
    "command",
    [
        f"{CLANG} {CFI}",
        f"{CLANG} {CFI} {PROBES} -fcf-protection",
        f"{CLANG} {CFI} -mretpoline -fno-sanitize-cfi-canonical-jump-tables",
        f"{CLANG} {CFI}".replace("clang-19", "clang-22"),
        f"{CLANG} -mretpoline",
    ],
    ids=["cfi", "cfi-probes-ibt", "cfi-retpoline", "cfi-22", "retpoline"],
)
def test_indirect_calls_keep_their_targets(tmp_path, command):
    binary = build(tmp_path / "app", command, STUBS)
    profile = clang_profile(traced(binary), binary)
    assert_calls(profile)
    assert set(profile) == {*HEADS, "main"}


@pytest.mark.parametrize("command", [f"{CLANG} -mretpoline", "gcc -g -mindirect-branch=thunk -mfunction-return=thunk"])
def test_software_traces_keep_their_counts_across_retpolines(tmp_path, command):
    data = as_software_traces(build(tmp_path / "app", f"{command} -no-pie", STUBS), "play")
    rounds = 20 * 99 * 4  # each range is in 99 traces, which are repeated
    profile = parse_text(convert(data).stdout)
    for name, targets in TARGETS.items():
        assert profile[name].targets == pytest.approx({to: count * rounds / 40 for to, count in targets.items()}, rel=0.03)
    assert {name: profile[name].head * 40 / rounds for name in HEADS} == pytest.approx(HEADS, rel=0.03)


def test_contexts_lead_through_stubs(tmp_path):
    ours = contexts(build(tmp_path / "app", f"{CLANG} {CFI} -mretpoline -fno-omit-frame-pointer", STUBS))
    heads = {re.sub(r":[\d.]+", "", name): head for name, (head, _) in ours.items() if head}
    assert (heads["main @ play @ mostly_red @ red"], heads["main @ play @ mostly_red @ blue"]) == (30, 10)


def test_gcc_retpolines_survive_a_counts_file(tmp_path):
    binary = build(tmp_path / "app", "gcc -g -mindirect-branch=thunk -mfunction-return=thunk", STUBS)
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "counts", traced(binary))
    profile = gcc_profile(tmp_path / "counts", binary)
    unit = profile["main"].head
    for name in "mostly_red", "mostly_blue":
        assert {callee: count / unit for callee, count in profile[name].targets.items()} == TARGETS[name]
    assert {name: profile[name].head / unit for name in HEADS} == HEADS


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fno-plt",
        "-fcf-protection -Wl,-z,ibtplt",
        "-mretpoline -fuse-ld=lld -Wl,-z,retpolineplt",
        "-mretpoline -fuse-ld=lld -Wl,-z,retpolineplt,-z,now",
    ],
    ids=["lazy", "no-plt", "ibt", "retpoline", "retpoline-now"],
)
def test_calls_through_a_plt_keep_their_targets(tmp_path, flags):
    chosen = {} if "retpoline" in flags else {"choice": 40}
    library = build(tmp_path / "libstubs.so", f"{CLANG} {LIBRARY} {flags} {'-DWITH_IFUNC' * len(chosen)}", STUBS)
    program = build(tmp_path / "app", f"{CLANG} -DONLY_MAIN {flags}", "-O0", STUBS, library)
    profile = clang_profile(traced(program), program, library)
    assert_calls(profile, TARGETS | {"main": {"play": 40}, "play": TARGETS["play"] | chosen})


def test_gcc_takes_no_call_through_the_got_for_an_indirect_one(tmp_path):
    library = build(tmp_path / "libstubs.so", f"gcc -g {LIBRARY} -DWITH_IFUNC -fno-plt", STUBS)
    profile = gcc_profile(traced(build(tmp_path / "app", "gcc -DONLY_MAIN", STUBS, library)), library)
    assert profile["play"].targets == {} and set(profile["mostly_red"].targets) == {"red", "blue"}


@pytest.mark.parametrize(("form", "offset"), [("-gdwarf-4", "0x7fffff00"), ("-gdwarf-5", "{label}+2")])
def test_a_damaged_linkage_name_comes_from_the_symbol_table(tmp_path, form, offset):
    text = run(*CLANG.split(), "-O2", form, "-xc++", "-S", STUBS, "-o", "-").stdout
    label = re.search(r'^(\.Linfo_string\d+):\n.*"_Z3redv"', text, re.M)[1]
    (tmp_path / "app.s").write_text(re.sub(rf"\.long\s+{label}\b", ".long " + offset.format(label=label), text))
    result = convert(traced(build(tmp_path / "app", "clang-19", tmp_path / "app.s")))
    profile = parse_text(result.stdout)
    assert profile["_Z3redv"].head == 38 and profile["_Z10mostly_redj"].targets == {"_Z3redv": 30, "_Z4bluev": 10}
    assert "1 damaged function name" in result.stderr and "taken from the symbol table: 1" in result.stderr


def test_a_damaged_name_of_inlined_code_is_reported(tmp_path):
    text = run(*CLANG.split(), "-O2", "-xc++", "-S", TWINS[1], "-o", "-").stdout
    label = re.search(r'^(\.Linfo_string\d+):\n.*"_ZL14step_of_seldomj"', text, re.M)[1]
    (tmp_path / "far.s").write_text(re.sub(rf"\.long\s+{label}\b", ".long 0x7fffff00", text))
    result = convert(traced(build(tmp_path / "app", CLANG, tmp_path / "far.s", "-xc++", TWINS[0])))
    assert "step_of_often" in result.stdout and "step_of_seldom" not in result.stdout
    assert "and so left out: 1" in result.stderr
