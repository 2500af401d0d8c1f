"""Timing the dashboard in Chromium."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.measure import TILLSIGHT_COMMAND
from core.storage.jobs import cancel_job, list_jobs
from core.storage.workspace import Workspace
from pages.components.navigation import SECTIONS
from pages.components.page_links import LINK_LABELS

PORT = 8597
TIMING_SCRIPT = """() => {
    const app = document.querySelector('[data-testid=stApp]');
    window.endTime = window.clickTime = NaN;
    window.stateObserver?.disconnect();
    document.addEventListener('pointerdown', () => window.clickTime = performance.now(), {once: true, capture: true});
    window.stateObserver = new MutationObserver(() => {
        if (app.dataset.testScriptState === 'notRunning') window.endTime = performance.now();
    });
    window.stateObserver.observe(app, {attributeFilter: ['data-test-script-state']});
}"""
WIDGET_CHANGES = {
    "Segments": ("Spend groups", "5"),
    "Profiles": ("Number of personas", "4"),
    "Customer": ("Customer", "2"),
}
"""By page title, the label of a select box and the option to select in it."""


def time_click(page: Page, control: Locator) -> float:
    """Click `control` on `page`, and return the seconds until the script run ends."""
    page.evaluate(TIMING_SCRIPT)
    control.click()
    milliseconds = page.wait_for_function("window.endTime > window.clickTime && window.endTime - window.clickTime")
    seconds = milliseconds.json_value() / 1000
    assert not page.get_by_test_id("stException").count()
    page.wait_for_timeout(200)
    return seconds


def cancel_jobs(workspace_directory: Path) -> None:
    """Cancel all jobs in `workspace_directory`, because training or precomputing would bias later timings."""
    for job in list_jobs(workspace := Workspace(workspace_directory)):
        cancel_job(workspace, job)


def time_navigation(page: Page, workspace_directory: Path, change_widgets: bool) -> dict[str, float]:
    """Return the seconds to open each page, by title. With `change_widgets`, also time the `WIDGET_CHANGES`."""
    seconds_by_title = {}
    for index, entries in reversed(list(enumerate(SECTIONS.values()))):
        for name, title, _ in entries:
            link = page.locator(".st-key-page-links").get_by_text(LINK_LABELS.get(name, title), exact=True).first
            if name == entries[0][0]:
                link = page.locator(".st-key-destinations a").nth(index)
            seconds_by_title[title] = time_click(page, link)
            cancel_jobs(workspace_directory)
            if change_widgets and title in WIDGET_CHANGES:
                label, option = WIDGET_CHANGES[title]
                page.get_by_role("combobox", name=label).first.click()
                option_locator = page.get_by_role("option", name=option).first
                seconds_by_title[f"{title}, changed"] = time_click(page, option_locator)
    return seconds_by_title


def time_pages(workspace_directory: Path) -> pd.DataFrame:
    """Start a server on `workspace_directory`, and return the seconds of each page's `first` and `second` load."""
    environment = os.environ | {
        "STREAMLIT_SERVER_HEADLESS": "true",
        "TILLSIGHT_HOME": str(workspace_directory / "home"),
    }
    command = [*TILLSIGHT_COMMAND, "--workspace", str(workspace_directory), "--port", str(PORT)]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1500, "height": 1300})
        page.set_default_timeout(600_000)
        start_time = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
                        break
                    time.sleep(0.02)
                page.goto(f"http://127.0.0.1:{PORT}")
                page.get_by_test_id("stMain").get_by_role("heading").first.wait_for()
                first_load_seconds = {"First screen": time.perf_counter() - start_time}
                page.get_by_text("Revenue by").wait_for()
                page.wait_for_timeout(1000)
                cancel_jobs(workspace_directory)
                first_load_seconds |= time_navigation(page, workspace_directory, change_widgets=True)
                second_load_seconds = time_navigation(page, workspace_directory, change_widgets=False)
                return pd.DataFrame({"first": first_load_seconds, "second": second_load_seconds})
            finally:
                server.kill()
