"""The report sections on Maslow's needs, AIO (activities, interests and opinions) and families."""

from collections.abc import Iterator

import pandas as pd

from core.datasets.customers import get_buyer_ids
from core.families.report import describe_families
from core.families.tables.members import get_members_by_spend
from core.formatting import format_count, format_money, format_percent
from core.plotting.charts import plot_bars
from core.profiles.charts import plot_maslow_scores
from core.profiles.report import describe_labeled_share, describe_maslow_scores
from core.profiles.tables.labels import LABEL_FIELD_TITLES, get_labeled_share, get_measure_name
from core.profiles.tables.personas import SPEND_GROUPING, get_group_profiles
from core.profiles.tables.scores import MIN_LABELED_SHARE, get_profile_basis, get_purchase_counts
from core.runtime.amounts import has_amounts
from core.runtime.report_section import ReportContext, ReportSection

MAX_INTERESTS = 10
MAX_FAMILY_SIZE = 5
"""Larger families are charted with this size."""


def build_maslow_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the needs of each spend group of `context`, if at least `MIN_LABELED_SHARE` of spend is labeled."""
    workspace = context.workspace
    if (labeled_share := get_labeled_share(workspace)) < MIN_LABELED_SHARE:
        return
    profiles = get_group_profiles(workspace, get_profile_basis(workspace), SPEND_GROUPING, None, context.member_set)
    if len(scores := profiles.maslow_scores.dropna()):
        measure = get_measure_name(workspace)
        yield ReportSection(
            "Maslow's needs",
            describe_maslow_scores(scores, measure),
            "Basic is food, housing, bills and health. Social is eating out, fashion, gifts and holidays. Self is "
            "learning, culture, sport, saving and giving. Each bar is a spend group's average customer, and Group 1 "
            f"spends least. {describe_labeled_share(labeled_share, measure)}.",
            plot_maslow_scores(scores),
        )


def build_aio_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the share of the customers of `context` who bought in each value of the default profile basis."""
    workspace, basis = context.workspace, get_profile_basis(context.workspace)
    member_index = context.select_members(get_buyer_ids(workspace)).index
    shares = (get_purchase_counts(workspace, basis).loc[member_index] > 0).mean()
    if len(shares := shares[shares > 0].nlargest(MAX_INTERESTS)) > 1:
        basis_title = LABEL_FIELD_TITLES.get(basis.field, "Life aspect").lower()
        table = pd.DataFrame({"interest": shares.index, "share": shares.to_numpy()})
        yield ReportSection(
            "Activities, interests and opinions (AIO)",
            f"The most common interest is {shares.index[0]}, bought by {format_percent(shares.iloc[0])} of customers",
            f"Interests are read from purchases, by {basis_title}. A customer can have several.",
            plot_bars(table, "interest", "share", "Share of customers who bought", ".0%"),
        )


def build_family_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the sizes and spend of the families with a member in the audience of `context`."""
    workspace = context.workspace
    if not (workspace.has_table("families") and workspace.has_table("transactions")):
        return
    members = get_members_by_spend(workspace)
    if (members := members[members["family_id"].isin(context.select_members(members)["family_id"])]).empty:
        return
    families = members.groupby("family_id").agg(size=("family_size", "first"), spend=("spend", "sum"))
    sizes = families.groupby(families["size"].clip(upper=MAX_FAMILY_SIZE)).size()
    labels = [f"{size} or more" if size == MAX_FAMILY_SIZE else format_count(size, "member") for size in sizes.index]
    detail = "Members include relatives who have not bought."
    mean_spend = families["spend"].groupby(families["size"] > 1).mean()
    if has_amounts(workspace) and len(mean_spend) == 2:
        single_text, shared_text = (format_money(amount, workspace.currency) for amount in mean_spend)
        detail = f"A family of several has spent {shared_text} on average, against {single_text} for one. {detail}"
    headline = describe_families(members, workspace.currency, has_amounts=has_amounts(workspace))
    if context.member_set:
        headline = f"This audience has members in {format_count(len(families), 'family', 'families')}"
        detail += " Relatives outside the audience are counted too."
    yield ReportSection(
        "Families",
        headline,
        detail,
        plot_bars(pd.DataFrame({"size": labels, "families": sizes.to_numpy()}), "size", "families", "Families"),
    )
