"""The roll-up of orders by customer and day, from which period metrics and cohorts are computed in memory."""

import numpy as np
import pandas as pd

from core.analytics.performance import GUEST_INDEX, Period
from core.analytics.tables.breakdowns import get_lookup_frames
from core.datasets.member_sets import build_member_condition, get_member_ids
from core.datasets.orders import ORDERS_SQL
from core.datasets.products import get_catalog
from core.datasets.sales import get_shop_date_range
from core.margins import normalize_margins
from core.runtime.cache import cached
from core.storage.workspace import Workspace

DAY_NUMBER_SQL = "(day - DATE '1970-01-01')::INTEGER"


def get_data_period(workspace: Workspace) -> Period:
    """Return the dates of the first and last sale, including guests'."""
    first_date, last_date = get_shop_date_range(workspace).iloc[0]
    return Period(first_date.date(), last_date.date())


@cached(persist=True)
def get_customer_index(workspace: Workspace) -> pd.DataFrame:
    """Return each `customer_id` in the sales, sorted, with its row index `customer`."""
    table = workspace.query("SELECT DISTINCT customer_id FROM transactions ORDER BY customer_id").astype("str")
    return table.assign(customer=np.arange(len(table), dtype=np.int32))


@cached(persist=True)
def get_customer_days(workspace: Workspace) -> pd.DataFrame:
    """Return the `orders`, net `revenue` and `refunds` of each `customer` and `day` (a day number), sorted by `day`.

    Guests share `GUEST_INDEX`. On a day with an order, `gap_days` is the days since the previous one, or else NaN.
    """
    get_shop_date_range(workspace)  # Raises if there are no sales.
    table = workspace.query(
        f"""
        SELECT coalesce(customer, {GUEST_INDEX})::INTEGER AS customer, {DAY_NUMBER_SQL} AS day,
               sum(order_count)::INTEGER AS orders, sum(amount) AS revenue, sum(greatest(-amount, 0)) AS refunds
        FROM (
            SELECT customer_id, date::DATE AS day, amount, 0 AS order_count FROM shop_sales
            UNION ALL SELECT customer_id, day, 0, 1 FROM ({ORDERS_SQL})
        ) LEFT JOIN customer_index USING (customer_id) GROUP BY 1, 2 ORDER BY 2, 1
        """,
        customer_index=get_customer_index(workspace),
    )
    gap_days = table.loc[table["orders"] > 0, ["customer", "day"]].groupby("customer")["day"].diff()
    return table.assign(gap_days=gap_days.astype(np.float32))


@cached(persist=True)
def get_customer_order_days(workspace: Workspace) -> pd.DataFrame:
    """Return `first_day`, `second_day` and `last_day` with an order, and `visits`, in `get_customer_index` order."""
    rows = get_customer_days(workspace)
    rows = rows.loc[(rows["orders"] > 0) & (rows["customer"] != GUEST_INDEX), ["customer", "day", "gap_days"]]
    table = rows.groupby("customer")["day"].agg(first_day="min", last_day="max", visits="size")
    table["second_day"] = rows[rows["gap_days"].notna()].groupby("customer")["day"].min()
    return table.reindex(get_customer_index(workspace).index).astype(float).fillna({"visits": 0})


@cached(persist=True)
def get_margin_days(workspace: Workspace) -> pd.DataFrame:
    """Return the `revenue` and `margin` of each `customer` and `day`, from only the items that have a margin."""
    catalog = get_catalog(workspace).astype({"margin": float, "price": float})
    margins = catalog[["item"]].assign(margin_rate=normalize_margins(catalog["margin"], catalog["price"])).dropna()
    return workspace.query(
        f"""
        SELECT customer, {DAY_NUMBER_SQL} AS day, sum(amount) AS revenue, sum(amount * margin_rate) AS margin
        FROM (SELECT customer_id, date::DATE AS day, item, amount FROM transactions)
        JOIN margins USING (item) JOIN customer_index USING (customer_id) GROUP BY 1, 2
        """,
        margins=margins,
        customer_index=get_customer_index(workspace),
    )


@cached()
def get_member_mask(workspace: Workspace, member_set: str) -> np.ndarray:
    """Return whether each `customer` is in `member_set`. The extra last element, at `GUEST_INDEX`, is False."""
    customer_ids = get_customer_index(workspace)["customer_id"]
    return np.append(get_member_ids(member_set).get_indexer(pd.Index(customer_ids)) >= 0, False)


def filter_by_member_mask(workspace: Workspace, rows: pd.DataFrame, member_set: str | None) -> pd.DataFrame:
    """Return the `rows` whose `customer` is in `member_set`, or all of them if it is None."""
    return rows if member_set is None else rows[get_member_mask(workspace, member_set)[rows["customer"].to_numpy()]]


def get_customer_ids(workspace: Workspace, rows: pd.DataFrame) -> pd.Series:
    """Return the `customer_id` of the `customer` in each of `rows`, with their index."""
    return get_customer_index(workspace)["customer_id"].take(rows["customer"].to_numpy()).set_axis(rows.index)


def query_member_sales(
    workspace: Workspace, member_set: str | None, sql_text: str, parameters: object = None
) -> pd.DataFrame:
    """Run `sql_text`, in which `member_sales` is `shop_sales` restricted to `member_set`, if that is not None."""
    source_sql = f"FROM shop_sales WHERE {build_member_condition(workspace, member_set)}"
    return workspace.query(
        f"WITH member_sales AS NOT MATERIALIZED ({source_sql}) FROM ({sql_text})",
        parameters,
        **get_lookup_frames(workspace),
    )
