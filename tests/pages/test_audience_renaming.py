"""Settings that name an audience follow its renaming."""

import pandas as pd

from core.audiences.service import rename_audience, save_audience
from core.refresh.service.configuration import add_destination, load_config
from core.registry import find_table_spec
from core.report.config import ReportConfig, read_report_config, save_report_config
from core.storage.workspace import Workspace
from pages.tabs.audience_builder import rename_audience_selections


def test_report_and_destinations_follow_renamed_audience(tmp_path):
    workspace = Workspace(tmp_path / "workspace", create=True)
    for name in ("Old", "Other"):
        save_audience(workspace, name, pd.Series(["ann"]))
    save_report_config(workspace, ReportConfig(audience="Old", title="Old"))
    for table, values, audience in [
        ("rfm", {}, "Old"),
        ("audience", {"name": "Old"}, None),
        ("audience-comparison", {"name": "Other", "against": "Old"}, None),
    ]:
        spec = find_table_spec(table)
        add_destination(workspace, spec, spec.parameters(**values), tmp_path / f"{table}.csv", audience)

    rename_audience_selections(workspace, "Old", rename_audience(workspace, "Old", "New"))

    assert read_report_config(workspace) == ReportConfig(audience="New", title="Old")
    assert [(destination.audience, destination.parameters) for destination in load_config(workspace).destinations] == [
        ("New", {}),
        (None, {"name": "New"}),
        (None, {"name": "Other", "against": "New"}),
    ]
