"""Renders a section's chart as SVG."""

import vl_convert

from core.plotting.theme import TEXT_COLOR
from core.report.chart_data import read_chart_spec
from core.runtime.report_section import Chart

CHART_WIDTH, MAX_CHART_HEIGHT = 760, 380
VEGA_LITE_CONFIG = {
    "view": {"stroke": None},
    "axis": {
        "labelColor": TEXT_COLOR,
        "labelFontSize": 12,
        "titleColor": TEXT_COLOR,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#E8ECF1",
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "titlePadding": 10,
    },
    "axisQuantitative": {"tickCount": 6},
    "legend": {"columnPadding": 28, "labelFontSize": 12, "symbolOpacity": 1, "symbolStrokeWidth": 2},
    "text": {"fontSize": 12},
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
}


def render_svg(chart: Chart) -> str:
    """Return `chart` as SVG of `CHART_WIDTH`. The renderer may load no URL."""
    spec = read_chart_spec(chart)
    spec |= {"width": CHART_WIDTH, "autosize": {"type": "fit", "contains": "padding"}, "config": VEGA_LITE_CONFIG}
    height = next((part["height"] for part in [spec, *spec.get("layer", [])] if "height" in part), MAX_CHART_HEIGHT)
    spec["height"] = min(height, MAX_CHART_HEIGHT) if isinstance(height, int) else MAX_CHART_HEIGHT
    for layer in spec.get("layer", []):
        layer.pop("height", None)
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
