"""Sales, repeat purchases and refunds by product or category, and what is bought with and after each."""

from typing import Literal

import pandas as pd
from pydantic import Field

from core.analytics import product_lines
from core.analytics.cohorts import compute_trend
from core.analytics.performance import GUEST_INDEX, Period
from core.analytics.tables.breakdowns import find_breakdown, get_item_labels, get_lookup_frames, list_breakdowns
from core.analytics.tables.cohorts import MIN_COHORT_SIZE, CohortQuery, get_cohort_summary, select_default_horizon
from core.analytics.tables.customer_days import (
    DAY_NUMBER_SQL,
    filter_by_member_mask,
    get_customer_days,
    get_customer_index,
    get_data_period,
)
from core.analytics.tables.overview import get_primary_metric, get_shop_periods
from core.analytics.tables.performance import get_performance
from core.datasets.member_sets import select_member_rows
from core.datasets.non_product_detection import ITEM_KEY_SQL
from core.datasets.non_products import list_non_product_items
from core.datasets.orders import BASKET_KEY_SQL
from core.datasets.product_groups import get_product_groups
from core.datasets.products import get_catalog
from core.errors import InsufficientDataError
from core.faces.spec.satisfaction import SATISFACTION_MODEL
from core.faces.tables.satisfaction import get_photo_satisfaction
from core.runtime.cache import cached
from core.runtime.columns import ITEM, ITEM_NAME, Column, Columns
from core.runtime.model_selection import get_active_model
from core.runtime.table_spec import TableParameters, TableSpec
from core.storage.workspace import Workspace, require_table

type ProductLevel = Literal["item", "category", "product_group"]

TREND_DAYS = (91, 28, 7)
MIN_TREND_ORDER_COUNT = 10
"""`growth` is empty with fewer orders in the earlier period, where a few orders would multiply it."""
MIN_PARTNER_COUNT, MAX_PARTNERS = 3, 20
BOUGHT_WITH_COLUMNS: Columns = {
    "name": Column("Bought with it"),
    "count": Column("Orders", "integer"),
    "share": Column("Share", "rate", description="The share of its orders that also contain this."),
    "lift": Column("Lift", "multiple", description="That share, divided by the share of all orders that contain this."),
}
BOUGHT_NEXT_COLUMNS: Columns = {
    "name": Column("Bought next"),
    "count": Column("Customers", "integer"),
    "share": Column("Share", "rate", description="Of its buyers who came back, those whose next order contained this."),
    "lift": BOUGHT_WITH_COLUMNS["lift"],
}


def list_product_levels(workspace: Workspace) -> list[ProductLevel]:
    """Return the levels that the sales have. Raises `InsufficientDataError` if there is none."""
    require_table(workspace, "transactions")
    levels: list[ProductLevel] = ["item", "category", "product_group"]
    if not (levels := [level for level in levels if level in list_breakdowns(workspace)]):
        raise InsufficientDataError("These sales do not say what was bought. Import sales with a product column.")
    return levels


def get_trend_days(workspace: Workspace) -> int:
    """Return the longest of `TREND_DAYS` that the data covers twice, or else the shortest."""
    return next((days for days in TREND_DAYS if 2 * days <= get_data_period(workspace).day_count), TREND_DAYS[-1])


@cached(persist=True)
def _get_lines(workspace: Workspace, level: ProductLevel) -> pd.DataFrame:
    """Return `index_lines` of the sales that have a `value` of `level`. Categories and groups omit non-products."""
    non_products = [] if level == "item" else list_non_product_items(workspace)
    rows = workspace.query_arrow(
        f"""
        SELECT {find_breakdown(workspace, level).value_sql} AS value,
               coalesce(customer, {GUEST_INDEX})::INTEGER AS customer, {DAY_NUMBER_SQL} AS day,
               amount::DOUBLE AS amount, coalesce(quantity, sign(amount))::DOUBLE AS unit_count,
               coalesce({BASKET_KEY_SQL}, {product_lines.NO_BASKET_KEY})::UBIGINT AS basket_key
        FROM (
            SELECT *, date::DATE AS day FROM shop_sales ANTI JOIN non_products ON {ITEM_KEY_SQL} = non_product_item
        ) LEFT JOIN customer_index USING (customer_id) WHERE value IS NOT NULL
        """,
        non_products=pd.DataFrame({"non_product_item": non_products}, dtype="string[pyarrow]"),
        customer_index=get_customer_index(workspace),
        **get_lookup_frames(workspace),
    )
    return product_lines.index_lines(rows.to_pandas(strings_to_categorical=True))


