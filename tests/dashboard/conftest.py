import pytest

from tests.dashboard.browser import Tab, chromium, find_chromium


# Playwright keeps an event loop running while it is open, which would trouble other packages' tests.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """Fails its test on any console error, or any request to another host."""
    tab = Tab(browser)
    yield tab
    tab.page.close()
    assert tab.faults == []
