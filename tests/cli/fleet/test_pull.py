"""pull, and the views on a store. Profiles are held against llvm-profdata's sums of the recordings' own profiles."""

import base64
import hashlib
import json
import re
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
from oracle import build, needs_tracer, overlap, profdata_text, split_off_debug_file, trace
from perf_data import SOFTWARE, Event, PerfData
from replay import build_id, recorded, symbols, traced_stacks, user_mapping
from stores import DirectoryStore, directory_store, s3_store, seaweed, store  # noqa: F401
from support import PROGRAMS, TOOLS, hotfeed, run

pytestmark = needs_tracer
NOON = 1772366400  # 2026-03-01T12:00:00Z
HOUR = 3600


def make_build(folder, name, workload, *flags, source="two_workloads.c"):
    """A recording whose binary is gone from the recorded path, and the profile that convert makes of it."""
    folder.mkdir()
    # Single steps are slow, so the work is cut down.
    text = (PROGRAMS / source).read_text().replace("COUNT = 512", "COUNT = 32").replace("1500 : 300", "60 : 10")
    (folder / "two_workloads.c").write_text(text)
    binary = build(folder / name, folder / "two_workloads.c", "-no-pie", *flags)
    stacks = traced_stacks(trace(folder / "traced", binary, workload, 1, 1, stride=7))
    mapping = user_mapping(binary, path=f"/gone/{folder.name}/{name}", build_id=build_id(binary))
    data, profile = folder / "perf.data", folder / "direct.prof"
    data.write_bytes(recorded(stacks, mapping).as_pipe())
    hotfeed("convert", "--binary", binary, "-o", profile, data)
    return SimpleNamespace(binary=binary, data=data, profile=profile, id=build_id(binary).hex(), mapping=mapping,
                           stacks=stacks)  # fmt: skip


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("pull") / "old", "app", "sort", "-fbasic-block-sections=labels")


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("pull") / "new", "app", "search", "-O1", "-falign-functions=256")


def fill(store, built, *options, start=NOON, binary=True, data=None):
    """Returns the keys of the new windows."""
    more = ["--binary", built.binary] if binary else []
    command = [TOOLS / "make_windows", "--store", store.url, "--start", start, *more, *options, data or built.data]
    return run(*command, env=store.env).stdout.split()


def on(store, command, *arguments, **options):
    return hotfeed(command, "--store", store.url, *arguments, env=store.env, **options)


def pull(store, *arguments, **options):
    return on(store, "pull", "--format", "text", "-o", "-", *arguments, **options)


def compact(store):
    hotfeed("store", "compact", "--store", store.url, "--older-than", "0", env=store.env)
    assert not store.keys("windows/")


def weighted_sum(*parts):
    inputs = [f"--weighted-input={weight},{built.profile}" for weight, built in parts]
    return run("llvm-profdata-19", "merge", "--sample", "--text", *inputs, "-o", "-").stdout


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, old, new):
    """For reading only. Each group has a power of two of windows, so that their number tells which were taken."""
    made = DirectoryStore(tmp_path_factory.mktemp("fleet") / "store")
    fill(made, old, "--host", "web-", "--label", "release=1")
    fill(made, new, "--host", "web-", "--label", "release=2", "--label", 'zone=é"', "--hosts", 2, start=NOON + HOUR)
    fill(made, new, "--host", "db", "--label", "release=2", "--windows", 4, start=NOON + 24 * HOUR)
    fill(made, old, "--service", "in-dex", "--windows", 8)
    return made


def windows_taken(store, *arguments):
    return int(pull(store, *arguments).stderr.split(" window")[0].rsplit(" ", 1)[1])


@pytest.mark.parametrize("selector, windows", [
    ('{service="search"}', 7), ("in-dex", 8), ("{}", 15), (" search { release = '2' , } ", 6), ('{release!="2"}', 9),
    ('{release=""}', 8), (r"{host=~`web-\d+`}", 3), (r'{host!~"web-\\d|db"}', 12), ('{service=~"(?i)SEARCH|in"}', 7),
    (r'{"zone"="\u00e9\""}', 2), (r'{zone=~".\x22"}', 2), ('{host=~"web.*", host!="web-0"}', 1),
])  # fmt: skip
def test_selectors(fleet, selector, windows):
    assert windows_taken(fleet, selector) == windows


