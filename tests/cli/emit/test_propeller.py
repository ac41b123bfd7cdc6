"""--format propeller: each clang and its lld move blocks and functions as the two files ask."""

import re

import oracle
import pytest
import replay
from support import PROGRAMS, hotfeed, run

pytestmark = oracle.needs_tracer

SOURCES = [PROGRAMS / "post_link" / "main.c", PROGRAMS / "post_link" / "other.c"]
UNIQUE = "-funique-internal-linkage-names"
MAP = "-fbasic-block-address-map"


def build(output, version, *flags, sources=SOURCES):
    compiler = f"clang++-{version}" if sources[0].suffix == ".cpp" else f"clang-{version}"
    common = ["-O2", "-ffunction-sections", f"-fuse-ld=lld-{version}", "-Wl,--build-id"]
    run(compiler, *common, *flags, *sources, "-o", output)
    return output


def convert(output, *arguments, **options):
    return hotfeed("convert", "--format", "propeller", "-o", output, *arguments, **options)


def clusters(path):
    """Each function's first name, with its block ids."""
    found = re.findall(r"^(?:f |!)([^ /\n]+).*\n(?:c |!!)(.*)$", path.read_text(), re.M)
    return {name: [int(word) for word in ids.split()] for name, ids in found}


def relink(output, version, plan, *flags, **options):
    order = f"-Wl,--symbol-ordering-file={plan}.order"
    return build(output, version, f"-fbasic-block-sections=list={plan}", order, *flags, **options)


def mapped_ids(binary, version):
    """By function, the ids in its first part, as llvm-readobj reads them."""
    functions = run(f"llvm-readobj-{version}", "--bb-addr-map", binary).stdout.split("Function {")[1:]
    return {
        re.search(r"Name: (.*)", text)[1]: [int(i) for i in re.findall(r"ID: (\d+)", text.split("Base Address")[1])]
        for text in functions
    }


def calls_in(binary, symbol):
    return re.findall(r"call\w*\s+\w+ <(\w+)", run("llvm-objdump-19", f"--disassemble-symbols={symbol}", binary).stdout)


@pytest.fixture(scope="module", name="traced")
def traced_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("propeller")
    binary = build(folder / "app", 19, MAP, "-fno-pie", "-no-pie")
    return binary, oracle.trace(folder / "perf.data", binary)


@pytest.mark.parametrize("version", [14, 19, 22])
def test_relink_moves_blocks_and_functions(version, tmp_path):
    binary = build(tmp_path / "app", version, UNIQUE, MAP if version > 14 else "-fbasic-block-sections=labels")
    plan = tmp_path / "plan"
    convert(plan, oracle.trace(tmp_path / "perf.data", binary))
    assert plan.read_text().startswith("v1\n" if version > 14 else "!")
    asked = clusters(plan)
    assert "never_called" not in asked and all(ids[0] == 0 for ids in asked.values())

    new = relink(tmp_path / "new", version, plan, UNIQUE, *([MAP] if version > 14 else []))
    assert run(new, "5000").stdout == run(binary, "5000").stdout
    assert calls_in(binary, "misjudged") == ["never_called", calls_in(new, "misjudged")[0]]
    assert calls_in(new, "misjudged.cold") == ["never_called"]
    places = replay.symbols(new)
    order = [name for name in (tmp_path / "plan.order").read_text().split() if name in places]
    assert len(order) >= 6 and order == sorted(order, key=places.get)
    assert order.index("main") < order.index("other") < order.index("misjudged.cold")
    if version > 14:
        laid_out = mapped_ids(new, version)
        assert {name: laid_out[name] for name in asked} == asked


def test_exceptions_survive_the_split(tmp_path):
    options = {"sources": [PROGRAMS / "classes.cpp"]}
    binary = build(tmp_path / "app", 19, "-std=c++20", MAP, **options)
    convert(tmp_path / "plan", oracle.trace(tmp_path / "old.data", binary))
    new = relink(tmp_path / "new", 19, tmp_path / "plan", "-std=c++20", **options)
    assert run(new).stdout == run(binary).stdout
    assert "main.cold" in replay.symbols(new)


def test_compilers_own_profile_in_the_map_is_passed_over(traced, tmp_path):
    extra = ["-mllvm", "-pgo-analysis-map=func-entry-count,bb-freq,br-prob"]
    binary = build(tmp_path / "app", 19, MAP, "-fno-pie", "-no-pie", *extra)
    convert(tmp_path / "plain", traced[1])
    convert(tmp_path / "rich", oracle.trace(tmp_path / "perf.data", binary))
    assert clusters(tmp_path / "rich") == clusters(tmp_path / "plain") != {}


def test_shared_names_are_left_out(traced, tmp_path):
    result = convert(tmp_path / "plan", traced[1])
    assert "left out 3 functions" in result.stderr and "--unique-names" in result.stderr
    assert "helper" not in (tmp_path / "plan").read_text()
    assert run(relink(tmp_path / "new", 19, tmp_path / "plan")).stdout == run(traced[0]).stdout


def test_samples_split_nothing_off(traced, tmp_path):
    binary, _ = traced
    recording = replay.recorded([], replay.user_mapping(binary), branches=False)
    for name in ["main", "misjudged"] * 20:
        recording.sample(7, replay.symbols(binary)[name][0])
    recording.write(tmp_path / "timer.data")
    convert(tmp_path / "plan", "--symbol-order", tmp_path / "order", tmp_path / "timer.data")
    assert sorted((tmp_path / "order").read_text().split()) == ["main", "misjudged"]
    assert sorted(clusters(tmp_path / "plan")["misjudged"]) == sorted(mapped_ids(binary, 19)["misjudged"])


@pytest.mark.parametrize(
    "content, message",
    [
        (None, MAP),
        (b"\x09\x00", "version 9"),
        (b"\x02\x80", "features 0x80"),
        (b"\x02\x00" + bytes(8) + b"\x7f", "the block address map"),
    ],
)
def test_missing_or_bad_map(content, message, traced, tmp_path):
    (tmp_path / "map").write_bytes(content or b"")
    change = f"--update-section=.llvm_bb_addr_map={tmp_path / 'map'}" if content else "-R.llvm_bb_addr_map"
    run("llvm-objcopy-19", change, traced[0], tmp_path / "app")
    assert message in convert(tmp_path / "plan", "--binary", tmp_path / "app", traced[1], status=1).stderr
    assert list(tmp_path.glob("plan*")) == []
    if not content:
        options = ["--format=propeller", "--binary", tmp_path / "app", "-o", tmp_path / "plan"]
        early = hotfeed("profile", *options, "--", tmp_path / "app", status=125)
        assert MAP in early.stderr and early.stdout == ""


def test_wrong_outputs(traced, tmp_path):
    binary, data = traced
    assert "--symbol-order FILE" in convert("-", data, status=2).stderr
    assert "of its own" in convert("a", "--symbol-order", "./a", data, status=2, cwd=tmp_path).stderr
    assert "--format propeller" in hotfeed("convert", "-o", "-", "--symbol-order", "b", data, status=2).stderr
    for precious in (data, binary):
        before = precious.read_bytes()
        convert(tmp_path / "plan", "--symbol-order", precious, data, status=1)
        assert precious.read_bytes() == before
    assert list(tmp_path.iterdir()) == []
