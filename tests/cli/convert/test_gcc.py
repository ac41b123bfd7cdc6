"""GCC's profiles, judged by what gcc-12 does with them."""

import json
import re
import struct
from types import SimpleNamespace

import pytest
from support import PROGRAMS, hotfeed, run

SOURCES = [PROGRAMS / "gcc_main.c", PROGRAMS / "gcc_other.c"]
ROUNDS = 60_000_000


def parse(path):
    """The file as {name: function}, by the published layout."""
    data, position = path.read_bytes(), 0

    def take(layout):
        nonlocal position
        values = struct.unpack_from("<" + layout, data, position)
        position += struct.calcsize("<" + layout)
        return values if len(values) > 1 else values[0]

    def string():
        return take(f"{take('I') * (4 if version == 1 else 1)}s").rstrip(b"\0").decode()

    def function(head):
        number, lines, calls = take("III")
        result = SimpleNamespace(name=names[number][0], file=names[number][1], head=head, lines={}, targets={}, calls={})
        for _ in range(lines):
            at, targets, count = take("IIQ")
            result.lines[divmod(at, 1 << 16)] = count
            result.targets |= {names[name][0]: count for _, name, count in (take("IQQ") for _ in range(targets))}
        for _ in range(calls):
            at, callee = take("I"), function(0)
            result.calls[at >> 16, callee.name] = callee
        return result

    magic, version, _ = take("III")
    assert magic == 0x67636461
    if version == 3:
        tag, *_, cutoffs = take("I6Q")
        assert tag == 0xa8000000
        take("IQQ" * cutoffs)
    assert take("II")[0] == 0xaa000000
    files = dict(enumerate(string() for _ in range(take("I")))) if version == 3 else {}
    names = [(string(), files.get(take("I")) if version == 3 else None) for _ in range(take("I"))]
    tag, _, count = take("III")
    assert tag == 0xac000000 and names[0][0] == ""
    functions = [function(take("QQ")[0] if version == 3 else take("Q")) for _ in range(count)]
    assert take("III") == (0xae000000, 0, 0)
    assert position == len(data) or take("IQ") == (0x48460000, len(data) - position)
    assert len({each.name for each in functions}) == count
    return version, {each.name: each for each in functions}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcc")
    run("gcc-12", "-O2", "-g", "-Wl,--build-id", *SOURCES, "-o", folder / "app")
    hotfeed("record", "--source", "software", "--overhead", "20", "-o", folder / "app.data", "--", folder / "app", ROUNDS)
    summary = hotfeed("convert", "--format", "gcc", "-o", folder / "app.afdo", folder / "app.data").stderr
    return SimpleNamespace(app=folder / "app", data=folder / "app.data", profile=folder / "app.afdo", summary=summary)


def convert(trained, folder, version):
    hotfeed("convert", "--format", "gcc", "--gcov-version", version, "-o", folder / "out.afdo", trained.data)
    return folder / "out.afdo"


def test_gcc_applies_the_counts(trained, tmp_path):
    run("gcc-12", "-O2", "-Werror", f"-fauto-profile={trained.profile}", "-fdump-tree-optimized-lineno", "-c", SOURCES[0],
        cwd=tmp_path)
    step = next(tmp_path.glob("*.optimized")).read_text().split(";; Function step ")[1].split(";; Function")[0]
    blocks = re.findall(r"\[count: (\d+)\]:(.*?)(?=<bb \d+> \[count|\Z)", step, re.S)
    source = SOURCES[0].read_text().splitlines()

    def count_at(comment):
        line = next(number for number, text in enumerate(source, 1) if comment in text)
        return next(int(count) for count, body in blocks if f"gcc_main.c:{line}:" in body)

    _, functions = parse(trained.profile)
    assert count_at("one in eight") == functions["step"].calls[4, "mix"].lines[3, 0] > 0
    assert count_at("one in eight") / functions["scaled"].head == pytest.approx(1 / 8, rel=0.2)


def test_the_version_and_the_next_step_follow_the_producer(trained):
    assert parse(trained.profile)[0] == 2
    assert "gcc-12 -O2 $(hotfeed flags --compiler gcc-12 --use" in trained.summary


def test_clones_lose_their_suffix_and_only_indirect_calls_have_targets(trained):
    assert "scaled.constprop" in run("nm", trained.app).stdout
    _, functions = parse(trained.profile)
    assert {name.split("@")[0] for name in functions} == {"main", "step", "mix", "scaled", "other"}
    assert set(functions["main"].targets) == {"other"}
    assert functions["main"].targets["other"] == pytest.approx(functions["scaled"].head, rel=0.1)
    assert not any(discriminator for function in functions.values() for _, discriminator in function.lines)


