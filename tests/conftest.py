import itertools
import os
import sys
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pytest
import streamlit as st
from hypothesis import settings
from streamlit.testing.v1 import AppTest

from core.cli.main import run_command_line
from core.demo import load_tables
from core.demo.training import DISABLE_TRAINING_VARIABLE
from core.registry import find_table_spec
from core.storage.workspace import Workspace
from tests.support.demo import SharedDemo
from tests.support.workspace_builder import WorkspaceBuilder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give each parallel worker one OpenMP and BLAS thread, since idle threads busy-wait on the others' cores."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def isolated_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TILLSIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TILLSIGHT_WORKSPACE", raising=False)


@pytest.fixture(autouse=True)
def disable_demo_training(monkeypatch):
    monkeypatch.setenv(DISABLE_TRAINING_VARIABLE, "1")


@pytest.fixture(autouse=True)
def restored_main_module(monkeypatch):
    """Streamlit leaves its script as `__main__`, which a later test's child processes would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(autouse=True)
def stub_component_discovery(monkeypatch):
    """Each `AppTest` would read every installed package's metadata to find custom components, and none is used."""
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", lambda *_, **__: [])


@pytest.fixture
def make_workspace(tmp_path):
    """A function that creates a workspace from data frames, passed by table kind."""
    indexes = itertools.count()

    def create_workspace(**tables):
        return load_tables(Workspace(tmp_path / f"workspace-{next(indexes)}", create=True), tables)

    return create_workspace


@pytest.fixture
def workspace_builder(tmp_path):
    return WorkspaceBuilder(tmp_path)


@pytest.fixture(scope="session")
def shared_demo(tmp_path_factory):
    base_directory = tmp_path_factory.getbasetemp()
    directory = (base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory) / "shared-demo"
    directory.mkdir(exist_ok=True)
    return SharedDemo(directory)


@pytest.fixture(scope="module")
def demo_workspace(shared_demo, tmp_path_factory):
    """A copy of the demo that one module's tests share, so they must not import into it."""
    return shared_demo.copy_workspace(tmp_path_factory.mktemp("demo") / "workspace")


@pytest.fixture(scope="module")
def install_demo_model(shared_demo, demo_workspace):
    """A function that takes a model name, saves that model in `demo_workspace` and returns it."""
    return partial(shared_demo.install_model, demo_workspace)


@dataclass
class CommandResult:
    code: int
    stdout: str
    stderr: str


@pytest.fixture
def run_cli(capsys):
    """A function that runs a `tillsight` command in this process and returns its `CommandResult`."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            run_command_line(list(map(str, arguments)))
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command


@pytest.fixture
def run_export(run_cli, tmp_path):
    """A function that exports a table, asserts that its columns are the declared ones, and returns it."""

    def export_table(workspace, name, *options):
        output_path = tmp_path / "export.parquet"
        result = run_cli("export", name, *options, "--workspace", workspace.path, "--output", output_path)
        assert result.code == 0, result.stderr
        table, spec = pd.read_parquet(output_path), find_table_spec(name)
        expected_names = [name for name, column in spec.columns.items() if name in table or not column.is_optional]
        if "may_contact" in table and "may_contact" not in spec.columns:
            assert table["customer_id"].str.contains(r"@|\+").any()
            expected_names += [] if spec.other_columns else ["may_contact", "exclusion_reason"]
        assert [name for name in table if name in spec.columns or not spec.other_columns] == expected_names
        return table

    return export_table


def _run_dashboard():
    import app

    app.main()


@pytest.fixture
def open_page(monkeypatch):
    """A function that runs a page in a workspace. Its keyword arguments set widgets by key, with `_` for a space."""

    def run_page(name, workspace, **widget_values):
        st.cache_resource.clear()
        monkeypatch.setenv("TILLSIGHT_WORKSPACE", str(workspace.path))
        monkeypatch.setattr("pages.components.navigation.DEFAULT_PAGE", name)
        page = AppTest.from_function(_run_dashboard, default_timeout=120)
        for key, value in widget_values.items():
            page.session_state[key.replace("_", " ")] = value
        page.run()
        assert not page.exception
        return page

    return run_page
