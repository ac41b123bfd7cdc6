"""Wherever the debug info is kept and whatever its form, the profile is the plain build's."""

import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

import oracle
import pytest
from support import HOTFEED, PROGRAMS, TOOLS, hotfeed, other_warnings, run

pytestmark = oracle.needs_tracer

SOURCES = [PROGRAMS / "source_map" / "main.c", PROGRAMS / "source_map" / "other.c"]
COMPILERS = {"clang": ["clang-19", "-fdebug-info-for-profiling"], "gcc": ["gcc", "-gno-record-gcc-switches"]}
# With one build ID for all forms of the same code, one recording serves them all.
SAME_ID = "-Wl,--build-id=0x" + "5a" * 20


def build(folder, compiler, flags="", last_flags=None, link=SAME_ID):
    folder.mkdir(exist_ok=True)
    for source, own in zip(SOURCES, (flags, last_flags or flags)):
        run(*COMPILERS[compiler], "-O2", "-g", *own.split(), "-c", source, cwd=folder)
    run(*COMPILERS[compiler], "-O2", "-g", "main.o", "other.o", *link.split(), "-o", "app", cwd=folder)
    return folder / "app"


def convert(data, *options, **keywords):
    return hotfeed("convert", "--format=text", "-o", "-", *options, data, **keywords)


def frames(binary, addresses):
    """Lines, files and inline frames, of code that did not run as well."""
    result = run(TOOLS / "dump_binary", "source", binary, 2, input=addresses)
    assert result.stderr == ""
    return result.stdout


class Plain:
    """A plain build and its recording. The file that ran is gone, and its copy is `binary`."""

    def __init__(self, folder, compiler, link=SAME_ID):
        self.ran = build(folder / "ran", compiler, link=link)
        self.data = oracle.trace(folder / "perf.data", self.ran)
        self.profile = convert(self.data).stdout
        assert "other_work" in self.profile and re.search(r"^  +\d", self.profile, re.M)
        self.binary = self.ran.rename(folder / "plain")
        listing = run(TOOLS / "dump_binary", "instructions", self.binary).stdout
        self.addresses = "".join(line.split()[0] + "\n" for line in listing.splitlines())
        self.frames = frames(self.binary, self.addresses)

    def copy(self, folder):
        folder.mkdir(exist_ok=True)
        return shutil.copy(self.binary, folder / "app")

    def check(self, binary, *options, **keywords):
        result = convert(self.data, *(["--binary", binary] if binary else []), *options, **keywords)
        assert result.stdout == self.profile
        assert not other_warnings(result) or "without a build ID" in result.stderr
        return result.stderr

    def check_all_code(self, binary):
        self.check(binary)
        assert frames(binary, self.addresses) == self.frames

    def failure(self, binary, *options, **keywords):
        return convert(self.data, *(["--binary", binary] if binary else []), *options, status=1, **keywords).stderr


@pytest.fixture(scope="module")
def plains(tmp_path_factory):
    made = {}

    def make(compiler, link=SAME_ID):
        if (compiler, link) not in made:
            made[compiler, link] = Plain(tmp_path_factory.mktemp(compiler), compiler, link)
        return made[compiler, link]

    return make


@pytest.fixture
def plain(plains):
    yield plains("gcc")
    plains("gcc").ran.unlink(missing_ok=True)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    "first, last",
    [("-gdwarf-4", "-gdwarf-5"), ("-gdwarf64", "-gdwarf-4 -gdwarf64"), ("-gsplit-dwarf -gdwarf-4", "-gsplit-dwarf")],
)
def test_forms_mix_in_one_file(plains, tmp_path, compiler, first, last):
    plains(compiler).check_all_code(build(tmp_path, compiler, first, last))


