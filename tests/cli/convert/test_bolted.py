"""A recording of what BOLT wrote gives the profiles of its original, or is refused."""

import re
import shutil
from collections import Counter
from types import SimpleNamespace

import oracle
import pytest
import replay
from support import PROGRAMS, convert, hotfeed, hotfeed_json, refuse, run

pytestmark = oracle.needs_tracer

PERF2BOLT = "/usr/lib/llvm-19/bin/perf2bolt"
LAYOUT = ["-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold"]
OTHER = PROGRAMS / "post_link" / "other.c"
RELOCATIONS = "-Wl,--emit-relocs"
# perf2bolt 19 reads nothing from a rewritten PIE.
NAMESAKES = ["post_link/main.c", OTHER, RELOCATIONS, "-no-pie", "-fbasic-block-address-map"]


def trace(binary):
    """One stack holds the whole run, so two layouts of it give equal counts."""
    data = oracle.trace(binary.with_name(f"{binary.name}.data"), binary, 40, depth=2000)
    assert hotfeed_json("inspect", data)["samples"] == 1
    return data


def written(form, output, *arguments):
    hotfeed("convert", "--format", form, "-o", output, *arguments)
    return output.read_bytes()


def rewrite(original, output, *options):
    run("llvm-bolt-19", original, "-o", output, "-data", original.with_name("first.fdata"), *LAYOUT, *options)
    return output


def deploy(folder, build, *options):
    original = oracle.build(folder / "app", *build)
    before = trace(original)
    written("bolt", folder / "first.fdata", before)
    rewritten = rewrite(original, folder / "app.bolt", "-enable-bat", *options)
    return SimpleNamespace(original=original, before=before, rewritten=rewritten, after=trace(rewritten))


@pytest.fixture(scope="module", name="app")
def app_fixture(tmp_path_factory):
    """Its two static functions of one name have changed places."""
    folder = tmp_path_factory.mktemp("bolted")
    (folder / "order").write_text("helper/2\nmisjudged\nhelper/1\n")
    app = deploy(folder, NAMESAKES, "-update-debug-sections", f"-function-order={folder}/order")
    assert "misjudged.cold.0" in replay.symbols(app.rewritten)
    return app


@pytest.fixture(name="alone")
def alone_fixture(app):
    """As in production, the original is nowhere to be found."""
    hidden = app.original.rename(app.original.with_name("hidden"))
    yield hidden
    hidden.rename(app.original)


def edges(original, profile):
    """The counts that BOLT gives the edges of its own flow graphs."""
    result = run("llvm-bolt-19", original, "-o", "/dev/null", "-data", profile, "-print-cfg", "-report-stale")
    assert "invalid (possibly stale)" not in result.stdout + result.stderr
    counts = Counter()
    for function in result.stdout.split('Binary Function "')[1:]:
        for number, count in enumerate(re.findall(r"mispreds: \d+, count: (\d+)", function)):
            counts[function.split('"')[0], number] = int(count)
    return +counts


@pytest.mark.parametrize("form", ["text", "gcc", "bolt", "propeller"])
def test_every_format_is_that_of_the_original(app, form, tmp_path):
    assert written(form, tmp_path / "after", app.after) == written(form, tmp_path / "before", app.before)


@pytest.mark.parametrize(
    "build",
    [["post_link/main.c", OTHER, RELOCATIONS], ["post_link/main.c", OTHER, "-fpseudo-probe-for-profiling", "-Wl,--build-id=none"]],
    ids=["pie", "probes-in-place-without-id"],
)
def test_the_original_supplies_the_debug_info_that_bolt_strips(build, tmp_path):
    app = deploy(tmp_path, build)
    expected = convert(app.before).stdout
    assert convert(app.after).stdout == expected
    moved = app.original.rename(tmp_path / "moved")
    assert "Pass the file that BOLT read with --binary" in refuse(tmp_path, app.after)
    assert convert("--binary", moved, app.after).stdout == expected
    shipped = app.rewritten.rename(tmp_path / "shipped")
    assert "--binary" in refuse(tmp_path, "--binary", moved, app.after)
    assert convert("--binary", moved, "--binary", shipped, app.after).stdout == expected


def test_folded_functions_get_their_own_counts(tmp_path):
    (tmp_path / "twins.c").write_text("""
        volatile int sink;
        #define TWIN(n) __attribute__((noinline)) static int inner##n(int x) { if (x & 1) sink = x; return x + 1; } \\
                        __attribute__((noinline)) int outer##n(int x) { return inner##n(x) * 3; }
        TWIN(1)
        TWIN(2)
        TWIN(3)
        int main(void) { for (int i = 0; i < 10; i++) sink = outer2(i) + outer3(i) + outer3(i + 1) + outer3(i + 2); }
        """)
    app = deploy(tmp_path, [tmp_path / "twins.c", RELOCATIONS], "-icf", "-lite=0", "-update-debug-sections")
    assert len({address for name, (address, _) in replay.symbols(app.rewritten).items() if "inner" in name}) == 1
    assert convert(app.after).stdout == convert(app.before).stdout
    app.original.unlink()
    assert "that -icf folded" in refuse(tmp_path, app.after)


