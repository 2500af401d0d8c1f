"""Cohorts by first month, or by the product, coupon or dimension value of the first order."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
from pydantic import Field

from core.analytics import cohort_values
from core.analytics.cohort_values import HORIZON_DAYS
from core.analytics.performance import to_day_number
from core.analytics.survival import estimate_repeat_curve
from core.analytics.tables.breakdowns import (
    PRODUCT_LEVELS,
    find_breakdown,
    get_lookup_frames,
    label_values,
    list_breakdowns,
)
from core.analytics.tables.customer_days import (
    filter_by_member_mask,
    get_customer_days,
    get_customer_ids,
    get_customer_index,
    get_customer_order_days,
    get_data_period,
    get_margin_days,
)
from core.analytics.tables.performance import parse_date_option
from core.clv.spec import CLV_MODEL, load_clv_model
from core.clv.tables import get_clv_forecast
from core.datasets.non_products import IS_PRODUCT_SQL, list_non_product_items
from core.datasets.sales import get_date_range
from core.runtime.cache import cached
from core.runtime.columns import ITEM, Column
from core.runtime.model_selection import get_active_model
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.models import SavedModel
from core.storage.settings import Setting
from core.storage.workspace import Workspace

BY_MONTH, BY_NOTHING = "month", ""
OVERALL_COHORT = "All customers"
"""The only cohort of `BY_NOTHING`."""
MIN_COHORT_SIZE = 30
"""A smaller cohort is listed, but is charted or named in a finding only if there is no larger one."""
ACQUISITION_COST = Setting[float | None]("acquisition cost", None)
DEFAULT_MARGIN = Setting[float]("cohort default margin", 0.4)
"""The margin, as a fraction of revenue, of the sales whose product has none."""


@dataclass(frozen=True)
class CohortQuery:
    """Which customers to include, how to group them, and what to measure."""

    by: str = BY_MONTH
    """`BY_MONTH`, `BY_NOTHING` or the name of a breakdown."""
    member_set: str | None = None
    since: date | None = None
    """The earliest date of a first order."""
    includes_opening: bool = False
    """Whether cohorts other than months include the customers first seen in the data's first calendar month."""
    default_margin: float | None = None
    """If set, values are margins, with this rate where a product has none. Otherwise they are revenue."""

    def as_overall(self) -> CohortQuery:
        """Return this query with all its customers in one cohort."""
        return replace(self, by=BY_NOTHING)


@cached(persist=True)
def get_first_order_values(workspace: Workspace) -> pd.DataFrame:
    """Return each customer's value of every breakdown in the first order, in `get_customer_index` order.

    Of several values, the one with the largest amount is used. Non-product lines have no item or category.
    """
    breakdowns, customer_index = list_breakdowns(workspace), get_customer_index(workspace)
    first_dates = pd.to_datetime(get_customer_order_days(workspace)["first_day"], unit="D")
    values_sql = ", ".join(
        f"CASE WHEN is_product THEN {breakdown.value_sql} END" if name in PRODUCT_LEVELS else breakdown.value_sql
        for name, breakdown in breakdowns.items()
    )
    rows = workspace.query(
        f"""
        WITH first_lines AS (
            SELECT customer, amount, [{values_sql}]::VARCHAR[] AS line_values FROM (
                SELECT *, {IS_PRODUCT_SQL} AS is_product FROM sales JOIN first_dates USING (customer_id)
                WHERE amount > 0 AND date::DATE = first_date::DATE
            )
            QUALIFY order_id IS NOT DISTINCT FROM arg_min_null(order_id, (date, order_id)) OVER (PARTITION BY customer)
        ), totals AS (
            SELECT customer, position, value, round(sum(amount), 6) AS amount FROM (
                SELECT customer, amount, unnest(line_values) AS value, generate_subscripts(line_values, 1) AS position
                FROM first_lines
            ) WHERE value IS NOT NULL GROUP BY ALL
        )
        SELECT customer, position, arg_min(value, (-amount, value)) AS value FROM totals GROUP BY ALL
        """,
        [list_non_product_items(workspace)],
        first_dates=customer_index.assign(first_date=first_dates),
        **get_lookup_frames(workspace),
    ).set_index("customer")
    columns = {
        name: rows.loc[rows["position"] == position, "value"].astype("str").reindex(customer_index.index)
        for position, name in enumerate(breakdowns, 1)
    }
    return pd.DataFrame(columns, customer_index.index)


