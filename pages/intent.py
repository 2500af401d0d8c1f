"""The Intent page: likely buyers and their items, abandoned carts, funnels, purchase paths and active hours."""

import streamlit as st

from core.audiences.rules import AudienceRule
from core.defaults import ABANDONED_CART_DAYS
from core.errors import InsufficientDataError
from core.evaluation.count_intervals import describe_count_interval
from core.intent.charts import plot_hourly_activity, plot_weekday_activity
from core.intent.report import (
    describe_abandoned_carts,
    describe_buyers,
    describe_funnel,
    describe_peak_activity,
    describe_top_decile_gain,
)
from core.intent.spec import INTENT_MODEL, IntentConfig, load_intent_model
from core.intent.tables.events import (
    ABANDONED_CARTS_TABLE,
    get_abandoned_carts,
    get_funnels,
    get_hourly_activity,
    get_purchase_paths,
    has_time_of_day,
)
from core.intent.tables.predictions import (
    ESTIMATOR_SCORE_COLUMNS,
    RANKED_BUYER_COLUMNS,
    compute_buyer_interval,
    get_buyer_predictions,
    get_default_config,
    get_estimator_scores,
    get_ranked_buyers,
    list_horizons,
)
from core.plotting.charts import plot_bars
from core.plotting.evaluation import plot_lift_curve
from core.runtime.jobs import list_horizon_options
from core.storage.models import SavedModel
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.evaluation import render_evaluation_summaries, render_model_evaluations
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.training import (
    get_training_state,
    is_running,
    render_model_warning,
    render_training_panel,
)
from pages.components.url_state import bind_to_url, render_horizon_selector

MAX_PLOTTED_PATHS = 12
METHOD_TEXT = """
For each person, and each item that they looked at, Tillsight counts what they did and how lately, how often their
looking turns into buying, and how well the item sells. Purchases in your transactions count too, once.

Several models learn from earlier periods: logistic regression, a random forest, gradient boosting, a DenseNet over
the latest days, gcForest, and a hybrid of those two. Some also see each person's journey, as on the Journeys page.
A quarter of the people are kept out, and the best model on them serves; models too close to call share the work.

Then everything is tested on your latest period, beside the simple rule that the most active lately will buy.
You can look ahead by at most half the length of your events, because a longer forecast could not be learned from them.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Intent page for `workspace`."""
    require_tables(workspace, "events")
    header, status_container = st.container(), st.container()
    horizon_options = list_horizon_options(workspace, INTENT_MODEL, list_horizons(workspace))
    horizon_days = render_horizon_selector("intent", horizon_options, get_default_config(workspace).days)
    config = IntentConfig(days=horizon_days)
    job, model = get_training_state(workspace, INTENT_MODEL, config, auto_train=True)

    def render_summary() -> None:
        if model:
            with st.spinner("Scoring everyone…"):
                buyers = narrow_rows(workspace, get_buyer_predictions(workspace, model))
            if buyers.empty:
                raise InsufficientDataError("No member of this audience has an event.")
            interval_text = describe_count_interval(compute_buyer_interval(workspace, model, buyers))
            warning = load_intent_model(model.trained_model).parameters.describe_extrapolation()
            render_page_header("Intent", describe_buyers(buyers, horizon_days), warning or interval_text)
            render_evaluation_summaries(model.metadata.evaluations)
        else:
            headline = "Learning who is about to buy" if is_running(job) else "Train a model to see who is about to buy"
            render_page_header("Intent", headline, "The other tabs need no model, so you can look around them now.")

    with status_container:
        if model:
            render_model_warning(workspace, INTENT_MODEL, config, job, model)
        else:
            render_training_panel(workspace, INTENT_MODEL, config, job, "Train the model")

    render_tabs(
        "intent",
        {
            "Hot list": lambda: _render_ranked_buyers(workspace, model, horizon_days),
            "Abandoned carts": lambda: _render_abandoned_carts(workspace),
            "Funnel": lambda: _render_funnels(workspace),
            "Paths": lambda: _render_purchase_paths(workspace),
            "Best hours": lambda: _render_activity(workspace),
            "Proof": lambda: _render_evaluations(model),
            "Method": lambda: st.markdown(METHOD_TEXT),
        },
        TabHeader(header, render_summary),
    )