@pytest.mark.parametrize("times, windows", [
    (["--since", "2026-03-02"], 4), (["--until", "2026-03-01T14:00:00+01:00"], 1), (["--since", "50y1d"], 7),
    (["--since", f"@{NOON + HOUR}", "--until", "2026-03-02 12:02"], 4), (["--since", "2026-03-02T12:02:00.0Z"], 2),
])  # fmt: skip
def test_times(fleet, times, windows):
    assert windows_taken(fleet, *times, "search") == windows


@pytest.mark.parametrize("arguments, message", [
    (["{service=search}"], "a value in quotes"), (['{a="b"'], "',' or '}'"), (['{a=="b"}'], "a value in quotes"),
    (['{a=~"("}'], "parenthesis"), ([r'{a=~"\d"}'], "backticks"), (["{} x"], "its end"), ([""], "'{'"),
    ([], "one selector"), (["a", "b"], "one selector"), (["--since", "7", "a"], "not a time"),
    (["--since", "2026-02-30", "a"], "not a time"), (["--since", "1d", "--until", "2d", "a"], "must be later"),
    (["--build-id", "xyz1", "a"], "hex digits"), (["--replay", "m", "a"], "takes no selector"),
    (["--skip-warmup", "a"], "needs a recording"),
])  # fmt: skip
def test_wrong_usage(fleet, arguments, message):
    assert message in pull(fleet, *arguments, status=2).stderr


def test_builds_are_merged_by_source_and_compaction_changes_nothing(store, old, new, tmp_path):
    fill(store, old, "--hosts", 3)
    fill(store, new, "--windows", 2, start=NOON + 60)
    first, again, manifest = tmp_path / "first", tmp_path / "again", tmp_path / "manifest.json"
    report = on(store, "pull", "--manifest", manifest, "--jobs", 3, "-o", first, "search").stderr
    assert profdata_text(first) == weighted_sum((3, old), (2, new))
    assert "5 windows of 3 hosts, from 2026-03-01T12:00:00Z to 2026-03-01T12:03:00Z" in report
    assert f"build:   {old.id[:12]}" in report and f"build:   {new.id[:12]}" in report and "not in" not in report
    assert json.loads(manifest.read_text())["output"]["sha256"] == hashlib.sha256(first.read_bytes()).hexdigest()
    compact(store)
    on(store, "pull", "--jobs", 1, "-o", again, "search")
    assert again.read_bytes() == first.read_bytes()
    for key in store.keys("packs/"):
        store.delete(key)
    hotfeed("pull", "--strict", "--replay", manifest, "-o", tmp_path / "replayed", env=store.env)
    assert (tmp_path / "replayed").read_bytes() == first.read_bytes()


def test_whole_hours_take_the_same_windows_after_compaction(directory_store, old):
    """The second window begins ten seconds before the hour ends."""
    fill(directory_store, old, "--windows", 5, start=NOON + HOUR - 70)

    def split():
        return [windows_taken(directory_store, side, f"@{NOON + HOUR}", "search") for side in ("--until", "--since")]

    assert split() == [2, 3]
    compact(directory_store)
    assert split() == [2, 3]


@pytest.mark.parametrize("length, seconds", [("1w", 7 * 24 * HOUR), ("1h30m", 5400), ("1.5d", 36 * HOUR), ("90", 90)])
def test_a_half_life_is_written_like_an_age(fleet, length, seconds, tmp_path):
    pull(fleet, "--half-life", length, "--manifest", tmp_path / "manifest", "in-dex")
    assert json.loads((tmp_path / "manifest").read_text())["half_life_seconds"] == seconds


