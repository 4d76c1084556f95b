import pytest

from support.browser import DESKTOP, launched
from support.console_api import SIGNED_IN


@pytest.fixture(scope="module")
def window():
    """Shared, since a window costs seconds of CPU. Each test's port gives it storage of its own."""
    with launched() as browser:
        profile = browser.new_context(
            viewport=DESKTOP, locale="en-US", timezone_id="UTC", reduced_motion="reduce"
        )
        profile.set_extra_http_headers(SIGNED_IN)
        profile.new_page()  # The window would close with its last tab.
        yield profile


@pytest.fixture
def page(window):
    problems = []
    with window.new_page() as tab:
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield tab
    assert problems == []
