"""Every compiler turns an exact profile of tests/programs/constructs into the true branch weights, or `check` says not."""

import functools
import json
import re
import shlex
from collections import Counter, defaultdict
from types import SimpleNamespace

import oracle
import pytest
from conda import conda_program
from support import PROGRAMS, hotfeed, hotfeed_json, run

pytestmark = oracle.needs_tracer

FOLDER = PROGRAMS / "constructs"
CONSTRUCTS = {"c": 18, "cpp": 28}  # and GNU C's nested function

# What a compiler cannot take, with the function that `check` must blame.
REFUSED = {
    ("gcc-12", "c"): dict.fromkeys(["two_regions", "first_region", "second_region"], "two_regions@"),
    ("gcc-12", "cpp"): {"inlined_lambda": "operator()", "inner_lambda": "operator()", "thunk": "_ZThn8_N4Both4turnEj"},
    ("gcc-16", "c"): {"cloned": "cloned.sse3", "cold_part": "cold_part"},
    ("gcc-16", "cpp"): {"cloned": "_Z6clonedj.sse3", "catch_block": "_Z10exceptionsv", "inlined_constructor": "_ZN7InlinedC2Ej"},
}
# A binary does not show when a constructor was inlined, so `check` does not vouch for this one.
DOUBTED = {("gcc-16", "cpp"): {"_ZN6LargerC2Ej"}}
# GCC 12 has one count for a line. It takes that count, and gives it to both arms.
UNSPLIT = {("gcc-12", "c"): {"one_line"}}


def arms_by_construct(counts):
    """From the counts of the arms "NAME" and "not NAME"."""
    return {name: (counts[name], counts[f"not {name}"]) for name in {arm.removeprefix("not ") for arm in counts} - {""}}


def weights_in_ir(ir):
    """For each construct, the weights of both arms in every copy of its branch that has any."""
    strings = dict(re.findall(r'^(@\.str[.\d]*) = .* c"(\w+)\\00"', ir, re.M))
    nodes = {node: (int(a), int(b)) for node, a, b in re.findall(r'^(!\d+) = !{!"branch_weights", i32 (\d+), i32 (\d+)}', ir, re.M)}
    weights = defaultdict(list)
    for body in re.findall(r"^define .*?^}", ir, re.M | re.S):
        arms = dict(re.findall(r"^([\w.]+):.*\n(?:.+\n)*?.*@yes\(.*?(@\.str[.\d]*)", body, re.M))
        for first, second, node in re.findall(r"br i1 \S+, label %([\w.]+), label %([\w.]+).*!prof (!\d+)", body):
            for label, step in (first, 1), (second, -1):
                if label in arms:
                    weights[strings[arms[label]]].append(nodes[node][::step])
    return weights


def weights_in_dump(dump):
    """The same from GCC's counts of blocks. It guesses those that it calls local, and those of unlikely functions."""
    weights = defaultdict(list)
    for function in dump.split(";; Function ")[1:]:
        if "(unlikely executed)" in function.partition("\n")[0]:
            continue
        counts = Counter()
        for count, block in re.findall(r"<bb \d+> \[count: (\d+)[^\n]*\n(.*?)\n\n", function, re.S):
            counts.update(dict.fromkeys(re.findall(r'\b(?:yes|no) \("([\w ]+)"\)', block), int(count)))
        for name, pair in arms_by_construct(counts).items():
            weights[name].append(pair)
    return weights


def shares_of_hot_copies(pairs):
    most = max(map(sum, pairs), default=0)
    return [yes / (yes + no) for yes, no in pairs if 8 * (yes + no) > most]


def blamed(report):
    """The functions that lose more than what runs once."""
    findings = [finding for value in report.values() if isinstance(value, list) for finding in value]
    return {finding["name"]: finding["reason"] for finding in findings if finding["share"] > 0.002}


def flags(build, *options):
    return shlex.split(hotfeed("flags", "--compiler", build.command[0], *options).stdout)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    runtime = tmp_path_factory.mktemp("runtime") / "runtime.o"
    run("gcc-12", "-O1", "-c", FOLDER / "runtime.c", "-o", runtime)

    @functools.cache
    def train(compiler, language):
        folder = tmp_path_factory.mktemp(f"{compiler}-{language}")
        driver = conda_program("gxx_impl_linux-64=16.2", "x86_64-conda-linux-gnu-gcc") if compiler == "gcc-16" else compiler
        standard = ["-std=c++20"] if language == "cpp" else []
        build = SimpleNamespace(
            folder=folder, profile=folder / "profile", program=folder / "program",
            command=[driver, "-O2", "-fopenmp", *standard, FOLDER / f"constructs.{language}"],
            link=lambda code, output: run("gcc-12", runtime, code, "-no-pie", "-lstdc++", "-Wl,-z,now", "-o", output))
        run(*build.command, *flags(build), "-c", "-o", folder / "training.o")
        build.link(folder / "training.o", build.program)
        arms = arms_by_construct(Counter(run(build.program, "print").stdout.splitlines()))
        build.truth = {name: yes / (yes + no) for name, (yes, no) in arms.items()}
        data = oracle.trace(folder / "perf.data", build.program)
        hotfeed("convert", "--format", "gcc" if "gcc" in compiler else "extbinary", "-o", build.profile, data)
        return build

    return train


