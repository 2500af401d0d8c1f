"""Maslow scores and AIO (activities, interests and opinions) scores of customers, groups and companies.

Face to Purchase calls them stratum scores and life scores. Per-customer tables are in the order of `get_buyer_ids`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.customers import get_buyer_ids
from core.errors import InsufficientDataError
from core.profiles import scores
from core.profiles.labeling import compute_aspect_totals
from core.profiles.tables.labels import (
    LABEL_FIELD_TITLES,
    aggregate_by_bin,
    get_labeled_lines,
    get_labeled_share,
    get_rule_labeled_lines,
    list_label_fields,
)
from core.profiles.taxonomy import ASPECTS, STRATA
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_COUNT, CUSTOMER_ID, SPEND, Column
from core.runtime.table_spec import OptionName, TableParameters, TableRequest, TableSpec
from core.storage.workspace import Workspace

ProfileField = Literal["category", "trade", "product_type", "product_group", "merchant", "brand", "product"]
BasisName = Literal["aspect", ProfileField]

LIFE_ASPECT_BASIS, PRODUCT_GROUP_BASIS, PRODUCT_FAMILY_BASIS = "aspect", "product_group", "product_family"
DOMINANT_ASPECT_SHARE = 0.75
"""If one aspect has at least this share of the labeled purchases, aspects discriminate poorly between customers."""
MIN_LABELED_SHARE = 0.3
"""With a lower labeled share of spend, life aspects are not the default basis."""
MIN_ASPECT_COUNT = 6
"""A shop with fewer aspects is profiled by its categories, if it has more of those."""
MAX_BASIS_VALUES = 30
MAX_COMPANIES = 100
MIN_COMPANY_BUYERS = 5
COMPANY_FIELDS = ("merchant", "brand", "category", "product_type", "trade", "product")
"""The fields that can identify a company, in order of preference."""
UNLABELED = "Unlabeled"
_SPEND_COLUMN_NAMES = [*STRATA, UNLABELED]
_PURCHASE_COUNT_SQL = "(count(*) FILTER (amount > 0))::INTEGER AS purchases"


@dataclass(frozen=True)
class ProfileBasis:
    """The dimension by which purchases are counted for AIO scores and personas."""

    field: str
    """`LIFE_ASPECT_BASIS`, or an element of `list_custom_bases`."""

    @property
    def uses_life_aspects(self) -> bool:
        return self.field == LIFE_ASPECT_BASIS


def get_profile_basis(workspace: Workspace, field: str | None = None) -> ProfileBasis:
    """Return the basis for `field`, or the default basis of `workspace` if `field` is None.

    Raises `InsufficientDataError` if the purchases have fewer than two values of `field`.
    """
    if field and field != LIFE_ASPECT_BASIS:
        _require_custom_basis(workspace, field)
    return ProfileBasis(field or _select_default_basis(workspace))


@cached()
def list_custom_bases(workspace: Workspace) -> list[str]:
    """Return the label fields with more than one purchased value, which can replace the aspects as a basis."""
    lines = get_rule_labeled_lines(workspace)
    return [field for field in list_label_fields(workspace) if lines.loc[lines["purchases"] > 0, field].nunique() > 1]


def _require_custom_basis(workspace: Workspace, field: str) -> None:
    available_fields = list_custom_bases(workspace)
    if field not in available_fields:
        alternatives = " or ".join(available_fields)
        raise InsufficientDataError(
            f"This needs sales that differ by {LABEL_FIELD_TITLES[field].lower()}. "
            + (f"Choose {alternatives} instead." if alternatives else "Import sales with a product or category column.")
        )


@cached()
def _select_default_basis(workspace: Workspace) -> str:
    if PRODUCT_GROUP_BASIS in list_custom_bases(workspace):
        return PRODUCT_GROUP_BASIS
    aspect_purchases = compute_aspect_totals(get_labeled_lines(workspace))["purchases"]
    aspect_count = len(list_shop_values(workspace, ProfileBasis(LIFE_ASPECT_BASIS)))
    for field in (field for field in ("category", "product_type") if field in list_custom_bases(workspace)):
        if aspect_count < min(MIN_ASPECT_COUNT, get_rule_labeled_lines(workspace)[field].nunique()):
            return field
    has_dominant_aspect = aspect_purchases.max() >= DOMINANT_ASPECT_SHARE * aspect_purchases.sum()
    if has_dominant_aspect or get_labeled_share(workspace) < MIN_LABELED_SHARE:
        return next(iter(list_custom_bases(workspace)), LIFE_ASPECT_BASIS)
    return LIFE_ASPECT_BASIS


def count_purchases_by_value(workspace: Workspace, field: str, values: pd.Index) -> pd.DataFrame:
    """Return the `purchases` per `customer` (a row of `get_buyer_ids`) and `bin` (the index of `field` in `values`)."""
    line_bins = pd.Series(values.get_indexer(get_rule_labeled_lines(workspace)[field]))
    return aggregate_by_bin(workspace, line_bins, _PURCHASE_COUNT_SQL)


def get_top_values_by_spend(workspace: Workspace, field: str, max_count: int) -> pd.Series:
    """Return the positive gross spend of the top `max_count` values of `field`, indexed by value, descending."""
    spend = get_rule_labeled_lines(workspace).groupby(field)["spend"].sum()
    return spend[spend > 0].nlargest(max_count)


def _pivot_bins(workspace: Workspace, bin_totals: pd.DataFrame, value_column: str, bin_count: int) -> np.ndarray:
    """Return the sums of `value_column` in `bin_totals` as a customers × bins matrix."""
    matrix = np.zeros((len(get_buyer_ids(workspace)), bin_count), bin_totals[value_column].dtype)
    np.add.at(matrix, (bin_totals["customer"], bin_totals["bin"]), bin_totals[value_column])
    return matrix


@cached(persist=True)
def _get_label_totals(workspace: Workspace) -> pd.DataFrame:
    """Return each customer's purchase count per aspect, and net spend per stratum and `UNLABELED`."""
    lines = get_labeled_lines(workspace)
    aspects, strata = [*ASPECTS, UNLABELED], _SPEND_COLUMN_NAMES
    line_bins = pd.Index(aspects).get_indexer(lines["aspect"].fillna(UNLABELED)) * len(strata)
    line_bins += pd.Index(strata).get_indexer(lines["stratum"].fillna(UNLABELED))
    bin_totals = aggregate_by_bin(workspace, pd.Series(line_bins), f"{_PURCHASE_COUNT_SQL}, sum(amount) AS spend")
    aspect_index, stratum_index = np.divmod(bin_totals["bin"], len(strata))
    counts = _pivot_bins(workspace, bin_totals.assign(bin=aspect_index), "purchases", len(aspects))
    spend = _pivot_bins(workspace, bin_totals.assign(bin=stratum_index), "spend", len(strata))
    return pd.DataFrame(counts[:, :-1], columns=ASPECTS).join(pd.DataFrame(spend.round(6), columns=strata))


