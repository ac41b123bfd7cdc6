"""Several builds of an edited source as one profile, by pull, convert and merge.

Every run is single-stepped, and edits that make no code change no count. So the right sum of two such builds is what
llvm-profdata makes of the newer one's profile, taken twice."""

import json
import re
from types import SimpleNamespace

import counts_reader
import pytest
from oracle import build, needs_tracer, profdata_text, trace
from replay import recorded, traced_stacks, user_mapping
from stores import DirectoryStore, directory_store  # noqa: F401
from support import ROOT, build_id, hotfeed, run
from windows import HOUR, NOON, add_windows, answer, command

pytestmark = needs_tracer
FROZEN = ROOT / "tests" / "frozen" / "marks-1"
PROBES = ["-g", "-fpseudo-probe-for-profiling", "-fno-debug-info-for-profiling"]
SOURCE = """\
#define APART __attribute__((noinline))
volatile unsigned sink, rounds = 64;
APART void often(unsigned x) { sink = x * x; }
APART void seldom(unsigned x) { sink = x; }
static inline void mix(unsigned x)
{
    sink ^= x;
    /* in mix */
    if (x % 4 == 1)
        sink += x / 3;
    sink -= 7;
}
APART void step(unsigned i)
{
    /* in step */
    if (i % 16 == 0)
        seldom(i);
    else
        often(i + sink);
    /* later */
    mix(i);
    sink++;
}
APART int main(void)
{
    for (unsigned i = 0; i < rounds; i++)
        step(i);
    return 0;
}
void _start(void)
{
    __asm__ volatile("syscall" : : "a"(60), "D"(main()));
}
"""
COMMENTED = "\n" + SOURCE.replace("/* in step */", "/* Two\n more\n lines. */").replace("    /* in mix */\n", "")
COMMENTED = COMMENTED.replace("/* later */", "\n\n\n")
REWRITTEN = re.sub(r"(?s)/\* in step.*sink\+\+;", "while (sink % 8 != 3) { sink = sink + 1; }\n"
                   "  do { if (sink > 99999) return; } while (sink == i + 77777);\n\n sink = sink * i;", SOURCE)
GROWN = SOURCE.replace("/* later */", "/* later */\n    if (sink != 12345)\n        novel(i);").replace(
    "static inline", "APART void novel(unsigned x) { sink = x + 5; }\nstatic inline")


class Checkout:
    """Makes builds of app.c, an hour apart. The store `marked` has their marks, and `bare` has none."""

    def __init__(self, folder, *flags, compiler=None):
        self.folder, self.flags, self.compiler, self.days = folder, flags, compiler, 0
        self.marked, self.bare = DirectoryStore(folder / "marked"), DirectoryStore(folder / "bare")
        self.format = ["--format", "gcc"] if compiler else []

    def release(self, text, *flags, windows=1, start=None):
        self.days += 1
        place = self.folder / str(self.days)
        place.mkdir()
        (self.folder / "app.c").write_text(text)
        binary = build(place / "app", self.folder / "app.c", "-nostdlib", "-static", *self.flags, *flags, compiler=self.compiler)
        data = trace(place / "data", binary, depth=8)
        hotfeed("convert", *self.format, "-o", place / "profile", data, cwd=self.folder)
        command(self.marked, "add-binary", binary, cwd=self.folder)
        for store in self.marked, self.bare:
            add_windows(store, data, "--binary", binary, "--windows", windows, "--start", start or NOON + self.days * HOUR)
        return SimpleNamespace(binary=binary, data=data, profile=place / "profile", id=build_id(binary)[:12])

    def pull(self, store, *options, name="pulled"):
        output = self.folder / name
        report = hotfeed("pull", "--store", getattr(self, store).url, *self.format, *options, "-o", output, "search").stderr
        return output, report


def times(count, profile):
    return run("llvm-profdata-19", "merge", "--sample", "--text", f"--weighted-input={count},{profile}", "-o", "-").stdout


def counts_of(profile, name):
    """{location: count} of a function's own lines. Its total is under the name."""
    head, body = re.search(rf"^{name}:(\d+):.*\n((?: .*\n)*)", profdata_text(profile), re.M).groups()
    return {name: int(head), **{place: int(count) for place, count in re.findall(r"^ ([\d.]+): (\d+)", body, re.M)}}