def test_old_versions_mix_with_new(plains, tmp_path):
    plains("gcc").check_all_code(build(tmp_path / "a", "gcc", "-gdwarf-2", "-gdwarf-5"))
    plains("gcc").check_all_code(build(tmp_path / "b", "gcc", "-gdwarf-5", "-gdwarf-3"))
    # clang writes no discriminators before DWARF 4, so that profile is another.
    binary = build(tmp_path / "c", "clang", "-gdwarf-2", "-gdwarf-3")
    data = plains("clang").data
    assert convert(data, "--binary", binary).stdout == oracle.profgen(tmp_path / "llvm", binary, data).read_text()


@pytest.mark.parametrize("kind", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(plain, tmp_path, kind):
    binary = plain.copy(tmp_path)
    run("objcopy", f"--compress-debug-sections={kind}", binary)
    assert re.search(r"\.zdebug_info|\.debug_info .* C ", run("readelf", "-SW", binary).stdout)
    plain.check_all_code(binary)


def test_a_false_decompressed_size_is_refused(plain, tmp_path):
    binary = plain.copy(tmp_path)
    run("objcopy", "--compress-debug-sections=zstd", binary)
    offset = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", run("readelf", "-SW", binary).stdout)[1], 16)
    with open(binary, "r+b") as file:
        file.seek(offset + 8)
        file.write((4 << 30).to_bytes(8, "little"))
    assert "its size is more than its bytes can hold" in plain.failure(binary)


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("clang", "-gdwarf-5", "llvm-dwp-19"),
        ("clang", "-gdwarf-4", "llvm-dwp-19"),
        ("clang", "-gdwarf-4 -fsplit-dwarf-inlining", "dwp"),
        ("clang", "-gdwarf-5 -gdwarf64 -gz=zstd", None),
        ("gcc", "-gdwarf-4", "dwp"),
        ("gcc", "-gdwarf-5", None),  # llvm-dwp-19 hangs on these files
        ("gcc", "-gdwarf-5 -fdebug-types-section -gz", None),
    ],
)
def test_split_units(plains, tmp_path, compiler, flags, packer):
    plain = plains(compiler)
    binary = build(tmp_path / "built", compiler, f"-gsplit-dwarf {flags}")
    plain.check_all_code(binary)
    moved = (tmp_path / "built").rename(tmp_path / "moved")
    plain.check(moved / "app")
    if packer:
        run(packer, "main.dwo", "other.dwo", "-o", "app.dwp", cwd=moved, timeout=20)
        for name in ("main.dwo", "other.dwo"):
            (moved / name).unlink()
        plain.check_all_code(moved / "app")
        plain.check(shutil.move(moved / "app", tmp_path), "--debug-dir", moved)


def test_split_units_in_object_files(plains, tmp_path):
    binary = build(tmp_path, "clang", "-gsplit-dwarf=single")
    assert not list(tmp_path.glob("*.dwo"))
    plains("clang").check_all_code(binary)


def test_missing_and_stale_split_units_are_reported(plain, tmp_path):
    binary = build(tmp_path, "gcc", "-gsplit-dwarf -gdwarf-4")
    (tmp_path / "other.dwo").unlink()
    result = convert(plain.data, "--binary", binary)
    assert "other.dwo is missing" in result.stderr and "app.dwp, beside the binary" in result.stderr
    assert re.search(r"without debug info:.* other_work", result.stderr)
    assert not re.search("^other_work", result.stdout, re.M)
    shutil.copy(tmp_path / "main.dwo", tmp_path / "other.dwo")
    run("dwp", "main.dwo", "-o", "app.dwp", cwd=tmp_path)
    said = convert(plain.data, "--binary", binary).stderr
    assert "other.dwo is from another build" in said and "app.dwp lacks it" in said
    for name in ("app.dwp", "main.dwo"):
        (tmp_path / name).write_text("not ELF")
    said = plain.failure(binary)
    assert "app.dwp: it is no ELF file" in said and "would be empty" in said