def _get_value_lines(workspace: Workspace, level: ProductLevel, value: str, member_set: str | None) -> pd.DataFrame:
    lines = _get_lines(workspace, level)
    return filter_by_member_mask(workspace, lines[lines["value"] == value], member_set)


@cached(persist=True)
def get_product_totals(workspace: Workspace, level: ProductLevel, member_set: str | None = None) -> pd.DataFrame:
    """Return the columns of `PRODUCTS_TABLE` that need no cohorts, and a unique `label`, by descending `revenue`."""
    data_period = get_data_period(workspace)
    recent_period = Period.from_last_days(data_period.end, get_trend_days(workspace))
    earlier_period = recent_period.get_baseline("previous")
    lines = filter_by_member_mask(workspace, _get_lines(workspace, level), member_set)
    table = product_lines.compute_value_totals(lines, recent_period).reset_index()
    is_comparable = (table["earlier_orders"] >= MIN_TREND_ORDER_COUNT) & (table["earlier_revenue"] > 0)
    growth = (table["recent_revenue"] / table["earlier_revenue"] - 1).clip(lower=-1)
    table = table.assign(
        item_name=table["item"],
        label=table["item"],
        is_product=True,
        repeat_rate=table["repeat_count"] / table["customers"],
        refund_rate=(1 - table["revenue"] / table["gross_revenue"]).clip(0, 1).where(table["gross_revenue"] > 0),
        growth=growth.where(is_comparable & data_period.contains(earlier_period)),
    )
    if level == "item":
        table = table.drop(columns=["item_name", "label"]).join(get_item_labels(workspace), "item")
        table["is_product"] = ~table["item"].isin(list_non_product_items(workspace))
    table = table.sort_values(["revenue", "item"], ascending=[False, True], ignore_index=True)
    return table[[name for name in PRODUCTS_TABLE.columns if name in table] + ["label"]].round(6)


def get_starter_horizon(workspace: Workspace, member_set: str | None) -> int | None:
    """Return the days over which `starter_value` is measured, or None if no sale has a customer."""
    if get_customer_index(workspace).empty:
        return None
    return select_default_horizon(workspace, CohortQuery(member_set=member_set))


@cached()
def get_product_table(workspace: Workspace, level: ProductLevel, member_set: str | None = None) -> pd.DataFrame:
    """Return `PRODUCTS_TABLE` for `level`, with a unique `label`. `starter_value` needs `MIN_COHORT_SIZE` starters."""
    table = get_product_totals(workspace, level, member_set)
    if (horizon_days := get_starter_horizon(workspace, member_set)) is None:
        return table.assign(starters=0, starter_value=float("nan"))
    cohorts = get_cohort_summary(workspace, CohortQuery(level, member_set), horizon_days).set_index("cohort")
    cohorts = cohorts.reindex(table["label"]).set_axis(table.index)
    return table.assign(
        starters=cohorts["customers"].fillna(0).astype(int),
        starter_value=cohorts["value"].where(cohorts["customers"] >= MIN_COHORT_SIZE).round(6),
    )


@cached()
def get_product_trend(
    workspace: Workspace, level: ProductLevel, value: str, member_set: str | None = None
) -> pd.DataFrame:
    """Return `compute_trend` of the primary metric of the item or category `value`, from its first sale."""
    lines = _get_value_lines(workspace, level, value, member_set)
    daily_totals = lines.groupby("day").agg(revenue=("amount", "sum"), orders=("counts_order", "sum"))
    daily_totals.index = pd.to_datetime(daily_totals.index, unit="D")
    trend = compute_trend(daily_totals[get_primary_metric(workspace)], get_shop_periods(workspace))
    return trend.iloc[max((trend["start"] <= daily_totals.index.min()).sum() - 1, 0) :]


@cached()
def get_bought_with(
    workspace: Workspace, level: ProductLevel, value: str, member_set: str | None = None
) -> pd.DataFrame:
    """Return `BOUGHT_WITH_COLUMNS` for the products or categories most often in an order with `value`."""
    value_lines = _get_value_lines(workspace, level, value, member_set)
    counts = product_lines.count_shared_baskets(_get_lines(workspace, level), value_lines)
    return _rank_partners(workspace, level, member_set, counts[counts.index != value], counts.get(value, 0))