def test_a_compaction_in_the_middle_of_a_pull(s3_store, old, tmp_path):
    """It strikes when the newer hour has been added up, and one window of the older."""
    fill(s3_store, old, "--windows", 3)
    fill(s3_store, old, "--windows", 2, start=NOON + HOUR)
    direct, reads = s3_store.env, []

    def compact_once(request):
        reads.extend([request] if request.target.endswith(".counts") else [])
        if len(reads) == 4 and reads[-1] is request:
            hotfeed("store", "compact", "--store", s3_store.url, "--older-than", "0", env=direct)

    s3_store.add_proxy().rule = compact_once
    assert "5 windows" in on(s3_store, "pull", "--strict", "--jobs", 1, "-o", tmp_path / "out", "search").stderr
    assert profdata_text(tmp_path / "out") == weighted_sum((5, old)) and "/packs/" in reads[-1].target


def test_a_failing_store_is_not_taken_for_a_missing_binary(s3_store, old, new):
    fill(s3_store, old)
    fill(s3_store, new, start=NOON + 60)
    s3_store.add_proxy().rule = lambda request: "500" if f"/binaries/{new.id}/" in request.target else None
    environment = {**s3_store.env, "AWS_MAX_ATTEMPTS": "1"}
    assert not hotfeed("pull", "--store", s3_store.url, "-o", "-", "search", env=environment, status=1).stdout


def test_probes_of_a_changed_function_are_not_added(directory_store, tmp_path):
    changed = tmp_path / "changed.c"
    changed.write_text((PROGRAMS / "two_workloads.c").read_text().replace("low = middle + 1;", "{ if (!wanted) return 0; low = middle + 1; }"))
    flags = ["-g", "-fpseudo-probe-for-profiling", "-fno-debug-info-for-profiling", "-fno-unique-internal-linkage-names"]
    first = make_build(tmp_path / "first", "app", "sort", *flags)
    second = make_build(tmp_path / "second", "app", "sort", *flags, source=changed)
    fill(directory_store, first)
    fill(directory_store, second, "--windows", 3, start=NOON + 60)
    report = on(directory_store, "pull", "-o", tmp_path / "out", "search").stderr
    assert f"search has another checksum in build {second.id[:12]}" in report
    assert profdata_text(tmp_path / "out") == weighted_sum((3, second), (1, first))

    # The newer build wins, though the older one has more samples and outlives it.
    store, output, manifest = directory_store, tmp_path / "newest", tmp_path / "manifest"
    fill(store, second, "--service", "rollout", "--windows", 2)
    fill(store, first, "--service", "rollout", start=NOON + HOUR)
    fill(store, second, "--service", "rollout", start=NOON + 2 * HOUR)
    report = on(store, "pull", "--manifest", manifest, "-o", output, "rollout").stderr
    assert f"search has another checksum in build {first.id[:12]}" in report
    # It is made as hot as the counts that it displaces.
    search = re.compile(r"^search:(\d+).*\n(?: .*\n)* !CFGChecksum: (\d+)\n", re.M)
    pulled, newer, older = profdata_text(output), weighted_sum((1, first), (3, second)), profdata_text(tmp_path / "out")
    assert search.sub("", pulled) == search.sub("", newer)
    assert search.search(pulled).groups() == (search.search(older)[1], search.search(newer)[2]) != search.search(older).groups()
    compact(store)
    for arguments in (["rollout"], ["--replay", manifest], ["--binary", second.binary, "--binary", first.binary, "rollout"]):
        on(store, "pull", "-o", tmp_path / "again", *arguments)
        assert (tmp_path / "again").read_bytes() == output.read_bytes()