@cached(persist=True)
def _get_field_purchase_counts(workspace: Workspace, field: str) -> pd.DataFrame:
    values = get_top_values_by_spend(workspace, field, MAX_BASIS_VALUES).index
    return count_purchases_by_bin(workspace, get_rule_labeled_lines(workspace)[field], values)


def count_purchases_by_bin(workspace: Workspace, line_values: pd.Series, values: pd.Index) -> pd.DataFrame:
    """Return each customer's purchase count per element of `values`. `line_values` has the value of each line."""
    bin_totals = aggregate_by_bin(workspace, pd.Series(values.get_indexer(line_values)), _PURCHASE_COUNT_SQL)
    return pd.DataFrame(_pivot_bins(workspace, bin_totals, "purchases", len(values)), columns=list(values))


def get_purchase_counts(workspace: Workspace, basis: ProfileBasis) -> pd.DataFrame:
    """Return each customer's purchase count per aspect, or per top `MAX_BASIS_VALUES` value of `basis.field`."""
    if basis.uses_life_aspects:
        return _get_label_totals(workspace)[list(ASPECTS)]
    return _get_field_purchase_counts(workspace, basis.field)


@cached()
def list_shop_values(workspace: Workspace, basis: ProfileBasis) -> list[str]:
    """Return the aspects, or other values of `basis`, that enough customers bought to be worth plotting."""
    return scores.select_common_columns(get_purchase_counts(workspace, basis)).tolist()


