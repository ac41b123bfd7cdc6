"""The page of view and annotate --html, used in a browser. tests/tools/annotate_page.c makes up what hardware would give."""

import os
from types import SimpleNamespace

import pytest
from perf_data import SOFTWARE, Event, PerfData
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from stores import DirectoryStore
from support import PROGRAMS, WITHOUT_LEAK_CHECK, hotfeed, hotfeed_json, inspect, report, run, wait_until
from windows import HOUR, NOON, add_windows, recording_of

SERVER = PROGRAMS / "forked_server.c"
SECOND = 10**9
WAITS = Event("offcpu-time", SOFTWARE, config=3, chains=True)
ODD = """</script><!--<script><img src=x onerror="document.title='ran'">&amp;\x1b[31m\u202e é""" + os.fsdecode(b"\xff")
ODD_SHOWN = ODD.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")[:-1] + "\ufffd"


@pytest.fixture(name="page")
def page_fixture(blank):
    blank.make_up("other")
    return blank


@pytest.fixture(scope="module", name="releases")
def releases_fixture(tmp_path_factory):
    """Two builds of the server, each with a recording. The second has a regression."""
    made = []
    for flags in [], ["-DAUDIT"]:
        folder = tmp_path_factory.mktemp("release")
        release = SimpleNamespace(program=folder / "server", data=folder / "perf.data")
        run("gcc", "-O2", "-g", *flags, SERVER, "-o", release.program)
        hotfeed("record", "-g", "--overhead", "15", "-o", release.data, "--", release.program, 200, env=WITHOUT_LEAK_CHECK)
        made.append(release)
    return made


def test_every_column_is_shown(page):
    assert page.texts("#code th")[:3] == ["cycles:pp", "other", "executions"]
    rows = page.cells("#code .instruction")
    load = "mov rax, [rdi]  latency 32.5 cycles · L1 75%, RAM 25%"
    assert rows[0] == ["50.00%", "80.00%", "1,000", "", "ffffffff81000000", load]
    assert rows[1][:3] == ["10.00%", "", "1,000"]
    assert rows[1][-1] == "jne again  taken 80.0% · mispredicted 5.0% · 3.5 cycles"
    assert rows[2][-1] == "jo rare  taken 0.0%"
    assert rows[3][-1] == "call rax  → second 60%, other 30% 1 moreseldom 10%"
    inlined = "node.h:1 return node->value;  value, inlined in peek at node.h:3 in walk at walk.c:10"
    assert page.texts("#code .place")[0] == inlined
    assert page.texts("#functions a") == ["60.0%walk", "1.0%other"]
    assert page.texts("#functions p") == ["9 colder functions left out: --top 11 holds all"]
    # A line has the time of what was inlined at it.
    assert page.cells("#source .line")[0] == ["60.00%", "80.00%", "1,000", "10", "total += peek(node);"]


def test_heat_follows_time_and_the_page_follows_the_colour_scheme(page):
    heats = page.each("#code .instruction td:first-child", "getComputedStyle(it).backgroundColor")
    hot, warm, cold = (float(colour.split(",")[3].strip(" )")) for colour in heats[:3])
    assert hot > warm > cold == 0
    for scheme, is_dark in ("dark", True), ("light", False):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        wait_until(lambda wanted=is_dark: page.each("html", "it.classList.contains('dark')") == [wanted])
        red = "Number(getComputedStyle(it).%s.match(/\\d+/)[0])"
        [paper], [ink] = page.each("body", red % "backgroundColor"), page.each("body", red % "color")
        assert (ink - paper if is_dark else paper - ink) > 180


def test_cold_stretches_open_and_close(page):
    assert "cpuid" not in page.texts("#code .text")
    assert page.texts(".fold") == ["▸ 2 cold instructions"]
    for button in ".fold button", "#fold-all":
        page.find(button).click()
        assert "cpuid" in page.texts("#code .text")
        page.find(button).click()
        assert "cpuid" not in page.texts("#code .text")


