"""The figures that whole.py draws from its rounds of CPU times, and their tables."""

from collections.abc import Callable
from statistics import geometric_mean

import table
from estimates import Estimate, estimate
from exercises import UNTRAINED
from gains import MEAN, SHARE, cell, verdict
from ways import BASELINE, DEFAULT, MARK
from whole_ways import AGENT, OPTIMIZED, TUNED

Rounds = list[dict[str, dict[str, float]]]  # CPU seconds by 'application purpose' and way
RIVAL = "rival"  # for each application, the better of instrumented PGO with and without the tuning flags
SHARE_GOALS = {DEFAULT: (0.95, 1.05), OPTIMIZED: (1.10, 1.30), AGENT: (0.90, 1.00)}  # floor and aim
SIZE_FLOOR, SIZE_AIM = 1.05, 1.00


class Results:
    def __init__(self, rounds: Rounds, sizes: dict[str, dict[str, float]]) -> None:
        self.rounds, self.sizes, self.rivals = rounds, sizes, {}
        for name, ways in sizes.items():
            if marks := [way for way in (MARK, TUNED) if way in ways]:
                self.rivals[name] = max(marks, key=lambda way, name=name: self.speedup(rounds, [name], way))
        self.ways = [way for way in dict.fromkeys(way for ways in sizes.values() for way in ways) if way != BASELINE]

    def names_with(self, way: str) -> list[str]:
        return [name for name, ways in self.sizes.items() if way in ways or (way == RIVAL and name in self.rivals)]

    def work_speedup(self, rounds: Rounds, work: str, way: str) -> float:
        way = self.rivals[work.split()[0]] if way == RIVAL else way
        return geometric_mean(times[work][BASELINE] / times[work][way] for times in rounds)

    def speedup(self, rounds: Rounds, names: list[str], way: str, untrained: bool = False) -> float:
        return geometric_mean(geometric_mean(self.work_speedup(rounds, work, way) for work in self.works(name, untrained))
                              for name in names)

    def works(self, name: str, untrained: bool) -> list[str]:
        return [work for work in self.rounds[0] if work.split()[0] == name and work.endswith(UNTRAINED) == untrained]

    def estimate(self, figure: Callable[[Rounds], float]) -> Estimate:
        return estimate(self.rounds, figure)

    def mean(self, names: list[str], way: str, untrained: bool = False) -> Estimate:
        return self.estimate(lambda rounds: self.speedup(rounds, names, way, untrained))

    def has_rivals(self, way: str) -> bool:
        return way in self.ways and set(self.names_with(way)) <= set(self.rivals)

    def share(self, way: str) -> Estimate:
        names = self.names_with(way)
        return self.estimate(lambda rounds: (self.speedup(rounds, names, way) - 1) / (self.speedup(rounds, names, RIVAL) - 1))

    def size(self, names: list[str], way: str) -> float:
        return geometric_mean(self.sizes[name][way] / self.sizes[name][self.rivals[name]] for name in names)

    def of_each_work(self, way: str, untrained: bool) -> dict[str, Estimate]:
        return {work: self.estimate(lambda rounds, work=work: self.work_speedup(rounds, work, way))
                for name in self.names_with(way) for work in self.works(name, untrained)}

    def show_speedups(self, title: str, untrained: bool) -> None:
        works = [work for name in self.sizes for work in self.works(name, untrained)]
        rows = [["", *(work.removesuffix(" measuring").removesuffix(f" {UNTRAINED}") for work in works), MEAN,
                 "" if untrained else SHARE]]
        for way in [*self.ways, *([RIVAL] if self.rivals else [])]:
            figures = self.of_each_work(way, untrained)
            rows.append([way, *(cell(work, figures.get(work)) for work in works),
                         cell(MEAN, self.mean(self.names_with(way), way, untrained)),
                         cell(SHARE, self.share(way)) if self.has_rivals(way) and not untrained else ""])
        table.show(title, rows)

    def show_sizes(self) -> None:
        table.show("Code, of the rival's", [["", *self.sizes, MEAN], *(
            [way, *(f"{self.size([name], way):.0%}" if way in ways and name in self.rivals else ""
                    for name, ways in self.sizes.items()),
             f"{self.size([name for name in self.names_with(way) if name in self.rivals], way):.0%}"]
            for way in (BASELINE, *self.ways) if set(self.names_with(way)) & set(self.rivals))])

    def goals(self, has_untrained: bool) -> list[list[str]]:
        lines = []
        for way, (floor, aim) in SHARE_GOALS.items():
            if not self.has_rivals(way):
                continue
            share, each = self.share(way), self.of_each_work(way, False).values()
            lines += [[f"{SHARE}, {way}", cell(SHARE, share), f"{floor:.0%}", f"{aim:.0%}",
                       verdict(share.value >= floor, share.value >= aim)],
                      [f"least speedup, {way}", cell(MEAN, min(each)), "1 within noise", "above 1",
                       verdict(all(value + margin >= 1 for value, margin in each),
                               all(value - margin > 1 for value, margin in each))]]
        if self.has_rivals(DEFAULT):
            names = self.names_with(DEFAULT)
            size = self.size(names, DEFAULT)
            lines.append([f"code, {DEFAULT}", f"{size:.0%}", f"{SIZE_FLOOR:.0%}", f"{SIZE_AIM:.0%}",
                          verdict(size <= SIZE_FLOOR, size <= SIZE_AIM)])
            if has_untrained:
                # Neither has to gain on such work, so a rival that gains counts as not suffering.
                worst = min(self.estimate(lambda rounds, name=name: self.speedup(rounds, [name], DEFAULT, True) /
                                          min(1, self.speedup(rounds, [name], RIVAL, True))) for name in names)
                lines.append([f"untrained work, {DEFAULT} beyond the rival's loss", cell(MEAN, worst), "1 within noise", "",
                              verdict(worst.value + worst.margin >= 1, False)])
        return lines

    def show(self) -> bool:
        """Whether every floor holds."""
        has_untrained = any(work.endswith(UNTRAINED) for work in self.rounds[0])
        self.show_speedups("Speedups", False)
        if has_untrained:
            self.show_speedups("Speedups of work that the training never ran", True)
        if self.rivals:
            self.show_sizes()
        if lines := self.goals(has_untrained):
            table.show("Floors and aims", [["", "", "floor", "aim", ""], *lines])
        return all(line[-1] != verdict(False, False) for line in lines)
