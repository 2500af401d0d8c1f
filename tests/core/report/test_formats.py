"""The PDF and PowerPoint renderers, and the conversion of charts."""

import io
import re
import zipfile
from html import unescape

import numpy as np
import pandas as pd
import pytest
import typst
from PIL import Image
from pptx import Presentation

from core.analytics.performance_charts import plot_waterfall
from core.forecasting.charts import plot_weekly_forecast
from core.plotting.charts import plot_bars, plot_intervals
from core.report.chart_data import extract_chart_data
from core.report.document import Chapter, KeyFigure, ReportDocument, list_column_alignments
from core.report.html import render_html
from core.report.pdf import render_pdf
from core.report.slides import render_pptx
from core.runtime.report_section import ReportSection
from tests.support.campaigns import make_sales

MARKUP_TEXT = '#panic("x") $a *b* <i>&'
FIELD_NAMES = ["title", "name", "origin", "introduction", "finding", "detail", "cell", "advice", "comment", "note"]
TEXTS = {name: f"{name} {MARKUP_TEXT}" for name in FIELD_NAMES}


@pytest.fixture(scope="module")
def report_document():
    Image.new("RGB", (30, 10)).save(logo := io.BytesIO(), "PNG")
    chart = plot_bars(pd.DataFrame({"name": ["=1+1", "{=2}", "a\x0b&"], "spend": [3, 5, 7]}), "name", "spend", "Spend")
    table = pd.DataFrame({"Name": [TEXTS["cell"], *(f"row {index}" for index in range(30))]})
    section = ReportSection("Topic", TEXTS["finding"], TEXTS["detail"], chart, table)
    points = ReportSection("Next steps", "Points", bullet_points=[("Heading", TEXTS["advice"])])
    return ReportDocument(
        title=TEXTS["title"],
        workspace_name=TEXTS["name"],
        logo=logo.getvalue(),
        facts=[("Period", "1 Jan 2025")],
        demo_origin=TEXTS["origin"],
        introduction=TEXTS["introduction"],
        key_figures=[KeyFigure("Revenue", "£15", TEXTS["note"])],
        chapters=[Chapter("Chapter", [section, points], TEXTS["comment"])],
        currency="GBP",
    )


def test_html_shows_texts_literally_and_embeds_logo(report_document):
    html = render_html(report_document)
    assert "<i>" not in html and all(text in unescape(html) for text in TEXTS.values())
    assert re.findall(r'src="(\w+):', html) == ["data"]


def test_pdf_shows_texts_literally(report_document, monkeypatch):
    compile_file, texts = typst.compile, []

    def record_texts(path, root):
        """Compile a copy in which each text element becomes metadata that can be queried."""
        copy_path = root / "copy.typ"
        copy_path.write_text(f"#show text: it => [#metadata(it.text)<shown>]\n{path.read_text('utf-8')}", "utf-8")
        texts.append(typst.query(copy_path, "<shown>", field="value"))
        return compile_file(path, root=root)

    monkeypatch.setattr(typst, "compile", record_texts)
    assert render_pdf(report_document).startswith(b"%PDF")
    assert [text for text in TEXTS.values() if text.replace('"', '\\"') not in texts[0]] == []


def test_deck_has_literal_texts_and_native_chart(report_document):
    slides = Presentation(io.BytesIO(render_pptx(report_document))).slides
    shapes = [shape for slide in slides for shape in slide.shapes]
    cells = [cell.text for shape in shapes if shape.has_table for cell in shape.table.iter_cells()]
    text = "\n".join([*cells, *(shape.text for shape in shapes if shape.has_text_frame)])
    assert [expected for expected in TEXTS.values() if expected not in text] == []
    assert [cell for cell in cells if cell.startswith("row")] == [f"row {index}" for index in range(30)]
    assert all(shape.top + shape.height <= 7.5 * 914_400 for shape in shapes)
    assert all(any("origin" in shape.text for shape in slide.shapes if shape.has_text_frame) for slide in slides)
    [chart] = [shape.chart for shape in shapes if shape.has_chart]
    assert list(chart.plots[0].categories) == ["=1+1", "{=2}", "a &"]
    assert chart.plots[0].series[0].values == (3, 5, 7)
    with zipfile.ZipFile(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)) as workbook:
        assert b"<f" not in workbook.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in workbook.read("xl/sharedStrings.xml")


@pytest.mark.parametrize("seed", range(4))
def test_waterfall_bars_float_between_running_totals(seed):
    effects = pd.Series(
        np.random.default_rng(seed).uniform(-20, 20, 4), ["customers", "frequency", "order_value", "guests"]
    )
    data = extract_chart_data(plot_waterfall(effects, 100.0, "Before", "GBP"))
    changes = pd.concat([-item.values if item.is_negative else item.values for item in data.series])
    totals = 100 + np.cumsum([0, *effects])
    assert changes[data.categories].tolist() == pytest.approx([100, *effects, totals[-1]])
    assert data.offsets[data.categories].tolist() == pytest.approx([0, *np.minimum(totals[:-1], totals[1:]), 0])
    assert (data.kind, data.value_axis.unit) == ("column", "money")


def test_forecast_keeps_date_order_and_interval():
    recent_weeks = pd.DataFrame({"start": pd.to_datetime(["2024-12-23", "2024-12-30"]), "revenue": [4.0, 5.0]})
    forecast = pd.DataFrame({"start": pd.to_datetime(["2025-01-06"]), "revenue": 6.0, "low": 2.0, "high": 9.0})
    data = extract_chart_data(plot_weekly_forecast(recent_weeks, forecast, None))
    assert data.categories == ["23 Dec 2024", "30 Dec 2024", "6 Jan 2025"]
    assert [item.values.tolist() for item in data.series] == [[4, 5], [6], [2], [9]]


def test_points_become_bars_with_intervals():
    table = pd.DataFrame({"group": ["z", "a"], "value": [0.5, 0.2], "low": [0.4, 0.1], "high": [0.7, 0.3]})
    data = extract_chart_data(plot_intervals(table, "group", "Share"))
    assert (data.kind, data.categories, data.value_axis.unit) == ("bar", ["z", "a"], "percent")
    assert data.series[0].intervals.loc["z"].tolist() == [0.4, 0.7]


def test_only_number_columns_are_right_aligned():
    table = pd.DataFrame({"name": ["2 mugs", "7"], "money": ["-£1,200", "CHF\xa01.25M"], "change": ["+5%", "–"]})
    assert list_column_alignments(table) == ["left", "right", "right"]


@pytest.mark.parametrize(
    ("name", "prefix"), [("report.PDF", b"%PDF"), ("report.pptx", b"PK"), ("report.htm", b"<!doctype html>")]
)
def test_command_selects_format_by_suffix(
    make_workspace, run_cli, tmp_path, monkeypatch, report_document, name, prefix
):
    monkeypatch.setattr("core.report.service.build_document", lambda workspace: report_document)
    run_cli("report", "--output", tmp_path / name, "--workspace", make_workspace(transactions=make_sales("a")).path)
    assert (tmp_path / name).read_bytes().startswith(prefix)