def test_arrows_span_from_jump_to_target(page):
    page.find(".fold button").click()
    middles = page.each("#code .instruction", "it.getBoundingClientRect().y + 9")
    ends = "[0, it.getTotalLength() - 15].map(at => it.getPointAtLength(at).y + it.getScreenCTM().f)"
    expected = [pytest.approx([middles[a], middles[b]], abs=2) for a, b in [(1, 0), (2, 4)]]
    assert page.each("#code path", ends) == expected


def test_jumps_and_calls_are_links_and_back_returns(page):
    page.follow("#code", "jo rare")
    assert page.texts("#code .chosen .text") == ["rdtsc"]
    for link in "call second", "second":
        page.follow("#code", link)
        assert page.texts("h1") == ["other"]
        assert page.texts("#code .chosen .address") == ["ffffffff81000100"]
        page.driver.back()
        assert page.texts("h1") == ["walk"]
        page.reload()
        assert page.texts("#code .chosen .text") == ["rdtsc"]
    page.follow("#functions", "other")
    assert page.texts("#functions [aria-current] .name") == page.texts("h1") == ["other"]


def test_source_and_instructions_link_both_ways(page):
    page.follow("#code", "ffffffff81000000")
    assert page.texts("#source .chosen .text") == ["total += peek(node);", "return node->value;", "return value(node);"]
    page.follow("#source", "14")
    assert page.texts("#code .chosen .text") == ["cpuid", "rdtsc"]
    page.follow("#code", "node.h:3")
    assert page.texts("#source .chosen .text") == ["return value(node);"]
    assert page.texts("#code .chosen .text") == ["mov rax, [rdi]"]


def test_search_finds_names_instructions_and_source(page):
    page.find("body").send_keys("/")
    box = page.driver.switch_to.active_element
    box.send_keys("RDTSC", Keys.ENTER)
    assert page.texts("#code .chosen.match .text") == ["rdtsc"]
    assert page.texts("#functions .name") == ["walk"]
    for query, found, shown in [
        ("pause", "1 of 3", "other"),
        ("_Z4walk", "1 of 1", "walk"),
        ("(.*", "Nothing found", "walk"),
        ("complain(", "1 of 1", "walk"),
    ]:
        box.send_keys(Keys.CONTROL, "a")
        box.send_keys(query, Keys.ENTER)
        assert page.texts("#found, h1") == [found, shown]
    assert page.texts("#source .match .text") == ["complain();"]


def test_odd_text_stays_text(page):
    page.make_up(ODD)
    for selector in "#functions .name", "#notes li", "#code th", ".instruction .text", ".place .text", "#source .text":
        assert ODD_SHOWN in page.texts(selector), selector
    assert page.texts("#summary")[0].endswith(ODD_SHOWN)
    page.find("#search").send_keys("</script><!--", Keys.ENTER)
    assert page.texts("#code .chosen .text") == [ODD_SHOWN]
    page.follow("#functions", "onerror")
    assert page.driver.title == ODD_SHOWN + " - hotfeed"
    assert len(page.texts("script")) == 2
    assert not page.texts("img, link, [src], a:not([href^='#'])")


def test_a_long_function_opens_at_its_hottest_and_scrolls_to_what_is_chosen(page):
    page.make_up("other", 3000)
    page.follow("#functions", "other")
    page.find("#search").send_keys("81002000", Keys.ENTER)
    assert page.is_in_view("#code .chosen")
    page.follow("#functions", "other")
    assert page.is_in_view("#code .instruction:has(.heat[style])")
    assert not page.is_in_view("#code .match")


def test_no_functions(page):
    page.make_up("a note", 0)
    assert page.texts("h1, #notes li") == ["No function has samples", "a note"]


