"""Drives the page of hotfeed view, and reads what it shows."""

import itertools
from urllib.parse import parse_qs, urlsplit

from browser import open_page
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from support import TOOLS, hotfeed, report, run

# Only the rows in sight exist, so this scrolls through them.
READ_ROWS = """
const pane = document.querySelector(arguments[0]), start = pane.scrollTop, rows = new Map();
for (let top = 0; top < pane.scrollHeight; top += Math.max(1, pane.clientHeight)) {
  pane.scrollTop = top;
  pane.onscroll();
  for (const row of pane.querySelectorAll("tbody tr:has(a)")) {
    const cells = [...row.querySelectorAll("[data-value]")].map(cell => [cell.dataset.key, +cell.dataset.value]);
    rows.set(row.ariaRowIndex, [row.querySelector("a").textContent, Object.fromEntries(cells)]);
  }
}
pane.scrollTop = start;
pane.onscroll();
return [...rows.values()];
"""


class Page:
    def __init__(self, driver, folder):
        self.driver = driver
        self.paths = (folder / f"{number}.html" for number in itertools.count())

    def load(self, html, fragment=""):
        path = next(self.paths)
        path.write_text(html, encoding="utf-8")
        open_page(self.driver, f"{path.as_uri()}#{fragment}")

    def make_up(self, *arguments):
        self.load(run(TOOLS / "annotate_page", *arguments, encoding="utf-8", errors="strict").stdout)

    def view(self, *arguments, fragment=""):
        self.load(hotfeed("view", "-o", "-", *arguments).stdout, fragment)

    def reload(self):
        address = self.driver.current_url
        self.driver.get("about:blank")
        open_page(self.driver, address)

    def state(self, key):
        return parse_qs(urlsplit(self.driver.current_url).fragment).get(key, [None])[0]

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def drag(self, start, end, *held):
        """Between two shares of the timeline's width, in its first row."""
        chart, actions = self.find("#chart"), ActionChains(self.driver, duration=0)
        width, top = chart.size["width"], 10 - chart.size["height"] // 2
        for key in held:
            actions.key_down(key)
        actions.move_to_element_with_offset(chart, round((start - 0.5) * width), top).click_and_hold()
        actions.move_by_offset(round((end - start) * width), 0).release()
        for key in held:
            actions.key_up(key)
        actions.perform()

    def figures(self, table, *keys):
        """For each function in its order, the exact numbers of these columns."""
        rows = self.driver.execute_script(READ_ROWS, table)
        return [(name, *(row[key] for key in keys)) for name, row in rows]

    def assert_as_report(self, *arguments):
        expected = report(*arguments)
        assert self.each("#amount", "[+it.dataset.samples, +it.dataset.weight]") == [[expected["samples"], expected["weight"]]]
        shown = [row for row in self.figures("#table", "self", "total") if row[2] and row[0] != "[broken stack]"]
        assert sorted(shown) == sorted((row["function"], row["self"]["weight"], row["total"]["weight"]) for row in expected["rows"])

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
