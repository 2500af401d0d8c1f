"""Each customer's lifecycle stage, and the `lifecycle` table."""

import pandas as pd

from core.datasets.sales import get_last_date
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_COUNT, CUSTOMER_ID, SPEND, Column
from core.runtime.table_spec import TableParameters, TableSpec
from core.segments.lifecycle import WIN_BACK_STAGES, YEAR_DAYS, assign_stages, compute_shop_gap
from core.segments.tables import get_customer_totals
from core.storage.workspace import Workspace


@cached(persist=True)
def get_lifecycle_stages(workspace: Workspace) -> pd.DataFrame:
    """Return the `LIFECYCLE_COLUMNS` of each customer with an order, by descending `annual_spend`.

    Raises `InsufficientDataError` if no sale has a customer.
    """
    totals = get_customer_totals(workspace)
    stages = assign_stages(totals, get_last_date(workspace))
    annual_spend = workspace.query(
        f"""
        SELECT customer_id, round(sum(amount), 2) AS amount FROM transactions JOIN buyers USING (customer_id)
        WHERE date::DATE > last_order_date::DATE - {YEAR_DAYS} GROUP BY customer_id
        """,
        buyers=stages[["customer_id", "last_order_date"]],
    ).set_index("customer_id")["amount"]
    spend = totals.loc[stages.index, "spend"]
    stages = stages.assign(
        spend=spend, annual_spend=stages["customer_id"].map(annual_spend).astype(float).clip(upper=spend).clip(lower=0)
    )
    return stages.sort_values(["annual_spend", "customer_id"], ascending=[False, True], ignore_index=True)


@cached()
def get_win_back_customers(workspace: Workspace) -> pd.DataFrame:
    """Return the rows of `get_lifecycle_stages` whose stage is in `WIN_BACK_STAGES`."""
    stages = get_lifecycle_stages(workspace)
    return stages[stages["stage"].isin(WIN_BACK_STAGES)]


@cached()
def get_shop_gap(workspace: Workspace) -> float:
    """Return the shop's usual number of days between a customer's orders."""
    return compute_shop_gap(get_customer_totals(workspace))


STAGE_COLUMN = Column("Stage", description="The lifecycle stage: New, Active, Overdue, Lapsed or One-time.")
ANNUAL_SPEND_COLUMN = Column(
    "Spend in their last year", "money", description="Net spend in the 365 days up to the customer's last order."
)
LIFECYCLE_COLUMNS = {
    "customer_id": CUSTOMER_ID,
    "stage": STAGE_COLUMN,
    "order_count": Column("Orders", "integer", description="All time. Several orders on one day count as one."),
    "first_order_date": Column("First order", "date"),
    "last_order_date": Column("Last order", "date"),
    "days_since_last_order": Column("Days since", "integer", description="From the last order to the data's last day."),
    "usual_gap_days": Column(
        "Usual gap",
        "number",
        description="Average days between their orders. With under four orders, the shop's usual gap also counts, "
        "and the gap is at most a year unless the shop's is longer.",
    ),
    "overdue_after_days": Column(
        "Overdue after", "integer", description="Days without an order at which they stop being New or Active."
    ),
    "spend": SPEND.with_label("All-time spend"),
    "annual_spend": ANNUAL_SPEND_COLUMN,
}
STAGE_SUMMARY_COLUMNS = {
    "stage": STAGE_COLUMN,
    "customers": CUSTOMER_COUNT,
    "customer_share": Column("Share of customers", "share"),
    "days_since_last_order": Column("Days since last order", "integer", description="The median."),
    "annual_spend": ANNUAL_SPEND_COLUMN,
    "description": Column("Who they are"),
}

LIFECYCLE_TABLE = TableSpec(
    name="lifecycle",
    description="Each customer's lifecycle stage, from their usual gap between orders and the shop's.",
    parameters=TableParameters,
    compute=lambda request: get_lifecycle_stages(request.workspace),
    columns=LIFECYCLE_COLUMNS,
    precompute=True,
)
TABLES = (LIFECYCLE_TABLE,)
