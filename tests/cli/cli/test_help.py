"""Every command's --help has one style."""

import re

from support import hotfeed


def test_options_are_described_in_sentences():
    commands = re.findall(r"^  (\w+) ", hotfeed("--help").stdout.split("Example")[0], re.M)
    described = []
    for command in commands:
        options, examples = hotfeed(command, "--help").stdout.split("\nExamples:\n")
        assert f"hotfeed {command}" in examples
        described += re.findall(r"^ {2,6}-\S+(?: \S+)* {2,}(.*)", re.sub(r"\n {28}", "  ", options), re.M)
    assert len(described) > len(commands)
    assert [text for text in described if not re.fullmatch(r"[A-Z].*\.", text)] == []


def test_summaries_start_with_a_capital():
    summaries = re.findall(r"^  \w+ +(.*)", hotfeed("--help").stdout.split("Example")[0], re.M)
    assert summaries and [text for text in summaries if not text[0].isupper()] == []