def test_the_hottest_function_between_two_times_its_callers_and_its_hottest_instruction(blank, releases):
    data = releases[0].data
    blank.view(data, fragment="view=functions")
    blank.assert_as_report(data)
    assert [name.split()[0] for name in blank.texts("#lane-names button .name")][:3] == ["All", "worker", "worker"]
    assert "CPU time" in blank.texts("#lane-names div .name")
    for start, end in (0.5, 0.99), (0.01, 0.5):
        blank.drag(start, end)
        times = "--from", blank.state("from"), "--to", blank.state("to")
        blank.assert_as_report(*times, data)
        [hottest] = blank.figures("#table")[0]
        assert hottest in ("find_row", "encode")
        callers = [(row["function"], row["total"]["weight"]) for row in report("--callers", hottest, *times, data)["rows"]]
        assert blank.figures("#callers", "total") == callers and callers[0][0].startswith("handle_")

    blank.follow("#table", hottest)
    blank.press(Keys.ENTER)
    blank.each("#fold-all", "it.click()")
    [function] = hotfeed_json("annotate", "--symbol", hottest, *times, data)["functions"]
    rows = blank.each("#code .instruction", "['0x' + it.querySelector('.address').textContent, parseInt(it.cells[0].title)]")
    assert {address: samples for address, samples in rows if samples} == {
        each["address"]: each["samples"] for each in function["instructions"] if each["samples"]
    }
    blank.press(Keys.DOWN)
    most = max(each["samples"] for each in function["instructions"])
    assert blank.each("#code .chosen", "parseInt(it.cells[0].title)") == [most]
    assert blank.is_in_view("#code .chosen") and blank.is_in_view("#source .chosen")
    chosen = blank.texts("#code .chosen")
    blank.reload()
    assert blank.texts("#code .chosen") == chosen

    blank.press("3")
    blank.find("#close-pane").click()
    blank.drag(0.01, 0.99)
    worker = blank.find("#lane-names button:nth-of-type(2)")
    worker.click()
    pid = worker.get_attribute("title").split()[1]
    blank.assert_as_report("--pid", pid, "--from", blank.state("from"), "--to", blank.state("to"), data)


def test_annotate_opens_at_a_function_with_the_figures_of_the_json_form(blank, releases):
    arguments = "--symbol", "find_row", "--intel", releases[0].data
    [function] = hotfeed_json("annotate", *arguments)["functions"]
    blank.load(hotfeed("annotate", "--html", *arguments).stdout)
    assert blank.texts("h1") == blank.texts("#functions .name") == ["find_row"]
    assert any("</script><b>&lt;" in text for text in blank.texts("#source .text"))
    figures = "[it.querySelector('.address').textContent, it.querySelector('.text').textContent, it.cells[0].title]"
    shown = [(f"0x{address}", text, int("".join(filter(str.isdigit, title)) or 0))
             for address, text, title in blank.each("#code .instruction", figures)]
    assert shown == [(each["address"], each["text"], each["samples"]) for each in function["instructions"]]
    ran = [f"{each['executions']:,}" for each in function["instructions"] if each["executions"]]
    assert [text for text in blank.texts("#code .instruction .runs") if text] == ran


def assert_finds_the_new_caller(page):
    page.find("#table th[data-key=total-shift] button").click()
    assert {name for name, in page.figures("#table")[:3]} <= {"audit", "checksum", "handle_lookup", "mix"}
    page.find("#search").send_keys("checksum", Keys.ENTER)
    caller, before, change = page.figures("#callers", "total-base", "total-change")[0]
    assert (caller, before) == ("audit", 0) and change > 0


def totals(*arguments):
    return {row["function"]: row["total"]["weight"] for row in report(*arguments)["rows"]}


def assert_baseline(page, *arguments):
    shown = {name: weight for name, weight in page.figures("#table", "total-base") if weight and name != "[broken stack]"}
    assert shown == totals(*arguments)


def test_two_recordings_are_compared(blank, releases):
    old, new = releases
    blank.view("--diff", old.data, new.data, fragment="view=functions")
    blank.assert_as_report(new.data)
    assert_baseline(blank, old.data)
    assert_finds_the_new_caller(blank)