def test_probes_of_a_changed_library_are_not_added(directory_store, tmp_path):
    """One build of the program runs with two builds of a library, and the older has more samples."""
    flags = ["-g", "-fpseudo-probe-for-profiling"]
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    program = build(tmp_path / "app", tmp_path / "main.c", "-no-pie", *flags)
    libraries = []
    for hour, (body, samples) in enumerate((("*x = 1;", 300), ("while (*x) *x = 1;", 100))):
        (tmp_path / "work.c").write_text(f"void work(volatile int *x) {{ {body} }}")
        library = build(tmp_path / f"{hour}.so", tmp_path / "work.c", "-shared", "-Wl,-Ttext-segment=0x10000000", *flags)
        data = PerfData(Event(name="cpu-clock:u", type=SOFTWARE, period=10**6))
        data.comm(7, "app", exec=True)
        data.mmap(**user_mapping(program, path="/gone/app", build_id=build_id(program)))
        data.mmap(**user_mapping(library, path="/gone/libwork.so", build_id=build_id(library)))
        work = symbols(library)["work"][0]
        for _ in range(samples):
            data.sample(7, work)
        (tmp_path / "data").write_bytes(data.as_pipe())
        built = SimpleNamespace(binary=library, data=tmp_path / "data")
        fill(directory_store, built, "--binary", program, start=NOON + hour * HOUR)
        libraries.append(build_id(library).hex())
    both = pull(directory_store, "search")
    assert f"work has another checksum in build {libraries[1][:12]}" in both.stderr
    # The newer build's probes, as hot as the older one was.
    older, newer = (pull(directory_store, "--build-id", library, "search").stdout for library in libraries)
    assert re.sub(r": ?\d+", "", both.stdout) == re.sub(r": ?\d+", "", newer) and both.stdout.split()[-1] == newer.split()[-1]
    assert int(both.stdout.split(":")[1]) == int(older.split(":")[1]) > int(newer.split(":")[1])


def test_choosing_a_build_even_where_a_pack_mixes_two(directory_store, old, new, tmp_path):
    store, output = directory_store, tmp_path / "out"
    fill(store, old, "--windows", 2)
    fill(store, new, "--windows", 3, start=NOON + 120)
    assert "2 windows of other builds" in pull(store, "--build-id", new.id[:8].upper(), "search").stderr
    compact(store)
    for arguments in (["--build-id", new.id, "search"], [f'{{build_id!="{old.id}"}}']):
        on(store, "pull", "-o", output, *arguments)
        assert profdata_text(output) == weighted_sum((3, new))
    folded = on(store, "flame", "--format", "folded", "-o", "-", "--build-id", old.id, "search").stdout
    assert folded == hotfeed("flame", "--format", "folded", "-o", "-", "--binary", old.binary, old.data, old.data).stdout


def test_other_programs_stay_apart(directory_store, old, new, tmp_path):
    other = make_build(tmp_path / "other", "helper", "sort", "-Os")
    for number, built in enumerate((old, new, other)):
        fill(directory_store, built, start=NOON + 60 * number)
    assert "not in:  /gone/other/helper" in pull(directory_store, "search").stderr
    on(directory_store, "pull", "--output-dir", tmp_path / "out", "search")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["app.prof", "helper.prof"]
    assert profdata_text(tmp_path / "out" / "app.prof") == weighted_sum((1, old), (1, new))
    assert profdata_text(tmp_path / "out" / "helper.prof") == weighted_sum((1, other))


@pytest.mark.parametrize("kind", ["extbinary", "text", "gcc", "bolt", "propeller", "pprof"])
def test_each_format_is_what_convert_writes(fleet, old, kind, tmp_path):
    on(fleet, "pull", "--format", kind, "-o", tmp_path / "pulled", '{release="1"}')
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "counts", old.data)
    # pprof would show the addresses of code without a file, which counts do not keep.
    source = tmp_path / "counts" if kind == "pprof" else old.data
    hotfeed("convert", "--format", kind, "--binary", old.binary, "-o", tmp_path / "direct", source)
    if kind in ("extbinary", "gcc"):  # pull does not read this machine's source
        for name in "pulled", "direct":
            hotfeed("merge", "--no-marks", "-o", tmp_path / name, tmp_path / name)
    assert (tmp_path / "pulled").read_bytes() == (tmp_path / "direct").read_bytes()


def test_counts_need_no_binary_and_convert_later(directory_store, old, tmp_path):
    fill(directory_store, old, "--hosts", 2, binary=False)
    on(directory_store, "pull", "--format", "counts", "-o", tmp_path / "counts", "search")
    hotfeed("convert", "--binary", old.binary, "-o", tmp_path / "out", tmp_path / "counts")
    assert profdata_text(tmp_path / "out") == weighted_sum((2, old))