@pytest.mark.parametrize("link", [SAME_ID, "-Wl,--build-id=none"])
def test_debug_link(plains, tmp_path, link):
    plain = plains("gcc", link)
    binary = plain.copy(tmp_path / "bin")
    debug = oracle.split_off_debug_file(binary, tmp_path / "bin" / "app.dbg")
    plain.check_all_code(binary)
    listings = [run(TOOLS / "dump_binary", "instructions", each).stdout for each in (binary, plain.binary)]
    assert listings[0] == listings[1], "the symbols come from the debug file"
    (tmp_path / "alias").symlink_to(binary)
    plain.check(tmp_path / "alias")
    root = tmp_path / "debug"
    for place in (binary.parent / ".debug", root / binary.parent.relative_to("/"), root):
        place.mkdir(parents=True, exist_ok=True)
        debug = debug.rename(place / debug.name)
        plain.check(binary, "--debug-dir", tmp_path / "none", "--debug-dir", root)
    assert "app.dbg" in plain.failure(binary) and "--debug-dir" in plain.failure(binary)

    other = build(tmp_path / "other", "gcc", "-O1", link=link.replace("5a", "6b"))
    oracle.split_off_debug_file(other, binary.parent / "app.dbg")
    assert "app.dbg is from another build" in plain.failure(binary)
    plain.check(binary, "--debug-dir", root)


def test_build_id_tree(plain, tmp_path):
    binary, root = plain.copy(plain.ran.parent), tmp_path / "usr" / "lib" / "debug"
    oracle.split_off_debug_file(binary, oracle.build_id_path(root, binary), link=False)
    assert "has no debug info" in plain.failure(None)
    plain.check(None, "--debug-dir", root)
    plain.check(None, "--symfs", tmp_path)
    binary.rename(oracle.build_id_path(root, binary, suffix=""))
    plain.check(None, "--debug-dir", root)


def test_naming_only_the_debug_file(plain, tmp_path):
    debug = oracle.split_off_debug_file(plain.copy(plain.ran.parent), tmp_path / "app.debug", link=False)
    plain.check(debug)
    plain.ran.unlink()
    said = plain.failure(debug)
    assert "holds no code" in said and f"{plain.ran}, which is gone" in said


@pytest.mark.parametrize("options", ["", "-m shared.dwz", "-5 -m shared.dwz"])
def test_dwz(plain, tmp_path, options):
    binary = plain.copy(tmp_path)
    shutil.copy(binary, tmp_path / "twin")
    run("dwz", *options.split(), "app", "twin", cwd=tmp_path)
    assert binary.read_bytes() != plain.binary.read_bytes()
    plain.check_all_code(binary)
    if not options:
        return
    run("objcopy", "--compress-debug-sections=zstd", tmp_path / "shared.dwz")
    oracle.split_off_debug_file(binary, tmp_path / "app.debug")
    plain.check(binary)
    (tmp_path / "debug").mkdir()
    shutil.move(tmp_path / "shared.dwz", tmp_path / "debug")
    assert "shared.dwz, which is missing" in plain.failure(binary)
    shutil.copy(plain.binary, tmp_path / "shared.dwz")
    assert "from another build" in plain.failure(binary)
    plain.check(binary, "--debug-dir", tmp_path / "debug")


@pytest.mark.parametrize("compiler, flag", [("gcc", "-flto"), ("clang", "-flto=full"), ("clang", "-flto=thin")])
def test_link_time_optimization(tmp_path, compiler, flag):
    link = f"{SAME_ID} {flag}" + (" -fuse-ld=lld-19" if compiler == "clang" else "")
    binary = build(tmp_path / "whole", compiler, flag, link=link)
    data = oracle.trace(tmp_path / "perf.data", binary)
    profile = convert(data).stdout
    if compiler == "gcc":  # it folds the twins, whose counts llvm-profgen gives to one
        assert " twin_one:1 twin_two:1\n" in profile
        profile = convert(data, "--raw-counts").stdout
    assert profile == oracle.profgen(tmp_path / "llvm", binary, data).read_text()
    if compiler == "clang":  # gcc splits no debug info at link time
        split = build(tmp_path / "split", compiler, f"{flag} -gsplit-dwarf", link=f"{link} -gsplit-dwarf")
        assert list(split.parent.rglob("*.dwo"))
        assert convert(data, "--binary", split).stdout == profile


