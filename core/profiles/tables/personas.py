"""Personas, and the mean profiles of personas and other customer groups.

A `persona_count` of None selects the count with the highest silhouette score.
"""

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.customers import get_buyer_ids, get_customer_attributes
from core.datasets.member_sets import select_member_rows
from core.datasets.product_grouping import OTHER_GROUP
from core.datasets.product_groups import get_group_family
from core.errors import InsufficientDataError
from core.profiles.persona_names import MAX_PERSONA_TRAITS, propose_persona_names
from core.profiles.personas import (
    NO_PERSONA,
    PERSONA_COUNTS,
    build_persona_space,
    cluster_personas,
    compute_persona_traits,
)
from core.profiles.scores import compute_group_similarity
from core.profiles.tables.labels import get_rule_labeled_lines
from core.profiles.tables.scores import (
    AIO_COLUMNS,
    MASLOW_COLUMNS,
    PRODUCT_FAMILY_BASIS,
    PRODUCT_GROUP_BASIS,
    BasisName,
    GroupProfiles,
    ProfileBasis,
    ProfileParameters,
    aggregate_group_profiles,
    count_purchases_by_bin,
    get_net_spend,
    get_profile_basis,
    get_purchase_counts,
    list_shop_values,
)
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_COUNT, CUSTOMER_ID, SPEND, Column
from core.runtime.named_clusters import get_named_clusters
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.segments.tables import get_spend_groups
from core.storage.workspace import Workspace

SPEND_GROUPING = "Spend group"
CAPACITY_GROUPING = "Spending capacity"
PERSONA_GROUPING = "Persona"
BUILT_IN_GROUPINGS = (SPEND_GROUPING, CAPACITY_GROUPING, PERSONA_GROUPING)
MAX_ATTRIBUTE_VALUES = 20


def build_persona_key(basis: ProfileBasis, persona_count: int | None) -> str:
    """Return the key under which the personas of `basis` and `persona_count` are stored."""
    return f"personas {basis.field} {persona_count or 'default'}"


def _get_clustered_counts(workspace: Workspace, basis: ProfileBasis) -> pd.DataFrame:
    """Return the purchase counts that personas are clustered on, with column names that an import does not change."""
    counts = get_purchase_counts(workspace, basis)[list_shop_values(workspace, basis)]
    if basis.field == PRODUCT_GROUP_BASIS:
        return counts.drop(columns=OTHER_GROUP, errors="ignore").rename(columns=get_group_family)
    return counts


@cached()
def get_trait_counts(workspace: Workspace, basis: ProfileBasis) -> pd.DataFrame:
    """Return the purchase counts that describe personas. For a product group, only its own family is counted."""
    counts = get_purchase_counts(workspace, basis)
    if basis.field != PRODUCT_GROUP_BASIS:
        return counts
    families = counts.columns.drop(OTHER_GROUP, errors="ignore").map(get_group_family)
    return count_purchases_by_bin(workspace, get_rule_labeled_lines(workspace)[PRODUCT_FAMILY_BASIS], families)


