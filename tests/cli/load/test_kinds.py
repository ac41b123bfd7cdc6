"""Every kind of input goes to every command that takes it, and all agree on the totals."""

import gzip
import json
import platform
import re
from collections import Counter

import perf_data as pd
import pytest
from oracle import build
from protobuf import fields, varints
from replay import build_id, symbols, user_mapping
from support import TOOLS, hotfeed, run

# The samples of two recordings, by function.
HALVES = ({"churn": 30, "main": 10}, {"churn": 7, "main": 13})
EXPECTED, TOTAL, PERIOD = {"churn": 37, "main": 23}, 60, 250000
FILES = ["plain", "joined", "joined streams", "gzip", "zstd", "compressed part", "text", "text and data", "counts", "joined counts"]
KINDS = [*FILES, "piped", "store"]


def recorded(app, *halves, **event):
    data = pd.PerfData(pd.Event("cpu-clock", pd.SOFTWARE, period=PERIOD, **event))
    data.comm(7, "app", exec=True)
    data.mmap(**user_mapping(app, build_id=build_id(app)))
    places = symbols(app)
    for name, count in (pair for half in halves for pair in half.items()):
        for _ in range(count):
            data.sample(7, places[name][0])
    return data


class Inputs:
    """The same samples in each form."""

    def __init__(self, folder):
        self.folder, self.app = folder, build(folder / "app", "spin.c", "-no-pie")
        first, second = (recorded(self.app, half) for half in HALVES)
        whole = recorded(self.app, *HALVES).as_file()
        self.joined = first.as_file() + second.as_file()
        contents = {
            "plain": whole,
            "joined": self.joined,
            "joined streams": first.as_pipe() + second.as_pipe(),
            "gzip": gzip.compress(self.joined),
            "zstd": run("zstd", input=self.joined, text=False).stdout,
            "compressed part": first.as_file() + gzip.compress(second.as_file()),
            "text": self.as_text(whole),
            "text and data": self.as_text(first.as_file()) + second.as_file(),
            "counts": self.as_counts(whole),
            "joined counts": self.as_counts(first.as_file()) + self.as_counts(second.as_file()),
        }
        for kind, content in contents.items():
            (folder / kind).write_bytes(content)
        (folder / "store").mkdir()
        for host, half in enumerate((first, second)):
            options = ("--store", folder / "store", "--host", f"h{host}", "--binary", self.app)
            run(TOOLS / "make_windows", *options, half.write(folder / "half"))

    def as_text(self, data):
        (self.folder / "scratch").write_bytes(data)
        return run("perf", "script", "--show-mmap-events", "-i", self.folder / "scratch", text=False).stdout

    def as_counts(self, data):
        return hotfeed("convert", "--format", "counts", "-o", "-", "-", input=data, text=False).stdout

    def output(self, kind, command, *options):
        if kind == "store":
            return hotfeed("pull" if command == "convert" else command, *options, "--store", self.folder / kind, "search", text=False).stdout
        return hotfeed(command, *options, "-" if kind == "piped" else self.folder / kind, input=self.joined, text=False).stdout


@pytest.fixture(name="inputs", scope="module")
def inputs_fixture(tmp_path_factory):
    return Inputs(tmp_path_factory.mktemp("kinds"))


def pprof_stacks(content):
    """The function names, leaf first, and the number of samples of each stack."""
    profile = fields(gzip.decompress(content))
    names = {function[1][0]: profile[6][function[2][0]].decode() for function in map(fields, profile[5])}
    places = {place[1][0]: [names[fields(line)[1][0]] for line in place[4]] for place in map(fields, profile[4])}
    stacks = Counter()
    for sample in map(fields, profile[2]):
        stacks[tuple(name for n in varints(sample[1][0]) for name in places[n])] += next(varints(sample[2][0]))
    return stacks


@pytest.mark.parametrize("kind", KINDS)
def test_all_commands_agree(inputs, kind):
    def by_function(command):
        return {row["name"]: row["samples"] for row in json.loads(inputs.output(kind, command, "--json"))["functions"]}

    assert by_function("annotate") == EXPECTED
    assert json.loads(inputs.output(kind, "report", "--json"))["samples"] == TOTAL
    folded = inputs.output(kind, "flame", "--format", "folded", "--weight", "samples", "-o", "-").decode()
    assert {name: int(count) for name, count in re.findall(r"(\w+) (\d+)$", folded, re.M)} == EXPECTED

    convert = ("convert", "--strict", "-o", "-", "--format")
    assert {stack[-1]: n for stack, n in pprof_stacks(inputs.output(kind, *convert, "pprof")).items()} == EXPECTED
    counts = inputs.output(kind, *convert, "counts")
    assert json.loads(hotfeed("inspect", "--json", "-", input=counts, text=False).stdout)["samples"] == TOTAL
    profile = inputs.output(kind, *convert, "text", "--raw-counts")
    assert b"churn:" in profile and profile == inputs.output("plain", *convert, "text", "--raw-counts")

    other = "search" if kind == "store" else inputs.folder / "plain"
    compared = json.loads(inputs.output(kind, "diff", "--json", other))
    assert (compared["similarity"], compared["a"]["samples"], compared["b"]["samples"]) == pytest.approx((1, TOTAL, TOTAL))
    if kind != "store":
        found = json.loads(inputs.output(kind, "inspect", "--json"))
        assert found["samples"] == sum(event["samples"] for event in found["events"]) == found["binaries"][0]["samples"] == TOTAL


