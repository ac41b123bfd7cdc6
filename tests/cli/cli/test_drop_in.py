"""hotfeed under the names of llvm-profgen, create_llvm_prof and create_gcov, called as the compilers' manuals call them."""

import shutil
from pathlib import Path

import oracle
import pytest
from support import HOTFEED, PROGRAMS, hotfeed, run

pytestmark = oracle.needs_tracer

LINKS = Path(HOTFEED).parent / "drop-in"
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    binary = oracle.build(folder / "code", "control_flow.c", *FRAME_POINTERS)
    data = oracle.trace(folder / "perf.data", binary)
    oracle.trace(folder / "chains.data", binary, call_chains=True)
    oracle.perf_script(folder / "perf.script", data)
    oracle.profgen(folder / "reference", binary, data)
    return folder


@pytest.fixture
def here(recorded, tmp_path, monkeypatch):
    for file in recorded.iterdir():
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def call(line, **options):
    tool, *arguments = line.split()
    return run(LINKS / tool, *arguments, **options)


def converted(line):
    hotfeed("convert", "-o", "converted", *line.split())
    return Path("converted").read_bytes()


@pytest.mark.parametrize(
    ("line", "is_text"),
    [
        ("llvm-profgen --binary=./code --output=out --perfdata=perf.data", False),
        ("llvm-profgen --kernel --binary=code --perfdata=perf.data -o out", False),
        ("llvm-profgen -binary code -perfscript perf.script -format text -o=out", True),
        ("llvm-profgen --binary code --pd perf.data --format=binary --output out", False),
        ("llvm-profgen --binary code --ps=perf.script --format=text --use-md5 -o out", True),
        ("create_llvm_prof --binary=./code --out=out", True),
        ("create_llvm_prof --binary=code --profile=perf.data --format=extbinary --out=out", False),
        ("create_llvm_prof -binary code -gcov out --use_lbr=false -profiler perf --noprof_sym_list", True),
    ],
)
def test_lines_give_the_profile_of_llvm_profgen(here, line, is_text):
    call(line)
    assert (here / "out").read_bytes().startswith((here / "reference").read_bytes()[:8]) == is_text
    assert oracle.profdata_text("out") == (here / "reference").read_text()


def test_as_a_command_and_under_a_versioned_name(here):
    (here / "llvm-profgen-19").symlink_to(HOTFEED)
    for command in ([HOTFEED, "llvm-profgen"], ["./llvm-profgen-19"]):
        result = run(*command, "--binary=code", "--perfdata=perf.data", "--format=text", "-o", "-")
        assert result.stdout == (here / "reference").read_text()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--pd=perf.data --use-md5 --populate-profile-symbol-list", "--md5 --symbol-list perf.data"),
        ("--pd=chains.data", "--raw-counts --context chains.data"),
        ("--pd=chains.data --gen-cs-nested-profile=0", "--raw-counts --context --flat-contexts chains.data"),
        ("--pd=chains.data --ignore-stack-samples", "chains.data"),
    ],
)
def test_llvm_profgen_flags_become_options(here, flags, options):
    call(f"llvm-profgen --binary=code -o out {flags}")
    assert (here / "out").read_bytes() == converted(f"--binary code {options}")
    assert ((here / "out").read_bytes() == converted(f"--binary code {options.split()[-1]}")) == ("--" not in options)


def test_call_chains_in_text_choose_contexts(here):
    oracle.perf_script("chains.script", "chains.data")
    call("llvm-profgen --binary=code --perfscript=chains.script -o out")
    assert (here / "out").read_bytes() == converted("--binary code --raw-counts --context chains.script")


def test_llvm_profgen_takes_a_build_without_frame_pointers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oracle.trace("perf.data", oracle.build(tmp_path / "code", "contexts.c", "-fomit-frame-pointer"), 2, call_chains=True)
    text = call("llvm-profgen --binary=code --perfdata=perf.data --format=text --gen-cs-nested-profile=0 -o -").stdout
    assert "tree:" in text and " @ shared_leaf]" in text