@pytest.fixture
def server(plain, tmp_path):
    """The environment for a debuginfod that has the stripped plain build and its debug file."""
    oracle.split_off_debug_file(plain.copy(tmp_path / "served"), tmp_path / "served" / "app.debug", link=False)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    command = ["debuginfod", "-F", "-p", str(port), "-d", ":memory:", "-c1", "-C2", tmp_path / "served"]
    # This version has no option for its address, so a preloaded bind() keeps it on loopback.
    run("gcc", "-shared", "-fPIC", PROGRAMS / "bind_loopback.c", "-o", tmp_path / "loopback.so")
    confined = {**environment, "LD_PRELOAD": str(tmp_path / "loopback.so"), "DEBUGINFOD_CACHE_PATH": str(tmp_path / "own")}
    with subprocess.Popen(command, env=confined, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_served(process, f"{url}/buildid/{'5a' * 20}")
            yield {**environment, "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        finally:
            process.kill()


def wait_until_served(process, url):
    opener, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 120
    for kind in ("debuginfo", "executable"):
        while True:
            try:
                opener.open(f"{url}/{kind}").close()
                break
            except OSError:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)


def test_debuginfod(plain, tmp_path, server):
    stripped = tmp_path / "served" / "app"
    assert "has no debug info" in plain.failure(stripped, env={**server, "DEBUGINFOD_URLS": ""})
    assert not (tmp_path / "cache").exists()
    plain.check(stripped, env=server)
    plain.check(None, env=server)
    plain.check(tmp_path / "served" / "app.debug", env=server)
    # The check before the run lets the command start, and then its status is passed on.
    failing = ["profile", "--source=timer", "--binary", stripped, "-o", tmp_path / "out", "--", "sh", "-c", "exit 7"]
    run(HOTFEED, *failing, env=server, status=7)
    assert "has no debug info" in run(HOTFEED, *failing, status=125).stderr
    unknown = build(tmp_path / "unknown", "gcc", "-g0", link="-Wl,--build-id")
    assert "no server in DEBUGINFOD_URLS has the debug file" in plain.failure(unknown, env=server)
    assert "debuginfod" not in run("readelf", "-d", HOTFEED).stdout


def test_hot_code_without_debug_info_is_named(tmp_path):
    library = oracle.build(tmp_path / "libfold.so", "library.c", "-DLIBRARY", "-shared", "-fPIC")
    program = oracle.build(tmp_path / "app", "library.c", library)
    data = oracle.trace(tmp_path / "perf.data", program)
    whole = convert(data).stderr
    run("strip", "--strip-debug", library)
    said = convert(data).stderr
    gap = re.search(r"dropped: .* without debug info: (.*)", said)[1]
    shares = dict(re.findall(r"(\w+) in libfold.so \(([\d.]+)%\)", gap))
    assert set(shares) == {"library_fold", "library_mix"}
    before, after = (float(re.search(r"mapped: +([\d.]+)%", text)[1]) for text in (whole, said))
    assert sum(map(float, shares.values())) == pytest.approx(before - after, abs=0.21)
    run("strip", "--strip-debug", program)
    for options in ([], ["--binary", program]):
        assert re.search(r"hottest: .*program_step in app \([\d.]+%\)", convert(data, *options, status=1).stderr)


def test_line_tables_alone_name_the_missing_flag(plains, tmp_path):
    plain = plains("clang")
    binary = build(tmp_path / "a", "clang", "-gline-tables-only -fno-debug-info-for-profiling")
    assert "Add -fdebug-info-for-profiling" in convert(plain.data, "--binary", binary, status=None).stderr
    assert not other_warnings(convert(plain.data, "--binary", build(tmp_path / "b", "clang", "-gline-tables-only")))
