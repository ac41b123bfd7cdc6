"""One browser for each file of tests. A test fails if its page logs an error."""

import pytest
from browser import chromium, errors

# So that its failed comparisons show both sides.
pytest.register_assert_rewrite("page")

from page import Page  # noqa: E402


@pytest.fixture(scope="module", name="tab")
def tab_fixture(tmp_path_factory):
    with chromium() as driver:
        yield Page(driver, tmp_path_factory.mktemp("pages"))


@pytest.fixture(name="blank")
def blank_fixture(tab):
    yield tab
    assert not errors(tab.driver)
