"""The color-blind-safe palette for the light and dark themes, and shared axes and layers."""

import json
import tomllib

import altair as alt
import pandas as pd

from core.formatting import get_currency_symbol
from core.paths import PROJECT_DIRECTORY

_STREAMLIT_CONFIG = tomllib.loads((PROJECT_DIRECTORY / ".streamlit" / "config.toml").read_text(encoding="utf-8"))

PALETTE: list[str] = _STREAMLIT_CONFIG["theme"]["chartCategoricalColors"]
BLUE, ORANGE, GREEN, *_, GRAY = PALETTE
SEQUENTIAL_COLORS = ["#E3F0F9", "#0A5C94"]
"""The colors of the lowest and the highest value in a heat map."""
TEXT_COLOR = "#1B2733"
"""The color of text on a light background."""
WHITE_TEXT_THRESHOLD = 0.55
"""Heat map labels are white above this fraction of the value range."""
CHART_HEIGHT = 320
MAX_LABEL_WIDTH_SHARE = 0.4
"""The share of the browser window's width that a row's label may take."""
PHONE_MAX_WIDTH = 640
# `windowSize` is undefined when a chart is rendered to a file.
_WINDOW_WIDTH_EXPRESSION = "(windowSize()[0] || MAX_VALUE)"


def create_label_limit(max_pixels: int) -> alt.ExprRef:
    """Return a `labelLimit` of at most `max_pixels`, reduced in a narrow window so that the marks remain visible."""
    return alt.ExprRef(f"min({max_pixels}, {MAX_LABEL_WIDTH_SHARE} * {_WINDOW_WIDTH_EXPRESSION})")


def create_legend_columns(phone_count: int, default_count: int = 0) -> alt.ExprRef:
    """Return a legend's `columns`: `phone_count` on a phone, and otherwise `default_count`, where 0 is one row."""
    return alt.ExprRef(f"{_WINDOW_WIDTH_EXPRESSION} <= {PHONE_MAX_WIDTH} ? {phone_count} : {default_count}")


def create_money_axis(currency: str | None) -> alt.Axis:
    """Return an axis with tick labels such as £1.5k, using the symbol of the code `currency`."""
    number_expression = "format(abs(datum.value), abs(datum.value) < 1000 ? '~r' : '~s')"
    sign_expression = "(datum.value < 0 ? '-' : '')"
    return alt.Axis(labelExpr=f"{sign_expression} + {json.dumps(get_currency_symbol(currency))} + {number_expression}")


def create_percent_axis() -> alt.Axis:
    """Return an axis that labels fractions as percentages."""
    return alt.Axis(format="~%", tickCount=8)


def create_heat_map_layers(cells: alt.Chart, values: pd.Series, number_format: str) -> tuple[alt.Chart, alt.Chart]:
    """Return a layer of colored rectangles and a layer of contrasting labels, formatted with `number_format`.

    `cells` encodes the positions, and `values` is the column of its data to show.
    """
    name, minimum, maximum = str(values.name), float(values.min()), float(values.max())
    scale = alt.Scale(range=SEQUENTIAL_COLORS, domain=[minimum, maximum + 1e-9])
    threshold = minimum + WHITE_TEXT_THRESHOLD * (maximum - minimum)
    label_color = alt.condition(f"datum.{name} > {threshold}", alt.value("white"), alt.value(TEXT_COLOR))
    return (
        cells.mark_rect(cornerRadius=2).encode(color=alt.Color(f"{name}:Q", scale=scale, legend=None)),
        cells.mark_text(fontSize=11).encode(text=alt.Text(f"{name}:Q", format=number_format), color=label_color),
    )
