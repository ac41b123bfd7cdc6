"""The page's listings: they follow the selection, open with one click, and hold both sides of a comparison."""

from types import SimpleNamespace

import pytest
from perf_data import SOFTWARE, WEIGHT, Event, PerfData, words
from replay import build_id, symbols, traced_stacks, user_mapping
from selenium.webdriver import ActionChains
from stores import DirectoryStore
from support import PROGRAMS, WITHOUT_LEAK_CHECK, hotfeed, hotfeed_json, report, run, wait_until
from windows import HOUR, NOON, add_windows

MISPREDICTED, CYCLES = 1, 1 << 4
ROW = """['0x' + it.querySelector('.address').textContent, +it.querySelector('.runs').textContent.replaceAll(',', ''),
          it.querySelector('.details').textContent, it.cells[1].textContent]"""


def build(folder, *flags):
    run("gcc", "-O1", "-g", "-no-pie", *flags, PROGRAMS / "flipping.c", "-o", folder / "flipping")
    return folder / "flipping"


@pytest.fixture(scope="module", name="flipping")
def flipping_fixture(tmp_path_factory):
    """A software recording, a stack of each of its phases, and the share of the time at which it flips."""
    folder = tmp_path_factory.mktemp("flipping")
    program, data = build(folder), folder / "perf.data"
    hotfeed("record", "-g", "--source", "software", "--overhead", 40, "-o", data, "--", program, 80_000_000, env=WITHOUT_LEAK_CHECK)
    places, stacks = symbols(program), traced_stacks(data)
    phases = [[stack for stack in stacks if len(stack) > 200 and {to for _, to in stack} & {places["early"][0], places["late"][0]} == {places[name][0]}][1]
              for name in ("early", "late")]
    lines = run("perf", "script", "-i", data, "-F", "time,brstack").stdout.splitlines()
    first, flip, last = (float(line.split(":")[0]) for line in (lines[0], next(line for line in lines if f"/{places['late'][0]:#x}/" in line), lines[-1]))
    return SimpleNamespace(program=program, data=data, phases=phases, flip=(flip - first) / (last - first))


def hardware_recording(path, flipping, phase_of, steps=400, depth=16):
    """A sample every 10 ms, of two processes in turn, and one of a second event after every third."""
    data = PerfData(Event(branches=True), Event("cache-misses", config=3))
    for pid in 7, 8:
        data.comm(pid, "flipping", exec=True)
        data.mmap(**user_mapping(flipping.program, pid=pid, build_id=build_id(flipping.program)))
    for step in range(steps):
        pid, time = 7 + step % 2, 5 * 10**9 + step * 10**7
        phase = phase_of(step, pid)
        flags = MISPREDICTED * (step % (3 + 4 * phase) == 0) + CYCLES * (2 + 7 * phase)
        stack = [(*branch, flags) for branch in flipping.phases[phase][step % 97 :][:depth]]
        data.sample(pid, stack[0][1], stack, time=time)
        if step % 3 == 0:
            data.sample(pid, stack[phase][0], event=1, period=100 + step, time=time + 1000)
    return data.write(path)


def select(blank, fragment):
    blank.driver.execute_script("location.hash = arguments[0]", f"view=code&func=work&{fragment}")
    blank.each("#fold-all", "it.textContent.startsWith('open') && it.click()")
    return blank.each("#code .instruction", ROW)


def annotated(*arguments):
    [function] = hotfeed_json("annotate", "--symbol", "work", *arguments)["functions"]
    return function


def details_of(instruction):
    recorded = instruction.get("recorded")
    targets = ", ".join(f"{each['name']} {each['count'] / recorded:.0%}" for each in instruction.get("targets", []))
    return [text for text in [
        "taken_ratio" in instruction and f"taken {instruction['taken_ratio']:.1%}",
        instruction.get("mispredicted") and f"mispredicted {instruction['mispredicted'] / recorded:.1%}",
        "cycles" in instruction and f"{instruction['cycles']:.1f} cycles",
        targets and f"→ {targets}",
    ] if text]


def share_of_misses(*arguments):
    whole = report("--event", "cache-misses", *arguments)
    return sum(100 * row["self"]["weight"] / whole["weight"] for row in whole["rows"] if row["function"] == "work")


def gap(rows, function):
    return sum(abs(row[1] - each["executions"]) for row, each in zip(rows, function["instructions"])) / function["executions"]


def assert_same_executions(rows, function):
    assert [row[:2] for row in rows] == [[each["address"], each["executions"]] for each in function["instructions"]]


