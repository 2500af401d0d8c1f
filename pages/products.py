"""The Products page: how each product or category sells, what goes with it, and who will buy it."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from core.analytics import product_report as report
from core.analytics.charts import plot_sales_trend
from core.analytics.product_report import LEVEL_NOUNS
from core.analytics.tables import products as tables
from core.analytics.tables.cohorts import CohortQuery, get_cohort_summary
from core.analytics.tables.overview import get_primary_metric, get_shop_periods
from core.analytics.tables.products import PRODUCTS_TABLE, ProductLevel
from core.audiences.rules import AudienceRule
from core.errors import InsufficientDataError, UserError
from core.evaluation.count_intervals import describe_count_interval
from core.formatting import format_money, format_percent
from core.plotting.charts import plot_bars
from core.recommendation.report import describe_item_buyers
from core.recommendation.tables.items import ITEM_BUYERS_TABLE, compute_item_buyer_interval, get_item_buyers
from core.recommendation.tables.queries import build_recommendation_query
from core.runtime.amounts import drop_amount_columns, has_amounts, list_amount_columns
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.pickers import render_picker
from pages.components.responsive import create_metric_columns
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.url_state import bind_to_url

LISTED_COLUMN_NAMES = ["revenue", "growth", "units", "customers", "repeat_rate", "repurchase_days", "refund_rate"]
LISTED_COLUMN_NAMES += ["starter_value"]


@dataclass(frozen=True)
class _Selection:
    workspace: Workspace
    member_set: str | None
    level: ProductLevel
    products: pd.DataFrame
    """Without non-products."""


def render_page(workspace: Workspace) -> None:
    """Render the Products page for `workspace`."""
    require_tables(workspace, "transactions")
    member_set, levels, header = get_member_set(workspace), tables.list_product_levels(workspace), st.container()
    level = levels[0]
    if len(levels) > 1:
        level = st.segmented_control(
            "Level",
            levels,
            default=level,
            required=True,
            format_func=lambda name: LEVEL_NOUNS[name][1].capitalize(),
            label_visibility="collapsed",
            **bind_to_url("products level"),
        )
    table = tables.get_product_table(workspace, level, member_set)
    table = drop_amount_columns(workspace, table, list_amount_columns(PRODUCTS_TABLE.columns))
    if (products := table[table["is_product"]]).empty:
        raise InsufficientDataError("No product was sold to these customers.")
    selection, metric = _Selection(workspace, member_set, level, products), "revenue" if "revenue" in table else "units"
    headline = report.describe_concentration(products, LEVEL_NOUNS[level][1], metric)
    tabs = {
        "Ranking": lambda: _render_ranking(selection, table, metric),
        "Details": lambda: _render_details(selection),
        "Bought with and next": lambda: _render_partners(selection),
        "Likeliest buyers": lambda: _render_buyers(selection),
    }
    render_tabs("products", tabs, TabHeader(header, lambda: render_page_header("Products", headline)))


def _render_ranking(selection: _Selection, table: pd.DataFrame, metric: str) -> None:
    workspace, products, level = selection.workspace, selection.products, selection.level
    if highlights := report.list_product_highlights(products, metric, workspace.currency):
        for column, (title, label, figure) in zip(st.columns(len(highlights)), highlights, strict=True):
            with column.container(border=True, height="stretch"):
                st.caption(title)
                st.markdown(f"**{escape_markdown(label)}**  \n{escape_markdown(figure)}")
    leaders = products.nlargest(report.LEADER_COUNT, metric)[["label", metric]]
    st.altair_chart(plot_bars(leaders, "label", metric, metric.capitalize()))
    listed = products[["label", *(name for name in LISTED_COLUMN_NAMES if name in products)]]
    columns = {**PRODUCTS_TABLE.columns, "label": PRODUCTS_TABLE.columns["item_name"].with_label(LEVEL_NOUNS[level][0])}
    notes = [f"Trend compares the last {tables.get_trend_days(workspace)} days with those before."]
    if horizon_days := tables.get_starter_horizon(workspace, selection.member_set):
        columns["starter_value"] = columns["starter_value"].with_label(f"Starters' {horizon_days}-day value")
    if len(table) > len(products):
        notes.append("Postage, fees and other non-products are only in the download.")
    render_table(listed.dropna(axis="columns", how="all"), columns)
    st.caption(" ".join(notes))
    render_download(table.drop(columns="label"), "products")


def _render_product_picker(selection: _Selection) -> pd.Series | None:
    products = selection.products.set_index("item", drop=False)
    value = render_picker(LEVEL_NOUNS[selection.level][0], products["label"], f"products {selection.level}")
    return None if value is None else products.loc[value].squeeze()


def _render_details(selection: _Selection) -> None:
    if (product := _render_product_picker(selection)) is None:
        return
    workspace, member_set, currency = selection.workspace, selection.member_set, selection.workspace.currency
    render_section_header(report.describe_product(product))
    formats = {
        "revenue": lambda value: format_money(value, currency),
        "growth": "{:+,.0%}".format,
        "units": "{:,.0f}".format,
        "orders": "{:,.0f}".format,
        "refund_rate": format_percent,
    }
    names = [name for name in formats if pd.notna(product.get(name))]
    for column, name in zip(create_metric_columns(len(names), len(names)), names, strict=True):
        label, tooltip = PRODUCTS_TABLE.columns[name].label, PRODUCTS_TABLE.columns[name].description
        column.metric(label, escape_markdown(formats[name](product[name])), help=tooltip, border=True)
    trend = tables.get_product_trend(workspace, selection.level, product["item"], member_set)
    st.altair_chart(plot_sales_trend(trend, get_shop_periods(workspace).unit, currency, get_primary_metric(workspace)))
    if has_amounts(workspace) and (day := tables.get_starter_horizon(workspace, member_set)):
        overall = get_cohort_summary(workspace, CohortQuery(member_set=member_set).as_overall(), day)
        if len(overall):
            st.markdown(escape_markdown(report.describe_starters(product, overall.iloc[0], day, currency)))
    if len(satisfaction := tables.get_product_satisfaction(workspace, selection.level, product["item"], member_set)):
        st.markdown(escape_markdown(report.describe_product_satisfaction(satisfaction.iloc[0])))


def _render_partners(selection: _Selection) -> None:
    if (product := _render_product_picker(selection)) is None:
        return
    sections = (
        (tables.get_bought_with, report.describe_bought_with, tables.BOUGHT_WITH_COLUMNS),
        (tables.get_bought_next, report.describe_bought_next, tables.BOUGHT_NEXT_COLUMNS),
    )
    for get_partners, describe_partners, columns in sections:
        partners = get_partners(selection.workspace, selection.level, product["item"], selection.member_set)
        render_section_header(describe_partners(partners))
        if len(partners):
            render_table(partners, columns, height=min(248, 38 + 35 * len(partners)))
            render_download(partners, columns["name"].label)


def _render_buyers(selection: _Selection) -> None:
    if (product := _render_product_picker(selection)) is None:
        return
    workspace, level = selection.workspace, selection.level
    new_only = st.toggle("Only those who have never bought it", **bind_to_url("products new"))
    try:
        with st.spinner("Scoring every customer…"):
            query = build_recommendation_query(workspace, level=level)
            buyers = narrow_rows(workspace, get_item_buyers(workspace, query, product["item"]))
    except UserError as error:  # For example, only guests bought the product, or it is unavailable.
        raise InsufficientDataError(str(error)) from error
    buyers = buyers[buyers["new"]] if new_only else buyers
    if buyers.empty:
        raise InsufficientDataError("No customer matches.")
    if headline := describe_item_buyers(buyers, product["label"], query.horizon_days):
        interval = compute_item_buyer_interval(workspace, query, product["item"], buyers)
        render_section_header(headline, describe_count_interval(interval))
    else:
        render_section_header("Customers, from the likeliest buyer")
    render_table(buyers.dropna(axis="columns", how="all"), ITEM_BUYERS_TABLE.columns)
    parameters = {"days": query.horizon_days, "level": level, "item": product["item"], "new_only": new_only}
    rule = AudienceRule(type="product", parameters=parameters)
    render_list_actions(workspace, buyers, f"Likely buyers of {product['label']}", rule)