def followed(profile, folder):
    flags = hotfeed("flags", "--compiler", "clang-19", "--use", profile, cwd=folder).stdout
    return re.search(r"-fprofile-sample-use=(\S+)", flags)[1]


@pytest.fixture(scope="module")
def commented(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("commented"))
    checkout.old, checkout.new = checkout.release(SOURCE, windows=3), checkout.release(COMMENTED)
    assert profdata_text(checkout.old.profile) != profdata_text(checkout.new.profile)
    return checkout


@pytest.mark.parametrize("store", ["marked", "bare"])
def test_counts_move_onto_the_newest_build(commented, store):
    output, report = commented.pull(store)
    assert profdata_text(output) == times(4, commented.new.profile) and "left out" not in report
    assert json.loads(hotfeed("inspect", "--json", output).stdout)["source_mark_count"] == 6


def test_convert_and_merge_align_too(commented, tmp_path):
    old, new = commented.old, commented.new
    hotfeed("convert", "--binary", old.binary, "--binary", new.binary, "-o", tmp_path / "converted", old.data, new.data)
    hotfeed("merge", "-o", tmp_path / "merged", new.profile, old.profile)
    assert profdata_text(tmp_path / "converted") == profdata_text(tmp_path / "merged") == times(2, new.profile)
    # The first wins, and its marks lead on to today's source.
    hotfeed("merge", "-o", tmp_path / "merged", old.profile, new.profile)
    assert profdata_text(tmp_path / "merged") == times(2, old.profile)
    assert profdata_text(followed(tmp_path / "merged", commented.folder)) == times(2, new.profile)
    hotfeed("merge", "--no-marks", "-o", tmp_path / "plain", new.profile)
    assert b"app.c" in new.profile.read_bytes() and b"app.c" not in (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("store", ["marked", "bare"])
def test_a_pulled_profile_follows_later_edits(commented, store, tmp_path):
    output, _ = commented.pull(store, "--until", f"@{NOON + 2 * HOUR}")
    assert profdata_text(output) == times(3, commented.old.profile)
    assert profdata_text(followed(output, commented.folder)) == times(3, commented.new.profile)


def test_merge_aligns_by_code_marks_and_keeps_them(commented, tmp_path):
    old, _ = commented.pull("bare", "--until", f"@{NOON + 2 * HOUR}", name="old")
    new, _ = commented.pull("bare", "--since", f"@{NOON + 2 * HOUR}", name="new")
    hotfeed("merge", "-o", tmp_path / "merged", old, new)
    assert profdata_text(tmp_path / "merged") == times(4, commented.old.profile)
    assert profdata_text(followed(tmp_path / "merged", commented.folder)) == times(4, commented.new.profile)


def test_merge_aligns_source_marks_with_code_marks(commented, tmp_path):
    pulled, _ = commented.pull("bare", "--until", f"@{NOON + 2 * HOUR}")
    old, new, merged = commented.old.profile, commented.new.profile, tmp_path / "merged"
    for inputs, lines in ((pulled, new), old), ((new, pulled), new), ((pulled, old), old), ((old, pulled), old):
        assert "left out" not in hotfeed("merge", "-o", merged, *inputs).stderr
        assert profdata_text(merged) == times(4, lines)
        assert profdata_text(followed(merged, commented.folder)) == times(4, new)


def test_unlike_marks_of_one_source_fit_however_it_was_optimized(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.release(SOURCE)
    pulled, _ = checkout.pull("bare")
    other = checkout.release(SOURCE, "-O0", "-fomit-frame-pointer").profile
    for inputs in (pulled, other), (other, pulled):
        assert "left out" not in hotfeed("merge", "-o", tmp_path / "merged", *inputs).stderr
        assert profdata_text(tmp_path / "merged") == run("llvm-profdata-19", "merge", "--sample", "--text", *inputs, "-o", "-").stdout


def test_merge_takes_one_builds_counts_where_unlike_marks_leave_a_doubt(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.release(SOURCE)
    pulled, _ = checkout.pull("bare")
    grown = checkout.release(SOURCE.replace("    sink++;", "    sink *= 3;\n    sink++;")).profile
    for first, second in (pulled, grown), (grown, pulled):
        report = hotfeed("merge", "-o", tmp_path / "merged", first, second).stderr
        assert "left out 1 function" in report and "step cannot be aligned" in report
        own, merged = counts_of(first, "step"), counts_of(tmp_path / "merged", "step")
        factor = merged["3"] / own["3"]
        assert {**merged, "step": 0} == pytest.approx({**{at: factor * count for at, count in own.items()}, "step": 0}, abs=1)


@pytest.mark.parametrize("store", ["marked", "bare"])
def test_a_pulled_profile_knows_its_program(commented, store, tmp_path):
    (tmp_path / "tool.c").write_text(re.sub(r"\b(sink|i|x|rounds)\b", r"other_\1", SOURCE))
    other = build(tmp_path / "tool", tmp_path / "tool.c", "-nostdlib", "-static")
    output, _ = commented.pull(store)
    foreign, own = (hotfeed("check", output, "--binary", binary, status=None) for binary in (other, commented.new.binary))
    assert "another program" in foreign.stdout + foreign.stderr and "another program" not in own.stdout + own.stderr


def test_gcc(tmp_path):
    checkout = Checkout(tmp_path, "-g", compiler="gcc-12")
    old, new = checkout.release(SOURCE), checkout.release(COMMENTED)

    def plain(*inputs):
        return hotfeed("merge", "--no-marks", "-o", "-", *inputs, text=False).stdout

    right = plain(new.profile, new.profile)
    assert right != plain(old.profile, old.profile)
    assert plain(new.profile, old.profile) == right
    for store in "marked", "bare":
        assert plain(checkout.pull(store)[0]) == right
    output, _ = checkout.pull("bare", "--until", f"@{NOON + 2 * HOUR}")
    hotfeed("flags", "--compiler", "gcc-12", "--use", output, cwd=tmp_path)
    assert plain(f"{output}.edited") == plain(new.profile)


def test_other_inlining_no_columns_and_a_debut_within_the_hour(tmp_path):
    checkout = Checkout(tmp_path, "-gno-column-info")
    old = checkout.release(SOURCE, "-fno-inline", windows=3, start=NOON)
    new = checkout.release(COMMENTED, start=NOON + 600)
    before, after, pulled = (counts_of(profile, "step") for profile in (old.profile, new.profile, checkout.pull("bare")[0]))
    for was, place in ("3", "5"), ("4", "6"), ("6", "8"), ("9", "14"):
        assert pulled[place] == 3 * before[was] + after[place]


def test_builds_of_one_compacted_hour_keep_their_order(commented, directory_store, tmp_path):
    """The old build is the hotter one, and comes back after the new. The last compaction adds to a pack."""
    store = directory_store

    def dates():
        output, manifest = tmp_path / "pulled", tmp_path / "manifest"
        hotfeed("pull", "--store", store.url, "--manifest", manifest, "-o", output, "search")
        listed = [(build["start"], build["end"]) for build in answer(store, "ls")["services"][0]["builds"]]
        return profdata_text(output), json.loads(manifest.read_text())["builds"], listed

    for release, minute, windows in (commented.old, 1, 3), (commented.new, 10, 1), (commented.old, 20, 2):
        add_windows(store, release.data, "--binary", release.binary, "--windows", windows, "--start", NOON + 60 * minute)
        before = dates()
        command(store, "compact")
        assert dates() == before and len(store.keys("packs/")) == 1 and not store.keys("windows/")
    assert len(json.loads(hotfeed("inspect", "--json", store.path / store.keys("packs/")[0]).stdout)["entries"]) == 1
    assert re.findall(r"(?m)^ +[\d.]+:", before[0]) == re.findall(r"(?m)^ +[\d.]+:", profdata_text(commented.new.profile))
    assert sorted(before[2]) == [("2023-11-15T12:01:00Z", "2023-11-15T12:22:00Z"), ("2023-11-15T12:10:00Z", "2023-11-15T12:11:00Z")]


def test_renamed_functions(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.release(SOURCE)
    new = checkout.release(COMMENTED.replace("step", "pace").replace("mix", "stir"))
    for store in "marked", "bare":
        assert profdata_text(checkout.pull(store)[0]) == times(2, new.profile)


def test_new_code_of_a_canary_is_as_hot_as_its_neighbours(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.release(SOURCE, windows=49)
    new = checkout.release(GROWN)
    for store in "marked", "bare":
        output, _ = checkout.pull(store)
        for function, line in ("step", "8"), ("step", "9"), ("novel", "0"):
            assert counts_of(output, function)[line] == pytest.approx(50 * counts_of(new.profile, function)[line], rel=0.05)


@pytest.mark.parametrize("flags", [[], PROBES], ids=["lines", "probes"])
def test_a_rewritten_function_takes_one_builds_counts_and_stays_hot(flags, tmp_path):
    checkout = Checkout(tmp_path, *flags)
    old, new = checkout.release(SOURCE, windows=50), checkout.release(REWRITTEN)
    own = counts_of(new.profile, "step")
    factor = 50 * counts_of(old.profile, "step")["step"] / own["step"]
    assert factor > 10
    for store in "marked", "bare":
        output, report = checkout.pull(store)
        assert counts_of(output, "step") == pytest.approx({place: factor * count for place, count in own.items()}, abs=1)
        assert f"build {old.id}: left out 1 function" in report and re.search(f"step .* in build {new.id}", report)
    report = hotfeed("merge", "-o", tmp_path / "merged", old.profile, new.profile).stderr
    assert counts_of(tmp_path / "merged", "step").keys() == counts_of(old.profile, "step").keys() and "left out 1" in report


def test_the_newest_builds_lines_count_where_it_has_no_samples(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.release(SOURCE)
    checkout.release(COMMENTED.replace("rounds = 64", "rounds = 1").replace("        step(i);", "        if (sink) step(i); else often(i);"))
    outputs = [checkout.pull(store, name=f"{store}.prof")[0] for store in ("marked", "bare")]
    right = counts_of(checkout.release(COMMENTED).profile, "step")
    assert [counts_of(output, "step") for output in outputs] == [right] * 2


TWIN = """\
extern volatile unsigned sink;
static __attribute__((noinline)) void often(unsigned x)
{
    /* in twin */
    if (x % 8 == 3)
        sink = x;
    sink *= 5;
}
void twin(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        often(i);
}
"""


@pytest.mark.parametrize("rounds", [[(64, 2), (2, 8)], [(0, 64), (8, 0)]], ids=str)
@pytest.mark.parametrize("twin_file", ["twin.c", "other/app.c"])
def test_static_namesakes_stay_apart_and_are_aligned(rounds, twin_file, tmp_path):
    """Each pair says how often a build runs the one in app.c, and the one in the twin's file."""
    (tmp_path / "other").mkdir()
    checkout = Checkout(tmp_path, tmp_path / twin_file)

    def release(text, twin, own, other):
        (tmp_path / twin_file).write_text(twin)
        text = text.replace("APART void often(unsigned x) {", "void twin(unsigned);\nstatic APART void often(unsigned x) {")
        text = text.replace("rounds = 64", f"rounds = {own}, others = {other}").replace("return 0;", "twin(others);\n    return 0;")
        return checkout.release(text)

    def namesakes(profile):
        return {name: counts_of(profile, name) for name in re.findall(r"^(often[^:]*):", profdata_text(profile), re.M)}

    edited = COMMENTED, TWIN.replace("/* in twin */", "\n\n")
    old, new = release(SOURCE, TWIN, *rounds[0]), release(*edited, *rounds[1])
    outputs = [checkout.pull(store, name=f"{store}.prof")[0] for store in ("marked", "bare")]
    hotfeed("merge", "-o", tmp_path / "merged", new.profile, old.profile)
    # What only the older profile has stays on its lines, until its marks lead on.
    outputs.append(followed(tmp_path / "merged", tmp_path))
    right = namesakes(release(*edited, *map(sum, zip(*rounds))).profile)
    assert len(right) == 2
    for output in outputs:
        assert namesakes(output) == right, output


def test_marks_that_come_later_stay_out_of_a_replay(commented, directory_store, tmp_path):
    for key in commented.bare.keys():
        directory_store.write(key, commented.bare.read(key))
    hotfeed("pull", "--store", directory_store.url, "--manifest", tmp_path / "manifest", "-o", tmp_path / "first", "search")
    for key in commented.marked.keys("marks/"):
        directory_store.write(key, commented.marked.read(key))
    hotfeed("pull", "--strict", "--replay", tmp_path / "manifest", "-o", tmp_path / "again")
    commented.pull("marked", "--manifest", tmp_path / "manifest")
    hotfeed("pull", "--strict", "--replay", tmp_path / "manifest", "-o", tmp_path / "marked")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes() != (tmp_path / "marked").read_bytes()


def test_a_source_that_was_edited_after_the_build_is_not_marked(commented, directory_store):
    command(directory_store, "add-binary", commented.old.binary)
    assert not directory_store.keys("marks/")


def thaw(store):
    for path in FROZEN.rglob("*"):
        if path.is_file():
            store.write(str(path.relative_to(FROZEN)), path.read_bytes())


def test_the_frozen_store_with_marks(directory_store, tmp_path):
    """tests/frozen/marks-1 has a window of SOURCE and one of COMMENTED, built in /srv/checkout. Never make it again."""
    thaw(directory_store)
    found = answer(directory_store, "verify")
    assert found["objects"] == 6 and not found["damaged"] and not found["foreign"]
    hotfeed("pull", "--strict", "--store", directory_store.url, "-o", tmp_path / "pulled", "search")
    (tmp_path / "app.c").write_text(SOURCE)
    # Each run passes the first line of step() 64 times.
    assert counts_of(tmp_path / "pulled", "step")["5"] == counts_of(followed(tmp_path / "pulled", tmp_path), "step")["3"] == 128


def test_damaged_marks_are_named_and_done_without(directory_store, tmp_path):
    thaw(directory_store)
    key = directory_store.keys("marks/")[0]
    directory_store.write(key, directory_store.read(key)[:-1])
    assert [damage["key"] for damage in answer(directory_store, "verify", status=1)["damaged"]] == [key]
    pull = ["pull", "--store", directory_store.url, "-o", tmp_path / "pulled", "search"]
    assert key in hotfeed(*pull).stderr and counts_of(tmp_path / "pulled", "step")["5"] == 128
    assert key in hotfeed(*pull, "--strict", status=1).stderr


def test_places_that_are_shelved_come_back_whole(commented, directory_store, tmp_path):
    """Other programs have so many places that pull packs those of each build away, and later adds to them."""
    builds, inputs = [commented.old, commented.new], []
    for hour in range(6):
        built = builds[hour == 3]
        if hour % 2:
            stacks, mapping = traced_stacks(built.data), user_mapping(built.binary, build_id=bytes.fromhex(build_id(built.binary)))
        else:
            stacks = [[(0x401001 + 16 * stack + 2 * k, 0x401002 + 16 * stack + 2 * k) for k in reversed(range(8))]
                      for stack in range(4500)]
            mapping = {"pid": 7, "start": 0x400000, "length": 1 << 20, "path": "/opt/other", "build_id": bytes([hour + 1]) * 20}
        inputs.append(recorded(stacks, mapping).write(tmp_path / f"{hour}.data"))
        add_windows(directory_store, inputs[-1], "--start", NOON - hour * HOUR)
    named = [word for built in builds for word in ("--binary", built.binary)]
    pull = ["pull", "--store", directory_store.url, "--jobs", 1, "search"]
    hotfeed(*pull, "--format", "counts", "-o", tmp_path / "counts")
    hotfeed(*pull, *named, "-o", tmp_path / "pulled")
    hotfeed("convert", *named, "-o", tmp_path / "converted", *inputs)
    assert profdata_text(tmp_path / "pulled") == profdata_text(tmp_path / "converted")
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "direct", *inputs)
    pulled, direct = (counts_reader.read((tmp_path / name).read_bytes()).entries[0].counts for name in ("counts", "direct"))
    places = [[(each.module, each.ranges, each.branches, each.addresses) for each in found.tallies] for found in (pulled, direct)]
    assert places[0] == places[1] and len(places[0]) == 5