def check_ir(build, *options):
    run(*build.command, *options, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", build.folder / "in.bc")
    return hotfeed_json("check", build.profile, "--ir", build.folder / "in.bc")


def check_commands(build, *options):
    words = [str(word) for word in (*build.command, *options, "-c")]
    entry = {"directory": str(build.folder), "file": str(build.command[-1]), "arguments": words}
    (build.folder / "compile_commands.json").write_text(json.dumps([entry]))
    return hotfeed_json("check", build.profile, "-p", build.folder)


def weights_from_clang(build, *options):
    return weights_in_ir(run(*build.command, *options, "-S", "-emit-llvm", "-o", "-").stdout)


@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize("compiler", ["clang-14", "clang-19", "clang-22", "gcc-12", "gcc-16"])
def test_what_check_calls_applied_has_its_true_weights(trained, compiler, language):
    build, cell = trained(compiler, language), (compiler, language)
    assert len(build.truth) == CONSTRUCTS[language] + ("gcc" in compiler and language == "c")
    use = flags(build, "--use", build.profile)
    reports = [hotfeed_json("check", build.profile, "--binary", build.program)]
    if "gcc" in compiler:
        run(*build.command, *use, f"-fdump-tree-optimized={build.folder / 'dump'}", "-c", "-o", build.folder / "release.o")
        weights = weights_in_dump((build.folder / "dump").read_text())
        build.link(build.folder / "release.o", build.folder / "release")
        release = hotfeed_json("check", build.profile, "--binary", build.folder / "release")
        assert [each["name"] for each in release["ignored"]] == [each["name"] for each in reports[0]["ignored"]]
    else:
        weights = weights_from_clang(build, *use)
        reports.append(check_commands(build, *use) if cell in {("clang-14", "c"), ("clang-19", "cpp")} else check_ir(build, *flags(build)))

    shares = {name: shares_of_hot_copies(weights[name]) for name in build.truth}
    wrong = {name: found for name, found in shares.items()
             if not found or found != pytest.approx([build.truth[name]] * len(found), abs=0.07)}
    refused, unsplit = REFUSED.get(cell, {}), UNSPLIT.get(cell, set())
    assert set(wrong) == set(refused) | unsplit, wrong
    assert all(shares[name] == [0.5] for name in unsplit)
    assert language == "c" or len(shares["both_ways"]) >= 2
    for report in reports:
        assert set(blamed(report)) == set(refused.values()) | DOUBTED.get(cell, set()), blamed(report)
        assert (report["applied"] < 0.97) if refused else (report["applied"] == 1)


def test_a_constructor_is_found_in_a_build_that_does_not_inline_it(trained):
    build = trained("gcc-12", "cpp")
    run(*build.command, *flags(build), "-fno-inline", "-c", "-o", build.folder / "apart.o")
    build.link(build.folder / "apart.o", build.folder / "apart")
    assert b"_ZN6LargerC4Ej" in build.profile.read_bytes() and "_ZN6LargerC2Ej" in run("nm", build.folder / "apart").stdout
    assert "_ZN6LargerC4Ej" not in blamed(hotfeed_json("check", build.profile, "--binary", build.folder / "apart"))


def test_without_the_flags_clang_misses_what_it_makes_and_check_says_so(trained):
    build = trained("clang-19", "cpp")
    by_hand = ["-g", "-fdebug-info-for-profiling"]
    weights = weights_from_clang(build, *by_hand, f"-fprofile-sample-use={build.profile}")
    assert weights["file_local"]
    assert not any(weights[name] for name in ("parallel_loop", "versioned", "cloned", "coroutine", "local_coroutine"))

    reasons = blamed(report := check_commands(build, *by_hand))
    cut = {"_Z13parallel_loopv.omp_outlined", "_Z9versionedj.sse3", "_Z6clonedj.sse3.0"}
    assert set(reasons) == cut | {"_Z9coroutinev", "_ZL15local_coroutinev"}
    assert all(("hotfeed flags" if name in cut else "-mllvm") in reason for name, reason in reasons.items())
    assert report["ignored_samples"] == report["samples"] - report["applied_samples"]

    # A binary does not show the flags of the next build.
    by_binary = hotfeed_json("check", build.profile, "--binary", build.program)
    assert by_binary["needs_flags_samples"] == pytest.approx(report["ignored_samples"], rel=0.01)
    assert "Only with 'hotfeed flags --use'" in hotfeed("check", build.profile, "--binary", build.program).stdout


def test_a_coroutine_that_the_flags_do_not_foresee_is_not_applied(trained):
    build = SimpleNamespace(**vars(trained("clang-19", "cpp")))
    text = hotfeed("merge", "--format", "text", "-o", "-", build.profile).stdout
    build.profile = build.folder / "without_handles.txt"
    build.profile.write_text(re.search(r"^_Z9coroutinev:.*\n(?: .*\n)*", text, re.M)[0])
    assert not weights_from_clang(build, *flags(build, "--use", build.profile))["coroutine"]
    for report in hotfeed_json("check", build.profile, "--binary", build.program), check_ir(build, *flags(build)):
        assert report["applied"] == 0 and report["ignored"][0]["name"] == "_Z9coroutinev"