def test_a_regression_between_two_releases_in_a_store(blank, releases, tmp_path):
    store = DirectoryStore(tmp_path / "store")
    for number, release in enumerate(releases):
        add_windows(store, release.data, "--binary", release.program, "--hosts", 2, "--windows", 2, "--window", HOUR,
                    "--start", NOON + 2 * HOUR * number, "--label", f"zone=z{number}")
    query, change = ("--store", store.url, '{service="search"}'), "2023-11-15T14:00Z"
    blank.view("--by", "zone", *query, fragment="view=functions&by=zone")
    blank.assert_as_report(*query)
    assert sorted(blank.texts("#lane-names .name")) == ["All", "z0", "z1"]
    blank.drag(0.3, 0.7)
    assert (blank.state("from"), blank.state("to")) == ("2023-11-15T13:00Z", "2023-11-15T15:00Z")
    blank.assert_as_report("--since", blank.state("from"), "--until", blank.state("to"), *query)

    [_, release] = blank.driver.find_elements(By.CSS_SELECTOR, "#releases option")
    release.click()
    blank.assert_as_report("--since", change, *query)
    assert_baseline(blank, "--until", change, *query)
    assert_finds_the_new_caller(blank)
    blank.press(Keys.ENTER)
    build = next(each["build_id"] for each in inspect(releases[1].data)["binaries"] if each["path"].endswith("/server"))
    assert blank.texts("h1") == ["checksum"] and f"build {build[:8]}" in blank.texts("#summary")[0]


def test_a_store_without_call_stacks_has_its_hours(blank, tmp_path):
    store = DirectoryStore(tmp_path / "store")
    for hour, samples in enumerate([10, 30]):
        add_windows(store, recording_of(tmp_path / "window.data", b"\1" * 20, samples), "--start", NOON + hour * HOUR)
    blank.view("--store", store.url, '{service="search"}', fragment="from=2023-11-15T13:00Z")
    assert blank.each("#amount", "+it.dataset.samples") == [30]


