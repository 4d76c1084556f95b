"""Real Chromium on the console. Import `chromium` and `page` into a test, and serve an app with `served`."""

import os
import shutil
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from support.console_api import SIGNED_IN

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 30_000
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-proxy-server",
]


@contextmanager
def launched():
    """Chromium that can reach only this machine. With none to be found this fails: it never skips."""
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
        browser = playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-gpu"])
        expect.set_options(timeout=PATIENCE_MS)
        try:
            yield browser
        finally:
            browser.close()


@pytest.fixture(scope="module")
def chromium():
    """Lasts one module: Playwright holds this thread's event loop, and other tests call `asyncio.run`."""
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A fresh profile. An uncaught error or a breach of the CSP fails the test."""
    context = chromium.new_context(
        viewport=DESKTOP, locale="en-US", timezone_id="UTC", reduced_motion="reduce"
    )
    context.set_default_timeout(PATIENCE_MS)
    context.set_extra_http_headers(SIGNED_IN)
    tab, problems = context.new_page(), []
    tab.on("pageerror", lambda error: problems.append(str(error)))
    tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield tab
    context.close()
    assert problems == []


@contextmanager
def served(app, port=0):
    """Answers on loopback from a thread of its own, and yields the address."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=0))
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


def serious(page):
    """What axe-core rates serious or critical on the page as it stands. Assert that it is empty."""
    # Sending axe-core, and the rules that passed, through Playwright costs more than the audit.
    if not page.evaluate("() => 'axe' in window"):
        page.evaluate(f"() => {{ {Axe().axe_script}\n}}")
    found = page.evaluate(
        "async () => (await axe.run({resultTypes: ['violations'], preload: false})).violations"
    )
    return [
        f"{rule['id']}: {node['html'][:120]}: {node['failureSummary']}"
        for rule in found
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]


def overflows(page):
    """Whether the page scrolls sideways."""
    return page.evaluate("() => document.documentElement.scrollWidth > document.documentElement.clientWidth")
