"""Customer lifetime value (CLV) forecasts, the win-back list and churn risk bands."""

import pandas as pd
from pydantic import Field

from core.clv.model import forecast_clv
from core.clv.spec import CLV_MODEL, get_customer_daily_sales, load_clv_model
from core.clv.win_back import LIFECYCLE_COLUMN_NAMES, add_revenue_at_risk
from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, add_contact_status
from core.datasets.member_sets import select_member_rows
from core.defaults import CLV_HORIZON_DAYS
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, Column, Columns
from core.runtime.table_spec import TableParameters, TableSpec
from core.segments.lifecycle import WIN_BACK_STAGES
from core.segments.lifecycle_tables import LIFECYCLE_COLUMNS, get_lifecycle_stages
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

RISK_BANDS = {"Low": 0.25, "Medium": 0.5, "High": 0.75, "Very high": 1.0}
"""The inclusive upper bound of each band's `churn_risk`. The names are stored in audience rules."""
AT_RISK_COLUMN_NAMES = [
    *("customer_id", "revenue_at_risk", "churn_risk", "purchases", "days_since", "usual_gap"),
    *("stage", "overdue_after_days", "annual_spend", "churn_days"),
]
NON_BUYER_ZERO_COLUMN_NAMES = [
    *("buy_probability", "expected_spend", "expected_orders", "loyalty", "purchases", "revenue_at_risk"),
    *("buy_probability_12_months", "value_12_months", "orders_12_months", "value_low", "value_high"),
]