@cached(persist=True)
def _get_personas(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> pd.DataFrame:
    counts = _get_clustered_counts(workspace, basis)
    has_purchases = counts.any(axis="columns")
    space = build_persona_space(counts[has_purchases])
    clustering = get_named_clusters(
        workspace,
        build_persona_key(basis, persona_count),
        space,
        lambda: cluster_personas(counts[has_purchases], persona_count),
        lambda clusters: propose_persona_names(
            get_trait_counts(workspace, basis)[has_purchases], clusters, by_aspect=basis.uses_life_aspects
        ),
    )
    codes = np.full(len(counts), -1)
    codes[has_purchases] = clustering.assign_labels(space.features)
    personas = pd.Series(pd.Categorical.from_codes(codes, [cluster.name for cluster in clustering.clusters]))
    return pd.DataFrame({"persona": personas.cat.reorder_categories(list(personas.value_counts().index))})


def assign_personas(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> pd.Series:
    """Return each customer's persona, or NaN, as a categorical series whose categories are by descending size."""
    return _get_personas(workspace, basis, persona_count)["persona"]


def _narrow_groups(workspace: Workspace, groups: pd.Series, member_set: str | None) -> pd.Series:
    """Return the rows of `groups`, which has one per buyer, in `member_set`. Raises if no member has bought."""
    member_rows = select_member_rows(get_buyer_ids(workspace), member_set).index
    if member_rows.empty:
        raise InsufficientDataError("No member of this audience has bought anything, so it has no profiles.")
    return groups.loc[member_rows]


@cached()
def get_persona_summary(
    workspace: Workspace, basis: ProfileBasis, persona_count: int | None = None, member_set: str | None = None
) -> pd.DataFrame:
    """Return the size, spend and shares of each `persona` among `member_set`, by descending size.

    `traits` maps the values that distinguish the whole persona to their lifts, and `buyer_shares` maps them to the
    share of its members who bought them.
    """
    personas, counts = assign_personas(workspace, basis, persona_count), get_trait_counts(workspace, basis)
    clusters = personas.cat.codes
    traits = [lifts.head(MAX_PERSONA_TRAITS) for lifts in compute_persona_traits(counts, clusters.to_numpy())]
    buyer_shares = (counts > 0).groupby(clusters).mean()
    member_clusters = _narrow_groups(workspace, clusters, member_set)
    totals = get_net_spend(workspace).groupby(member_clusters).agg(customers="size", spend="sum")
    summary = totals.drop(index=-1, errors="ignore").rename(index=int)
    if summary.empty:
        raise InsufficientDataError("No member of this audience has a persona.")
    summary.insert(0, "persona", personas.cat.categories[summary.index])
    return summary.assign(
        customer_share=summary["customers"] / len(member_clusters),
        spend_share=summary["spend"].clip(lower=0) / (totals["spend"].clip(lower=0).sum() or 1),
        traits=[traits[cluster].to_dict() for cluster in summary.index],
        buyer_shares=[buyer_shares.loc[cluster][traits[cluster].index].to_dict() for cluster in summary.index],
    ).sort_values("customers", ascending=False, kind="stable", ignore_index=True)


def count_unassigned_customers(
    workspace: Workspace, basis: ProfileBasis, persona_count: int | None, member_set: str | None = None
) -> int:
    """Return the number of customers in `member_set` who have no persona, because they have no purchase in `basis`."""
    return int(_narrow_groups(workspace, assign_personas(workspace, basis, persona_count), member_set).isna().sum())


def get_persona_members(workspace: Workspace, basis: ProfileBasis, persona_count: int | None = None) -> pd.DataFrame:
    """Return each `customer_id` with its `persona` and net `spend`, by descending spend."""
    personas = assign_personas(workspace, basis, persona_count).astype("str").fillna(NO_PERSONA)
    members = get_buyer_ids(workspace).assign(persona=personas, spend=get_net_spend(workspace))
    return members.sort_values("spend", ascending=False, kind="stable", ignore_index=True)


@cached()
def get_top_persona_members(
    workspace: Workspace,
    basis: ProfileBasis,
    persona_count: int | None,
    persona: str,
    max_rows: int,
    member_set: str | None = None,
) -> pd.DataFrame:
    """Return the `customer_id` and net `spend` of the `max_rows` members of `persona` with the highest spend."""
    personas = _narrow_groups(workspace, assign_personas(workspace, basis, persona_count), member_set)
    top_spend = get_net_spend(workspace)[personas.index[personas == persona]].nlargest(max_rows)
    return get_buyer_ids(workspace).loc[top_spend.index].assign(spend=top_spend).reset_index(drop=True)


@cached()
def list_groupings(workspace: Workspace) -> list[str]:
    """Return the `BUILT_IN_GROUPINGS`, then each customer attribute with 2 to `MAX_ATTRIBUTE_VALUES` values."""
    if not workspace.has_table("customers"):
        return list(BUILT_IN_GROUPINGS)
    distinct_counts = get_customer_attributes(workspace).drop(columns="customer_id").nunique()
    attributes = distinct_counts.index[distinct_counts.between(2, MAX_ATTRIBUTE_VALUES)]
    return list(dict.fromkeys([*BUILT_IN_GROUPINGS, *attributes]))


def _assign_groups(workspace: Workspace, basis: ProfileBasis, grouping: str, persona_count: int | None) -> pd.Series:
    """Return each customer's group under `grouping`, as a categorical series in display order."""
    if grouping == PERSONA_GROUPING:
        return assign_personas(workspace, basis, persona_count)
    if grouping not in BUILT_IN_GROUPINGS:
        return _assign_attribute_groups(workspace, grouping)
    members = get_buyer_ids(workspace).merge(get_spend_groups(workspace), on="customer_id", how="left")
    if grouping == SPEND_GROUPING:
        return members["group"].astype("category").cat.rename_categories(lambda group: f"Group {group}")
    ascending_tiers = members.groupby("capacity", observed=True)["group"].min().sort_values().index
    return members["capacity"].astype(pd.CategoricalDtype(list(ascending_tiers))).cat.rename_categories(str.capitalize)


def _assign_attribute_groups(workspace: Workspace, attribute: str) -> pd.Series:
    """Return each customer's `attribute`, with the categories sorted by their first number and then by text."""
    attribute_table = get_customer_attributes(workspace)[["customer_id", attribute]]
    values = get_buyer_ids(workspace).merge(attribute_table, how="left")[attribute]
    if values.isna().all():
        raise InsufficientDataError(f"No customer who has bought anything has a value for {attribute}.")
    categories = pd.Series(values.dropna().unique()).sort_values()
    numeric_order = np.argsort(categories.str.extract(r"(\d+)")[0].astype(float).to_numpy(), kind="stable")
    return values.astype(pd.CategoricalDtype(categories.iloc[numeric_order]))


@cached()
def get_group_profiles(
    workspace: Workspace,
    basis: ProfileBasis,
    grouping: str = SPEND_GROUPING,
    persona_count: int | None = None,
    member_set: str | None = None,
) -> GroupProfiles:
    """Return the mean scores of each group under `grouping`, an element of `list_groupings`, among `member_set`."""
    groups = _assign_groups(workspace, basis, grouping, persona_count)
    return aggregate_group_profiles(
        workspace, basis, _narrow_groups(workspace, groups, member_set).reindex(groups.index)
    )


def get_group_similarity(
    workspace: Workspace,
    basis: ProfileBasis,
    grouping: str = SPEND_GROUPING,
    persona_count: int | None = None,
    member_set: str | None = None,
) -> pd.DataFrame:
    """Return the `similarity` of the mean AIO scores of each `group_a` and `group_b` under `grouping`."""
    return compute_group_similarity(
        get_group_profiles(workspace, basis, grouping, persona_count, member_set).all_aio_scores
    )


class PersonaParameters(TableParameters):
    basis: BasisName | None = Field(
        default=None,
        description="Count purchases by life aspect, or by a field of the sales. By default, selected from the data.",
    )
    count: int | None = Field(
        default=None,
        ge=PERSONA_COUNTS[0],
        le=PERSONA_COUNTS[-1],
        description="The number of personas. By default, the one with the highest silhouette score.",
    )


def _compute_persona_table(request: TableRequest[PersonaParameters]) -> pd.DataFrame:
    basis = get_profile_basis(request.workspace, request.parameters.basis)
    return get_persona_members(request.workspace, basis, request.parameters.count)


def _compute_group_table(request: TableRequest[ProfileParameters]) -> pd.DataFrame:
    basis = get_profile_basis(request.workspace, request.parameters.basis)
    return get_group_profiles(request.workspace, basis).to_frame(basis)


PERSONAS_TABLE = TableSpec(
    name="personas",
    description="Each customer's persona.",
    parameters=PersonaParameters,
    compute=_compute_persona_table,
    columns={"customer_id": CUSTOMER_ID, "persona": Column("Persona"), "spend": SPEND},
    precompute=True,
)
GROUP_PROFILES_TABLE = TableSpec(
    name="group-profiles",
    description="The mean scores of each spend group.",
    parameters=ProfileParameters,
    compute=_compute_group_table,
    columns={"group": Column("Group"), "customers": CUSTOMER_COUNT, **MASLOW_COLUMNS},
    other_columns=AIO_COLUMNS,
)
TABLES = (PERSONAS_TABLE, GROUP_PROFILES_TABLE)
