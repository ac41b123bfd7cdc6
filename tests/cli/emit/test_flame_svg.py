"""The flame graph's SVG: as a picture, and in a browser."""

import random
import xml.etree.ElementTree as ElementTree

import browser
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from support import hotfeed

SVG = "{http://www.w3.org/2000/svg}"
STACKS = """\
app;main;parse;lex_[i] 3000
app;main;parse;parse 1000
app;main;draw;write;sys_write_[k] 3999
app;main;draw;write;rare 1
app;[broken stack];lost 2000
"""
HOSTILE = ["a<b>&amp", "\"'", "</script><script>window.broken=1</script>", "]]>", "<img src=x onerror=alert(1)>"]
HOSTILE += ["\x1b[31mred\x07", "</metadata>--><!--", "\uffff\u2028é", "${x}`\\"]


def shown(name):
    return name.replace("\x1b", "\\x1b").replace("\x07", "\\x07").replace("\uffff", "\ufffd")


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def draw(tmp_path):
    def graph(text, *options):
        (tmp_path / "stacks").write_text(text, encoding="utf-8", errors="surrogateescape")
        hotfeed("flame", *options, "-o", tmp_path / "graph.svg", tmp_path / "stacks")
        return tmp_path / "graph.svg"

    return graph


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get(path.as_uri())

    def __getitem__(self, name):
        return self.driver.find_element(By.ID, name)

    def text(self, name):
        return self[name].get_property("textContent")

    def frame(self, name):
        script = """return [...document.querySelectorAll('#frames title')]
            .find(title => title.textContent.startsWith(arguments[0] + ' '))?.nextSibling ?? null"""
        return self.driver.execute_script(script, name)

    def share(self, name):
        return self.frame(name).rect["width"] / self.frame("all").rect["width"]

    def colour(self, name):
        return tuple(map(int, self.frame(name).value_of_css_property("fill")[4:-1].split(",")))

    def search(self, text):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys("fa").key_up(Keys.CONTROL).send_keys(text).perform()
        return self.text("matched")


@pytest.fixture
def open_graph(chromium, draw):
    yield lambda *arguments: Page(chromium, draw(*arguments))
    assert browser.errors(chromium) == []


def picture(path):
    """What a viewer without scripts shows: x, y and width by the frame's title."""
    frames = ElementTree.parse(path).find(f"{SVG}g[@id='frames']")
    return {frame[0].text: [float(frame[1].get(key)) for key in ("x", "y", "width")] for frame in frames}


def test_picture(draw):
    frames = picture(draw(STACKS))
    root, parse = frames["all (10,000 samples, 100.00%)"], frames["parse (4,000 samples, 40.00%)"]
    assert (parse[0], parse[2]) == (root[0] + 0.6 * root[2], 0.4 * root[2]) and parse[1] < root[1]
    assert "[broken stack] (2,000 samples, 20.00%)" in frames
    inverted = picture(draw(STACKS, "--invert"))
    assert inverted["parse (4,000 samples, 40.00%)"][1] > inverted["all (10,000 samples, 100.00%)"][1]
    assert "app (3,000 samples, 30.00%)" in picture(draw(STACKS, "--reverse"))


@pytest.mark.parametrize("width", ["25%", "295"])
def test_minwidth(width, draw, open_graph):
    text = draw(STACKS, "--minwidth", width).read_text(encoding="utf-8")
    assert "lex" in text and "[broken stack]" not in text
    page = open_graph(STACKS, "--minwidth", width)
    root = page.frame("all").rect
    assert page.frame("main").rect["x"] == pytest.approx(root["x"] + 0.2 * root["width"], abs=1)


def test_zoom_reset_and_hover(open_graph):
    page = open_graph(STACKS)
    assert page.share("draw") == pytest.approx(0.4, abs=0.01) and not page["reset"].is_displayed()
    assert len({page.colour(name) for name in ("all", "main", "lex", "sys_write")}) == 4
    ActionChains(page.driver, duration=0).move_to_element(page.frame("lex")).perform()
    assert page.text("details") == "lex [inlined] (3,000 samples, 30.00%; self 30.00%)"
    page.frame("parse").click()
    assert page.share("lex") == pytest.approx(0.75, abs=0.01) and page.frame("main") and not page.frame("draw")
    page["reset"].click()
    assert page.share("lex") == pytest.approx(0.3, abs=0.01)


def test_search_counts_each_stack_once(open_graph):
    page = open_graph(STACKS)
    before = page.colour("lex"), page.colour("draw")
    assert page.search("parse") == "Matched: 40.00%"
    assert page.search("rare") == "Matched: 0.01%" and not page.frame("rare")
    assert page.search("[broken stack]") == "Matched: 20.00%"
    assert page.search("(") == "Matched: 0.00%"
    assert page.search("^l(ex|ost)") == "Matched: 50.00%"
    assert page.colour("lex") != before[0] and page.colour("draw") == before[1]
    ActionChains(page.driver).send_keys(Keys.ESCAPE).perform()
    assert page.text("matched") == "" and page.colour("lex") == before[0]


def test_differential(open_graph, tmp_path):
    (tmp_path / "base").write_text("m;grew 100\nm;same 400\nm;shrank 400\nm;gone 100\n")
    page = open_graph("m;grew 4\nm;same 4\nm;shrank 2\n", "--diff", tmp_path / "base")
    red, neutral, blue = (page.colour(name) for name in ("grew", "same", "shrank"))
    assert red[0] > red[2] and blue[0] < blue[2] and neutral[0] == neutral[2]
    assert "10.0% of the base" in page.text("legend")
    page.frame("grew").click()
    assert "change +30.00%" in page.text("details")


def test_names_stay_text(open_graph, draw):
    stacks = "".join(f"main;{name} 1\n" for name in HOSTILE) + "main;\udcff 1\n"
    titles = set(picture(draw(stacks, "--title", "".join(HOSTILE))))
    assert titles >= {f"{shown(name)} (1 samples, 10.00%)" for name in [*HOSTILE, "\\xff"]}
    page = open_graph(stacks, "--title", "".join(HOSTILE))
    assert page.text("title") == shown("".join(HOSTILE))
    assert all(page.frame(shown(name)) for name in HOSTILE)
    assert page.search("</script>") == "Matched: 10.00%"
    page.frame(HOSTILE[2]).click()
    assert page.frame(HOSTILE[2]).find_element(By.XPATH, "following-sibling::*").text == HOSTILE[2]
    assert page.driver.execute_script("return [window.broken, document.querySelectorAll('script, img').length]") == [None, 1]


def test_100000_stacks_open_and_zoom(open_graph):
    generator = random.Random(1)
    paths = (";".join(f"f{str(number)[:end]}" for end in range(2, 7)) for number in range(100_000, 200_000))
    page = open_graph("".join(f"main;{path};leaf{generator.randrange(999)} 1\n" for path in paths))
    assert page.share("f12") == pytest.approx(0.1, abs=0.01) and not page.frame("f123456")
    for name in "f12", "f123", "f1234":
        page.frame(name).click()
    assert page.share("f123456") == pytest.approx(0.01, abs=0.002)
    assert page.search("^f1234") == "Matched: 0.10%"
