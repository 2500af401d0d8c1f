"""The totals and the mean profiles of two groups."""

import pandas as pd

from core.clv.tables import get_clv_forecast
from core.comparison.statistics import BOTH, ONLY_A, ONLY_B
from core.comparison.tables.groups import CustomerGroup, get_group_pair
from core.datasets.customers import get_buyer_ids
from core.datasets.orders import ORDERS_SQL
from core.profiles.scores import compute_purchase_percentiles
from core.profiles.tables.labels import get_sensitive_values
from core.profiles.tables.scores import get_maslow_scores, get_profile_basis, get_purchase_counts, list_shop_values
from core.profiles.taxonomy import SENSITIVE_CATEGORIES
from core.runtime.amounts import drop_amount_columns
from core.runtime.cache import cached
from core.segments.lifecycle import WIN_BACK_STAGES
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import get_customer_totals
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

SIDES = ("a", "b")
AMOUNT_MEASURES = ("revenue", "revenue_per_customer", "average_order_value", "value_12_months")


@cached(persist=True)
def get_order_counts(workspace: Workspace) -> pd.DataFrame:
    """Return each `customer_id` and their number of `orders`."""
    return workspace.query(
        f"SELECT customer_id, count(*) AS orders FROM ({ORDERS_SQL}) WHERE customer_id IS NOT NULL GROUP BY ALL"
    )


@cached()
def _get_customer_measures(workspace: Workspace, model: SavedModel | None) -> pd.DataFrame:
    """Return the inputs of `get_group_measures`, indexed by customer id. Forecasts are NaN without an order."""
    table = get_customer_totals(workspace).set_index("customer_id")[["spend", "visits"]]
    table["orders"] = get_order_counts(workspace).set_index("customer_id")["orders"]
    table["has_stopped"] = get_lifecycle_stages(workspace).set_index("customer_id")["stage"].isin(WIN_BACK_STAGES)
    if model:
        forecast = get_clv_forecast(workspace, model).set_index("customer_id")[["value_12_months", "churn_risk"]]
        table = table.join(forecast.reindex(table.index[table["visits"] > 0]))
    return table.astype(float)


def _compute_ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else float("nan")


@cached()
def get_group_measures(
    workspace: Workspace, group_a: CustomerGroup, group_b: CustomerGroup | None, model: SavedModel | None
) -> pd.DataFrame:
    """Return a row per measure, with the values of both groups in the columns `a` and `b`.

    Averages are over the members with an order. The forecasts need `model`, the value model.
    The `AMOUNT_MEASURES` are omitted if the sales have no amounts.
    """
    pair, customers = get_group_pair(workspace, group_a, group_b), _get_customer_measures(workspace, model)
    columns = {}
    for side, ids in zip(SIDES, (pair.ids_a, pair.ids_b), strict=True):
        members = customers[ids.get_indexer(customers.index) >= 0]
        revenue, order_count = members["spend"].sum(), members["orders"].sum()
        buyer_count, repeat_count = (members["visits"] > 0).sum(), (members["visits"] > 1).sum()
        columns[side] = {
            "customers": len(ids),
            "buyers": buyer_count,
            "revenue": revenue,
            "orders": order_count,
            "revenue_per_customer": _compute_ratio(revenue, buyer_count),
            "orders_per_customer": _compute_ratio(order_count, buyer_count),
            "average_order_value": _compute_ratio(revenue, order_count),
            "repeat_rate": _compute_ratio(repeat_count, buyer_count),
            "stopped_rate": _compute_ratio(members["has_stopped"].sum(), repeat_count),
            **{name: members[name].mean() for name in ("value_12_months", "churn_risk") if name in members},
        }
    measures = pd.DataFrame.from_dict(columns, orient="index", dtype=float)
    return drop_amount_columns(workspace, measures, AMOUNT_MEASURES).T.rename_axis("measure")


@cached()
def _get_aio_percentiles(workspace: Workspace) -> pd.DataFrame:
    """Return each buyer's percentile in each value of the default basis that the shop has and that is not sensitive."""
    basis = get_profile_basis(workspace)
    counts = get_purchase_counts(workspace, basis)[list_shop_values(workspace, basis)]
    hidden_names = SENSITIVE_CATEGORIES if basis.uses_life_aspects else get_sensitive_values(workspace, basis.field)
    return compute_purchase_percentiles(counts.drop(columns=list(hidden_names), errors="ignore"))


@cached()
def get_pair_profiles(
    workspace: Workspace, group_a: CustomerGroup, group_b: CustomerGroup | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the mean Maslow scores and the mean AIO percentiles of both groups' buyers, indexed by `SIDES`.

    A group without a buyer, or for Maslow scores without labeled spend, has no row.
    """
    cells = get_group_pair(workspace, group_a, group_b).assign_cells(get_buyer_ids(workspace)["customer_id"])
    masks = {side: (cells == cell) | (cells == BOTH) for side, cell in zip(SIDES, (ONLY_A, ONLY_B), strict=True)}

    def compute_means(scores: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({side: scores[is_member].mean() for side, is_member in masks.items()}).T.dropna()

    return compute_means(get_maslow_scores(workspace)), compute_means(_get_aio_percentiles(workspace))