def test_folded_text_and_a_piped_profile(inputs):
    folded = inputs.output("joined", "flame", "--format", "folded", "--weight", "samples", "-o", "-")
    assert json.loads(hotfeed("report", "--json", "-", input=folded, text=False).stdout)["samples"] == TOTAL
    assert b"folded stacks" in hotfeed("convert", "-o", "-", "-", input=folded, text=False, status=1).stderr
    profile = inputs.output("joined", "convert", "-o", "-")
    compared = hotfeed("diff", "--json", "-", inputs.folder / "plain", input=profile, text=False)
    assert json.loads(compared.stdout)["similarity"] == pytest.approx(1)


def test_inspect_shows_each_joined_recording(inputs):
    assert len(json.loads(inputs.output("joined", "inspect", "--json"))["recordings"]) == 2
    assert b"Recording 2 of 2" in inputs.output("joined", "inspect")
    assert json.loads(inputs.output("text and data", "inspect", "--json"))["format"] == "joined"


@pytest.mark.parametrize("tail", ["cut recording", "stray text"])
def test_strict_looks_past_the_first_recording(inputs, tail):
    stream = recorded(inputs.app, HALVES[0]).as_pipe()
    content = stream + (stream[:-4] if tail == "cut recording" else b"copied without errors\n")
    command = ("convert", "--format", "counts", "-o", "-", "-")
    assert b"warning" in hotfeed(*command, input=content, text=False).stderr
    assert b"--strict is given" in hotfeed(*command, "--strict", input=content, text=False, status=1).stderr


def test_convert_skips_the_warm_up_of_each_joined_recording(inputs, tmp_path):
    def with_warm_up(count):
        data, places = recorded(inputs.app), symbols(inputs.app)
        for number in range(count + 375):
            data.sample(7, places["churn"][0] + (0x200 if number < count else 0), time=2 * 10**9 + number * 8 * 10**6)
        return data.as_file()

    (tmp_path / "joined").write_bytes(with_warm_up(128) + with_warm_up(256))
    hotfeed("convert", "--skip-warmup", "--format", "counts", "-o", tmp_path / "counts", tmp_path / "joined")
    assert json.loads(hotfeed("inspect", "--json", tmp_path / "counts").stdout)["samples"] == 2 * 375


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the registers are those of x86-64")
@pytest.mark.parametrize("way", ["--binary", "--symfs", "perf's cache"])
def test_pprof_unwinds_with_a_binary_that_has_moved(inputs, tmp_path, monkeypatch, way):
    places, identity = symbols(inputs.app), build_id(inputs.app)
    stack_pointer_and_ip = 1 << 7 | 1 << 8
    data = pd.PerfData(pd.Event(chains=True, more_fields=pd.REGS_USER | pd.STACK_USER, user_registers=stack_pointer_and_ip))
    data.mmap(**{**user_mapping(inputs.app, build_id=identity), "path": "/gone/app"})
    # At a function's first instruction, the return address is on top of the stack.
    data.sample(7, places["churn"][0], tail=pd.words(2, 0x7000, places["churn"][0], 8, places["main"][0] + 1, 8))
    cached = tmp_path / ".debug" / ".build-id" / identity.hex()[:2] / identity.hex()[2:]
    cached.mkdir(parents=True)
    (cached / "elf").symlink_to(inputs.app)
    monkeypatch.setenv("HOME", str(tmp_path if way == "perf's cache" else inputs.folder))
    options = {"--binary": (way, inputs.app), "--symfs": (way, inputs.folder)}.get(way, ())
    hotfeed("convert", "--format", "pprof", *options, "-o", tmp_path / "out", data.write(tmp_path / "perf.data"))
    assert pprof_stacks((tmp_path / "out").read_bytes()) == {("churn", "main"): 1}


@pytest.mark.parametrize("other_inode, status", [(0, 0), (1, 1)])
def test_with_a_symfs_a_file_of_this_machine_must_be_the_recorded_one(inputs, tmp_path, other_inode, status):
    data = pd.PerfData()
    data.mmap(**user_mapping(inputs.app, inode=inputs.app.stat().st_ino + other_inode))
    data.sample(7, symbols(inputs.app)["churn"][0])
    command = ("convert", "--symfs", tmp_path, "--raw-counts", "--format", "text", "-o", "-", data.write(tmp_path / "data"))
    assert ("churn:" in hotfeed(*command, status=status).stdout) == (status == 0)