def get_net_spend(workspace: Workspace) -> pd.Series:
    """Return each customer's spend after refunds, labeled or not."""
    return _get_label_totals(workspace)[_SPEND_COLUMN_NAMES].sum(axis="columns").round(2)


def get_maslow_scores(workspace: Workspace) -> pd.DataFrame:
    """Return each customer's score per stratum; NaN for a customer without labeled spend."""
    return scores.compute_stratum_scores(_get_label_totals(workspace)[list(STRATA)])


def get_aio_scores(workspace: Workspace, basis: ProfileBasis) -> pd.DataFrame:
    """Return each customer's score from 0 to `MAX_SCORE` per value of `basis`."""
    return scores.compute_life_scores(get_purchase_counts(workspace, basis))


def _join_scores(maslow_scores: pd.DataFrame, aio_scores: pd.DataFrame, basis: ProfileBasis) -> pd.DataFrame:
    """Return both tables side by side, with their exported column names."""
    # The suffix prevents a category such as "email" from colliding with a contact column.
    aio_scores = aio_scores.rename(columns=str.lower) if basis.uses_life_aspects else aio_scores.add_suffix(" score")
    return pd.concat([maslow_scores.rename(columns=str.lower), aio_scores], axis="columns")


def get_customer_scores(workspace: Workspace, basis_field: str | None = LIFE_ASPECT_BASIS) -> pd.DataFrame:
    """Return each `customer_id` with Maslow scores, AIO scores for `basis_field`, and the `labelled_share` of spend."""
    basis = get_profile_basis(workspace, basis_field)
    spend = _get_label_totals(workspace)[_SPEND_COLUMN_NAMES].clip(lower=0)
    labeled_share = 1 - scores.normalize_by_row_total(spend)[UNLABELED]
    score_table = _join_scores(get_maslow_scores(workspace), get_aio_scores(workspace, basis), basis)
    return pd.concat([get_buyer_ids(workspace), score_table, labeled_share.rename("labelled_share")], axis="columns")


@dataclass(frozen=True)
class GroupProfiles:
    """Mean scores, indexed by group name. A group can be a single customer."""

    customer_counts: pd.Series
    maslow_scores: pd.DataFrame
    aio_scores: pd.DataFrame
    """The columns of `all_aio_scores` that are in `list_shop_values`."""
    percentiles: pd.DataFrame
    """Like `aio_scores`, as the share of customers with fewer purchases."""
    all_aio_scores: pd.DataFrame

    @property
    def group_names(self) -> list[str]:
        return list(self.customer_counts.index)

    def rename_groups(self, mapper: Callable[[str], str]) -> GroupProfiles:
        """Return a copy with `mapper` applied to each group name."""
        return GroupProfiles(*(table.rename(index=mapper) for table in vars(self).values()))

    def to_frame(self, basis: ProfileBasis) -> pd.DataFrame:
        """Return one row per `group`, with the exported column names for `basis`."""
        score_table = _join_scores(self.maslow_scores, self.all_aio_scores, basis)
        return pd.concat([self.customer_counts, score_table], axis="columns").reset_index(names="group")


