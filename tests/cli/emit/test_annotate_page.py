"""The page of annotate --html, used in a browser. tests/tools/annotate_page.c makes up what hardware would give."""

import itertools
import json
import os

import pytest
from browser import chromium, errors
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support import ROOT, TOOLS, WITHOUT_LEAK_CHECK, hotfeed, run

SAMPLE = ROOT / "samples" / "interpreter.c"
ODD = """</script><!--<script><img src=x onerror="document.title='ran'">&amp;\x1b[31m\u202e é""" + os.fsdecode(b"\xff")
ODD_SHOWN = ODD.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")[:-1] + "\ufffd"


class Page:
    def __init__(self, driver, folder):
        self.driver = driver
        self.paths = (folder / f"{number}.html" for number in itertools.count())

    def load(self, html):
        path = next(self.paths)
        path.write_text(html, encoding="utf-8")
        self.driver.get(path.as_uri())

    def make_up(self, *arguments):
        self.load(run(TOOLS / "annotate_page", *arguments, encoding="utf-8", errors="strict").stdout)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def cells(self, selector):
        return self.each(selector, "[...it.cells].map(cell => cell.textContent.trim())")

    def follow(self, within, text):
        self.find(within).find_element(By.PARTIAL_LINK_TEXT, text).click()

    def is_in_view(self, selector):
        point = "document.elementFromPoint(it.getBoundingClientRect().x + 2, it.getBoundingClientRect().y + 9)"
        return any(self.each(selector, f"it.contains({point})"))


@pytest.fixture(scope="module", name="tab")
def tab_fixture(tmp_path_factory):
    with chromium() as driver:
        yield Page(driver, tmp_path_factory.mktemp("pages"))


@pytest.fixture(name="page")
def page_fixture(tab):
    tab.make_up("other")
    yield tab
    assert not errors(tab.driver)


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
    assert page.texts("#functions p") == ["9 colder functions left out"]
    # A line has the time of what was inlined at it.
    assert page.cells("#source .line")[0] == ["60.00%", "80.00%", "1,000", "10", "total += peek(node);"]


def test_heat_follows_time_and_the_page_follows_the_colour_scheme(page):
    heats = page.each("#code .instruction td:first-child", "getComputedStyle(it).backgroundColor")
    hot, warm, cold = (float(colour.split(",")[3].strip(" )")) for colour in heats[:3])
    assert hot > warm > cold == 0
    for scheme, is_dark in ("dark", True), ("light", False):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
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
    assert page.each("path", ends) == expected


def test_jumps_and_calls_are_links_and_back_returns(page):
    page.follow("#code", "jo rare")
    assert page.texts("#code .chosen .text") == ["rdtsc"]
    for link in "call second", "second":
        page.follow("#code", link)
        assert page.texts("h1") == ["other"]
        assert page.texts("#code .chosen .address") == ["ffffffff81000100"]
        page.driver.back()
        page.driver.refresh()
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
        box.clear()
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
    assert page.driver.title == ODD_SHOWN + " - hotfeed annotate"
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


def test_a_real_program_has_the_figures_of_the_json_form(page, tmp_path):
    marker = ' /* </script><b id="x">&lt; */'
    lines = [line + marker if line.endswith((";", "{")) else line for line in SAMPLE.read_text().splitlines()]
    source, program, data = tmp_path / "a<b>&'.c", tmp_path / "app", tmp_path / "perf.data"
    source.write_text("\n".join(lines) + "\n")
    run("clang-19", "-O2", "-g", source, "-o", program)
    hotfeed("record", "-o", data, "--", program, SAMPLE.with_name("workload.txt"), env=WITHOUT_LEAK_CHECK)
    function = json.loads(hotfeed("annotate", "--json", data).stdout)["functions"][0]
    hotfeed("annotate", "--html", "-o", tmp_path / "page.html", data)
    page.load((tmp_path / "page.html").read_text(encoding="utf-8"))

    assert page.texts("h1") == [function["name"]]
    assert len(page.texts("#code .instruction")) < len(function["instructions"])
    page.find("#fold-all").click()
    figures = "[it.querySelector('.address').textContent, it.querySelector('.text').textContent, it.cells[0].title]"
    rows = page.each("#code .instruction", figures)
    shown = [(f"0x{address}", text, int("".join(filter(str.isdigit, title)) or 0)) for address, text, title in rows]
    assert shown == [(each["address"], each["text"], each["samples"]) for each in function["instructions"]]

    hottest = max((each for each in function["instructions"] if each["line"]), key=lambda each: each["samples"])
    page.find("#search").send_keys(hottest["address"], Keys.ENTER)
    assert lines[hottest["line"] - 1] in page.texts("#source .chosen .text")
    assert page.is_in_view("#source .chosen")
    assert source.name in page.texts("#source .file")
    assert any(marker in text for text in page.texts("#source .text"))
    assert not page.texts("b")

    listing = function["instructions"]
    jumped_to = next(each for index, each in enumerate(listing)
                     if any(earlier["text"].endswith(each["address"]) for earlier in listing[:index]))
    page.find("#search").clear()
    page.find("#search").send_keys(jumped_to["address"], Keys.ENTER)
    assert page.texts("#code .chosen .address") == [jumped_to["address"][2:]]
