"""Customers' totals on several past dates, from one scan of the sales."""

from datetime import date

import narwhals as nw
import pandas as pd

from core import rollups
from core.datasets.filters import collect_frame, get_sales_rows
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.storage.workspace import Workspace


@cached(persist=True)
def _get_interval_totals(workspace: Workspace, cutoffs: tuple[date, ...]) -> pd.DataFrame:
    """Return each customer's totals per `interval_index`, which is the number of `cutoffs` before the day of a sale."""
    is_after_cutoffs = [(nw.col("day") > pd.Timestamp(cutoff).to_pydatetime()).cast(nw.Int8) for cutoff in cutoffs]
    days = rollups.aggregate_customer_days(get_sales_rows(workspace))
    days = days.with_columns(interval_index=nw.sum_horizontal(is_after_cutoffs))
    totals = collect_frame(rollups.sum_customer_days(days, "customer_id", "interval_index"))
    return totals.astype({"customer_id": "category"})


def compute_past_totals(workspace: Workspace, cutoffs: tuple[date, ...], cutoff: date) -> pd.DataFrame:
    """Return `get_customer_totals` for the sales up to `cutoff`, which is one of the ascending `cutoffs`.

    Raises `InsufficientDataError` if there is no such sale.
    """
    interval_totals = _get_interval_totals(workspace, cutoffs)
    past_rows = interval_totals[interval_totals["interval_index"] <= cutoffs.index(cutoff)]
    if past_rows.empty:
        raise InsufficientDataError(f"No sale with a customer is dated {cutoff} or earlier.")
    customers = past_rows.groupby("customer_id", observed=True)
    totals = {
        "spend": customers["spend"].sum().round(6).round(2),
        "visits": customers["visits"].sum(),
        "first_visit": customers["first_visit"].min(),
        "last_visit": customers["last_visit"].max(),
    }
    return pd.DataFrame(totals).reset_index().astype({"customer_id": "str"})
