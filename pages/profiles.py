"""The Profiles page: personas, and the Maslow and AIO scores of customers, groups and companies."""

from itertools import batched

import pandas as pd
import streamlit as st

from core.audiences.rules import AudienceRule
from core.datasets.contact_status import add_contact_columns
from core.datasets.member_sets import select_member_rows
from core.errors import InsufficientDataError
from core.formatting import format_count, format_percent
from core.profiles.charts import plot_persona_sizes
from core.profiles.personas import PERSONA_COUNTS
from core.profiles.report import describe_labeled_share, describe_personas, describe_top_persona_size
from core.profiles.service import refit_personas, rename_persona
from core.profiles.tables.labels import LABEL_FIELD_TITLES, get_labeled_share, get_measure_name
from core.profiles.tables.personas import (
    PERSONAS_TABLE,
    count_unassigned_customers,
    get_persona_members,
    get_persona_summary,
    get_top_persona_members,
)
from core.profiles.tables.scores import LIFE_ASPECT_BASIS, ProfileBasis, get_profile_basis, list_custom_bases
from core.storage.workspace import Workspace
from pages.components.audiences import render_save_audience
from pages.components.empty_state import require_tables
from pages.components.rename import render_rename_control
from pages.components.scope import get_member_set
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.url_state import bind_to_url
from pages.tabs.labels import render_label_review
from pages.tabs.profile_groups import (
    render_company_profiles,
    render_needs_and_interests,
    render_profile_comparison,
    render_profile_differences,
)

MAX_LISTED_MEMBERS = 100
CARDS_PER_ROW = 4
MIN_CARD_BUYER_SHARE = 0.1
METHOD_MARKDOWN = """
**Labels.** Each purchase gets one of 17 life aspects (activities, interests and opinions) and one of
Maslow's needs, from its merchant code, category, merchant, product name or description. The built-in lists
were drawn up by a language model. What they do not recognise stays unlabelled, unless your whole shop is in one
trade. Your own labels always win.

**Product groups** stand in for categories if you have none. A group is the products of one kind, by their names.
“And related” adds smaller kinds that are often ordered with it.

**Needs.** *Basic* is food, housing, bills and health. *Social* is eating out, fashion, gifts and holidays.
*Self* is learning, culture, sport, saving and giving. Each score is five times that need's share of the
customer's labelled spend, after refunds.

**Life scores** run from 0 to 5: the customer's purchases in an aspect, beside those of its most frequent
buyer. One extreme buyer flattens everyone else, so charts also offer percentiles: the share of customers
who bought less often.

**Personas** are clusters of customers whose purchases divide in the same way, however much they buy. They
summarise: a customer near the border between two could belong to either. Each is named after something that at
least two in three of its members bought, and keeps its identity after an import.

**Differences** between two groups are the spread of the gaps between their mean life scores, drawn below
zero.

**Company profiles** add up the scores of a company's customers, and weigh most those on which its customers
agree.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Profiles page for `workspace`."""
    require_tables(workspace, "transactions")
    header_container = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        basis = _render_basis_selector(workspace)
        persona_count = st.selectbox(
            "Number of personas",
            [None, *PERSONA_COUNTS],
            format_func=lambda count: str(count or "Automatic"),
            width=230,
            **bind_to_url("profiles personas"),
        )
    render_tabs(
        "profiles",
        {
            "Personas": lambda: _render_personas(workspace, basis, persona_count),
            "Maslow and AIO": lambda: render_needs_and_interests(workspace, basis, persona_count),
            "Compare": lambda: render_profile_comparison(workspace, basis, persona_count),
            "Differences": lambda: render_profile_differences(workspace, basis, persona_count),
            "Companies and brands": lambda: render_company_profiles(workspace, basis),
            "Labels": lambda: render_label_review(workspace),
            "Method": lambda: st.markdown(METHOD_MARKDOWN),
        },
        TabHeader(header_container, lambda: _render_header(workspace, basis, persona_count)),
    )