@cached()
def _get_cohort_labels(workspace: Workspace, by: str) -> pd.Series:
    """Return each customer's cohort as a categorical, in `get_customer_index` order."""
    first_days = get_customer_order_days(workspace)["first_day"]
    if by == BY_NOTHING:
        return pd.Series(OVERALL_COHORT, first_days.index, dtype="category")
    if by == BY_MONTH:
        months = first_days.fillna(0).to_numpy(int).astype("datetime64[D]").astype("datetime64[M]")
        codes, unique_months = pd.factorize(months.astype(int), sort=True)
        labels = pd.Index(unique_months.astype("datetime64[M]").astype(str))
        return pd.Series(pd.Categorical.from_codes(codes, labels))
    breakdown = find_breakdown(workspace, by)
    return label_values(workspace, breakdown, get_first_order_values(workspace)[breakdown.name]).astype("category")


@cached()
def get_cohort_values(workspace: Workspace, by: str) -> pd.Series:
    """Return each cohort's stored value of the breakdown `by`, indexed by cohort. A missing value is omitted."""
    values = get_first_order_values(workspace)[by].dropna().drop_duplicates()
    values = values.set_axis(label_values(workspace, find_breakdown(workspace, by), values))
    return values[~values.index.duplicated()]


def get_opening_month(workspace: Workspace) -> pd.Period:
    """Return the first calendar month of the customers' sales. Its customers may have ordered before the data."""
    return get_date_range(workspace)["first"].iloc[0].to_period("M")


@cached()
def get_cohort_members(workspace: Workspace, query: CohortQuery) -> pd.DataFrame:
    """Return the `members` frame of `core.analytics.cohort_values` for `query`, with `is_opening`.

    The opening cohort is kept in any case if no later customer has been observed for the shortest horizon.
    """
    opening_end_day = to_day_number(get_opening_month(workspace).end_time.date())
    days = get_customer_order_days(workspace)
    members = pd.DataFrame(
        {
            "customer": days.index,
            "cohort": _get_cohort_labels(workspace, query.by),
            "observed_days": to_day_number(get_data_period(workspace).end) - days["first_day"],
            "second_order_days": days["second_day"] - days["first_day"],
            "is_opening": days["first_day"] <= opening_end_day,
        }
    )[days["first_day"] >= to_day_number(query.since or date.min)]
    members = filter_by_member_mask(workspace, members, query.member_set)
    later_members = members[~members["is_opening"]]
    if query.by == BY_MONTH or query.includes_opening or not (later_members["observed_days"] >= HORIZON_DAYS[0]).any():
        return members
    return later_members


