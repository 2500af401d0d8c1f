import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from core.paths import PROJECT_DIRECTORY
from pages.components.navigation import SECTIONS
from pages.components.page_links import LINK_LABELS
from tests.support.polling import wait_until

TIMEOUT_MS = 120_000
expect.set_options(timeout=TIMEOUT_MS)


class Dashboard:
    def __init__(self, page, directory):
        self.page, self.directory, self.process, self.requests = page, directory, None, []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.base_url = f"http://127.0.0.1:{self.port}"

    def start(self, *options, command=None):
        command = command or [sys.executable, PROJECT_DIRECTORY / "launcher.py", "--port", self.port, *options]
        environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
        self.process = subprocess.Popen(list(map(str, command)), cwd=self.directory, env=environment)
        wait_until(self._is_healthy)

    def _is_healthy(self):
        assert self.process.poll() is None
        with suppress(OSError):
            return build_opener(ProxyHandler({})).open(f"{self.base_url}/_stcore/health").status == 200

    def stop(self):
        self.process.kill()
        self.process.wait()

    def open_path(self, path=""):
        self.page.goto(f"{self.base_url}/{path}")

    def open_sidebar_page(self, title):
        """Click the sidebar destination that has the page `title`, and then that page's link."""
        destination, name = next(
            (destination, entry[0])
            for destination, entries in SECTIONS.items()
            for entry in entries
            if entry[1] == title
        )
        link = self.page.locator(".st-key-page-links").get_by_text(LINK_LABELS.get(name, title), exact=True).first
        is_new_destination = self.page.title() not in [entry[1] for entry in SECTIONS[destination]]
        if is_new_destination:
            self.page.locator(".st-key-destinations a").nth(list(SECTIONS).index(destination)).click()
        if not (is_new_destination and name == SECTIONS[destination][0][0]):
            link.click()
        expect(self.page).to_have_title(title)

    def expect_text(self, text):
        expect(self.page.get_by_test_id("stMain").get_by_text(text).first).to_be_visible()
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(self.page.get_by_test_id("stException")).to_have_count(0)

    def list_external_requests(self):
        return [url for url in self.requests if not url.removeprefix("blob:").startswith((self.base_url, "data:"))]

    def click_button(self, label):
        self.page.get_by_role("button", name=label).first.click()


@pytest.fixture
def dashboard(tmp_path):
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium to run the browser tests.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        dashboard_driver = Dashboard(browser.new_context(viewport={"width": 1400, "height": 1200}).new_page(), tmp_path)
        yield dashboard_driver
        if dashboard_driver.process:
            dashboard_driver.stop()
