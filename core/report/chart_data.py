"""Reads the plotted values from a Vega-Lite chart, so that PowerPoint draws the same chart natively.

It supports bars (grouped, stacked or floating), lines with a band, and points with intervals.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from core.formatting import format_date
from core.plotting.theme import BLUE, GRAY, PALETTE
from core.runtime.report_section import Chart

type Spec = dict[str, Any]

CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
"""The characters that XML cannot hold."""


@dataclass(frozen=True)
class ChartSeries:
    """One set of bars or one line. `values` is indexed by category, or by x in a `scatter` chart."""

    name: str
    values: pd.Series
    color: str
    is_dashed: bool = False
    is_negative: bool = False
    """Whether `values` are the lengths of floating bars that represent decreases."""
    intervals: pd.DataFrame | None = None
    """The `low` and `high` of each value."""


@dataclass(frozen=True)
class ChartAxis:
    """The title and number format of an axis."""

    title: str = ""
    unit: Literal["number", "percent", "money"] = "number"


@dataclass(frozen=True)
class ChartData:
    """A chart, independent of its renderer. `bar` is horizontal, and `scatter` is lines over a numeric x."""

    kind: Literal["bar", "column", "line", "scatter"]
    categories: list[Any]
    series: list[ChartSeries]
    category_axis: ChartAxis
    value_axis: ChartAxis
    is_stacked: bool = False
    has_legend: bool = False
    offsets: pd.Series | None = None
    """The lower end of each floating bar."""


@dataclass(frozen=True)
class _Layer:
    mark: Spec
    encoding: Spec
    rows: pd.DataFrame

    def get_values(self, channel: str) -> pd.Series:
        return self.rows[self.encoding[channel]["field"]]


def remove_control_characters(text: str) -> str:
    """Return `text` with a space for each character that XML cannot hold."""
    return CONTROL_CHARACTER_PATTERN.sub(" ", text)


def _clean_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clean_texts(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean_texts(item) for item in value]
    return remove_control_characters(value) if isinstance(value, str) else value


def read_chart_spec(chart: Chart) -> Spec:
    """Return the Vega-Lite spec of `chart`, with inline data and without control characters."""
    spec: Spec = _clean_texts(chart.to_dict(validate=False))
    return spec


def extract_chart_data(chart: Chart) -> ChartData | None:
    """Return the data of `chart`, or None if it has no supported mark."""
    spec = read_chart_spec(chart)
    layers: dict[str, list[_Layer]] = {}
    for part in spec.get("layer", [spec]):
        if "mark" in part and len(rows := pd.DataFrame(spec["datasets"][(part.get("data") or spec["data"])["name"]])):
            mark = part["mark"] if isinstance(part["mark"], dict) else {"type": part["mark"]}
            encoding = spec.get("encoding", {}) | part.get("encoding", {})
            layers.setdefault(mark["type"], []).append(_Layer(mark, encoding, rows))
    if "line" in layers:
        return _extract_lines(layers["line"], layers.get("area", []))
    if bar_layers := layers.get("bar") or layers.get("circle"):
        rule = next((layer for layer in layers.get("rule", []) if "x2" in layer.encoding), None)
        return _extract_bars(bar_layers[0], rule)
    return None


def _read_axis(channel: Spec) -> ChartAxis:
    axis, title = channel.get("axis") or {}, channel.get("title") or ""
    if channel.get("type") != "quantitative":
        return ChartAxis(title)
    if "labelExpr" in axis:  # From `create_money_axis`.
        return ChartAxis(title, "money")
    return ChartAxis(title, "percent" if axis.get("format", "").endswith("%") else "number")


def _split_series(layer: _Layer, default_name: str) -> list[tuple[str, str, pd.DataFrame]]:
    """Return the name, color and rows of each series of `layer`, in the order of its color scale."""
    channel = layer.encoding.get("color", {})
    if "field" not in channel:
        return [(default_name, channel.get("value") or layer.mark.get("color", BLUE), layer.rows)]
    scale, names = channel.get("scale", {}), layer.get_values("color")
    domain, colors = scale.get("domain") or sorted(names.unique()), scale.get("range", PALETTE)
    return [
        (str(name), colors[index % len(colors)], layer.rows[names == name])
        for index, name in enumerate(domain)
        if (names == name).any()
    ]


def _extract_bars(layer: _Layer, rule: _Layer | None) -> ChartData:
    encoding = layer.encoding
    value_channel, category_channel = ("x", "y") if encoding["x"].get("type") == "quantitative" else ("y", "x")
    labels, order = layer.get_values(category_channel), encoding[category_channel].get("sort")
    categories = labels.unique().tolist()
    if isinstance(order, list):
        categories = [label for label in order if label in categories]
    value_axis = _read_axis((rule if rule and layer.mark["type"] == "circle" else layer).encoding[value_channel])
    values, offsets, is_floating = layer.get_values(value_channel).astype(float), None, "y2" in encoding
    if is_floating:
        lower_ends = pd.concat([values, layer.get_values("y2")], axis="columns").min(axis="columns")
        values = layer.get_values("y2") - values
        # Stacked bars cannot float across zero, so such a chart shows each change from the axis.
        offsets = lower_ends.set_axis(labels) if lower_ends.min() >= 0 else None
    series = []
    for name, color, rows in _split_series(layer, value_axis.title or "Value"):
        series_values, intervals = values[rows.index].set_axis(labels[rows.index]), None
        if rule:
            bounds = pd.DataFrame({"low": rule.get_values("x"), "high": rule.get_values("x2")}, dtype=float)
            intervals = bounds.loc[rows.index].set_axis(series_values.index)
        is_negative = offsets is not None and bool((series_values < 0).all())
        series_values = -series_values if is_negative else series_values
        series.append(ChartSeries(name, series_values, color, is_negative=is_negative, intervals=intervals))
    return ChartData(
        "bar" if value_channel == "x" else "column",
        categories,
        series,
        _read_axis(encoding[category_channel]),
        value_axis,
        is_stacked=offsets is not None or (labels.duplicated().any() and f"{category_channel}Offset" not in encoding),
        has_legend=len(series) > 1 and encoding["color"].get("legend", True) is not None,
        offsets=offsets,
    )


def _extract_lines(lines: list[_Layer], bands: list[_Layer]) -> ChartData:
    x_channel, value_axis = lines[0].encoding["x"], _read_axis(lines[0].encoding["y"])
    series: list[ChartSeries] = []
    for layer in lines:
        for name, color, rows in _split_series(layer, value_axis.title or "Value"):
            values = layer.get_values("y")[rows.index].set_axis(layer.get_values("x")[rows.index])
            is_dashed = "strokeDash" in layer.mark
            if not is_dashed or len(values) > 1:  # A projection starts with the last observed point.
                series.append(ChartSeries(f"{name}, forecast" if is_dashed else name, values, color, is_dashed))
    for band in bands:
        for name, channel in (("Low end of the range", "y"), ("High end of the range", "y2")):
            values = band.get_values(channel).set_axis(band.get_values("x"))
            series.append(ChartSeries(name, values, band.mark.get("color", GRAY), is_dashed=True))
    categories = list(dict.fromkeys(label for item in series for label in item.values.index))
    if x_channel["type"] == "temporal":
        labels = {text: format_date(pd.Timestamp(text)) for text in sorted(categories)}
        categories = list(labels.values())
        series = [replace(item, values=item.values.rename(labels)) for item in series]
    kind: Literal["line", "scatter"] = "scatter" if x_channel["type"] == "quantitative" else "line"
    return ChartData(kind, categories, series, _read_axis(x_channel), value_axis, has_legend=len(series) > 1)