def test_threads_waits_counters_and_two_ranges(blank, tmp_path):
    data = PerfData(Event("cpu-clock", SOFTWARE, period=10**7), WAITS)
    data.comm(7, "app", exec=True)
    data.comm(7, "helper", tid=8)
    for number, path in enumerate(["/none/early", "/none/late", "/none/wait"]):
        data.mmap(7, 0x400000 + 0x1000 * number, 0x1000, path)
    for step in range(400):
        data.sample(7, 0x400000 if step < 200 else 0x401000, tid=7 + step % 2, time=5 * SECOND + step * 10**7)
        if step % 100 == 99:
            data.sample(7, 0x402000, event=1, tid=8, period=SECOND // 2, time=5 * SECOND + step * 10**7 + 1234)
    data.counters(5 * SECOND, [(SECOND, 10 * second) for second in range(4)])
    path = data.write(tmp_path / "perf.data")
    blank.view(path, fragment="view=functions&from=1&to=2.01")
    assert blank.texts("#lane-names .name") == ["All", "app 7", "helper 8", "app 7", "Phases", "CPU time", "Switches"]
    assert not blank.texts("#notices li:first-child")[0].startswith("Too few")
    for time in "cpu", "off-cpu", "wall":
        blank.find(f"#time [value={time}]").click()
        blank.assert_as_report("--time", time, "--from", 1, "--to", 2.01, path)
        assert blank.texts("#lane-names button .faint")[0] == {"cpu": "4.00 s", "off-cpu": "2.00 s", "wall": "6.00 s"}[time]
    blank.find("#lane-names [title='helper 8']").click()
    blank.assert_as_report("--time", "wall", "--thread", 8, "--from", 1, "--to", 2.01, path)
    assert blank.texts("#notices li")[0].startswith("Too few samples in the selection: with 51")
    for start, end, waited in (0.6, 0.8, 200_000_000), (0.9, 1.6, 200_000_000), (0, 0.6, 109_998_766):
        blank.driver.execute_script("location.hash = arguments[0]", f"view=functions&time=off-cpu&from={start}&to={end}")
        wait_until(lambda wanted=waited: blank.each("#amount", "+it.dataset.weight") == [wanted])
        blank.assert_as_report("--time", "off-cpu", "--from", start, "--to", end, path)

    once = blank.texts("#lane-names div .faint")
    blank.view(path, path, fragment="view=functions&time=wall&from=0.6&to=0.8")
    blank.assert_as_report("--time", "wall", "--from", 0.6, "--to", 0.8, path, path)
    assert blank.texts("#lane-names div .name") == ["Phases of recording 1", "Phases of recording 2", "CPU time", "Switches"]
    assert (once[-2:], blank.texts("#lane-names div .faint")[-2:]) == (["≤ 1.00 cores", "≤ 30/s"], ["≤ 2.00 cores", "≤ 60/s"])

    blank.view(path, fragment="view=functions&time=mistyped")
    blank.assert_as_report(path)
    blank.drag(0.1, 0.4, Keys.SHIFT)
    blank.drag(0.6, 0.9)
    assert_baseline(blank, "--from", blank.state("baseFrom"), "--to", blank.state("baseTo"), path)
    assert blank.figures("#table", "self-shift") == [("[late]", 1), ("[early]", -1)]
    start = float(blank.state("from"))
    blank.find("#timeline").send_keys(Keys.LEFT)
    assert float(blank.state("from")) == pytest.approx(start - 0.2, abs=0.001)


def test_ranges_of_many_samples_equal_the_reports(blank, tmp_path):
    """The page keeps sums of blocks of about 4,096 samples. Here their ends fall amid samples of one time."""
    data = PerfData(Event("cpu-clock", SOFTWARE, period=1000))
    for number in range(3):
        data.mmap(7, 0x400000 + 0x1000 * number, 0x1000, f"/none/part{number}")
    start = data.now + SECOND
    for number in range(14_000):
        data.sample(7, 0x400000 + 0x1000 * (number % 7 % 3), tid=7 + number % 2, time=start + number // 1000 * SECOND)
    path = data.write(tmp_path / "perf.data")
    blank.view(path, fragment="view=functions")
    for fragment, options in {"from=3&to=13": "--from 3 --to 13", "from=4&to=8": "--from 4 --to 8", "from=1&rows=tid:8": "--from 1 --thread 8"}.items():
        blank.driver.get(blank.driver.current_url.split("#")[0] + "#view=functions&" + fragment)
        blank.assert_as_report(*options.split(), path)


def test_a_hung_process_opens_at_its_waits(blank, tmp_path):
    data = PerfData(WAITS)
    data.mmap(7, 0x400000, 0x1000, "/none/lock")
    data.sample(7, 0x400000, period=3 * SECOND)
    blank.view(data.write(tmp_path / "perf.data"), fragment="view=functions")
    assert blank.texts("#amount") == ["3.00 s off the CPU · 1 sample"]
    assert blank.figures("#table", "self") == [("[lock]", 3 * SECOND)]
    blank.find("#time [value=wall]").click()
    assert blank.figures("#table", "self") == [("[lock]", 3 * SECOND)]
    assert not any(text.startswith("Too few") for text in blank.texts("#notices li"))


def test_the_page_says_how_to_get_names(blank, tmp_path):
    data = PerfData(Event(chains=True))
    data.mmap(7, 0x400000, 0x1000, "/none/python3.12")
    data.sample(7, 0x400001, chain=[0x400001])
    path = data.write(tmp_path / "perf.data")
    blank.view("--diff", path, path)
    hints = [text.split(" is in ")[0] for text in blank.texts("#notices li") if "no names. Run Python 3.12" in text]
    assert hints == ["100.0%", "baseline: 100.0%"]


def flame_row(page, depth, points=20):
    """The name and colour at even steps along a row of the flame graph."""
    script = """
    const canvas = document.getElementById("flame"), [y, points] = arguments;
    return Array.from({length: points}, (_, i) => {
      const x = Math.round((i + 0.5) / points * canvas.width);
      canvas.onmousemove({offsetX: x, offsetY: y, clientX: 0, clientY: 0});
      return [document.getElementById("tip").firstChild?.textContent, [...canvas.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3)];
    });"""
    return page.driver.execute_script(script, 18 * depth + 2, points)


def test_the_flame_graph_shows_a_caller_that_vanished(blank, tmp_path):
    def names(depth):
        return [name for name, _ in flame_row(blank, depth)]

    (tmp_path / "old").write_text("main;kept 600\nmain;gone;kept 400\n")
    (tmp_path / "new").write_text("main;kept 400\nmain;new;kept 100\n")
    blank.view("--diff", tmp_path / "old", tmp_path / "new")
    assert not blank.texts("#notices li")
    assert names(2) == ["gone"] * 4 + ["kept"] * 14 + ["new"] * 2
    colours = dict(flame_row(blank, 2))
    assert colours["gone"][2] > colours["gone"][0] + 100 and colours["new"][0] > colours["new"][2] + 100
    blank.press(Keys.DOWN, Keys.DOWN, Keys.LEFT, " ")
    assert names(2) == ["gone"] * 20 and names(3) == ["kept"] * 20
    blank.find("#widths [value=selection]").click()
    assert names(2) == ["kept"] * 16 + ["new"] * 4
    blank.find("#chips button:last-child").click()
    blank.find("#widths [value=baseline]").click()
    blank.reload()
    assert names(2) == ["gone"] * 8 + ["kept"] * 12


def test_shares_are_rounded_as_in_the_terminal(blank, tmp_path):
    (tmp_path / "folded").write_text("most 1100\nrest 500\n")
    blank.view(tmp_path / "folded", fragment="view=functions")
    printed = [line.split()[0] for line in hotfeed("report", tmp_path / "folded").stdout.splitlines()[-2:]]
    assert [row[0] for row in blank.cells("#table tbody tr:has(a)")] == printed == ["68.8%", "31.2%"]


def test_a_function_has_one_colour_in_the_page_and_the_svg(blank, tmp_path):
    names = ["[libz.so]", "draw", "lex_[i]", "parse", "sys_write_[k]"]
    (tmp_path / "folded").write_text("".join(f"{name} 100\n" for name in names))
    blank.view(tmp_path / "folded", fragment="theme=light")
    in_page = [f"rgb{tuple(colour)}" for _, colour in flame_row(blank, 1, len(names))]
    hotfeed("flame", "-o", tmp_path / "graph.svg", tmp_path / "folded")
    blank.driver.get((tmp_path / "graph.svg").as_uri())
    assert blank.each("#frames rect", "getComputedStyle(it).fill")[1:] == in_page
    assert len(set(in_page)) >= 4


def test_a_deep_comparison_shows_its_names_in_a_narrow_window(blank, tmp_path):
    (tmp_path / "folded").write_text(";".join(f"level{depth}" for depth in range(15)) + " 500\n")
    size = blank.driver.get_window_size()
    blank.driver.set_window_size(420, 900)
    try:
        blank.view("--diff", tmp_path / "folded", tmp_path / "folded", fragment="view=tree")
        assert blank.each("#tree-view a", "it.getBoundingClientRect().right < innerWidth") == [True] * 15
    finally:
        blank.driver.set_window_size(**size)


@pytest.fixture(name="stacks")
def stacks_fixture(blank, tmp_path):
    (tmp_path / "folded").write_text("main;parse;read 500\nmain;walk;walk;visit 200\nmain;walk;visit;read 100\nmain;walk 50\n")
    blank.view(tmp_path / "folded")
    return blank


def test_the_flame_graph_by_keyboard_and_mouse(stacks):
    stacks.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert stacks.texts("#chosen") == ["walk · total 350 (41.2%) · self 50 (5.9%)"]
    canvas = stacks.find("#flame")
    for expected in "parse", "walk":
        ActionChains(stacks.driver, duration=0).move_to_element_with_offset(canvas, -200, 45 - canvas.size["height"] // 2).click().perform()
        assert stacks.state("func") == stacks.texts("#tip div")[0] == expected
        stacks.press(Keys.RIGHT, " ")
    stacks.press(Keys.ESCAPE, "i", Keys.ESCAPE, Keys.DOWN)
    assert stacks.state("func") == "read"
    stacks.press("/", "vis.t")
    assert stacks.texts("#found") == ["35.3% matched"]
    stacks.press(Keys.BACKSPACE * 5, "[broken stack]")
    assert stacks.texts("#found") == ["0.0% matched"]


def test_trees_focus_hide_drop_and_search(stacks):
    def tree():
        return [f"{name} {total}" for name, total in stacks.figures("#tree-view", "total")]

    stacks.press("2")
    whole = ["main 850", "parse 500", "read 500", "walk 350", "walk 200", "visit 200", "visit 100", "read 100"]
    assert tree() == whole
    stacks.press(Keys.DOWN, Keys.DOWN, Keys.LEFT)
    assert tree() == [*whole[:2], *whole[3:]]
    stacks.press(Keys.RIGHT, "d")
    assert tree() == ["main 350", *whole[3:]]
    stacks.press(Keys.ESCAPE, Keys.HOME, Keys.DOWN, Keys.DOWN, Keys.DOWN, "c")
    assert stacks.figures("#callers", "total") == [("main", 350), ("walk", 200)]
    assert stacks.figures("#callees", "total") == [("visit", 300), ("walk", 200)]
    stacks.press("f")
    assert stacks.figures("#table", "self", "total") == [("visit", 200, 300), ("read", 100, 100), ("walk", 50, 350)]
    stacks.press(Keys.ESCAPE, "h", "2")
    assert tree() == ["main 850", "parse 500", "read 500", "visit 300", "read 100"]
    stacks.press("i")
    assert tree() == ["read 600", "parse 500", "main 500", "visit 100", "visit 200", "main 50"]
    stacks.press("i", "/", "visit", Keys.ENTER)
    assert tree() == ["main 300", "visit 300", "read 100"]


def test_long_tables_scroll_and_the_tree_opens_at_the_chosen_function(blank, tmp_path):
    (tmp_path / "folded").write_text("".join(f"main;outer{i};inner{i} {500 - i}\n" for i in range(300)))
    blank.view(tmp_path / "folded", fragment="view=functions&sort=-self")
    blank.press(Keys.END, Keys.PAGE_UP, Keys.PAGE_UP)
    assert blank.texts("#table .chosen a") == ["inner40"] and blank.is_in_view("#table .chosen")
    blank.press("2")
    assert blank.texts("#tree-view .chosen a") == ["inner40"] and blank.is_in_view("#tree-view .chosen")


def test_odd_names_stay_text_in_a_narrow_window(blank, tmp_path):
    name = ODD.replace(";", "")
    shown = ODD_SHOWN.replace(";", "")
    (tmp_path / "folded").write_bytes(os.fsencode(f"main;{name} 5\n"))
    blank.view(tmp_path / "folded", fragment="view=functions")
    metrics = {"width": 400, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    blank.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        blank.press("f")
        blank.reload()
        assert blank.figures("#table") == [(shown,)] and blank.texts("#chips button") == [f"✕ Focus: {shown}"]
        for key in "1234":
            blank.press(key)
            assert blank.each("html", "it.scrollWidth") == [400]
        assert len(blank.texts("script")) == 2 and not blank.texts("img, link, [src], a:not([href^='#'])")
        assert not blank.driver.execute_script("return performance.getEntriesByType('resource')")
    finally:
        blank.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_large_input_is_thinned_and_keeps_its_total(blank, tmp_path):
    """Each line has 2,000 frames, so that few lines are too many."""
    outer = "a;" * 1998
    (tmp_path / "folded").write_text("".join(f"{outer}f{i};{'hot' if i % 2 else 'cold'} {9 if i % 2 else 1}\n" for i in range(3100)))
    blank.view(tmp_path / "folded", fragment="view=functions")
    assert blank.texts("#notices li")[0].startswith("Thinned to one sample in 2.")
    figures = dict(blank.figures("#table", "total"))
    assert figures["a"] == 15500 and figures["hot"] == pytest.approx(13950, rel=0.04)


def test_wrong_usage(tmp_path):
    path = recording_of(tmp_path / "perf.data", b"\1" * 20, 10)
    assert "no output is named" in hotfeed("view", path, status=2).stderr
    assert "--by needs --store" in hotfeed("view", "--by", "zone", "-o", "-", path, status=2).stderr
    before = path.read_bytes()
    hotfeed("view", "--diff", path, "-o", path, recording_of(tmp_path / "other.data", b"\2" * 20, 10), status=1)
    assert path.read_bytes() == before