def test_calls_that_bolt_inlined_are_not_called_cold(app, tmp_path):
    data = trace(rewrite(app.original, tmp_path / "app.bolt", "-enable-bat", "--inline-all", "-icp=none"))
    assert "with -inline-all" in refuse(tmp_path, data)
    assert "with -inline-all" in hotfeed("convert", "--format=bolt", "-o", tmp_path / "fdata", data).stderr


def test_the_original_is_named_and_the_hint_names_it(app, alone, tmp_path):
    result = hotfeed("convert", "--format=bolt", "--binary", alone, "-o", tmp_path / "out", app.after)
    assert (tmp_path / "out").read_text() == alone.with_name("first.fdata").read_text()
    assert re.search(rf"next: +llvm-bolt {alone} .* -enable-bat", result.stderr)


def test_the_map_alone_gives_bolt_its_counts(app, alone, tmp_path):
    result = hotfeed("convert", "--format=bolt", "-o", tmp_path / "ours", app.after)
    assert "next:    llvm-bolt ORIGINAL " in result.stderr
    ours = edges(alone, tmp_path / "ours")
    assert ours == edges(alone, alone.with_name("first.fdata")) and len(ours) > 15
    run(PERF2BOLT, "-p", app.after, "-o", tmp_path / "reference", app.rewritten)
    reference = edges(alone, tmp_path / "reference")
    assert (ours & reference).total() >= 0.98 * reference.total() > 400


def test_updated_debug_info_serves_compilers_but_not_propeller(app, alone, tmp_path):
    ours = set(convert(app.after).stdout.splitlines())
    lines = [line for line in convert("--binary", alone, app.before).stdout.splitlines() if line.startswith(" ")]
    # One line of misjudged() had only a jump, which is gone.
    assert [line for line in lines if line not in ours] in ([], [" 5: 40"]) and len(lines) > 30
    assert "Pass the file that BOLT read" in refuse(tmp_path, "--format=propeller", app.after)


def test_timer_samples_move_to_the_original_instruction(app, tmp_path):
    start = replay.symbols(app.rewritten)["misjudged.cold.0"][0]
    section = re.search(r"\.text\.cold +\w+ +(\w+) (\w+)", run("readelf", "-SW", app.rewritten).stdout)
    address, offset = int(section[1], 16), int(section[2], 16)
    mapping = {"pid": 7, "start": address, "length": 0x1000, "offset": offset, "path": app.rewritten}
    data = replay.recorded([], {**mapping, "build_id": replay.build_id(app.rewritten)}, branches=False)
    for _ in range(9):
        data.sample(7, start)
    data.write(tmp_path / "data")
    place = re.search(rb"\n1 misjudged (\w+) 9\n$", written("bolt", tmp_path / "out", tmp_path / "data"))[1]

    def operation(binary, at):
        return run("objdump", "-d", f"--start-address={at}", f"--stop-address={at + 16}", binary).stdout.split("\t")[2].split()[0]

    original = replay.symbols(app.original)["misjudged"][0] + int(place, 16)
    assert operation(app.original, original) == operation(app.rewritten, start) == "call"


@pytest.mark.parametrize("damage", ["removed", "cut", "zeroed"])
def test_a_missing_or_foreign_map_is_refused(app, damage, tmp_path):
    copy, note = tmp_path / "copy", tmp_path / "note"
    run("llvm-objcopy-19", f"--dump-section=.note.bolt_bat={note}", app.rewritten, "/dev/null")
    whole, old = app.rewritten.read_bytes(), note.read_bytes()
    size = int.from_bytes(old[4:8], "little")
    if damage == "removed":
        copy.write_bytes(whole.replace(b".note.bolt_bat", b".note.removed_"))
    elif damage == "cut":
        copy.write_bytes(whole.replace(old, old[:4] + (size - 1).to_bytes(4, "little") + old[8:]))
    else:
        copy.write_bytes(whole.replace(old, old[:20] + bytes(len(old) - 20)))
    for form in ("extbinary", "bolt", "propeller"):
        message = refuse(tmp_path, "--format", form, "--binary", copy, app.after)
        assert ("-enable-bat" if damage == "removed" else "another layout than that of BOLT 19") in message


def test_views_show_the_code_that_ran_and_no_stale_lines(app, tmp_path):
    def lines(*arguments):
        functions = hotfeed_json("annotate", "--symbol", "other", *arguments)["functions"]
        return {each["line"] for each in functions[0]["instructions"] if each.get("line")}

    assert lines(app.after) == lines(app.before) != set()
    # Rewritten in place and without a build ID, it still has the checksum of the original's debug file.
    original = oracle.build(tmp_path / "app", "post_link/main.c", OTHER, "-Wl,--build-id=none")
    run("objcopy", "--only-keep-debug", original, tmp_path / "app.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path}/app.debug", original)
    shutil.copy(app.original.with_name("first.fdata"), tmp_path)
    assert lines(trace(rewrite(original, tmp_path / "app.bolt"))) == set()