def aggregate_group_profiles(workspace: Workspace, basis: ProfileBasis, groups: pd.Series) -> GroupProfiles:
    """Return the mean scores per value of `groups`, a categorical series with one row per customer."""

    def compute_group_means(table: pd.DataFrame) -> pd.DataFrame:
        return table.groupby(groups, observed=True).mean().rename(index=str)

    shop_values, aio_scores = list_shop_values(workspace, basis), compute_group_means(get_aio_scores(workspace, basis))
    percentiles = scores.compute_purchase_percentiles(get_purchase_counts(workspace, basis)[shop_values])
    return GroupProfiles(
        customer_counts=groups.groupby(groups, observed=True).size().rename("customers").rename(index=str),
        maslow_scores=compute_group_means(get_maslow_scores(workspace)),
        aio_scores=aio_scores[shop_values],
        percentiles=compute_group_means(percentiles),
        all_aio_scores=aio_scores,
    )


@cached()
def get_selected_profiles(workspace: Workspace, basis: ProfileBasis, customer_ids: list[str]) -> GroupProfiles:
    """Return one profile per element of `customer_ids`. Ids without transactions are omitted."""
    buyer_ids = get_buyer_ids(workspace)["customer_id"]
    selected_ids = buyer_ids[buyer_ids.isin(customer_ids)]
    groups = selected_ids.astype(pd.CategoricalDtype(list(dict.fromkeys(customer_ids))))
    return aggregate_group_profiles(workspace, basis, groups.reindex(buyer_ids.index))


@cached()
def list_top_spenders(workspace: Workspace, max_count: int) -> list[str]:
    """Return the ids of the `max_count` customers with the highest net spend, in descending order."""
    return get_buyer_ids(workspace)["customer_id"][get_net_spend(workspace).nlargest(max_count).index].tolist()


@dataclass(frozen=True)
class CompanyProfiles:
    """Profiles of the largest merchants, brands or categories, indexed by name, by descending spend."""

    sizes: pd.DataFrame
    """The number of `customers` and the gross `spend`."""
    maslow_scores: pd.DataFrame
    aio_scores: pd.DataFrame
    """Both scores are weighted by Face to Purchase, eq. 24."""
    purchase_shares: pd.DataFrame
    """Its customers' mean purchase shares per basis value, including their purchases from other companies."""
    baseline_shares: pd.Series
    """The mean purchase shares of all customers."""
    shop_values: list[str]
    """The columns of `aio_scores` to plot."""
    own_values: pd.Series
    """By name, the basis value that contains all of the company's sales. Its customers favor it by definition."""

    def normalize_scores(self) -> pd.DataFrame:
        """Return the Maslow and the AIO scores, each scaled to a row maximum of 1 (Face to Purchase, Fig. 13)."""
        tables = (self.maslow_scores.loc[:, self.maslow_scores.any()], self.aio_scores[self.shop_values])
        return pd.concat(map(scores.normalize_by_row_max, tables), axis="columns")

    def rank_lifts(self, company: str) -> pd.Series:
        """Return the lifts of the basis values that distinguish the customers of `company`, excluding its own."""
        lifts = scores.rank_lifts(self.purchase_shares.loc[company], self.baseline_shares)
        return lifts.drop([company, self.own_values.get(company)], errors="ignore")

    def to_frame(self, basis: ProfileBasis) -> pd.DataFrame:
        """Return one row per company `name`, with the exported column names for `basis`."""
        score_table = _join_scores(self.maslow_scores, self.aio_scores, basis)
        return pd.concat([self.sizes, score_table], axis="columns").reset_index(names="name")


def list_company_fields(workspace: Workspace) -> list[str]:
    """Return the `COMPANY_FIELDS` that have more than one purchased value in `workspace`."""
    return [field for field in COMPANY_FIELDS if field in list_custom_bases(workspace)]


