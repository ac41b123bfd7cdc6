#!/usr/bin/env python3
"""Draws the README's chart from the results of 'whole.py --json'."""

import argparse
import json
import math
from html import escape
from pathlib import Path

from gains import MEAN
from shell import CACHE, ROOT, Failure, run_main
from ways import DEFAULT
from whole_gains import RIVAL, Results
from whole_ways import OPTIMIZED

# The chart cannot know its page's background, so every colour is one that shows on white and on black.
SERIES = {RIVAL: ("instrumented PGO", "#bdbdbd"), DEFAULT: ("hotfeed profile", "#79b8f3"),
          OPTIMIZED: ("hotfeed optimize --post-link", "#ff9142")}
INK = "#767d87"
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 860, 350, 52, 850, 66, 292
BAR, CAP = 32, 3


def read_columns(path):
    """The compiler, and (label, {way: (gain, margin) in per cent}) for each application and for their mean."""
    def gains(names):
        means = {way: results.mean(names, way) for way in SERIES}
        return {way: (100 * (value - 1), 100 * margin) for way, (value, margin) in means.items()}

    try:
        saved = json.loads(path.read_text())
        results = Results(saved["rounds"], saved["sizes"])
        return saved["compiler"], [*((name, gains([name])) for name in results.sizes), (MEAN, gains(list(results.sizes)))]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"cannot read {path} ({error}); give the JSON of a whole.py run with all its ways") from None


def text(x, y, words, anchor="middle", size=13, weight="normal"):
    return (f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}" font-weight="{weight}">'
            f'{escape(words)}</text>')


def stroke(path, opacity=1.0):
    return f'<path d="{path}" fill="none" stroke="{INK}" stroke-opacity="{opacity}"/>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width}" height="{height:.1f}" fill="{colour}"/>'


def ticks(columns):
    ends = [0, *(gain + side * margin for _, gains in columns for gain, margin in gains.values() for side in (-1, 1))]
    step = next((step for step in (1, 2, 5, 10, 20) if max(ends) - min(ends) <= 6 * step), 50)
    return range(math.floor(min(ends) / step) * step, (math.floor(max(ends) / step) + 1) * step + 1, step)


def draw(compiler, columns):
    scale, pitch = ticks(columns), (RIGHT - LEFT) / len(columns)

    def level(gain):
        return BOTTOM - (BOTTOM - TOP) * (gain - scale[0]) / (scale[-1] - scale[0])

    title = f"Per cent faster than plain {compiler} -O2, with 95% intervals"
    parts = [f"<title>{escape(title)}</title>", text(LEFT, 18, title, "start", 15, "bold")]
    for index, (label, colour) in enumerate(SERIES.values()):
        x = LEFT + 170 * index
        parts += [box(x, 31, 12, 12, colour), text(x + 18, 42, label, "start")]
    for tick in scale:
        parts += [stroke(f"M{LEFT} {level(tick):.1f}H{RIGHT}", 0.25 if tick else 1),
                  text(LEFT - 8, level(tick) + 4, f"{tick}%", "end")]
    for index, (label, gains) in enumerate(columns):
        centre = LEFT + pitch * (index + 0.5)
        for place, (way, (gain, margin)) in enumerate(gains.items()):
            x, high, low = centre + (place - 1) * (BAR + 2), level(gain + margin), level(gain - margin)
            parts += [box(x - BAR / 2, level(max(gain, 0)), BAR, abs(level(gain) - level(0)), SERIES[way][1]),
                      stroke(f"M{x - CAP:.1f} {high:.1f}h{2 * CAP}h{-CAP}V{low:.1f}h{-CAP}h{2 * CAP}"),
                      text(x, min(high, level(0)) - 4, str(round(gain)), size=11)]
        for line, word in enumerate(label.split()):
            parts.append(text(centre, BOTTOM + 20 + 16 * line, word, weight="bold" if label == MEAN else "normal"))
    parts.append(stroke(f"M{RIGHT - pitch:.1f} {TOP}V{BOTTOM + 40}", 0.5))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" '
            f'role="img" font-family="sans-serif" fill="{INK}">\n' + "\n".join(parts) + "\n</svg>\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=CACHE / "whole.json", help="(default: %(default)s)")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs/benchmark.svg", help="(default: %(default)s)")
    options = parser.parse_args()
    options.output.write_text(draw(*read_columns(options.results)))


if __name__ == "__main__":
    run_main(main)