def test_hardware_stacks_give_the_figures_of_annotate(blank, flipping, tmp_path):
    data = hardware_recording(tmp_path / "perf.data", flipping, lambda step, pid: int(step >= 200 and pid == 7))
    blank.view(data)
    for fragment, *options in [("to=1.5", "--to", 1.5), ("from=1.51&to=3.2&rows=pid:7", "--from", 1.51, "--to", 3.2, "--pid", 7), ("",)]:
        rows, function = select(blank, fragment), annotated(*options, data)
        assert_same_executions(rows, function)
        for (_, _, details, misses), each in zip(rows, function["instructions"]):
            assert details.split(" · ") == (details_of(each) or [""])
            assert bool(misses) == ("cache-misses" in each["events"])
        assert sum(float(row[3][:-1] or 0) for row in rows) == pytest.approx(share_of_misses(*options, data), abs=0.03)
        assert blank.texts("#doubt") == ["Too few branch stacks in the selection: executions and branches rest on 84." * ("rows" in fragment)]


def test_software_stacks_follow_a_branch_that_flips(blank, flipping):
    blank.view(flipping.data)
    assert_same_executions(select(blank, ""), annotated(flipping.data))
    ratios = []
    for start, end, target in (0.02, 0.7 * flipping.flip, "early"), (0.3 + 0.7 * flipping.flip, 0.98, "late"):
        blank.drag(start, end)
        rows = select(blank, f"from={blank.state('from')}&to={blank.state('to')}")
        assert gap(rows, annotated("--from", blank.state("from"), "--to", blank.state("to"), flipping.data)) < 0.1
        assert [row[2] for row in rows if "→" in row[2]] == [f"→ {target} 100%"]
        ratios.append([float(row[2][6:-1]) for row in rows if row[2].startswith("taken") and 1 < float(row[2][6:-1]) < 99])
    assert sorted(ratios) == [[pytest.approx(12.5, abs=1)], [pytest.approx(87.5, abs=1)]]