def test_a_format_for_one_binary_takes_the_hottest_build(fleet, old):
    report = on(fleet, "pull", "--format", "bolt", "-o", "-", "search").stderr
    assert f"left out build {old.id[:12]}" in report and "--build-id" in report


def test_a_timer_host_beside_one_with_branch_stacks(directory_store, old, tmp_path):
    """Only the timer saw search, for three times as long as the stacks saw sort."""
    (sort, size), (search, _) = (symbols(old.binary)[name] for name in ("sort", "search"))
    in_sort = [stack for stack in old.stacks if all(sort <= end < sort + size for branch in stack for end in branch)]
    sampled = {"stacks": [(stack[0][1], stack) for stack in in_sort], "timer": [(search, ())] * 30 * len(in_sort)}
    for host, period in (("stacks", 10**7), ("timer", 10**6)):
        data = PerfData(Event(name="cpu-clock:u", type=SOFTWARE, period=period, branches=host == "stacks"))
        data.comm(7, "app", exec=True)
        data.mmap(**old.mapping)
        for address, stack in sampled[host]:
            data.sample(7, address, stack)
        (tmp_path / host).write_bytes(data.as_pipe())
        fill(directory_store, old, "--host", host, data=tmp_path / host)
    result = pull(directory_store, "search")
    rows = [line.split(":") for line in result.stdout.splitlines() if not line.startswith(" ")]
    totals = {row[0]: int(row[1]) for row in rows}
    assert totals["search"] / totals["sort"] == pytest.approx(3, rel=0.02) and "by the CPU time" in result.stderr


def test_rates_weigh_as_much_as_their_cpu_time(directory_store, old, tmp_path):
    """One host spends a second in sort and another three in search, but the first has 10 times the samples."""
    places = symbols(old.binary)
    for host, function, period, samples in (("fine", "sort", 10**6, 1000), ("coarse", "search", 3 * 10**7, 100)):
        data = PerfData(Event(name="cpu-clock:u", type=SOFTWARE, period=period))
        data.comm(7, "app", exec=True)
        data.mmap(**old.mapping)
        for _ in range(samples):
            data.sample(7, places[function][0])
        (tmp_path / host).write_bytes(data.as_pipe())
        fill(directory_store, old, "--host", host, data=tmp_path / host)
    result = on(directory_store, "pull", "--format", "bolt", "-o", "-", "search")
    counts = {row[1]: int(row[3]) for row in map(str.split, result.stdout.splitlines()[1:])}
    assert counts == {"sort/1": 1000, "search/1": 3000} and "scaled:" in result.stderr


def test_weights_do_not_pass_for_samples(directory_store, old, tmp_path):
    data = PerfData(Event(name="cpu-clock:u", type=SOFTWARE, period=10**6))
    data.comm(7, "app", exec=True)
    data.mmap(**old.mapping)
    for place in [symbols(old.binary)["sort"][0]] * 60:
        data.sample(7, place)
    (tmp_path / "data").write_bytes(data.as_pipe())
    for window, is_thin in enumerate([True, False]):
        fill(directory_store, old, start=NOON + 60 * window, data=tmp_path / "data")
        for options in [], ["--half-life", "2h"]:
            said = on(directory_store, "pull", *options, "-o", tmp_path / "out", "search").stderr
            assert [words in said for words in ("too few samples", "of 60 samples", "--since")] == [is_thin] * 3


