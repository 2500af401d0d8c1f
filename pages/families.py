"""The Families page: each family's shared list, the aggregation strategies, and similar families."""

from itertools import batched

import pandas as pd
import streamlit as st

from core.defaults import PURCHASE_HORIZON_DAYS
from core.errors import InsufficientDataError
from core.families.charts import plot_strategy_scores
from core.families.report import describe_families, describe_strategy_agreement
from core.families.spec import FAMILIES_MODEL, load_strategy_selection
from core.families.strategies import STRATEGIES
from core.families.tables.contacts import add_family_contacts
from core.families.tables.lists import (
    DISPLAY_LIST_COLUMNS,
    compare_strategies,
    format_family_list,
    get_default_strategy,
    get_family_list,
    get_family_lists,
)
from core.families.tables.members import get_family_labels, get_favorite_items, get_members_by_spend
from core.formatting import format_money
from core.recommendation.spec import Level, RecommendationConfig, resolve_level
from core.recommendation.tables.queries import RecommendationQuery
from core.runtime.amounts import has_amounts
from core.runtime.columns import Column
from core.runtime.jobs import list_horizon_options
from core.storage.models import SavedModel
from core.storage.workspace import Workspace
from pages.components.empty_state import render_template_button, require_tables
from pages.components.evaluation import render_evaluation_summaries, render_model_evaluations
from pages.components.masking import pseudonymize_value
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
from pages.tabs.households import render_household_review
from pages.tabs.similar_families import render_precision_recall, render_similar_families

MEMBER_CARDS_PER_ROW = 4
MAX_MEMBER_CARDS = 12
COMPARED_ITEM_COUNT = 3
STRATEGY_LIST_COLUMNS = {"strategy": Column("Strategy"), "items": Column(f"First {COMPARED_ITEM_COUNT} suggestions")}
METHOD_TEXT = (
    "The purchase model rates a shortlist of items for every member who has bought something. "
    "A **strategy** then turns their ratings into one list:\n\n"
    + "\n".join(f"- **{title}.** {description}" for title, description in STRATEGIES.values())
    + "\n\n**Similar families** are found from the brands, product types and categories that they buy, the activities "
    "that they attend, and their profiles. Contact details count only as present or absent."
)


