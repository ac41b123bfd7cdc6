#!/usr/bin/env python3
"""The size of the page of hotfeed view, and how soon it opens and answers a drag in headless Chromium."""

import argparse
import itertools
import random
import statistics
import sys
from pathlib import Path

import table
from shell import ROOT, Failure, run_main, scratch, timed

sys.path.append(str(ROOT / "tests/cli/helpers"))
from browser import chromium, errors, open_page
from perf_data import SOFTWARE, Event, PerfData

FUNCTIONS, CALLEES, THREADS, PROCESS = 5000, 12, 16, 4_500_000
MOST_MB, MOST_OPEN_MS, MOST_DRAG_MS = 20, 3000, 200
VIEWS = {"flame graph": "view=flame", "bottom-up flame graph": "view=flame&up=1",
         "flame graph of two ranges": "view=flame&base=part&baseTo=20",
         "call tree": "view=tree", "bottom-up call tree": "view=tree&up=1",
         "functions": "view=functions", "functions of two ranges": "view=functions&base=part&baseTo=20"}
# Element Timing tells when the frame that holds a new piece of text was presented, which is after all its painting.
CLOCK = """
window.presented = () => new Promise(resolve => {
  const mark = Object.assign(document.createElement("div"), {textContent: "now", style: "position: fixed; top: 0"});
  mark.setAttribute("elementtiming", "mark");
  new PerformanceObserver((entries, observer) => {
    observer.disconnect();
    mark.remove();
    resolve(entries.getEntries()[0].renderTime);
  }).observe({type: "element"});
  document.body.append(mark);
});
window.opened = new Promise(resolve => new MutationObserver((_, observer) => {
  if (document.body?.classList.contains("ready")) {
    observer.disconnect();
    resolve(presented());
  }
}).observe(document, {subtree: true, attributeFilter: ["class"]}));
"""
DRAG = """
const plot = document.getElementById("plot"), box = plot.getBoundingClientRect(), [from, to] = arguments[0];
const at = share => ({clientX: box.left + share * box.width, clientY: box.top + 30, pointerId: 1, button: 0});
plot.onpointerdown(at(from));
const start = performance.now();
plot.onpointermove(at(to));
presented().then(end => {
  plot.onpointerup(at(to));
  presented().then(() => arguments[1](end - start));
});
"""


def make_stacks(chance: random.Random, count: int) -> list[tuple[int, ...]]:
    """Each leaves an earlier one at some frame, and goes on through a call graph. Leaves come first."""
    callees = [chance.sample(range(FUNCTIONS), CALLEES) for _ in range(FUNCTIONS)]
    stacks, seen = [tuple(range(12))], set()
    while len(stacks) < count:
        earlier = chance.choice(stacks)
        stack = list(earlier[: chance.randint(len(earlier) // 2, min(len(earlier), 60))])
        for _ in range(chance.randint(1, 12)):
            stack.append(chance.choice(callees[stack[-1]]))
        if tuple(stack) not in seen:
            seen.add(tuple(stack))
            stacks.append(tuple(stack))
    return [tuple(0x400008 + 16 * function for function in reversed(stack)) for stack in stacks]


def make_recording(folder: Path, samples: int, distinct: int) -> Path:
    """Every stack occurs, and the rest of the samples follow Zipf's law. A perf map names the functions."""
    chance = random.Random(1)
    stacks = make_stacks(chance, distinct)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, distinct + 1)))
    chosen = stacks + chance.choices(chance.sample(stacks, distinct), cum_weights=weights, k=samples - distinct)
    chance.shuffle(chosen)
    (folder / "tmp").mkdir(exist_ok=True)
    names = (f"{0x400000 + 16 * number:x} 10 engine::part{number % 97}::Handler{number}::run\n" for number in range(FUNCTIONS))
    (folder / f"tmp/perf-{PROCESS}.map").write_text("".join(names))
    data = PerfData(Event("cpu-clock", SOFTWARE, period=10**6, chains=True))
    data.comm(PROCESS, "engine", exec=True)
    data.mmap(PROCESS, 0x400000, 16 * FUNCTIONS, "//anon")
    for number, stack in enumerate(chosen):
        data.sample(PROCESS, stack[0], chain=stack, tid=PROCESS + chance.randrange(THREADS), time=data.now + chance.randrange(125_000))
        if number % 10000 == 0:
            data.round()
    print(f"{samples:,} samples of {distinct:,} stacks, {statistics.mean(map(len, stacks)):.0f} frames deep on average")
    return data.write(folder / "perf.data")


def measure(driver, address: str, samples: int, rounds: int) -> tuple[list[float], list[float]]:
    opens = []
    for _ in range(rounds):
        driver.get("about:blank")
        open_page(driver, address)
        opens.append(driver.execute_async_script("opened.then(arguments[0])"))
    selected = "return +document.getElementById('amount').dataset.samples"
    if driver.execute_script(selected) != samples:
        raise Failure(f"the page has {driver.execute_script(selected)} samples, not {samples}")
    drags = [driver.execute_async_script(DRAG, [0.01 * step, 0.8 + 0.01 * step]) for step in range(1, 10)]
    if not 0.75 < driver.execute_script(selected) / samples < 0.85 or errors(driver):
        raise Failure("a drag did not select four fifths of the samples without an error")
    return opens, drags


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", default=ROOT / "build/hotfeed")
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--stacks", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the recording for later runs, and the page")
    options = parser.parse_args()
    with scratch() as temporary:
        folder = options.keep or Path(temporary)
        data, page = folder / "perf.data", folder / "page.html"
        if not data.exists():
            make_recording(folder, options.samples, options.stacks)
        writing = timed(options.hotfeed, "view", "--symfs", folder, "-o", page, data)
        megabytes = page.stat().st_size / 1e6
        with chromium() as driver:
            driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": CLOCK})
            results = {name: measure(driver, f"{page.resolve().as_uri()}#{fragment}", options.samples, options.rounds)
                       for name, fragment in VIEWS.items()}
    table.show(f"{megabytes:.1f} MB (at most {MOST_MB}, aim 5), written in {writing.wall:.1f} s",
               [["", f"opens, ms (at most {MOST_OPEN_MS}, aim 1000)", f"drag, ms (at most {MOST_DRAG_MS}, aim 50)"],
                *([name, *map(table.spread, result)] for name, result in results.items())])
    is_slow = any(statistics.median(opens) > MOST_OPEN_MS or statistics.median(drags) > MOST_DRAG_MS for opens, drags in results.values())
    return int(megabytes > MOST_MB or is_slow)


if __name__ == "__main__":
    run_main(main)
