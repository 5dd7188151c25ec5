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

from kg_pipeline.server.app import create_app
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
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium: .ci/install-debian chromium")
    # Playwright keeps an event loop running in this thread, so it must be gone before other tests start theirs.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_TRAFFIC_OF_ITS_OWN)


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    """A test that writes to it takes that back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KG_CONFIG", str(tmp_path_factory.mktemp("config")))
        return build(tmp_path_factory.mktemp("explorer") / "notes")


@contextmanager
def serving(*folders, **options):
    app = create_app({folder.path.name: folder.path for folder in folders}, **options)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))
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


@pytest.fixture
def guarded_server(browser, notes):
    with serving(notes) as origin:
        yield origin


@pytest.fixture
def visit(browser):
    """Opens a page. An error in its console fails the test, as does a request to another origin.

    `refusals` are the statuses that the test provokes, which Chromium reports in the console too.
    """
    context, trouble = browser.new_context(viewport={"width": 1280, "height": 900}), []

    def open_page(origin, path, refusals=(), token=OWN_TOKEN):
        def heard(message):
            status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
            if message.type == "error" and not (status and int(status[1]) in refusals):
                trouble.append(f"{message.text} at {message.location['url']}")

        page = context.new_page()
        page.on("console", heard)
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("request", lambda request: request.url.startswith(f"{origin}/") or trouble.append(request.url))
        page.goto(f"{origin}{path}#token={token}" if token else origin + path)
        return page

    yield open_page
    context.close()
    assert trouble == []