def test_half_life_and_its_manifest(directory_store, old, new, tmp_path):
    store, output, manifest = directory_store, tmp_path / "out", tmp_path / "manifest"
    fill(store, new)
    fill(store, old, start=NOON - 4 * HOUR)
    fill(store, old, start=NOON - 48 * HOUR)
    fill(store, old, "--label", "canary=1", start=NOON + 9 * HOUR)
    options = ["--half-life", "2h", "--since", "2026-02-01", "--manifest", manifest, "--format", "text"]
    assert "1 window so old" in on(store, "pull", *options, "-o", output, 'search{canary=""}').stderr
    assert profdata_text(output) == weighted_sum((256, new), (64, old))
    facts = json.loads(manifest.read_text())
    assert [(row["weight"], row["start"]) for row in facts["weights"]] == [
        (64, "2026-03-01T08:00:00Z"), (256, "2026-03-01T12:00:00Z")]  # fmt: skip
    assert (facts["since"], facts["left_out"]["too_old"], facts["left_out"]["other_labels"]) == ("2026-02-01T00:00:00Z", 1, 1)
    run("zstd", "-t", input=base64.b64decode(facts["counts"], validate=True), text=False)
    assert hotfeed("pull", "--replay", manifest, "-o", "-").stdout == output.read_text()
    hotfeed("pull", "--replay", manifest, "--format", "extbinary", "-o", tmp_path / "binary")
    assert (tmp_path / "binary").read_bytes() != output.read_bytes() and overlap(output, tmp_path / "binary") == 100


def test_a_build_without_its_binary_is_left_out_and_stays_out_of_a_replay(directory_store, old, new, tmp_path):
    store, output, manifest = directory_store, tmp_path / "out", tmp_path / "manifest"
    fill(store, new, binary=False)
    assert "store add-binary" in pull(store, "search", status=1).stderr
    fill(store, old, start=NOON + 60)
    report = on(store, "pull", "--manifest", manifest, "-o", output, "search").stderr
    assert f"left out build {new.id[:12]}" in report and profdata_text(output) == weighted_sum((1, old))
    hotfeed("store", "add-binary", "--store", store.url, new.binary)
    hotfeed("pull", "--strict", "--replay", manifest, "-o", output)
    assert profdata_text(output) == weighted_sum((1, old))

    whole = manifest.read_text()
    facts = json.loads(whole)
    for text, message in ((whole[:-99], "not a whole manifest"), (json.dumps({**facts, "manifest_version": 2}), "version 2"),
                          (json.dumps({**facts, "counts": facts["counts"][:-40]}), "damaged"),
                          (whole.replace(facts["output"]["sha256"], "0" * 64), "differs from")):  # fmt: skip
        manifest.write_text(text)
        assert message in hotfeed("pull", "--strict", "--replay", manifest, "-o", output, status=1).stderr


def test_a_manifest_without_the_key_replays_without_a_symbol_list(directory_store, old, tmp_path):
    output, manifest = tmp_path / "out", tmp_path / "manifest"
    for minute in range(8):
        fill(directory_store, old, start=NOON + 600 * minute)
    on(directory_store, "pull", "--no-symbol-list", "-o", output, "search")
    unlisted = output.read_bytes()
    on(directory_store, "pull", "--manifest", manifest, "-o", output, "search")
    assert b"_start" in output.read_bytes() and b"_start" not in unlisted
    facts = json.loads(manifest.read_text())
    del facts["output"]["no_symbol_list"], facts["output"]["sha256"]
    manifest.write_text(json.dumps(facts))
    hotfeed("pull", "--replay", manifest, "-o", output)
    assert output.read_bytes() == unlisted


def test_a_replay_keeps_the_choice_of_event(directory_store, old, tmp_path):
    output, manifest = tmp_path / "out", tmp_path / "manifest"
    fill(directory_store, old)
    event = json.loads(hotfeed("inspect", "--json", old.data).stdout)["events"][0]["name"]
    on(directory_store, "pull", "--event", event, "--manifest", manifest, "-o", output, "search")
    hotfeed("pull", "--strict", "--replay", manifest, "-o", output)
    facts = json.loads(manifest.read_text())
    assert facts["output"]["events"] == [{"name": event}]
    facts["output"]["events"] = [{"name": "absent"}]
    manifest.write_text(json.dumps(facts))
    assert "no recorded event" in hotfeed("pull", "--replay", manifest, "-o", output, status=1).stderr