def test_an_inlined_function_is_also_counted_on_its_own(trained):
    _, functions = parse(trained.profile)
    inlined = functions["step"].calls[4, "mix"]
    assert functions["mix"].lines == inlined.lines
    assert functions["mix"].head == pytest.approx(functions["scaled"].head, rel=0.1)
    assert functions["step"].lines[4, 0] >= functions["mix"].head * 0.9


def corrected_and_raw(folder, *build):
    app, data = folder / "app", folder / "app.data"
    run(*build, "-O2", "-g", "-Wl,--build-id", "-o", app)
    hotfeed("record", "--source", "software", "--overhead", "20", "-o", data, "--", app, ROUNDS)
    hotfeed("convert", "--format", "gcc", "-o", folder / "corrected.afdo", data)
    hotfeed("convert", "--format", "gcc", "--raw-counts", "-o", folder / "raw.afdo", data)
    return parse(folder / "corrected.afdo")[1], parse(folder / "raw.afdo")[1]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return corrected_and_raw(tmp_path_factory.mktemp("shapes"), "gcc-12", PROGRAMS / "gcc_shapes.c")


def test_the_line_of_an_inlined_call_gets_the_count_of_the_call(shapes):
    corrected, raw = (functions["bare_call"] for functions in shapes)
    assert (2, 0) not in raw.lines
    assert corrected.lines[2, 0] == pytest.approx(corrected.head, rel=0.1)


def test_generated_lines_beside_an_inlined_helper_of_their_file_are_kept(shapes):
    action = shapes[0]["action"]
    assert (101, "reduce") in action.calls
    assert [action.lines.get((offset, 0)) for offset in (100, 102)] == pytest.approx([action.head] * 2, rel=0.1)


@pytest.mark.parametrize("options", [[], ["-flto"]])
def test_lambdas_are_not_summed_under_their_shared_name(tmp_path, options):
    corrected, _ = corrected_and_raw(tmp_path, "g++-12", *options, PROGRAMS / "gcc_lambdas.cpp")
    assert [name for _, name in corrected["main"].calls].count("operator()") == 2
    assert set(corrected) == {"main", "_Z5touchj"}


@pytest.mark.parametrize("command", ["merge", "diff"])
def test_raw_and_corrected_counts_do_not_mix_in_silence(trained, tmp_path, command):
    raw, output = tmp_path / "raw.afdo", ["-o", tmp_path / "sum.afdo"] if command == "merge" else []
    hotfeed("convert", "--format", "gcc", "--raw-counts", "-o", raw, trained.data)
    for pair in ((trained.profile, raw), (raw, trained.profile)):
        assert f"{raw} seems to hold raw counts" in hotfeed(command, *output, *pair).stderr
    for same in (raw, trained.profile):
        assert "raw counts" not in hotfeed(command, *output, same, same).stderr


def test_raw_counts_say_only_what_ran_where(trained, tmp_path):
    hotfeed("convert", "--format", "gcc", "--raw-counts", "-o", tmp_path / "raw.afdo", trained.data)
    _, raw = parse(tmp_path / "raw.afdo")
    assert {name.split("@")[0] for name in raw} == {"main", "step", "scaled", "other"}
    assert not {name for _, name in raw["main"].calls} & set(raw)
    for options, head in (["--raw-counts"], raw["scaled"].head), ([], parse(trained.profile)[1]["scaled"].head / 100):
        shown = json.loads(hotfeed("annotate", "--json", *options, "--symbol", "scaled", trained.data).stdout)
        assert head == pytest.approx(shown["functions"][0]["instructions"][0]["executions"], rel=0.01)


@pytest.mark.parametrize("options", [[], ["--raw-counts"]])
def test_diff_is_not_misled_by_the_corrections(trained, tmp_path, options):
    profile = tmp_path / "app.afdo"
    hotfeed("convert", "--format", "gcc", *options, "-o", profile, trained.data)
    report = json.loads(hotfeed("diff", "--json", profile, trained.data).stdout)
    assert report["similarity"] > 0.99
    assert 0.05 < report["a"]["samples"] / report["b"]["samples"] < 5


def test_inspect_and_diff_count_repeated_code_once(trained, tmp_path):
    _, functions = parse(trained.profile)
    assert (4, "mix") in functions["step"].calls and any(name in functions for _, name in functions["main"].calls)
    own = {name: sum(each.lines.values()) for name, each in functions.items()}
    report = json.loads(hotfeed("inspect", "--json", trained.profile).stdout)
    assert {each["name"]: each["samples"] for each in report["top_functions"]} == own
    assert report["samples"] == sum(own.values())
    (tmp_path / "other.txt").write_text("elsewhere:1000:1\n 1: 1000\n")
    moved = json.loads(hotfeed("diff", "--json", "--samples", "100000,100000", trained.profile, tmp_path / "other.txt").stdout)
    shares = {each["function"]: each["a"] for each in moved["functions"]}
    assert [shares["mix"], shares["main"]] == pytest.approx([own["mix"] / report["samples"], own["main"] / report["samples"]])


