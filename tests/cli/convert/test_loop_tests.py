"""The test that ends a loop is counted, as the source has it."""

import re

import pytest
from oracle import build, needs_tracer, perf_script, profgen, trace
from support import hotfeed

SOURCE = """\
volatile int sink;
__attribute__((noinline)) void work(void)
{
    for (int i = 0; i < 3; i++)
        sink = i;
    int left = 3;
    do {
        sink = left;
    } while (--left);
}
int main(void)
{
    for (int i = 0; i < 40000000; i++)
        work();
}
"""


@needs_tracer
def test_a_for_tests_once_more_than_it_runs(tmp_path):
    (tmp_path / "app.c").write_text(SOURCE)
    app, data = build(tmp_path / "app", tmp_path / "app.c", "-fno-unroll-loops"), tmp_path / "data"
    hotfeed("record", "--source=software", "--overhead=20", "-o", data, "--", app)
    corrected, raw = (hotfeed("convert", "--format=text", "-o-", *options, data).stdout for options in ([], ["--raw-counts"]))
    assert raw == profgen(tmp_path / "reference", app, data).read_text()

    def tests_for_each_round(profile, test, body):
        work = re.search(r"^work:.*\n(?: .*\n)+", profile, re.M)[0]
        tests, rounds = (max(map(int, re.findall(rf"^ {line}(?:\.\d+)?: (\d+)", work, re.M))) for line in (test, body))
        return tests / rounds

    assert tests_for_each_round(raw, 2, 3) == pytest.approx(1, rel=0.02)
    assert tests_for_each_round(corrected, 2, 3) == pytest.approx(4 / 3, rel=0.02)
    assert tests_for_each_round(corrected, 7, 6) == pytest.approx(1, rel=0.02)

    # The tracer's stacks pass for hardware's, and another program's software stacks must not change them.
    (tmp_path / "other.c").write_text(SOURCE.replace("40000000", "2000"))
    other = build(tmp_path / "other", tmp_path / "other.c", "-fno-unroll-loops")
    text = perf_script(tmp_path / "text", trace(tmp_path / "traced", other), "pid,ip,brstack")
    mixed = hotfeed("convert", "--format=text", "-o-", "--binary", other, text, data).stdout
    assert tests_for_each_round(mixed, 2, 3) == pytest.approx(1, rel=0.02)