@cached(persist=True)
def get_clv_forecast(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return the forecasts of `model` for every customer in the transactions, by descending `expected_spend`."""
    forecast = forecast_clv(load_clv_model(model.trained_model), get_customer_daily_sales(workspace))
    forecast = add_revenue_at_risk(forecast, get_lifecycle_stages(workspace))
    return forecast.sort_values("expected_spend", ascending=False, kind="stable", ignore_index=True)


@cached()
def get_customer_values(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `get_clv_forecast`, followed by the people who are only in the customers table.

    The model forecasts repeat purchases, so their expected values are 0 and they have no `churn_risk`.
    """
    forecast = get_clv_forecast(workspace, model)
    non_buyers = workspace.query(
        "SELECT customer_id FROM customers EXCEPT SELECT customer_id FROM transactions ORDER BY ALL"
    ).astype("str")
    if non_buyers.empty:
        return forecast
    periods = {name: forecast[name].iloc[0] for name in ("churn_days", "horizon_days")}
    non_buyers = non_buyers.assign(**dict.fromkeys(NON_BUYER_ZERO_COLUMN_NAMES, 0), **periods)
    return pd.concat([forecast, non_buyers], ignore_index=True)


def get_annual_value_ranking(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return the forecasts of `model` for every customer, by descending `value_12_months`."""
    return get_customer_values(workspace, model).sort_values("value_12_months", ascending=False, kind="stable")


@cached()
def get_win_back_list(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return the customers in `WIN_BACK_STAGES`, by descending `revenue_at_risk`, then `annual_spend`."""
    forecast = get_clv_forecast(workspace, model)
    customers = forecast.loc[forecast["stage"].isin(WIN_BACK_STAGES), AT_RISK_COLUMN_NAMES]
    return customers.sort_values(["revenue_at_risk", "annual_spend"], ascending=False, ignore_index=True)


def get_at_risk_customers(workspace: Workspace, model: SavedModel, band: str | None) -> pd.DataFrame:
    """Return the customers in `band`, a key of `RISK_BANDS`, or if it is None, the buyers above the lowest band."""
    forecast = get_clv_forecast(workspace, model)
    if band:
        is_selected = pd.cut(forecast["churn_risk"], [-1, *RISK_BANDS.values()], labels=list(RISK_BANDS)) == band
    else:
        is_selected = (forecast["churn_risk"] > RISK_BANDS["Low"]) & (forecast["purchases"] > 0)
    return forecast.loc[is_selected, AT_RISK_COLUMN_NAMES].sort_values("revenue_at_risk", ascending=False)


@cached()
def get_spend_by_decile(workspace: Workspace, model: SavedModel, member_set: str | None = None) -> pd.DataFrame:
    """Return the `customers` and the total `expected_spend` of each `decile` of `member_set`; 1 is the highest."""
    forecast = select_member_rows(get_clv_forecast(workspace, model), member_set).reset_index(drop=True)
    decile = pd.Series(10 * forecast.index // max(len(forecast), 1) + 1, name="decile")
    return forecast["expected_spend"].groupby(decile).agg(customers="size", expected_spend="sum").reset_index()


def label_periods(forecast: pd.DataFrame) -> Columns:
    """Return the columns of `VALUE_TABLE`, with the periods of the nonempty `forecast` in their labels."""
    columns, first_row = dict(VALUE_TABLE.columns), forecast.iloc[0]
    for name in ("buy_probability", "expected_spend", "expected_orders"):
        columns[name] = columns[name].with_label(f"{columns[name].label}, {first_row['horizon_days']} days")
    columns["churn_risk"] = columns["churn_risk"].with_label(f"Chance of no order in {first_row['churn_days']} days")
    return columns


class ClvParameters(TableParameters):
    days: int = Field(default=CLV_HORIZON_DAYS, description="The forecast horizon.")


VALUE_TABLE = TableSpec(
    name="value",
    description=(
        "Each customer's purchase probability, expected spend, next purchase date, churn risk and 12-month value."
    ),
    parameters=ClvParameters,
    compute=lambda request: get_customer_values(request.workspace, request.get_model()),
    columns={
        "customer_id": CUSTOMER_ID,
        "buy_probability": Column(
            "Chance of buying", "share", description="At least one order in the forecast period."
        ),
        "expected_spend": Column("Expected spend", "money", description="In the forecast period, net of refunds."),
        "next_purchase": Column(
            "Next purchase",
            "date",
            description="The date by which an order becomes more likely than not. Empty if that takes over a year.",
        ),
        "churn_risk": Column("Churn risk", "share", description="The probability of no purchase in the churn period."),
        "loyalty": Column("Loyalty", "integer", description="Percentile rank of the expected orders in 12 months."),
        "value_12_months": Column(
            "12-month value", "money", description="Customer lifetime value (CLV): expected spend in 12 months."
        ),
        "value_low": Column(
            "Low, 12 months", "money", description="Nine in ten spend at least this. It is 0 if no order is plausible."
        ),
        "value_high": Column("High, 12 months", "money", description="At least nine in ten spend no more than this."),
        "revenue_at_risk": Column(
            "Revenue at risk, a year",
            "money",
            description="For Overdue and Lapsed customers: spend in their last year times churn risk. "
            "It is 0 for anyone else, and after a year overdue, when the customer counts as lost.",
        ),
        "purchases": LIFECYCLE_COLUMNS["order_count"].with_label("Orders so far"),
        "days_since": LIFECYCLE_COLUMNS["days_since_last_order"].with_label("Days since last order"),
        "usual_gap": Column("Average gap, days", "integer", description="Between the customer's own orders."),
        "expected_orders": Column(
            "Expected orders", "number", description="In the forecast period. Several orders on one day count as one."
        ),
        "buy_probability_12_months": Column("Chance of buying, 12 months", "share"),
        "orders_12_months": Column("Expected orders, 12 months", "number"),
        "churn_days": Column("Churn period, days", "integer"),
        "horizon_days": Column("Forecast period, days", "integer"),
        **{name: LIFECYCLE_COLUMNS[name] for name in LIFECYCLE_COLUMN_NAMES},
    },
    model=CLV_MODEL,
    precompute=True,
)
WIN_BACK_TABLE = TableSpec(
    name="win-back",
    description="Overdue and Lapsed customers, ranked by revenue at risk.",
    parameters=ClvParameters,
    compute=lambda request: add_contact_status(
        request.workspace, get_win_back_list(request.workspace, request.get_model())
    ),
    columns={name: VALUE_TABLE.columns[name] for name in AT_RISK_COLUMN_NAMES} | CONTACT_STATUS_COLUMNS,
    model=CLV_MODEL,
)
TABLES = (VALUE_TABLE, WIN_BACK_TABLE)
