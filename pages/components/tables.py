"""Showing and downloading result tables."""

import re
from collections.abc import Callable
from typing import Any, cast

import pandas as pd
import streamlit as st

from core.datasets.contact_status import mark_mailing_list
from core.formatting import format_money, get_currency_symbol
from core.registry import iterate_table_specs
from core.runtime.amounts import drop_amount_columns, has_amounts, list_amount_columns
from core.runtime.columns import Column, Columns
from core.runtime.excel_writer import MAX_EXCEL_ROWS
from core.runtime.file_writers import serialize_table
from core.storage.workspace import Workspace
from pages.components.masking import mask_table
from pages.components.workspace import get_current_workspace

MAX_DISPLAY_ROWS = 500
MIN_WHOLE_ESTIMATE = 100
NUMBER_FORMATS = {"integer": "%,d", "score": "%.3f", "multiple": "%.1f×"}


def render_table(table: pd.DataFrame, columns: Columns, *, has_estimates: bool = False, **options: Any) -> Any:
    """Render the first rows of `table`, labeled, formatted and masked as `columns` declares.

    A column that is not declared is labeled by its name; unless it is numeric, it is hidden while presenting.
    Columns that need amounts are omitted if the sales have none.
    With `has_estimates`, large amounts and numbers are shown without decimals.
    `options` are passed to `st.dataframe`, whose result is returned.
    """
    table = drop_amount_columns(get_current_workspace(), table, list_amount_columns(columns))
    columns = {name: columns.get(name) or _infer_column(name, values) for name, values in table.items()}
    column_config = {name: build_column_config(column) for name, column in columns.items()}
    rows = mask_table(table.head(MAX_DISPLAY_ROWS), columns)
    if has_estimates:
        rows = _round_estimates(rows, columns)
    # A printf format puts the minus sign after the currency symbol, so these columns are formatted by a `Styler`.
    money_names = [name for name in rows if columns[name].format == "money"]
    styled_names = [name for name in money_names if has_estimates or (rows[name].astype(float) < 0).any()]
    for name in styled_names:
        column_config[name] = st.column_config.NumberColumn(columns[name].label, help=columns[name].description)
    selection = st.dataframe(
        _style_money_columns(rows, styled_names, exact=not has_estimates) if styled_names else rows,
        hide_index=True,
        column_config=column_config | options.pop("column_config", {}),
        placeholder="",
        **options,
    )
    if len(table) > MAX_DISPLAY_ROWS:
        st.caption(f"The first {MAX_DISPLAY_ROWS} of {len(table):,} rows. The download holds them all.")
    return selection


def _round_estimates(rows: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Return `rows` with each `number` column rounded to one decimal, or to none if it reaches `MIN_WHOLE_ESTIMATE`."""
    maxima = {name: rows[name].astype(float).abs().max() for name in rows if columns[name].format == "number"}
    return rows.round({name: 0 if maximum >= MIN_WHOLE_ESTIMATE else 1 for name, maximum in maxima.items()})


def _style_money_columns(rows: pd.DataFrame, money_names: list[str], *, exact: bool) -> Any:
    """Return a `Styler` of `rows` that shows `money_names` as '-$170.03', or as '-$170' unless `exact`."""
    currency = get_current_workspace().currency

    def format_cell(value: Any) -> str:
        return f"{value:,.4f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)

    styler = rows.reset_index(drop=True).style.format(format_cell, na_rep="")
    return styler.format(lambda amount: format_money(cast(float, amount), currency, exact=exact), money_names, "")


def build_column_config(column: Column) -> Any:
    """Return the Streamlit column configuration for `column`."""
    config, label, tooltip = st.column_config, column.label, column.description
    match column.format:
        case "money":
            symbol = get_currency_symbol(get_current_workspace().currency)
            return config.NumberColumn(label, help=tooltip, format=f"{symbol}%,.2f")
        case "share":
            return config.ProgressColumn(label, help=tooltip, format="percent", min_value=0, max_value=1, step=0.01)
        case "rate":
            return config.NumberColumn(label, help=tooltip, format="percent", step=0.0001)
        case "date":
            return config.DateColumn(label, help=tooltip, format="D MMM YYYY")
        case "integer" | "number" | "score" | "multiple":
            return config.NumberColumn(label, help=tooltip, format=NUMBER_FORMATS.get(column.format))
    return config.Column(label, help=tooltip)


def _infer_column(name: str, values: pd.Series) -> Column:
    label = str(name).replace("_", " ").capitalize()
    if values.dtype.kind in "iuf":
        return Column(label, "number" if values.dtype.kind == "f" else "integer")
    return Column(label, privacy="hidden")


def _prepare_download(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    table = mark_mailing_list(workspace, table)
    if has_amounts(workspace):  # Avoids importing every feature.
        return table
    amount_columns = {name for spec in iterate_table_specs() for name in list_amount_columns(spec.columns)}
    return drop_amount_columns(workspace, table, amount_columns)


def render_download(table: pd.DataFrame | Callable[[], pd.DataFrame], name: str, label: str = "Download") -> None:
    """Render CSV and Excel download buttons for `table`, with a file name derived from `name`.

    Files are serialized on click. Pass a function as `table` to defer computing it as well.
    If the sales have no amounts, a column is omitted if an exported table declares that it needs them.
    """
    stem = re.sub(r"\W+", "-", name).strip("-").lower()[:80] or "table"
    workspace = get_current_workspace()

    def make_serializer(suffix: str) -> Callable[[], bytes]:
        return lambda: serialize_table(_prepare_download(workspace, table() if callable(table) else table), suffix)

    labels_by_suffix = {".csv": f"{label} (CSV)"}
    if callable(table) or len(table) <= MAX_EXCEL_ROWS:
        labels_by_suffix[".xlsx"] = "Excel"
    with st.container(horizontal=True, width="content"):
        for suffix, button_label in labels_by_suffix.items():
            st.download_button(
                button_label,
                make_serializer(suffix),
                stem + suffix,
                key=f"download {name}{suffix}",
                icon=":material/download:",
                on_click="ignore",
            )
