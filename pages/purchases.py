"""The Next purchases page: each customer's list, each product's buyers, refills, and items bought together."""

import pandas as pd
import streamlit as st

from core.audiences.rules import AudienceRule
from core.datasets.contact_status import add_contact_columns
from core.datasets.member_sets import select_member_rows
from core.datasets.products import get_item_names
from core.datasets.sales import get_last_date
from core.defaults import PURCHASE_HORIZON_DAYS, REFILL_WINDOW_DAYS
from core.evaluation.count_intervals import describe_count_interval
from core.formatting import format_date
from core.recommendation.backtest import EVALUATION_TITLES
from core.recommendation.charts import plot_top_items
from core.recommendation.report import describe_item_buyers, describe_recommendations, describe_refills
from core.recommendation.spec import (
    LEVEL_TITLES,
    RECOMMENDATION_MODEL,
    Level,
    RecommendationConfig,
    list_levels,
    resolve_level,
)
from core.recommendation.tables.items import (
    BOUGHT_TOGETHER_TABLE,
    ITEM_BUYERS_TABLE,
    REFILLS_TABLE,
    compute_item_buyer_interval,
    get_bought_together,
    get_due_refills,
    get_item_buyers,
)
from core.recommendation.tables.labels import get_item_options
from core.recommendation.tables.lists import (
    PURCHASES_TABLE,
    get_customer_recommendations,
    get_customers_by_spend,
    get_recommendation_totals,
    get_recommendations,
)
from core.recommendation.tables.queries import RecommendationQuery, get_query_evaluations, get_recommender
from core.runtime.jobs import list_horizon_options
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.evaluation import render_evaluation_selector, render_evaluation_summaries
from pages.components.pickers import render_picker
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.training import (
    get_training_state,
    render_model_warning,
    render_training_panel,
)
from pages.components.url_state import bind_to_url, render_horizon_selector

METHOD_TEXT = """
**Straight away**, lists come from each customer's recent purchases and those of similar customers.

**The learned model** also weighs each customer's rhythm for each item, what is bought together or one after
the other, product descriptions, trends and seasons. It learns how from your earlier periods.

**Chances** are fitted to what happened in your latest period, and allow for customers who do not come at all.
They are then adjusted for the season and the trend in your history. The **likely range** of a total comes from
replaying that forecast on your earlier periods: about four times in five, the result fell inside it. A promotion
that you have not run before is not foreseen.

A customer with no purchases gets what people with a like profile buy. A product that has never sold is placed
beside the one described most like it. Products marked unavailable, and items that the customer returned, are left out.
A **reason** is a true fact about the row, though the model weighs many others.
"Days ago" counts back from the day after your last sale.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Next purchases page for `workspace`."""
    require_tables(workspace, "transactions")
    level = resolve_level(workspace)
    header, status_container = st.container(), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        horizon_options = list_horizon_options(workspace, RECOMMENDATION_MODEL, [7, 14, PURCHASE_HORIZON_DAYS, 90])
        horizon_days = render_horizon_selector("purchases", horizon_options, PURCHASE_HORIZON_DAYS)
        new_only = st.toggle("Only what is new to them", **bind_to_url("purchases new"))
    config = RecommendationConfig(days=horizon_days)
    job, model = get_training_state(workspace, RECOMMENDATION_MODEL, config)
    query = RecommendationQuery(horizon_days, model, level)
    with st.spinner("Working out each customer's list…"):
        totals = get_recommendation_totals(workspace, query, new_only, get_member_set(workspace))
    evaluations = get_query_evaluations(workspace, query)

    def render_summary() -> None:
        render_page_header("Next purchases", *describe_recommendations(totals, horizon_days))
        render_evaluation_summaries(
            [evaluation for evaluation in evaluations if evaluation.title.startswith(EVALUATION_TITLES[new_only])]
        )

    with status_container:
        if model:
            render_model_warning(workspace, RECOMMENDATION_MODEL, config, job, model)
        elif reason := get_recommender(workspace, query).uncalibrated_reason:
            st.info(escape_markdown(f"These are ranks without chances. {reason}"), icon=":material/info:")
        else:
            render_training_panel(workspace, RECOMMENDATION_MODEL, config, job, "Train a model for better lists")

    render_tabs(
        "purchases",
        {
            "By customer": lambda: _render_customer_lists(workspace, query, new_only, totals.top_items),
            "Who will buy this?": lambda: _render_item_buyers(workspace, query, new_only),
            "Due for a refill": lambda: _render_refills(workspace, query),
            "Bought together": lambda: _render_bought_together(workspace, query),
            "Proof": lambda: _render_evaluations(workspace, query),
            "Method": lambda: st.markdown(METHOD_TEXT),
        },
        TabHeader(header, render_summary),
    )


