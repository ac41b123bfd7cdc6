"""The figures that pgo.py draws from its rounds of CPU times, and their tables."""

from statistics import geometric_mean

import table
from estimates import estimate
from ways import DEFAULT, MARK, RELEASED, WAYS

MEAN, SHARE, KEPT = "geometric mean", "share of the gain", "gain kept"
AHEAD = "share beyond released's"
PARTS = (SHARE, KEPT, AHEAD)
GOALS = [(SHARE, DEFAULT, "90%", "105%"), (SHARE, "timer", "70%", "85%"), (KEPT, "third-round", "90%", "100%"),
         (KEPT, "edited", "80%", "95%")]  # with the floor and the aim


def speedup(rounds, names, way):
    return geometric_mean(times[name][WAYS[way].baseline] / times[name][way] for times in rounds for name in names)


def summarize(rounds, names, ways):
    """{row: {way: Estimate}} for one group of programs."""
    def speedups(names):
        return {way: estimate(rounds, lambda rounds: speedup(rounds, names, way)) for way in ways}

    def part_of_gain(way, mark, start=None):
        def gain(rounds, way):
            return speedup(rounds, names, way) - 1 if way else 0

        return estimate(rounds, lambda rounds: (gain(rounds, way) - gain(rounds, start)) / gain(rounds, mark))

    rows = {name: speedups([name]) for name in names} | {MEAN: speedups(names)}
    for way in ways:
        if (mark := WAYS[way].mark) in ways:
            rows.setdefault(KEPT if mark == DEFAULT else SHARE, {})[way] = part_of_gain(way, mark)
    if {DEFAULT, RELEASED, MARK} <= set(ways):
        rows[AHEAD] = {DEFAULT: part_of_gain(DEFAULT, MARK, RELEASED)}
    return rows


def cell(row, figure):
    if figure is None:
        return ""
    if row in PARTS:
        return f"{figure.value:.0%} ± {figure.margin:.0%}"
    return f"{figure.value:.3f} ± {figure.margin:.3f}"


def show(title, rows, ways):
    table.show(title, [["", *rows], *([way, *(cell(row, rows[row].get(way)) for row in rows)] for way in ways)])


def show_goals(results):
    """results holds each group's rows. The last group has all the programs, and is the one that is judged; for the
    default's share, the worst group is."""
    overall, lines = list(results.values())[-1], []
    for row, way, floor, aim in GOALS:
        if figure := overall.get(row, {}).get(way):
            figure = min(rows[row][way] for rows in results.values()) if (row, way) == (SHARE, DEFAULT) else figure
            floor_met, aim_met = (100 * figure.value >= float(goal.rstrip("%")) for goal in (floor, aim))
            lines.append([f"{row}, {way}", *(cell(row, rows[row][way]) for rows in results.values()), floor, aim,
                          verdict(floor_met, aim_met)])
    if ahead := overall.get(AHEAD, {}).get(DEFAULT):
        lines.append([f"{AHEAD}, {DEFAULT}", *(cell(AHEAD, rows[AHEAD][DEFAULT]) for rows in results.values()),
                      "0% within noise", "", verdict(ahead.value + ahead.margin >= 0, False)])
    for way in (DEFAULT, "timer"):
        if way in overall[MEAN]:
            groups = [[rows[row][way] for row in rows if row not in (MEAN, *PARTS)] for rows in results.values()]
            lines.append([f"least speedup, {way}", *(cell(MEAN, min(figures)) for figures in groups), "1 within noise",
                          "above 1", verdict(all(value + margin >= 1 for value, margin in groups[-1]),
                                             all(value - margin > 1 for value, margin in groups[-1]))])
    if lines:
        table.show("Floors and aims", [["", *results, "floor", "aim", ""], *lines])


def verdict(floor_met, aim_met):
    return "aim met" if aim_met else "floor met" if floor_met else "FLOOR MISSED"
