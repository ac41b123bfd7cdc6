"""The agent's period of branches, on a described CPU. At 1% it means to take 251 stacks for each second of CPU time."""

import platform
import re

import pytest
from replay import code_mapping, symbols
from support import TOOLS, hotfeed, run

USUAL = 2e9  # taken branches a second


class DescribedAgent:
    def __init__(self, folder):
        self.folder, self.binary = folder, folder / "app"
        run(TOOLS / "judge_recording", self.binary)
        start, _, offset = code_mapping(self.binary)
        ret = 1 if platform.machine() == "x86_64" else 4
        self.ranges = {name: (at - start + offset, at - start + offset + size - ret) for name, (at, size) in symbols(self.binary).items()}

    def run(self, *windows, mode="steer"):
        """Each window is a rate, its CPU seconds and a function. Returns the period and the stacks of each."""
        words = ["{},{},{},{}".format(rate, seconds, *self.ranges[name]) for rate, seconds, name in windows]
        lines = run(TOOLS / "described_agent", self.folder / "store", self.folder / "spool", self.binary, mode, *words).stdout
        return [tuple(map(int, line.split())) for line in lines.splitlines()]

    def pulled_totals(self):
        options = ["--store", self.folder / "store", "--binary", self.binary, "--format", "text", "-o", "-"]
        text = hotfeed("pull", *options, '{service="search"}').stdout
        return {name: int(total) for name, total in re.findall(r"^(\w+):(\d+):", text, re.M)}


@pytest.fixture(name="agent")
def agent_fixture(tmp_path):
    return DescribedAgent(tmp_path)


def test_a_target_with_few_branches_gets_its_stacks(agent):
    first, second, third = agent.run(*[(USUAL / 6, 4, "common")] * 3)
    assert first[1] / 4 == pytest.approx(251 / 6, rel=0.02)
    assert 0.7 * 251 < second[1] / 4 < 1.42 * 251
    assert third == second


def test_a_period_that_the_user_chose_stays(agent):
    assert len(set(agent.run(*[(USUAL / 6, 4, "common")] * 3, mode="keep"))) == 1


def test_windows_of_different_periods_add_up(agent):
    """The two functions have the same code, and the first runs twice as often as the second."""
    slow, fast = (USUAL / 8, 16, "common"), (USUAL * 2, 0.25, "scarce")
    found = agent.run(slow, slow, slow, slow, *[fast] * 4, (USUAL * 2, 1, "scarce"))
    assert len({period for period, _ in found}) == 3
    assert sum(stacks for _, stacks in found[:4]) > 3 * sum(stacks for _, stacks in found[4:])
    totals = agent.pulled_totals()
    assert totals["common"] / totals["scarce"] == pytest.approx(2, rel=0.01)