@cached()
def get_bought_next(
    workspace: Workspace, level: ProductLevel, value: str, member_set: str | None = None
) -> pd.DataFrame:
    """Return `BOUGHT_NEXT_COLUMNS` for what customers bought on their next order day after first buying `value`."""
    counts, returning_count = product_lines.count_next_purchases(
        _get_lines(workspace, level),
        _get_value_lines(workspace, level, value, member_set),
        get_customer_days(workspace),
        len(get_customer_index(workspace)),
    )
    return _rank_partners(workspace, level, member_set, counts, returning_count)


def _rank_partners(
    workspace: Workspace, level: ProductLevel, member_set: str | None, counts: pd.Series, total_count: float
) -> pd.DataFrame:
    """Return the products with the highest `counts`, with `name`, `count`, `share` of `total_count` and `lift`."""
    totals = get_product_totals(workspace, level, member_set)
    counts = counts[counts >= MIN_PARTNER_COUNT]
    table = totals[totals["is_product"]].merge(
        pd.DataFrame({"item": counts.index.astype("str"), "count": counts.to_numpy()})
    )
    table = table.sort_values("count", ascending=False, kind="stable", ignore_index=True).head(MAX_PARTNERS)
    order_count = get_performance(workspace, get_data_period(workspace), member_set)["current"]["orders"]
    share = table["count"] / total_count
    return table.assign(name=table["label"], share=share, lift=share * order_count / table["orders"])[
        list(BOUGHT_WITH_COLUMNS)
    ]


def get_product_satisfaction(
    workspace: Workspace, level: ProductLevel, value: str, member_set: str | None = None
) -> pd.DataFrame:
    """Return `aggregate_satisfaction` of the photos of `value` as one row, or no rows if there is no such photo."""
    if not workspace.has_table("photos"):
        return pd.DataFrame()
    from core.faces.satisfaction_statistics import aggregate_satisfaction

    model = get_active_model(workspace, SATISFACTION_MODEL, SATISFACTION_MODEL.create_config())
    catalog = get_product_groups(workspace) if level == "product_group" else get_catalog(workspace)
    photos = get_photo_satisfaction(workspace, model)
    photos = photos[photos["item"].isin(catalog.loc[catalog[level] == value, "item"])]
    photos = select_member_rows(photos, member_set)
    return aggregate_satisfaction(photos.assign(group=value), "group") if len(photos) else pd.DataFrame()


def precompute_products(workspace: Workspace) -> None:
    """Compute the totals of each level."""
    for level in list_product_levels(workspace):
        get_product_totals(workspace, level)


class ProductParameters(TableParameters):
    level: ProductLevel | None = Field(
        default=None, description="By default, items. Sales without categories have product groups."
    )


PRODUCTS_TABLE = TableSpec(
    name="products",
    description="Each product's or category's sales, including guests', with repeat and refund rates and the trend.",
    parameters=ProductParameters,
    compute=lambda request: get_product_table(
        request.workspace, request.parameters.level or list_product_levels(request.workspace)[0], request.member_set
    ).drop(columns="label"),
    columns={
        "item": ITEM,
        "item_name": ITEM_NAME,
        "revenue": Column("Revenue", "money", description="After discounts and refunds, including guests."),
        "units": Column("Units", "integer", description="Net of returns. A line without a quantity is one unit."),
        "customers": Column("Customers", "integer", description="Customers who bought it, without guests."),
        "repeat_rate": Column(
            "Repeat rate", "rate", description="The share of them who bought it on more than one day."
        ),
        "refund_rate": Column("Refund rate", "rate", description="Refunds as a share of its sales, at most 100%."),
        "is_product": Column("Product", "boolean", description="False for postage, fees and adjustments."),
        "orders": Column("Orders", "integer"),
        "repurchase_days": Column(
            "Days to repurchase", "integer", description="The median, over its repeat buyers, of their mean gap."
        ),
        "growth": Column(
            "Trend", "rate", description="The last 13 weeks against the 13 before; 4 weeks or 1 in a short history."
        ),
        "starters": Column(
            "Started with it",
            "integer",
            description="Customers, observed long enough, whose first order was mainly this.",
        ),
        "starter_value": Column(
            "Their value",
            "money",
            description="Revenue per starter, over the longest horizon that half of all customers have reached.",
        ),
    },
    precompute=precompute_products,
    applies_audience=True,
)
TABLES = (PRODUCTS_TABLE,)