def _sum_by_checkpoint(workspace: Workspace, rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    return cohort_values.sum_by_checkpoint(rows, values, get_customer_order_days(workspace)["first_day"].to_numpy())


@cached()
def _get_checkpoint_sums(workspace: Workspace, column: str) -> np.ndarray:
    rows = get_customer_days(workspace)
    return _sum_by_checkpoint(workspace, rows, rows[column])


@cached()
def _get_cumulative_values(workspace: Workspace, default_margin: float | None) -> np.ndarray:
    sums = _get_checkpoint_sums(workspace, "revenue")
    if default_margin is not None:
        sums = default_margin * sums
        if workspace.has_field("products", "margin"):
            rows = get_margin_days(workspace)
            sums += _sum_by_checkpoint(workspace, rows, rows["margin"] - default_margin * rows["revenue"])
    return sums.cumsum(axis=1)


@cached()
def _get_projected_values(workspace: Workspace, default_margin: float | None, model: SavedModel) -> np.ndarray:
    """Forecast spend is converted to margin at the rate of all customers' first years."""
    values, revenue = _get_cumulative_values(workspace, default_margin), _get_cumulative_values(workspace, None)
    margin_rate = values[:, -1].sum() / total_revenue if (total_revenue := revenue[:, -1].sum()) > 0 else 1.0
    forecast = get_clv_forecast(workspace, model).set_index("customer_id")
    forecast = forecast.reindex(get_customer_index(workspace)["customer_id"])
    columns = {load_clv_model(model.trained_model).forecaster.days: "expected_spend", 365: "value_12_months"}
    forecasts = {days: margin_rate * forecast[name].fillna(0).to_numpy(float) for days, name in columns.items()}
    observed_days = to_day_number(get_data_period(workspace).end) - get_customer_order_days(workspace)["first_day"]
    return cohort_values.project_cumulative_values(values, observed_days.fillna(0).to_numpy(), forecasts)


def find_value_model(workspace: Workspace) -> SavedModel | None:
    """Return the active customer value model of the default horizon, if there is one. Trains nothing."""
    return get_active_model(workspace, CLV_MODEL, CLV_MODEL.create_config())


def list_horizons(workspace: Workspace, query: CohortQuery) -> list[int]:
    """Return the `HORIZON_DAYS` for which any customer of `query` has been observed."""
    max_days = get_cohort_members(workspace, query)["observed_days"].max()
    return [day for day in HORIZON_DAYS if day <= max_days]


def select_default_horizon(workspace: Workspace, query: CohortQuery) -> int:
    """Return the longest of `HORIZON_DAYS` that half the customers of `query` have reached, or else the shortest."""
    median_days = get_cohort_members(workspace, query.as_overall())["observed_days"].median()
    return max((day for day in HORIZON_DAYS if day <= median_days), default=HORIZON_DAYS[0])


@cached()
def get_cohort_summary(workspace: Workspace, query: CohortQuery, day: int) -> pd.DataFrame:
    """Return `summarize_cohorts` at `day` with the columns `cohort` and `is_opening`, sorted by month or by size."""
    members, values = get_cohort_members(workspace, query), _get_cumulative_values(workspace, query.default_margin)
    table = cohort_values.summarize_cohorts(members, values, day).reset_index().astype({"cohort": "str"})
    if query.by == BY_MONTH:
        return table.assign(is_opening=table["cohort"] == str(get_opening_month(workspace)))
    table = table.sort_values(["customers", "cohort"], ascending=[False, True], ignore_index=True)
    return table.assign(is_opening=bool(members["is_opening"].any()))


def select_comparable_cohorts(summary: pd.DataFrame, query: CohortQuery) -> pd.DataFrame:
    """Return the rows of `summary` with `MIN_COHORT_SIZE` customers, without the opening month, if there are any."""
    is_comparable = summary["customers"] >= MIN_COHORT_SIZE
    if query.by == BY_MONTH and not query.includes_opening:
        is_comparable &= ~summary["is_opening"]
    return summary[is_comparable] if is_comparable.any() else summary


@cached()
def get_value_curves(workspace: Workspace, query: CohortQuery, day: int, model: SavedModel | None) -> pd.DataFrame:
    """Return `compute_value_curves` for whole months, or for other cohorts' customers observed for `day` days.

    Later points are projected with the value `model`, or omitted if it is None.
    """
    members = get_cohort_members(workspace, query)
    if query.by != BY_MONTH:
        members = members[members["observed_days"] >= day]
    if model:
        return cohort_values.compute_value_curves(
            members, _get_projected_values(workspace, query.default_margin, model)
        )
    curves = cohort_values.compute_value_curves(members, _get_cumulative_values(workspace, query.default_margin))
    return curves[~curves["is_projected"]]


@cached()
def get_retention(workspace: Workspace, query: CohortQuery) -> pd.DataFrame:
    """Return `compute_retention` for the cohorts of `query`."""
    members = get_cohort_members(workspace, query)
    return cohort_values.compute_retention(members, _get_checkpoint_sums(workspace, "orders"))


def drop_small_windows(retention: pd.DataFrame) -> pd.DataFrame:
    """Return `retention` without the windows that under `MIN_COHORT_SIZE` and under half of a cohort have reached."""
    half_sizes = retention.groupby("cohort")["customers"].transform("max") / 2
    return retention[retention["customers"] >= half_sizes.clip(upper=MIN_COHORT_SIZE)]


@cached()
def get_repeat_curves(workspace: Workspace, query: CohortQuery, cohorts: list[str]) -> pd.DataFrame:
    """Return `estimate_repeat_curve` for each `cohort` in `cohorts`, which must not be empty."""
    members = get_cohort_members(workspace, query)
    curves = [estimate_repeat_curve(members[members["cohort"] == name]).assign(cohort=name) for name in cohorts]
    return pd.concat(curves, ignore_index=True)


@cached()
def get_cohort_customers(workspace: Workspace, query: CohortQuery, cohort: str) -> pd.DataFrame:
    """Return the `customer_id` and `first_order_date` of the customers of `cohort`, the newest first."""
    members = get_cohort_members(workspace, query)
    members = members[members["cohort"] == cohort].sort_values("observed_days", kind="stable")
    first_dates = pd.Timestamp(get_data_period(workspace).end) - pd.to_timedelta(members["observed_days"], "D")
    table = pd.DataFrame({"customer_id": get_customer_ids(workspace, members), "first_order_date": first_dates})
    return table.reset_index(drop=True)


def list_acquisition_starts(workspace: Workspace) -> dict[str, date | None]:
    """Return choices for `CohortQuery.since` by label. Only those that exclude part of the data are listed."""
    period = get_data_period(workspace)
    starts = {f"Last {months} months": period.end - timedelta(months * 365 // 12 - 1) for months in (36, 24, 12)}
    return {"Any time": None} | {
        label: start for label, start in starts.items() if start > period.start + timedelta(31)
    }


def get_cohort_table(workspace: Workspace, query: CohortQuery) -> pd.DataFrame:
    """Return `COHORTS_TABLE` for `query`. With a `default_margin`, `margin` replaces `revenue` in the column names."""
    summaries = [get_cohort_summary(workspace, query, day).assign(day=day) for day in HORIZON_DAYS]
    table = pd.concat(summaries, ignore_index=True).rename(columns=VALUE_COLUMN_NAMES)
    table = table.iloc[np.argsort(pd.factorize(table["cohort"])[0], kind="stable")].reset_index(drop=True)
    if query.by == "item":
        table["item"] = table["cohort"].map(get_cohort_values(workspace, "item")).astype("str")
    table = table[[name for name in COHORTS_TABLE.columns if name in table]].round(6)
    if query.default_margin is None:
        return table
    return table.rename(columns={name: name.replace("revenue", "margin") for name in VALUE_COLUMN_NAMES.values()})


def precompute_cohorts(workspace: Workspace) -> None:
    """Compute the first orders and margins that the Cohorts and Products pages read."""
    get_date_range(workspace)  # Raises if there are no customers.
    get_first_order_values(workspace)
    if workspace.has_field("products", "margin"):
        get_margin_days(workspace)


class CohortParameters(TableParameters):
    by: str = Field(default=BY_MONTH, description="`month`, `first_item`, `first_category`, `coupon` or a dimension.")
    since: str | None = Field(default=None, description="Include only first orders from this date, as YYYY-MM-DD.")
    include_opening: bool = Field(
        default=False, description="Include the customers of the data's first month in cohorts other than months."
    )


def _compute_cohorts_table(request: TableRequest[CohortParameters]) -> pd.DataFrame:
    workspace, parameters = request.workspace, request.parameters
    by = {f"first_{level}": level for level in PRODUCT_LEVELS}.get(parameters.by.casefold(), parameters.by)
    query = CohortQuery(
        by=BY_MONTH if by.casefold() == BY_MONTH else find_breakdown(workspace, by).name,
        member_set=request.member_set,
        since=parse_date_option("--since", parameters.since) if parameters.since else None,
        includes_opening=parameters.include_opening,
    )
    if query.by != BY_MONTH and not get_cohort_members(workspace, query)["is_opening"].any() and not query.since:
        request.notify(
            f"Customers first seen in {get_opening_month(workspace)} may predate the data, and are left out. "
            "--include-opening adds them."
        )
    return get_cohort_table(workspace, query)


VALUE_COLUMN_NAMES = {
    "value": "revenue_per_customer",
    "value_low": "revenue_low",
    "value_high": "revenue_high",
    "first_value": "first_day_revenue",
}
"""The exported names of the columns of `get_cohort_summary`."""
COHORTS_TABLE = TableSpec(
    name="cohorts",
    description=(
        "Each cohort's cumulative revenue per customer and repeat rate through 30, 90, 180 and 365 days after the "
        "first order's date, over the customers observed that long, with 95% intervals."
    ),
    parameters=CohortParameters,
    compute=_compute_cohorts_table,
    columns={
        "cohort": Column("Cohort"),
        "day": Column("Day", "integer"),
        "customers": Column("Customers", "integer", description="Those observed for this many days."),
        "revenue_per_customer": Column("Per customer", "money", description="Cumulative, with the first order."),
        "repeat_rate": Column("Repeat rate", "share", description="The share who ordered again on a later day."),
        "revenue_low": Column("From", "money", description="The lower end of the 95% interval."),
        "revenue_high": Column("To", "money", description="The upper end of the 95% interval."),
        "repeat_low": Column("Repeat rate from", "rate", description="The lower end of the 95% interval."),
        "repeat_high": Column("Repeat rate to", "rate", description="The upper end of the 95% interval."),
        "first_day_revenue": Column("First day", "money", description="Per customer, on the first order's date."),
        "is_opening": Column(
            "Opening", "boolean", description="Whether it has customers of the data's first month, who may predate it."
        ),
        "item": ITEM.as_optional(),
    },
    precompute=precompute_cohorts,
    applies_audience=True,
)
TABLES = (COHORTS_TABLE,)
