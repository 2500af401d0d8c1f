"""The HTML report."""

import re
from html import unescape

import pandas as pd
import pytest

from core.errors import InsufficientDataError
from core.plotting.charts import plot_bars
from core.registry import ReportChapter
from core.runtime.report_section import ReportSection
from core.storage.settings import DEMO_ORIGIN, WORKSPACE_NAME
from tests.support.demo import get_demo_tables
from tests.support.report import render_html_report

MARKUP_TEXT = "<script>&"


@pytest.fixture
def workspace(make_workspace):
    sales = {"customer_id": ["a", "a", "b"], "date": ["2025-01-02", "2025-01-09", "2025-01-09"], "amount": [5, 6, 9]}
    return make_workspace(transactions=pd.DataFrame(sales))


def list_element_texts(html, tag, attributes=""):
    return [unescape(text) for text in re.findall(f"<{tag}{attributes}>([^<]*)</{tag}>", html)]


def test_report_totals_and_omitted_sections(workspace):
    html = render_html_report(workspace)
    assert re.fullmatch(r"2 customers spent 20(\.00)?, and 50% came back for more", list_element_texts(html, "h2")[0])
    assert {"Satisfaction", "Model tests"}.isdisjoint(list_element_texts(html, "div", ' class="topic"'))


def test_report_renders_and_escapes_every_section_field(workspace, monkeypatch):
    def build_sections(context):
        chart = plot_bars(pd.DataFrame({"name": [f"bar{MARKUP_TEXT}"], "spend": 3}), "name", "spend", "Spend")
        table = pd.DataFrame({f"header{MARKUP_TEXT}": [f"cell{MARKUP_TEXT}"]})
        texts = [f"{name}{MARKUP_TEXT}" for name in ("topic", "finding", "detail")]
        yield ReportSection(*texts, chart, table, [(f"headline{MARKUP_TEXT}", f"advice{MARKUP_TEXT}")])

    def raise_insufficient_data(context):
        raise InsufficientDataError("No data.")

    monkeypatch.setattr(ReportChapter, "get_builders", lambda chapter: [raise_insufficient_data, build_sections])
    monkeypatch.setattr("core.report.content.REPORT_CHAPTERS", {"only": ReportChapter("Only", ())})
    WORKSPACE_NAME.save(workspace, f"name{MARKUP_TEXT}")
    DEMO_ORIGIN.save(workspace, f"origin{MARKUP_TEXT}")
    html = render_html_report(workspace)
    assert "<script" not in html
    for name in ("name", "origin", "topic", "finding", "detail", "bar", "header", "cell", "headline", "advice"):
        assert f"{name}{MARKUP_TEXT}" in unescape(html)


def test_demo_report_is_self_contained_and_anonymous(demo_workspace, install_demo_model):
    model = install_demo_model("value")
    html = render_html_report(demo_workspace)
    topics = list_element_texts(html, "div", ' class="topic"')
    assert (topics[0], *topics[-2:]) == ("The business", "Model tests", "Next steps")
    assert model.evaluation.grade in list_element_texts(html, "td")
    assert "<svg" in html
    assert "<li>" in html
    assert not re.search(r"<script|<link|\b(src|href)=", html)
    customers = get_demo_tables()["customers"]
    assert not any(identifier in html for identifier in [*customers["customer_id"], *customers["email"].dropna()])