def test_debug_binary(here):
    shutil.copy("code", "stripped")
    oracle.split_off_debug_file("stripped", "elsewhere/symbols", link=False)
    line = "llvm-profgen --binary=stripped --perfdata=perf.data --format=text -o -"
    assert "has no debug info" in call(line, status=1).stderr
    assert call(f"{line} --debug-binary=elsewhere/symbols").stdout == (here / "reference").read_text()
    assert "exactly one --binary" in hotfeed("convert", "--debug-file=code", "-o", "out", "perf.data", status=2).stderr


def test_several_recordings(here):
    (here / "list").write_text("perf.data\n\nchains.data\n")
    for inputs in ("@list", "perf.data;chains.data"):
        call(f"create_llvm_prof --binary=code --profile={inputs} --out=out")
        assert (here / "out").read_bytes() == converted("--binary code --format text perf.data chains.data")
    (here / "list").write_text("\n")
    assert "list lists no recording" in call("create_llvm_prof --profile=@list --out=out", status=1).stderr


def test_create_gcov(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oracle.trace("perf.data", oracle.build(tmp_path / "code", "control_flow.c", "-g", compiler="gcc-12"))
    call("create_gcov --binary=code")
    assert Path("fbdata.afdo").read_bytes() == converted("--binary code --format gcc perf.data")
    run("gcc-12", "-O2", "-Werror", "-fauto-profile", "-c", PROGRAMS / "control_flow.c")
    for flag, version in (("-gcov_version 1", 1), ("--gcov_version=0x3", 3)):
        call(f"create_gcov --binary=code --profile=perf.data --gcov=profile.afdo {flag}")
        assert Path("profile.afdo").read_bytes()[4] == version


def test_propeller_as_the_kernel_manual_asks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oracle.trace("perf.data", oracle.build(tmp_path / "code", "control_flow.c", "-fbasic-block-address-map"))
    Path("list").write_text("perf.data\n")
    call(
        "create_llvm_prof --binary=code --profile=@list --format=propeller --propeller_output_module_name"
        " --out=cc_profile.txt --propeller_symorder=ld_profile.txt"
    )
    assert Path("cc_profile.txt").read_bytes() == converted("--binary code --format propeller perf.data")
    assert "switch_table" in Path("ld_profile.txt").read_text().split()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("llvm-profgen --binary=code --pd=perf.data -o out --skip-symbolization", "--skip-symbolization is not supported"),
        ("llvm-profgen --binary=code --pd=perf.data -o out -pid=7", "-pid is not supported"),
        ("llvm-profgen --binary=code --pd=perf.data -o out --csspgo-preinliner=0", "--csspgo-preinliner=0 is not supported"),
        ("llvm-profgen --binary=code --pd=perf.data -o out --format=gcc", "--format=gcc is not supported"),
        ("llvm-profgen --binary=code --pd=perf.data -o out --use-md5=perhaps", "--use-md5 takes true or false"),
        ("llvm-profgen --binary=code --pd=perf.data --ps=perf.script -o out", "one of --perfdata and --perfscript"),
        ("llvm-profgen --binary=code -o out perf.data", "'perf.data' is no flag"),
        ("llvm-profgen --pd=perf.data -o out", "give --binary"),
        ("llvm-profgen --pd=perf.data -o out --binary", "--binary needs a value"),
        ("create_llvm_prof --binary=code", "give --out"),
        ("create_llvm_prof --binary=code --out=out --profiler=text", "--profiler=text is not supported"),
        ("create_llvm_prof --binary=code --out=out --ignore_build_id", "--ignore_build_id=true is not supported"),
        ("create_llvm_prof --binary=code --out=out --propeller_symorder=x", "needs --format=propeller"),
        ("create_gcov --binary=code --out=out", "--out is not supported"),
    ],
)
def test_wrong_usage_is_named(here, line, message):
    result = call(line, status=2)
    assert message in result.stderr
    assert f"hotfeed {line.split()[0]} --help" in result.stderr
    assert not (here / "out").exists()


@pytest.mark.parametrize("tool", ["llvm-profgen", "create_llvm_prof", "create_gcov"])
def test_help_and_version(tool):
    assert "--binary=VALUE" in call(f"{tool} -help").stdout
    assert hotfeed("help", tool).stdout == call(f"{tool} --help").stdout
    assert call(f"{tool} --version").stdout.startswith("hotfeed ")
    assert tool in hotfeed("--help").stdout
