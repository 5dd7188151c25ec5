"""A browser on a real server. Both are shared, since starting them takes longer than any test."""

import os
import re
import shutil
import socket
from contextlib import contextmanager
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from starlette.datastructures import MutableHeaders

from kg_pipeline.api import worker
from kg_pipeline.server.app import create_app
from kg_pipeline_tests.explorer import firms
from kg_pipeline_tests.explorer.notes import build
from kg_pipeline_tests.folders import QuickFolder

NO_TRAFFIC_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
OWN_TOKEN = "own"
VIEWPORT = {"width": 1280, "height": 900}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium: .ci/install-debian chromium")
    # Playwright keeps an event loop running in this thread, so it must be gone before other tests start theirs.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_TRAFFIC_OF_ITS_OWN)


@pytest.fixture(scope="package", autouse=True)
def passes_in_this_process():
    """Starting a worker for each workspace would take longer than its tests. The server's tests use the real one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker.Background, "_ask", lambda self, is_full: worker.make_pass(self._paths.root, is_full))
        yield


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    """A test that writes to it takes that back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KG_CONFIG", str(tmp_path_factory.mktemp("config")))
        return build(tmp_path_factory.mktemp("explorer") / "notes")


def cacheable(app):
    """The page's own files do not change during the tests, and asking for each again is most of a visit's time."""

    async def wrapped(scope, receive, send):
        async def reply(message):
            if message["type"] == "http.response.start" and scope["path"].startswith("/static/"):
                MutableHeaders(scope=message)["Cache-Control"] = "max-age=3600"
            await send(message)

        await app(scope, receive, reply)

    return wrapped


@contextmanager
def serving(*folders, **options):
    app = create_app({folder.path.name: folder.path for folder in folders}, **options)
    config = uvicorn.Config(cacheable(app), log_level="warning", ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="package")
def server(browser, notes, tmp_path_factory):
    with serving(notes, QuickFolder(tmp_path_factory.mktemp("explorer") / "new é"), own_token=OWN_TOKEN) as origin:
        yield origin


@pytest.fixture(scope="package")
def firm(browser, tmp_path_factory):
    """With the `origin` of its server. Each test has its own part of it, and may leave that changed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KG_CONFIG", str(tmp_path_factory.mktemp("config")))
        folder = firms.build(tmp_path_factory.mktemp("explorer") / "firm")
    with serving(folder, own_token=OWN_TOKEN) as folder.origin:
        yield folder


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def look_again(page):
    """As on coming back to the tab, which spares a test the wait for the next look."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


@pytest.fixture
def guarded_server(browser, notes):
    with serving(notes) as origin:
        yield origin


@pytest.fixture(scope="package")
def tab(browser):
    return browser.new_context(viewport=VIEWPORT).new_page()


@pytest.fixture
def visit(tab):
    """Opens a page. An error in its console fails the test, as does a request to another origin.

    `refusals` are the statuses that the test provokes, which Chromium reports in the console too.
    """
    pages, listeners, trouble = [], [], []

    def open_page(origin, path, refusals=(), token=OWN_TOKEN):
        def heard(message):
            status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
            if message.type == "error" and not (status and int(status[1]) in refusals):
                trouble.append(f"{message.text} at {message.location['url']}")

        # A new window takes a second, so each test begins in the same one.
        pages.append(page := tab.context.new_page() if pages else tab)
        for event, listener in {
            "console": heard,
            "pageerror": lambda error: trouble.append(error.stack),
            "request": lambda request: request.url.startswith(f"{origin}/") or trouble.append(request.url),
        }.items():
            page.on(event, listener)
            listeners.append((page, event, listener))
        page.goto(f"{origin}{path}#token={token}" if token else origin + path)
        return page

    yield open_page
    for page, event, listener in listeners:
        page.remove_listener(event, listener)
    for page in pages[1:]:
        page.close()
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate("localStorage.clear(); sessionStorage.clear()")
    tab.goto("about:blank")
    tab.set_viewport_size(VIEWPORT)
    assert trouble == []