def _render_basis_selector(workspace: Workspace) -> ProfileBasis:
    fields = [LIFE_ASPECT_BASIS, *list_custom_bases(workspace)]
    selected_field = st.selectbox(
        "Profile by",
        fields,
        fields.index(get_profile_basis(workspace).field),
        format_func=lambda field: LABEL_FIELD_TITLES.get(field, "Life aspect (AIO)"),
        width=230,
        help="A shop in one trade has nearly everything in one life aspect, "
        "so its own categories or product groups say more.",
        **bind_to_url("profiles by"),
    )
    return get_profile_basis(workspace, selected_field)


def _render_header(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    coverage_text = f"{describe_labeled_share(get_labeled_share(workspace), get_measure_name(workspace))}."
    member_set = get_member_set(workspace)
    try:
        persona_summary = get_persona_summary(workspace, basis, persona_count, member_set)
    except InsufficientDataError:
        render_page_header("Profiles", "There is too little to tell your customers apart yet", coverage_text)
    else:
        detail = f"{describe_top_persona_size(persona_summary, member_set is not None)} {coverage_text}"
        render_page_header("Profiles", describe_personas(persona_summary, get_measure_name(workspace)), detail)


def _render_personas(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    member_set = get_member_set(workspace)
    persona_summary = get_persona_summary(workspace, basis, persona_count, member_set)
    column_count = min(CARDS_PER_ROW, len(persona_summary))
    for card_row in batched(persona_summary.iterrows(), column_count, strict=False):
        for column, (_, persona) in zip(st.columns(column_count), card_row, strict=False):
            with column.container(border=True, height="stretch"):
                _render_persona_card(persona, get_measure_name(workspace))
    caption = (
        "The percentage is how many of them bought it. "
        "2.0× means twice the share of their purchases that it takes for the average customer."
    )
    if unassigned_count := count_unassigned_customers(workspace, basis, persona_count, member_set):
        caption += f" No persona fits {format_count(unassigned_count, 'customer')}, who bought none of these."
    st.caption(caption)
    chart_column, member_column = st.columns([3, 2], gap="large")
    with chart_column:
        render_section_header("Who brings the money")
        st.altair_chart(plot_persona_sizes(persona_summary, get_measure_name(workspace)))
    with member_column:
        persona_name = st.selectbox("Biggest spenders among", persona_summary["persona"])
        _render_persona_members(workspace, basis, persona_count, persona_name)


def _render_persona_card(persona: pd.Series, measure: str) -> None:
    st.markdown(f"**{escape_markdown(persona['persona'])}**")
    share_text = f"{format_percent(persona['spend_share'])} of {measure}"
    st.caption(f"{format_count(persona['customers'], 'customer')} · {share_text}")
    traits = [
        f":blue-badge[{format_percent(share)}] {escape_markdown(name)} :gray[{persona['traits'][name]:.1f}×]"
        for name, share in persona["buyer_shares"].items()
        if share >= MIN_CARD_BUYER_SHARE
    ]
    st.markdown("  \n".join(traits) or "No single purchase sets them apart")


def _render_persona_members(
    workspace: Workspace, basis: ProfileBasis, persona_count: int | None, persona_name: str
) -> None:
    member_set = get_member_set(workspace)

    def build_member_table() -> pd.DataFrame:
        members = get_persona_members(workspace, basis, persona_count)
        return add_contact_columns(workspace, select_member_rows(members, member_set))

    top_members = get_top_persona_members(workspace, basis, persona_count, persona_name, MAX_LISTED_MEMBERS, member_set)
    render_table(top_members, PERSONAS_TABLE.columns, height=300)
    parameters = {"basis": basis.field, "count": persona_count, "name": persona_name, "stable": True}
    with st.container(horizontal=True):
        render_download(
            lambda: build_member_table().loc[lambda table: table["persona"] == persona_name],
            f"persona {persona_name}",
            "This persona",
        )
        render_download(build_member_table, "personas", "Everyone's persona")
        render_save_audience(workspace, persona_name, AudienceRule(type="persona", parameters=parameters))
        render_rename_control(
            persona_name,
            lambda new_name: rename_persona(workspace, basis, persona_count, persona_name, new_name),
            lambda: refit_personas(workspace, basis, persona_count),
        )