def test_gcc_inlines_the_hot_calls_of_a_function_past_its_own_limit(tmp_path):
    source, app, profile = PROGRAMS / "gcc_calls.c", tmp_path / "app", tmp_path / "app.afdo"

    def callers_of_stir(*options):
        assembly = run("gcc-12", "-O2", *options, "-S", "-o", "-", source).stdout
        bodies = re.findall(r"^(\w+):$(.*?)\.cfi_endproc", assembly, re.S | re.M)
        return {name for name, body in bodies if re.search(r"call\s+stir", body)}

    run("gcc-12", "-O2", "-g", "-Wl,--build-id", source, "-o", app)
    hotfeed("profile", "--source", "software", "--overhead", "20", "--format", "gcc", "-o", profile, "--", app, ROUNDS // 4)
    assert callers_of_stir() == {"often", "seldom", "never"}
    assert callers_of_stir(f"-fauto-profile={profile}") == {"never"}
    _, functions = parse(profile)
    often, seldom = (max(functions[name].calls[2, "stir"].lines.values()) for name in ("often", "seldom"))
    assert seldom / often == pytest.approx(1 / 4, rel=0.2)
    assert often + seldom == pytest.approx(max(functions["stir"].lines.values()), rel=0.1)


def test_code_from_another_file_in_a_function_is_not_cold_to_gcc(tmp_path):
    source, app, profile = PROGRAMS / "gcc_generated.c", tmp_path / "app", tmp_path / "app.afdo"
    run("gcc-12", "-O2", "-g", "-Wl,--build-id", source, "-o", app)
    hotfeed("profile", "--source", "software", "--overhead", "20", "--format", "gcc", "-o", profile, "--", app, ROUNDS)
    dump = tmp_path / "afdo.txt"
    run("gcc-12", "-O2", f"-fauto-profile={profile}", f"-fdump-ipa-afdo={dump}", "-c", source, "-o", tmp_path / "app.o")
    blocks = re.findall(r"<bb \d+> \[count: (\d+)\]:(.*?)\n\n", dump.read_text(), re.S)
    counts = [int(count) for count, code in blocks if re.search(r"action_\w+ =", code)]
    assert len(counts) == 4 and min(counts) > max(counts) / 2


def test_statics_of_one_name_are_never_summed(trained, tmp_path):
    assert "same name, as for step in gcc_other.c" in trained.summary
    _, functions = parse(convert(trained, tmp_path, 3))
    heads = {each.file: each.head for each in functions.values() if each.name.startswith("step.lto_priv.")}
    assert heads["gcc_other.c"] / heads["gcc_main.c"] == pytest.approx(1 / 2, rel=0.1)
    old = parse(trained.profile)[1]
    assert old["step@gcc_other"].head == heads["gcc_other.c"]
    assert (old.get("step") or old["step@gcc_main"]).head == heads["gcc_main.c"]


def test_version_1_differs_only_in_its_strings(trained, tmp_path):
    assert parse(convert(trained, tmp_path, 1)) == (1, parse(trained.profile)[1])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_inspect_reads_each_version(trained, tmp_path, version):
    report = json.loads(hotfeed("inspect", "--json", convert(trained, tmp_path, version)).stdout)
    assert (report["format"], report["gcov_version"]) == ("gcc", version)
    heads = {each["name"]: each["head_samples"] for each in report["top_functions"]}
    assert heads == {name: each.head for name, each in parse(tmp_path / "out.afdo")[1].items()}


def test_a_gcc_build_converted_for_clang_gets_a_note(trained, tmp_path):
    assert "add --format gcc" in hotfeed("convert", "-o", tmp_path / "app.prof", trained.data).stderr


def test_wrong_versions_and_damage_are_errors(trained, tmp_path):
    out, whole = tmp_path / "out", trained.profile.read_bytes()
    assert "needs --format gcc" in hotfeed("convert", "--gcov-version", 2, "-o", out, trained.data, status=2).stderr
    hotfeed("convert", "--format", "gcc", "--gcov-version", 4, "-o", out, trained.data, status=2)
    out.write_bytes(whole[:4] + struct.pack("<I", 9) + whole[8:])
    assert "version 9" in hotfeed("inspect", out, status=1).stderr
    for size in (10, 30, len(whole) // 2, len(whole) - 1):
        out.write_bytes(whole[:size])
        assert "GCC profile" in hotfeed("inspect", out, status=1).stderr