@pytest.mark.parametrize("later", ["lost", "cut"])
def test_a_range_weighs_software_stacks_as_annotate_does(blank, flipping, tmp_path, later):
    """In the second second, every other tick gives no trace, or traces have half the period and end halfway."""
    usual, stack = 10**7, flipping.phases[0][:100]
    data = PerfData(Event("task-clock:u", SOFTWARE, 1, usual, branches=True, more_fields=WEIGHT),
                    Event("cpu-clock:u", SOFTWARE, 0, usual, more_fields=WEIGHT))  # fmt: skip
    data.mmap(**user_mapping(flipping.program, build_id=build_id(flipping.program)))
    for step in range(200):
        is_lost, is_cut = step >= 100 and later == "lost" and step % 2, step >= 100 and later == "cut"
        time, period = 5 * 10**9 + step * usual, usual // (1 + is_cut)
        if not is_lost:
            data.sample(7, stack[0][1], stack, period=period, time=time, tail=words(period // 2 * is_cut))
        data.sample(7, stack[step % 97][0], event=1, period=period, time=time + 1, tail=words(period * is_lost))
    path = data.write(tmp_path / "perf.data")
    blank.view(path)
    for edge in "to", "from":
        assert gap(select(blank, f"{edge}=0.995"), annotated(f"--{edge}", 0.995, path)) < 0.03


def test_a_baseline_leaves_the_scale_of_software_stacks_alone(blank, flipping, tmp_path):
    """The stacks of the first second stand for a quarter of the time of the others."""
    data = PerfData(Event("cpu-clock", 1, branches=True))
    data.mmap(**user_mapping(flipping.program, build_id=build_id(flipping.program)))
    for step in range(200):
        stack = flipping.phases[0][:16]
        data.sample(7, stack[0][1], stack, period=10**6 * (1 if step < 100 else 4), time=5 * 10**9 + step * 10**7)
    path = data.write(tmp_path / "perf.data")
    blank.view(path)
    later = annotated("--from", 1, path)
    for fragment in "from=1", "from=1&base=part&baseTo=1", "to=1&base=part&baseFrom=1&codeSide=base":
        assert_same_executions(select(blank, fragment), later)


def test_listings_say_when_they_cannot_follow(blank, flipping, tmp_path):
    data = hardware_recording(tmp_path / "perf.data", flipping, lambda step, pid: 0, steps=50)
    hotfeed("convert", "--format", "counts", "-o", tmp_path / "untimed", data)
    blank.view(tmp_path / "untimed", data)
    assert_same_executions(select(blank, "from=0.2"), annotated(tmp_path / "untimed", data))
    assert blank.texts("#doubt")[0].startswith("Only cycles:u follows the selection")


def test_text_without_times_is_named_beside_a_recording(blank, flipping, tmp_path):
    notice, text = "Some samples have no times, and stand at 0 s.", tmp_path / "text"
    for fields, is_untimed in ("time,pid,event,ip", False), ("pid,event,ip", True):
        text.write_text(run("perf", "script", "-i", flipping.data, "--show-mmap-events", "-G", "-F", fields).stdout)
        blank.view(text, flipping.data)
        assert (notice in blank.texts("#notices li")) == is_untimed


def test_the_coldest_listings_go_when_the_page_is_full(blank, tmp_path):
    """Each side of a comparison has room for 125,000 instructions."""
    sizes = {"hot": 10, "huge": 125_000, "cold": 10}
    (tmp_path / "nops.s").write_text("".join(f".type {name}, @function\n{name}: .fill {size}, 1, 0x90\nret\n.size {name}, .-{name}\n" for name, size in sizes.items()))
    run("gcc", "-nostdlib", "-static", "-Wl,-e,0", tmp_path / "nops.s", "-o", tmp_path / "nops")
    places, data = symbols(tmp_path / "nops"), PerfData()
    data.mmap(**user_mapping(tmp_path / "nops"))
    for name in "hot", "hot", "hot", "huge", "huge", "cold":
        data.sample(7, places[name][0])
    (tmp_path / "base").write_text("hot 1\n")
    blank.view("--diff", tmp_path / "base", data.write(tmp_path / "perf.data"), fragment="view=code&func=cold")
    assert blank.texts("#functions .name") == ["hot", "huge"]
    assert "--top 3 holds all" in blank.texts("#summary")[0]


def test_a_store_follows_hours_and_labels(blank, flipping, tmp_path):
    store = DirectoryStore(tmp_path / "store")
    for hour, zone, phase in (0, "a", 0), (1, "a", 1), (1, "b", 0):
        data = hardware_recording(tmp_path / "perf.data", flipping, lambda step, pid, phase=phase: phase, steps=50 + hour)
        add_windows(store, data, "--binary", flipping.program, "--start", NOON + hour * HOUR, "--label", f"zone={zone}")
    blank.view("--by", "zone", "--store", store.url, '{service="search"}')
    since = "2023-11-15T13:00Z"
    rows = select(blank, f"from={since}&rows=zone:a")
    assert_same_executions(rows, annotated("--store", store.url, "--since", since, '{service="search",zone="a"}'))
    assert any("→ late 100%" in row[2] for row in rows)


def test_one_click_shows_the_code_of_either_side(blank, flipping, tmp_path):
    def recording(path, program, *leaves):
        places, data = symbols(program), PerfData(Event("cpu-clock", 1, chains=True))
        data.mmap(**user_mapping(program))
        for name in leaves:
            data.sample(7, places[name][0], chain=[places[name][0], places["run"][0] + 1])
        return data.write(path)

    program = build(tmp_path, "-DLATE=renamed")
    blank.view("--diff", recording(tmp_path / "old.data", program, "work", "renamed"),
              recording(tmp_path / "new.data", flipping.program, "work", "work", "late"), fragment="view=functions")  # fmt: skip
    for name, source, side in ("renamed", "value * 5 + 2", "Baseline"), ("run", "work(rounds, 1, early)", "Selection"):
        blank.follow("#table", name)
        assert blank.texts("h1, #code-sides [aria-pressed=true]") == [side, name]
        assert any(source in text for text in blank.texts("#source .text"))
        assert blank.is_in_view("#table .chosen") and blank.is_in_view("#code .instruction")
    blank.find("#code-sides [value=base]").click()
    assert blank.texts("#summary")[0].endswith(str(program))

    blank.find("#close-pane").click()
    assert not blank.find("#code-view").is_displayed()
    blank.press("2")
    blank.follow("#tree-view", "work")
    assert blank.texts("h1") == ["work"] and blank.is_in_view("#tree-view .chosen") and blank.is_in_view("#code .instruction")

    blank.find("#close-pane").click()
    blank.press("1")
    canvas = blank.find("#flame")
    ActionChains(blank.driver, duration=0).move_to_element_with_offset(canvas, 0, 27 - canvas.size["height"] // 2).click().perform()
    wait_until(blank.find("#code-view").is_displayed)
    assert blank.texts("h1") == [blank.state("func")] != ["work"] and canvas.is_displayed()