@cached()
def get_company_profiles(workspace: Workspace, basis: ProfileBasis, field: str | None = None) -> CompanyProfiles:
    """Return the profiles of those top `MAX_COMPANIES` values of `field` that have `MIN_COMPANY_BUYERS` customers.

    `field` defaults to the first of `list_company_fields`. Raises `InsufficientDataError` if no value qualifies.
    """
    # Imported here, because SciPy would slow the start of the other exports.
    from scipy import sparse

    from core.profiles.companies import compute_company_means, compute_company_scores

    field = field or next(iter(list_company_fields(workspace)), "merchant")
    _require_custom_basis(workspace, field)
    company_spend = get_top_values_by_spend(workspace, field, MAX_COMPANIES)
    pairs = count_purchases_by_value(workspace, field, company_spend.index).query("purchases > 0")
    purchase_counts = get_purchase_counts(workspace, basis)
    buyer_matrix = sparse.csr_array(
        (np.ones(len(pairs), bool), (pairs["bin"], pairs["customer"])), (len(company_spend), len(purchase_counts))
    )
    sizes = pd.DataFrame({"customers": buyer_matrix.sum(axis=1), "spend": company_spend.round(2)})
    eligible_rows = np.flatnonzero(sizes["customers"] >= MIN_COMPANY_BUYERS)
    if not len(eligible_rows):
        raise InsufficientDataError(
            f"No {LABEL_FIELD_TITLES[field].lower()} has the {MIN_COMPANY_BUYERS} customers that a profile needs."
        )
    buyer_matrix, sizes = buyer_matrix[eligible_rows], sizes.iloc[eligible_rows]
    purchase_shares = scores.normalize_by_row_total(purchase_counts)
    return CompanyProfiles(
        sizes=sizes,
        maslow_scores=compute_company_scores(buyer_matrix, get_maslow_scores(workspace)).set_axis(sizes.index),
        aio_scores=compute_company_scores(buyer_matrix, get_aio_scores(workspace, basis)).set_axis(sizes.index),
        purchase_shares=compute_company_means(buyer_matrix, purchase_shares).set_axis(sizes.index),
        baseline_shares=purchase_shares.mean(),
        shop_values=list_shop_values(workspace, basis),
        own_values=_find_own_values(get_rule_labeled_lines(workspace), field, basis),
    )


def _find_own_values(lines: pd.DataFrame, field: str, basis: ProfileBasis) -> pd.Series:
    """Return the value of `basis` for each value of `field` that has exactly one in `lines`."""
    if basis.uses_life_aspects:
        return pd.Series(dtype="str")
    basis_values = lines.groupby(field)[basis.field]
    return basis_values.first()[basis_values.nunique() == 1]


class ProfileParameters(TableParameters):
    basis: BasisName = Field(
        default="aspect", description="Count purchases by life aspect, or by a field of the sales."
    )


class CompanyParameters(ProfileParameters):
    company_field: Annotated[ProfileField | None, OptionName("--of")] = Field(
        default=None, description="The field that names the companies. By default merchants, or else brands."
    )


def _compute_company_table(request: TableRequest[CompanyParameters]) -> pd.DataFrame:
    basis = get_profile_basis(request.workspace, request.parameters.basis)
    return get_company_profiles(request.workspace, basis, request.parameters.company_field).to_frame(basis)


MASLOW_COLUMNS = {stratum.lower(): Column(stratum, "number") for stratum in STRATA}
AIO_COLUMNS = Column("one score for each of the 17 life aspects, or for each value of the basis", "number")

PROFILES_TABLE = TableSpec(
    name="profiles",
    description="Each customer's Maslow scores (Basic, Social and Self) and AIO scores.",
    parameters=ProfileParameters,
    compute=lambda request: get_customer_scores(request.workspace, request.parameters.basis),
    columns={"customer_id": CUSTOMER_ID, **MASLOW_COLUMNS, "labelled_share": Column("Labelled spend", "share")},
    other_columns=AIO_COLUMNS,
)
COMPANY_PROFILES_TABLE = TableSpec(
    name="company-profiles",
    description="The weighted scores of the customers of the largest merchants or brands.",
    parameters=CompanyParameters,
    compute=_compute_company_table,
    columns={"name": Column("Name"), "customers": CUSTOMER_COUNT, "spend": SPEND, **MASLOW_COLUMNS},
    other_columns=AIO_COLUMNS,
)
TABLES = (PROFILES_TABLE, COMPANY_PROFILES_TABLE)