def render_page(workspace: Workspace) -> None:
    """Render the Families page for `workspace`, or the suggested households if it has customers but no families."""
    if workspace.has_table("customers") and not workspace.has_table("families"):
        render_page_header(
            "Families",
            "Tell Tillsight who lives together",
            "Accept the households suggested here, or add a families file on the Data page.",
        )
        render_template_button("families")
        render_household_review(workspace)
        return
    require_tables(workspace, "transactions", "families")
    level = resolve_level(workspace)
    header, status_container = st.container(), st.container()
    members, labels = _get_members_in_scope(workspace), get_family_labels(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        family_id = render_picker("Family", labels[labels.index.isin(members["family_id"])], "family", mask_labels=True)
        horizon_options = list_horizon_options(workspace, FAMILIES_MODEL, [14, PURCHASE_HORIZON_DAYS, 90])
        horizon_days = render_horizon_selector("families", horizon_options, PURCHASE_HORIZON_DAYS)
        new_only = st.toggle("Only what is new to them", **bind_to_url("families new"))
    config = RecommendationConfig(days=horizon_days)
    job, model = get_training_state(workspace, FAMILIES_MODEL, config, auto_train=True)
    query = RecommendationQuery(horizon_days, model, level)

    def render_summary() -> None:
        headline = describe_families(members, workspace.currency, has_amounts=has_amounts(workspace))
        render_page_header("Families", headline)
        if model:
            render_evaluation_summaries(model.metadata.evaluations)

    with status_container:
        if model:
            render_model_warning(workspace, FAMILIES_MODEL, config, job, model)
        else:
            st.caption("Until a model has been trained and tested, these lists are based on recent history.")
            render_training_panel(workspace, FAMILIES_MODEL, config, job, "Train the model")
    if family_id is None:
        with header:
            render_summary()
        return

    render_tabs(
        "families",
        {
            "Shared list": lambda: _render_shared_list(workspace, query, family_id, new_only),
            "By strategy": lambda: _render_strategy_comparison(workspace, query, family_id, new_only),
            "Similar families": lambda: render_similar_families(workspace, horizon_days, family_id, new_only),
            "Precision and recall": lambda: render_precision_recall(workspace, horizon_days),
            "Proof": lambda: _render_evaluations(workspace, model),
            "Suggested households": lambda: render_household_review(workspace),
            "Method": lambda: st.markdown(METHOD_TEXT),
        },
        TabHeader(header, render_summary),
    )


def _get_members_in_scope(workspace: Workspace) -> pd.DataFrame:
    """Return `get_members_by_spend` for the families with at least one member in the selected audience."""
    members = get_members_by_spend(workspace)
    if get_member_set(workspace) is None:
        return members
    family_ids = narrow_rows(workspace, members)["family_id"]
    if family_ids.empty:
        raise InsufficientDataError("No member of this audience belongs to a family.")
    return members[members["family_id"].isin(family_ids)]


def _render_member_cards(workspace: Workspace, level: Level, members: pd.DataFrame) -> None:
    favorite_items = get_favorite_items(workspace, level, members["customer_id"].tolist())
    for row_members in batched(members.itertuples(), MEMBER_CARDS_PER_ROW, strict=False):
        for column, member in zip(st.columns(MEMBER_CARDS_PER_ROW), row_members, strict=False):
            with column.container(border=True, height="stretch"):
                st.markdown(f"**{escape_markdown(pseudonymize_value(member.name))}**")
                details = [member.role.capitalize()] if isinstance(member.role, str) else []
                if has_amounts(workspace):
                    details.append(format_money(member.spend, workspace.currency))
                st.caption(escape_markdown(" · ".join(details)))
                item_names = favorite_items[favorite_items.index == member.customer_id]
                st.markdown("  \n".join(map(escape_markdown, item_names)) or "No purchases yet")


def _render_shared_list(workspace: Workspace, query: RecommendationQuery, family_id: str, new_only: bool) -> None:
    all_members = _get_members_in_scope(workspace)
    members = all_members[all_members["family_id"] == family_id]
    _render_member_cards(workspace, query.level, members.head(MAX_MEMBER_CARDS))
    if len(members) > MAX_MEMBER_CARDS:
        st.caption(f"The first {MAX_MEMBER_CARDS} of {len(members)} members. The list is for all of them.")
    strategy = st.selectbox(
        "Strategy",
        [None, *STRATEGIES],
        format_func=lambda name: STRATEGIES[name][0] if name else "Automatic",
        help=f"Combines members' tastes. Automatic uses “{STRATEGIES[get_default_strategy(query.model)][0]}”, "
        "unless recent history did better in the test.",
        width=260,
        **bind_to_url("families strategy"),
    )
    with st.spinner("Working out their list…"):
        family_list = get_family_list(workspace, query, family_id, new_only, strategy)
    render_table(format_family_list(family_list, members), DISPLAY_LIST_COLUMNS)
    family_ids = all_members["family_id"].unique().tolist() if get_member_set(workspace) else None
    render_download(
        lambda: add_family_contacts(
            workspace, get_family_lists(workspace, query, new_only=new_only, strategy=strategy, family_ids=family_ids)
        ),
        "families",
        "Every family's list",
    )


def _render_strategy_comparison(
    workspace: Workspace, query: RecommendationQuery, family_id: str, new_only: bool
) -> None:
    with st.spinner("Working out their list…"):
        comparison = compare_strategies(workspace, query, family_id, new_only)
    render_section_header(describe_strategy_agreement(comparison))
    # One row per strategy: as columns, most strategies are beyond the right edge.
    item_lists = comparison.drop(columns="rank").apply(
        lambda names: " · ".join(names.dropna().head(COMPARED_ITEM_COUNT)), result_type="reduce"
    )
    render_table(item_lists.rename_axis("strategy").reset_index(name="items"), STRATEGY_LIST_COLUMNS, height="content")
    render_download(comparison, "strategies", "Every strategy's full list")
    if query.model:
        selection = load_strategy_selection(query.model.trained_model)
        render_section_header(
            f"The “{STRATEGIES[selection.strategy][0]}” strategy best predicted what your families bought",
            "In the period before the test.",
        )
        st.altair_chart(plot_strategy_scores(selection.validation_scores))


def _render_evaluations(workspace: Workspace, model: SavedModel | None) -> None:
    if model:
        render_model_evaluations(model, workspace.currency)
    else:
        render_section_header("The test appears here once the model is trained")