def _render_customer_lists(
    workspace: Workspace, query: RecommendationQuery, new_only: bool, top_items: pd.DataFrame
) -> None:
    member_set = get_member_set(workspace)
    customer_ids = select_member_rows(get_customers_by_spend(workspace), member_set)["customer_id"]
    if customer_id := render_picker("Customer", customer_ids.set_axis(customer_ids), "customer", mask_labels=True):
        table = get_customer_recommendations(workspace, query, customer_id, new_only)
        table = table[["rank", "item_name", "probability", "reason"]]
        render_table(table.dropna(axis="columns", how="all"), PURCHASES_TABLE.columns)
    render_download(
        lambda: add_contact_columns(
            workspace, select_member_rows(get_recommendations(workspace, query, new_only=new_only), member_set)
        ),
        "purchases",
        "The audience's predictions" if member_set else "Everyone's predictions",
    )
    forecast_start = get_last_date(workspace) + pd.Timedelta(days=1)
    render_section_header(
        "Most likely to sell",
        f"Counting from {format_date(forecast_start)}. Each gray line is the likely range (80% interval).",
    )
    st.altair_chart(plot_top_items(top_items))


def _render_item_picker(workspace: Workspace, level: Level, key: str, is_optional: bool = False) -> str | None:
    labels = get_item_options(workspace, level).set_index("item")["label"]
    return render_picker(LEVEL_TITLES[level], labels, f"{key} {level}", is_optional)


def _render_item_buyers(workspace: Workspace, default_query: RecommendationQuery, new_only: bool) -> None:
    level, levels = default_query.level, list_levels(workspace)
    if len(levels) > 1:
        level = st.segmented_control(
            "Of",
            levels,
            default=level,
            required=True,
            format_func=LEVEL_TITLES.__getitem__,
            label_visibility="collapsed",
        )
    query = default_query.with_level(level)
    if not (item := _render_item_picker(workspace, level, "buyers")):
        return
    with st.spinner("Scoring every customer…"):
        buyers = narrow_rows(workspace, get_item_buyers(workspace, query, item))
    if new_only:
        buyers = buyers[buyers["new"]]
    if buyers.empty:
        render_section_header("No customer with a purchase matches these settings")
        return
    item_name = get_item_names(workspace, pd.Series([item]))[0]
    if headline := describe_item_buyers(buyers, item_name, query.horizon_days):
        interval = compute_item_buyer_interval(workspace, query, item, buyers)
        render_section_header(headline, f"{describe_count_interval(interval)} New customers are not counted.")
    if level != default_query.level:
        render_evaluation_summaries(get_query_evaluations(workspace, query)[:1])
    render_table(buyers.dropna(axis="columns", how="all"), ITEM_BUYERS_TABLE.columns)
    rule = AudienceRule(
        type="product", parameters={"days": query.horizon_days, "level": level, "item": item, "new_only": new_only}
    )
    render_list_actions(workspace, buyers, f"Likely buyers of {item_name}", rule)


def _render_refills(workspace: Workspace, query: RecommendationQuery) -> None:
    within_days = st.segmented_control(
        "Due within",
        [3, 7, 14, 28],
        default=REFILL_WINDOW_DAYS,
        required=True,
        format_func="{} days".format,
        **bind_to_url("refills within"),
    )
    with st.spinner("Finding refills…"):
        refills = narrow_rows(workspace, get_due_refills(workspace, query, within_days))
    if refills.empty:
        render_section_header("No one in this audience is due for a refill")
        return
    render_section_header(
        describe_refills(refills, within_days),
        f"Items bought at least three times, at steady gaps. The chance is of buying within {query.horizon_days} days.",
    )
    table = refills[["customer_id", "item_name", "due", "past_due", "probability", "reason"]]
    render_table(table.dropna(axis="columns", how="all"), REFILLS_TABLE.columns)
    rule = AudienceRule(type="refills", parameters={"days": query.horizon_days, "within": within_days})
    render_list_actions(workspace, refills, "Refills", rule)


def _render_bought_together(workspace: Workspace, query: RecommendationQuery) -> None:
    item = _render_item_picker(workspace, query.level, "together", is_optional=True)
    pairs = get_bought_together(workspace, query, item, get_member_set(workspace))
    if pairs.empty:
        render_section_header("Nothing is bought together clearly more often than chance would have it")
        return
    render_section_header(
        f"“{pairs['item_name'].iloc[0]}” is often bought with “{pairs['partner_name'].iloc[0]}”",
        "A basket is one order. Without order ids, it is what one customer bought in one day.",
    )
    render_table(pairs.drop(columns=["item", "partner"]), BOUGHT_TOGETHER_TABLE.columns)
    render_download(pairs, "bought-together")


def _render_evaluations(workspace: Workspace, query: RecommendationQuery) -> None:
    if evaluations := get_query_evaluations(workspace, query):
        render_evaluation_selector(evaluations, "purchases", workspace.currency)
    else:
        render_section_header("There is too little data for a test yet")
