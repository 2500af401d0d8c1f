"""The Report page."""

from datetime import date

from core.report.config import ReportConfig, read_report_config, save_report_config
from core.report.document import ReportDocument
from tests.support.campaigns import make_sales

EMPTY_DOCUMENT = ReportDocument("Title", "Shop", None, [], None, "", [], [], None)


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_choices_are_saved_and_missing_audience_blocks_downloads(make_workspace, open_page, monkeypatch):
    workspace = make_workspace(transactions=make_sales("ab", date=[date(2025, 1, 1), date(2025, 3, 31)]))
    save_report_config(workspace, ReportConfig(title="Board", audience="Deleted"))
    page = open_page("report", workspace)
    assert "no longer exists" in page.error[0].value and "Create the report" not in [
        button.label for button in page.button
    ]
    find_widget(page.selectbox, "Audience").select_index(0)
    find_widget(page.selectbox, "Period").select("Last full month")
    find_widget(page.checkbox, "Cohorts").uncheck()
    find_widget(page.text_input, "Comment on Forecast").input("Cautious.").run()
    assert read_report_config(workspace) == ReportConfig(
        title="Board",
        period_preset="Last full month",
        excluded_chapters=["cohorts"],
        comments={"forecast": "Cautious."},
    )
    monkeypatch.setattr("core.report.service.build_document", lambda workspace: EMPTY_DOCUMENT)
    find_widget(page.button, "Create the report").click().run()
    assert len(page.get("download_button")) == 3
