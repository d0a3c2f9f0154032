"""Open a page in headless Chromium, and watch every error and request that it makes."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# The browser's own services stay off, and no name resolves.
QUIET = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextlib.contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextlib.contextmanager
def opened(browser, path, **options):
    """Yield the page, and fail if it logs anything, opens a dialog or asks for anything but itself."""
    page, problems, requests = browser.new_page(**options), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert (problems, [url for url in requests if not url.startswith("data:")]) == ([], [path.as_uri()])