def _render_ranked_buyers(workspace: Workspace, model: SavedModel | None, horizon_days: int) -> None:
    if model is None:
        render_section_header("The hot list appears here once the model is trained")
        return
    ranked_buyers = narrow_rows(workspace, get_ranked_buyers(workspace, model))
    if first_purchase_only := st.toggle("Only people who have never bought", **bind_to_url("intent new")):
        ranked_buyers = ranked_buyers[ranked_buyers["first_purchase"]]
    table = ranked_buyers[["customer_id", "probability", "item_name", "item_probability", "reason"]]
    render_table(table.dropna(axis="columns", how="all"), RANKED_BUYER_COLUMNS)
    rule = AudienceRule(type="hot", parameters={"days": horizon_days, "newcomers": first_purchase_only})
    render_list_actions(workspace, ranked_buyers, "Hot list", rule)
    render_section_header(describe_top_decile_gain(model.evaluation), "In the test on your latest period.")
    st.altair_chart(plot_lift_curve(model.evaluation))


def _render_abandoned_carts(workspace: Workspace) -> None:
    carts = narrow_rows(workspace, get_abandoned_carts(workspace))
    render_section_header(
        describe_abandoned_carts(carts, workspace.currency),
        f"In the last {ABANDONED_CART_DAYS} days of your data, and not bought since.",
    )
    if len(carts):
        render_table(carts.drop(columns="item").dropna(axis="columns", how="all"), ABANDONED_CARTS_TABLE.columns)
        render_list_actions(workspace, carts, "Abandoned carts", AudienceRule(type="carts"))


def _render_funnels(workspace: Workspace) -> None:
    funnels = get_funnels(workspace, get_member_set(workspace))
    if funnels.empty:
        render_section_header("A funnel needs two kinds of step, such as views and purchases")
        return
    steps_by_funnel = list(funnels.groupby("funnel", sort=False))
    render_section_header(
        ". ".join(describe_funnel(steps) for _, steps in steps_by_funnel),
        "Each step counts the people who took it after the step before.",
    )
    for column, (name, steps) in zip(st.columns(2, gap="large"), steps_by_funnel, strict=False):
        with column:
            render_section_header(str(name))
            st.altair_chart(plot_bars(steps, "step", "people", "People"))


def _render_purchase_paths(workspace: Workspace) -> None:
    paths = get_purchase_paths(workspace, get_member_set(workspace))
    if paths.empty:
        render_section_header("No purchase came within a week of another kind of event")
        return
    render_section_header(
        f"The most common path to a purchase is {paths['path'][0]}",
        "The last three steps in the week before a purchase. Repeats count as one.",
    )
    st.altair_chart(plot_bars(paths.head(MAX_PLOTTED_PATHS), "path", "purchases", "Purchases"))
    render_download(paths, "paths")


def _render_activity(workspace: Workspace) -> None:
    activity = get_hourly_activity(workspace, get_member_set(workspace))
    if activity.empty:
        render_section_header("Your events hold nothing that customers did themselves")
    elif has_time_of_day(activity):
        render_section_header(describe_peak_activity(activity), "Times are in your file's time zone.")
        st.altair_chart(plot_hourly_activity(activity))
    else:
        render_section_header(describe_peak_activity(activity), "Your events have no times of day.")
        st.altair_chart(plot_weekday_activity(activity))


def _render_evaluations(model: SavedModel | None) -> None:
    if model is None:
        render_section_header("The test appears here once the model is trained")
        return
    render_section_header(describe_top_decile_gain(model.evaluation))
    render_model_evaluations(model, None)
    render_section_header(
        "Every model in the same test", "Each model's weight in the prediction was set before this test."
    )
    for column, (title, scores) in zip(st.columns(2), get_estimator_scores(model).items(), strict=False):
        with column:
            model_column = ESTIMATOR_SCORE_COLUMNS["model"].with_label(title)
            render_table(scores, {**ESTIMATOR_SCORE_COLUMNS, "model": model_column})
