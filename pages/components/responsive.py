"""Layouts that remain readable in a phone's window."""

import altair as alt
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.plotting.theme import PHONE_MAX_WIDTH

RESPONSIVE_STYLE = f"""<style>
@media (max-width: {PHONE_MAX_WIDTH}px) {{
  [class*=st-key-metric-grid] [data-testid=stColumn] {{min-width: calc(50% - 1rem)}}
  [class*=st-key-wide-chart] {{overflow-x: auto}}
  [class*=st-key-wide-chart] > div {{min-width: 760px}}
}}
</style>"""


def create_metric_columns(metric_count: int, column_count: int) -> list[DeltaGenerator]:
    """Return a column for each of `metric_count` metrics, `column_count` per row, or two per row on a phone."""
    with st.container(key="metric-grid"):
        columns = [column for _ in range(0, metric_count, column_count) for column in st.columns(column_count)]
    return columns[:metric_count]


def create_wide_container() -> DeltaGenerator:
    """Return a container whose chart scrolls horizontally on a phone. A page can have one such container."""
    return st.container(key="wide-chart")


def render_wide_chart(chart: alt.Chart) -> None:
    """Render `chart`, which scrolls horizontally on a phone. A page can have one such chart."""
    create_wide_container().altair_chart(chart)