def test_a_stripped_binary_with_its_debug_file(directory_store, old, tmp_path):
    stripped = shutil.copy(old.binary, tmp_path / "app")
    debug = split_off_debug_file(stripped, tmp_path / "app.debug", link=False)
    fill(directory_store, old, "--binary", stripped, binary=False)
    assert "store add-binary" in pull(directory_store, "search", status=1).stderr
    hotfeed("store", "add-binary", "--store", directory_store.url, debug)
    (tmp_path / "temporary").mkdir()
    hotfeed("pull", "--store", directory_store.url, "-o", tmp_path / "out", "search",
            env={**directory_store.env, "TMPDIR": str(tmp_path / "temporary")})  # fmt: skip
    assert profdata_text(tmp_path / "out") == weighted_sum((1, old)) and not list((tmp_path / "temporary").iterdir())


def damage(store, key):
    content = bytearray(store.read(key))
    content[-20] ^= 1
    store.write(key, bytes(content))


def test_damage_is_skipped_or_fails(store, old, new, tmp_path):
    keys = fill(store, old, "--windows", 3)
    fill(store, new, start=NOON + HOUR)
    output = tmp_path / "out"
    damage(store, store.keys(f"binaries/{new.id}/")[0])
    assert "is damaged" in on(store, "pull", "--strict", "-o", output, "search", status=1).stderr
    damage(store, keys[0])
    store.write(keys[1], store.read(keys[1])[:30])
    assert "--strict" in on(store, "pull", "--strict", "-o", output, "search", status=1).stderr
    assert not output.exists()
    report = on(store, "pull", "-o", output, "search").stderr
    assert keys[0] in report and keys[1] in report and "2 objects that cannot be read" in report
    assert profdata_text(output) == weighted_sum((1, old))


def test_no_match_lists_what_exists(store, old):
    fill(store, old, "--hosts", 2, "--label", "zone=west")
    assert "services: search" in pull(store, "serach", status=1).stderr
    report = pull(store, "--until", "2026-01-01", "search", status=1).stderr
    for fact in ("until 2026-01-01T00:00:00Z", "2026-03-01T12:00:00Z", "host: host0, host1", "zone: west", old.id):
        assert fact in report


def test_no_match_because_all_is_damaged(directory_store, old):
    directory_store.write(fill(directory_store, old)[0], b"")
    assert "those of the last cannot be read" in pull(directory_store, "search", status=1).stderr


def test_report_has_one_row_for_a_function_of_two_builds(fleet):
    def samples(selector):
        rows = json.loads(on(fleet, "report", "--json", selector).stdout)["rows"]
        assert len({row["function"] for row in rows}) == len(rows)
        return Counter({row["function"]: row["self"]["samples"] for row in rows})

    before, after = samples('search{release="1"}'), samples('search{release="2"}')
    assert before & after and samples("search") == before + after


def test_views_show_what_they_show_of_the_recordings(store, old, new):
    fill(store, old, "--label", "release=1")
    fill(store, new, "--label", "release=2")
    for view in (["flame", "--format", "folded", "-o", "-"], ["report", "--by", "line"], ["annotate", "--symbol", "sort"]):
        direct = hotfeed(*view, "--binary", old.binary, old.data).stdout
        assert on(store, *view, '{release="1"}').stdout == direct.replace(str(old.binary), old.mapping["path"])
    direct = json.loads(hotfeed("diff", "--json", "--binary", old.binary, "--binary", new.binary, old.data, new.data).stdout)
    stored = json.loads(on(store, "diff", "--json", '{release="1"}', f'{{build_id="{new.id}"}}').stdout)
    assert stored["similarity"] == pytest.approx(direct["similarity"]) and stored["similarity"] < 0.9
    assert "Differential" in on(store, "flame", "-o", "-", "--diff", '{release="1"}', '{release="2"}').stdout


def test_wrong_usage_of_the_views(fleet, old):
    assert "need --store" in hotfeed("report", "--since", "1d", old.data, status=2).stderr
    assert "cannot take apart" in on(fleet, "report", "--pid", "7", "search", status=2).stderr
    assert "cannot read the selector" in on(fleet, "diff", "search", "{", status=2).stderr
    assert "no window" in on(fleet, "annotate", "nothing", status=1).stderr
