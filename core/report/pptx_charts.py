"""Draws `ChartData` as a native PowerPoint chart, whose data opens in Excel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.chart.xlsx import CategoryWorkbookWriter, XyWorkbookWriter
from pptx.dml.color import RGBColor
from pptx.enum.chart import (
    XL_CHART_TYPE,
    XL_LABEL_POSITION,
    XL_LEGEND_POSITION,
    XL_MARKER_STYLE,
    XL_TICK_LABEL_POSITION,
    XL_TICK_MARK,
)
from pptx.enum.dml import MSO_LINE_DASH_STYLE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Pt
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from core.formatting import format_money, get_currency_symbol
from core.plotting.theme import TEXT_COLOR
from core.report.chart_data import ChartAxis, ChartData, ChartSeries

GRID_COLOR = "#DDE3EA"
MAX_LABELED_CATEGORIES, MAX_AXIS_LABELS = 14, 7
MAX_LABEL_LENGTH = 52
_CHART_TYPES = {
    ("bar", False): XL_CHART_TYPE.BAR_CLUSTERED,
    ("bar", True): XL_CHART_TYPE.BAR_STACKED,
    ("column", False): XL_CHART_TYPE.COLUMN_CLUSTERED,
    ("column", True): XL_CHART_TYPE.COLUMN_STACKED,
    ("line", False): XL_CHART_TYPE.LINE,
    ("scatter", False): XL_CHART_TYPE.XY_SCATTER_LINES_NO_MARKERS,
}


def parse_color(color: str) -> RGBColor:
    """Return `color`, written as '#RRGGBB'."""
    return RGBColor.from_string(color.removeprefix("#"))


@contextmanager
def _open_text_worksheet(file: Any) -> Iterator[tuple[Workbook, Worksheet]]:
    """Open a worksheet that stores every string as text. That of python-pptx stores '=1+1' as a formula."""
    with Workbook(file, {"in_memory": True}) as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.add_write_handler(str, Worksheet.write_string)
        yield workbook, worksheet


class _CategoryData(CategoryChartData):
    @property
    def xlsx_blob(self) -> bytes:
        return _write_workbook(CategoryWorkbookWriter(self))


class _ScatterData(XyChartData):
    @property
    def xlsx_blob(self) -> bytes:
        return _write_workbook(XyWorkbookWriter(self))


def _write_workbook(writer: Any) -> bytes:
    writer._open_worksheet = _open_text_worksheet
    return bytes(writer.xlsx_blob)


def _get_number_format(axis: ChartAxis, values: pd.Series, currency: str | None) -> str:
    """Return the Excel format of `values`, with decimals only if they are small and fractional."""
    if axis.unit == "percent":
        return "0%" if values.abs().max() >= 0.05 else "0.0%"
    has_decimals = values.abs().max() < 100 and (values % 1).any()
    if axis.unit == "money":
        prefix = f'"{symbol}"' if (symbol := get_currency_symbol(currency)) else ""
        return f"{prefix}#,##0{'.00' if has_decimals else ''}"
    return "#,##0.0" if has_decimals else "#,##0"


def _list_values(values: pd.Series, categories: list[Any]) -> list[float | None]:
    values = values.groupby(level=0).sum(min_count=1).reindex(categories)
    return [None if pd.isna(value) else float(value) for value in values]


def _shorten_label(label: str) -> str:
    """Return `label` within `MAX_LABEL_LENGTH`. The end is kept, because it often distinguishes product variants."""
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 11]}…{label[-10:]}"


def _create_workbook_data(data: ChartData, number_format: str, currency: str | None) -> _CategoryData | _ScatterData:
    if data.kind == "scatter":
        points, point_count = _ScatterData(number_format), max(len(series.values) for series in data.series)
        for series in data.series:
            native_series = points.add_series(series.name)
            pairs = list(series.values.dropna().sort_index(kind="stable").items())
            # LibreOffice drops a series that precedes a longer one, so the last point is repeated.
            for x_value, y_value in pairs + pairs[-1:] * (point_count - len(pairs)):
                native_series.add_data_point(x_value, y_value)
        return points
    table = _CategoryData(number_format)
    labels = [_shorten_label(str(category)) for category in data.categories]
    if data.offsets is not None:  # A stacked bar cannot have a label outside it, and a thin one has no room inside.
        amounts = pd.concat([-item.values if item.is_negative else item.values for item in data.series])
        labels = [f"{label}\n{format_money(amounts[label], currency)}" for label in data.categories]
    table.categories = labels
    if data.offsets is not None:
        table.add_series("Start of the bar", _list_values(data.offsets, data.categories))
    for series in data.series:
        table.add_series(series.name, _list_values(series.values, data.categories))
    return table


def add_chart(slide: Any, data: ChartData, box: tuple[int, ...], currency: str | None) -> None:
    """Add `data` to `slide` in `box` (left, top, width and height in EMU). Amounts are labeled with `currency`."""
    number_format = _get_number_format(data.value_axis, pd.concat([item.values for item in data.series]), currency)
    chart_type = _CHART_TYPES[data.kind, data.is_stacked]
    chart = slide.shapes.add_chart(chart_type, *box, _create_workbook_data(data, number_format, currency)).chart
    chart.font.size, chart.font.color.rgb = Pt(12), parse_color(TEXT_COLOR)
    chart.has_title, chart.has_legend = False, data.has_legend
    if data.has_legend:
        chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.TOP, False
    _style_axes(chart, data, number_format)
    plot = chart.plots[0]
    plot.vary_by_categories = False
    native_series = list(plot.series)
    if data.offsets is not None:
        native_series.pop(0).format.fill.background()
    if data.kind in ("bar", "column"):
        has_one_bar_each = sum(len(series.values) for series in data.series) == len(data.categories)
        plot.gap_width, plot.overlap = 45, 100 if data.is_stacked or has_one_bar_each else 0
    for native, series in zip(native_series, data.series, strict=True):
        if data.kind in ("bar", "column"):
            _style_bars(native, series, data, number_format)
        else:
            native.smooth, native.marker.style = False, XL_MARKER_STYLE.NONE
            line = native.format.line
            line.color.rgb, line.width = parse_color(series.color), Pt(1.25 if series.is_dashed else 2.25)
            line.dash_style = MSO_LINE_DASH_STYLE.DASH if series.is_dashed else MSO_LINE_DASH_STYLE.SOLID


def _style_axes(chart: Any, data: ChartData, number_format: str) -> None:
    category_axis, value_axis = chart.category_axis, chart.value_axis
    for axis, title in ((category_axis, data.category_axis.title), (value_axis, data.value_axis.title)):
        axis.major_tick_mark, axis.has_major_gridlines = XL_TICK_MARK.NONE, axis is value_axis
        axis.format.line.color.rgb = parse_color(GRID_COLOR)
        if title:
            run = axis.axis_title.text_frame.paragraphs[0].add_run()
            run.text, run.font.size, run.font.bold = title, Pt(12), False
    value_axis.major_gridlines.format.line.color.rgb = parse_color(GRID_COLOR)
    value_axis.tick_labels.number_format = number_format
    category_axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    values = pd.concat([series.values for series in data.series])
    if values.min() >= 0:
        value_axis.minimum_scale = 0
    if data.value_axis.unit == "percent" and math.isclose(
        values.groupby(level=0).sum().max() if data.is_stacked else values.max(), 1, abs_tol=0.03
    ):
        value_axis.maximum_scale = 1
    highs = [series.intervals["high"].max() for series in data.series if series.intervals is not None]
    if (highest := max(highs, default=0)) > 0:  # An automatic scale can clip the error bars.
        tick_step = 10 ** math.floor(math.log10(highest)) / 2
        value_axis.maximum_scale = math.ceil(highest / tick_step) * tick_step
    if data.kind == "scatter":
        positions = pd.Series(data.categories, dtype=float)
        category_axis.tick_labels.number_format = _get_number_format(data.category_axis, positions, None)
        category_axis.minimum_scale, category_axis.maximum_scale = 0, positions.max() or 1
        return
    step = 1
    if data.kind == "bar":
        category_axis.reverse_order, category_axis.tick_labels.font.size = True, Pt(11)
        value_axis._element.find(qn("c:crosses")).set("val", "max")  # Reversing moved it to the top.
    elif len(data.categories) > MAX_LABELED_CATEGORIES:
        step = math.ceil(len(data.categories) / MAX_AXIS_LABELS)
    skip = parse_xml(f'<c:tickLblSkip {nsdecls("c")} val="{step}"/>')
    category_axis._element.find(qn("c:noMultiLvlLbl")).addprevious(skip)


def _style_bars(native: Any, series: ChartSeries, data: ChartData, number_format: str) -> None:
    native.invert_if_negative = False
    native.format.fill.solid()
    native.format.fill.fore_color.rgb = parse_color(series.color)
    if series.intervals is not None and series.intervals.notna().all(axis=None):
        _add_error_bars(native, series.values, series.intervals, data.categories)
    elif len(data.categories) <= MAX_LABELED_CATEGORIES and not data.is_stacked:
        labels = native.data_labels
        labels.show_value, labels.font.size = True, Pt(12)
        labels.number_format, labels.position = number_format, XL_LABEL_POSITION.OUTSIDE_END


def _add_error_bars(native: Any, values: pd.Series, intervals: pd.DataFrame, categories: list[Any]) -> None:
    parts = ""
    for tag, lengths in (("plus", intervals["high"] - values), ("minus", values - intervals["low"])):
        points = "".join(
            f'<c:pt idx="{index}"><c:v>{length or 0}</c:v></c:pt>'
            for index, length in enumerate(_list_values(lengths, categories))
        )
        parts += f'<c:{tag}><c:numLit><c:ptCount val="{len(categories)}"/>{points}</c:numLit></c:{tag}>'
    error_bars = parse_xml(
        f'<c:errBars {nsdecls("c")}><c:errBarType val="both"/><c:errValType val="cust"/><c:noEndCap val="0"/>'
        f"{parts}</c:errBars>"
    )
    native._element.find(qn("c:cat")).addprevious(error_bars)
