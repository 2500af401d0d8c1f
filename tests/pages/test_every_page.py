"""Every tab of every page, on the demo workspace, on minimal datasets and on an empty workspace."""

import re
import runpy
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path

import pytest

import pages
from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan
from core.campaigns.tables.plans import get_offers
from core.datasets.eligibility import OPTED_IN
from core.demo.mall import generate_mall
from core.runtime.cache import clear_memory_cache
from core.storage import jobs
from core.storage.jobs import list_jobs
from core.storage.plans import set_launch_date
from pages.components.navigation import SECTIONS
from pages.components.text import escape_markdown
from tests.support.minimal_datasets import MINIMAL_DATASETS, build_minimal_tables
from tests.support.pages import get_page_text, open_all_tabs

PAGE_NAMES = [name for entries in SECTIONS.values() for name, *_ in entries]
PRECOMPUTED_PAGE_NAMES = ["home", "segments", "profiles", "customer", "value", "purchases", "families"]
PRECOMPUTED_PAGE_NAMES += ["intent", "journeys"]


@pytest.fixture(autouse=True)
def stub_job_processes(monkeypatch):
    monkeypatch.setattr(jobs, "_spawn_process", lambda *_: 1)
    monkeypatch.setattr(jobs, "STARTING_SECONDS", 3600)


def list_streamlit_calls(module_path):
    """Execute the file `module_path`, and return the names of the Streamlit functions that ran."""
    function_names = []

    def record_call(frame, event, _argument):
        if event == "call" and frame.f_globals.get("__name__", "").partition(".")[0] == "streamlit":
            function_names.append(frame.f_code.co_name)

    previous_profiler = sys.getprofile()
    sys.setprofile(record_call)
    try:
        runpy.run_path(str(module_path))
    finally:
        sys.setprofile(previous_profiler)
    return function_names


def read_cache_entries(workspace):
    return {path.name: path.read_bytes() for path in workspace.cache_directory.glob("*.entry")}


def test_navigation_lists_every_page_module():
    assert sorted(PAGE_NAMES) == sorted(path.stem for path in Path(pages.__file__).parent.glob("[!_]*.py"))


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_page_module_defines_render_page_and_calls_no_streamlit_on_import(name):
    module = import_module(f"pages.{name}")
    assert list(signature(module.render_page).parameters) == ["workspace"]
    assert list_streamlit_calls(module.__file__) == []


def test_list_streamlit_calls_detects_indirect_call(tmp_path):
    module_path = tmp_path / "page.py"
    module_path.write_text("from pages.components.text import render_section_header\nrender_section_header('a')\n")
    assert "subheader" in list_streamlit_calls(module_path)


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_demo_page_has_one_header_and_no_missing_data(open_page, demo_workspace, install_demo_model, name):
    install_demo_model("value")
    runs = open_all_tabs(open_page, name, demo_workspace)
    assert [len(run.header) for run in runs] == [1] * len(runs)
    assert [message.value for run in runs for message in run.info] == []


@pytest.mark.parametrize("dataset_name", MINIMAL_DATASETS)
def test_pages_render_minimal_dataset(open_page, make_workspace, dataset_name):
    workspace = make_workspace(**build_minimal_tables(dataset_name))
    OPTED_IN.save(workspace, True)
    plan = propose_plan(workspace, CampaignConfig())
    if not get_offers(workspace, plan.id)["holdout"].all():
        set_launch_date(workspace, plan, plan.send_date)
    for name in PAGE_NAMES:
        for page in open_all_tabs(open_page, name, workspace):
            assert page.header or page.info, name
            assert not re.search(r"\bnan\b|(?<!\\)<b>", get_page_text(page), re.IGNORECASE), name


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_empty_workspace_offers_demo_or_training(open_page, workspace_builder, name):
    page = open_page(name, workspace_builder.workspace)
    assert any("demo" in button.label or "Train" in button.label for button in page.button)


def test_pages_write_no_cache_entry_after_precompute(open_page, shared_demo, run_cli, tmp_path):
    workspace = shared_demo.copy_workspace(tmp_path / "workspace")
    for model_name in ("value", "intent", "journeys"):
        shared_demo.install_model(workspace, model_name)
    assert run_cli("prepare", "--workspace", workspace.path).code == 0
    precomputed_entries = read_cache_entries(workspace)
    for name in PRECOMPUTED_PAGE_NAMES:
        clear_memory_cache()
        assert not open_page(name, workspace).error, name
        assert [key for key, _ in read_cache_entries(workspace).items() - precomputed_entries.items()] == [], name

    # Control: on a cache miss, these pages do write entries.
    for name in ("home", "intent", "journeys"):
        for path in workspace.cache_directory.glob("*.entry"):
            path.unlink()
        clear_memory_cache()
        open_page(name, workspace)
        assert read_cache_entries(workspace), name


def test_precompute_job_starts_for_large_workspace_and_training_cancels_it(open_page, make_workspace, monkeypatch):
    workspace = make_workspace(**generate_mall(50, 60))
    open_page("home", workspace)
    assert list_jobs(workspace) == []
    monkeypatch.setattr("core.runtime.jobs.MIN_PRECOMPUTE_BYTES", 1)
    open_page("home", workspace)
    assert [(job.request.name, job.status) for job in list_jobs(workspace)] == [("prepare", "running")]
    open_page("value", workspace)
    assert [(job.request.name, job.status) for job in list_jobs(workspace)] == [
        ("prepare", "cancelled"),
        ("value", "running"),
    ]


def test_escape_markdown():
    assert escape_markdown("*a* $5 [b](c)") == r"\*a\* \$5 \[b\]\(c\)"
