"""The report's content under its stored config."""

import io
from datetime import date

import pandas as pd
import pytest
from PIL import Image

from core.audiences.service import delete_audience, save_audience
from core.errors import UserError
from core.registry import REPORT_CHAPTERS
from core.report.chart_data import extract_chart_data
from core.report.config import ReportConfig, read_logo, save_logo, save_report_config
from core.report.content import build_document, create_report_context
from tests.support.campaigns import make_customers

SALES = [
    ("a", "2025-01-01", "Lamp", "Lighting", 10.0),
    ("a", "2025-02-10", "Lamp", "Lighting", 30.0),
    ("b", "2025-01-20", "Desk", "Furniture", 100.0),
    ("b", "2025-03-31", "Lamp", "Lighting", 10.0),
    ("c", "2025-02-20", "Desk", "Furniture", 200.0),
    ("refund only", "2025-03-05", "Lamp", "Lighting", -10.0),
]


@pytest.fixture
def workspace(make_workspace):
    return make_workspace(
        transactions=pd.DataFrame(SALES, columns=["customer_id", "date", "item", "category", "amount"]),
        customers=make_customers(["a", "b", "c", "contact"]),
        families=pd.DataFrame({"family_id": ["f", "f", "g"], "customer_id": ["a", "c", "b"]}),
    )


def build_chapters(workspace, keys, **values):
    config = ReportConfig(excluded_chapters=[key for key in REPORT_CHAPTERS if key not in keys], **values)
    save_report_config(workspace, config)
    document = build_document(workspace)
    return document, {section.topic: section for section, _ in document.list_sections()}


def read_bars(section):
    return extract_chart_data(section.chart).series[0].values.to_dict()


def test_sections_share_one_customer_count(workspace):
    document, sections = build_chapters(workspace, ["overview", "segments", "predictions", "profiles", "families"])
    assert dict(document.facts)["Covers"] == "4 customers since 1 Jan 2025"
    assert sections["The business"].finding.startswith("4 customers spent 340")
    assert " 4 customers " in sections["Next purchases"].finding
    assert sum(read_bars(sections["Lifecycle"]).values()) == 3
    assert "1 customer with only refunds" in sections["Lifecycle"].detail
    assert read_bars(sections["Families"]) == {"1 member": 1, "2 members": 1}
    assert "240 on average, against 110 for one" in sections["Families"].detail


def test_audience_and_period_narrow_the_figures(workspace):
    save_audience(workspace, "Early", pd.Series(["a", "b", "contact"]))
    document, sections = build_chapters(
        workspace,
        ["overview", "performance", "products", "segments", "insights"],
        audience="Early",
        dates=(date(2025, 2, 1), date(2025, 2, 28)),
        comments={"products": "Restocked.", "cohorts": "Excluded."},
    )
    assert dict(document.facts)["Covers"].startswith("2 customers")
    assert sections["The audience"].finding == "2 customers spent 150, and 100% came back for more"
    assert document.key_figures[0].value == "30.00" and document.key_figures[0].note == "-70% on the period before"
    assert sections["Performance"].finding == "Revenue was 30.00, down 70% on the period before"
    assert sections["Best sellers"].table["Revenue"].tolist() == ["100", "50.00"]
    assert sum(read_bars(sections["Lifecycle"]).values()) == 2
    assert "Next steps (whole shop)" in sections
    assert [(section.topic, text) for section, text in document.list_sections() if text] == [
        ("Best sellers", "Restocked.")
    ]
    delete_audience(workspace, "Early")
    with pytest.raises(UserError, match="Early no longer exists"):
        build_document(workspace)


def test_period_is_resolved_against_the_sales(workspace):
    def resolve_dates(**values):
        return create_report_context(workspace, ReportConfig(**values)).dates

    assert resolve_dates() == (date(2025, 3, 4), date(2025, 3, 31))
    assert resolve_dates(period_preset="Last full month") == (date(2025, 3, 1), date(2025, 3, 31))
    assert resolve_dates(dates=("2025-03-20", "2025-06-01")) == (date(2025, 3, 20), date(2025, 3, 31))
    with pytest.raises(UserError, match="outside the sales"):
        resolve_dates(dates=("2024-01-01", "2024-02-01"))


def test_logo_is_reduced_and_invalid_file_keeps_it(make_workspace):
    workspace = make_workspace()
    Image.new("RGB", (1800, 300)).save(buffer := io.BytesIO(), "JPEG")
    save_logo(workspace, buffer.getvalue())
    with pytest.raises(UserError, match="PNG, JPEG or WebP"):
        save_logo(workspace, b"<svg/>")
    logo = Image.open(io.BytesIO(read_logo(workspace)))
    assert (logo.format, logo.size) == ("PNG", (900, 150))
