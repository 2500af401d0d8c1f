"""The lift of launched plans, measured from the sales in their offer periods."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import Field

from core.campaigns.arms import count_comparisons
from core.campaigns.coverage import DateRange, find_missing_ranges, format_date_ranges
from core.campaigns.design import HOLDOUT_CAMPAIGN, read_design
from core.campaigns.lift import Lift, estimate_lift
from core.campaigns.tables.plans import get_coded_offers, get_offers
from core.datasets.eligibility import get_people
from core.datasets.sales import get_last_date
from core.errors import InsufficientDataError, UserError
from core.runtime.cache import cached
from core.runtime.columns import Column
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.imports import list_imports
from core.storage.plans import Plan, list_plans
from core.storage.workspace import Workspace

ALL_CAMPAIGNS = "All campaigns"


@dataclass(frozen=True)
class CampaignOutcome:
    treatment_count: int
    holdout_count: int
    order_lift: Lift | None
    revenue_lift: Lift | None
    pending_dates: DateRange | None
    """The end of the offer period that follows the last imported sale."""

    @property
    def verdict(self) -> str:
        """Tests only orders, after the offer period: a second metric or interim tests would add false positives."""
        if self.pending_dates:
            return "still running"
        if not (self.order_lift and self.order_lift.is_significant):
            return "too small to tell"
        return "it worked" if self.order_lift.gain > 0 else "it did harm"

    def compute_totals(self, lift: Lift) -> list[float]:
        """Return the gain, lower bound and upper bound of `lift`, summed over the treatment group."""
        return [self.treatment_count * value for value in (lift.gain, lift.lower_bound, lift.upper_bound)]


@dataclass(frozen=True)
class PlanResult:
    """The outcomes of a plan. `arms` and `comparisons` are empty for an automatic plan."""

    total: CampaignOutcome
    arms: dict[str, CampaignOutcome]
    comparisons: dict[tuple[str, str], CampaignOutcome]

    def list_order_rates(self) -> dict[str, float]:
        """Return the orders per person of each arm, or else of all recipients, and of the holdout group."""
        lifts = {name: outcome.order_lift for name, outcome in self.arms.items() if outcome.order_lift}
        if not (total_lift := self.total.order_lift):
            return {}
        rates = {name: lift.treatment_mean for name, lift in (lifts or {"Got an offer": total_lift}).items()}
        return rates | {"Held out": total_lift.holdout_mean}


def list_launched_plans(workspace: Workspace) -> list[Plan]:
    """Return the launched plans, newest first."""
    return [plan for plan in list_plans(workspace) if plan.launched_on]


@cached()
def get_offer_sales(workspace: Workspace, plan_id: int, start_date: date, day_count: int) -> pd.DataFrame:
    """Return the `orders` and `revenue` of each customer in plan `plan_id` in `day_count` days from `start_date`."""
    sales = workspace.query(
        """SELECT customer_id, count(DISTINCT coalesce(order_id, date::VARCHAR)) FILTER (amount > 0) AS orders,
                  sum(amount) AS revenue
        FROM transactions WHERE date >= $1::DATE AND date < $1::DATE + $2::INTEGER GROUP BY ALL""",
        [start_date, day_count],
    ).astype({"customer_id": "str"})
    offers = get_offers(workspace, plan_id)[["customer_id", "campaign", "holdout"]]
    # An order may identify its customer by email instead of by the id in the plan.
    emails = offers["customer_id"].map(get_people(workspace).set_index("customer_id")["email"]).dropna()
    id_by_email = dict(zip(emails, offers.loc[emails.index, "customer_id"], strict=True))
    customer_ids = sales["customer_id"].map(id_by_email).astype("str").fillna(sales["customer_id"])
    totals = sales[["orders", "revenue"]].groupby(customer_ids).sum().reset_index()
    return offers.merge(totals, how="left", on="customer_id").fillna({"orders": 0, "revenue": 0})


@cached()
def _get_sale_dates(workspace: Workspace) -> list[date]:
    """Return the sorted dates up to the last sale that have any row. A rejected row also shows an imported date."""
    dates = workspace.query(
        """SELECT DISTINCT date::DATE AS date FROM (SELECT date FROM shop_sales UNION ALL SELECT date FROM set_aside)
        WHERE date::DATE <= $1 ORDER BY 1""",
        [get_last_date(workspace).date()],
    )
    return dates["date"].dt.date.tolist()


def _get_pending_dates(workspace: Workspace, window: DateRange) -> DateRange | None:
    """Return the part of `window` after the last sale. Raises `InsufficientDataError` if another part is missing."""
    file_ranges = [
        DateRange(date.fromisoformat(report.first_date), date.fromisoformat(report.last_date))
        for report in (record.report for record in list_imports(workspace, ["transactions"]))
        if report.first_date and report.last_date
    ]
    sale_dates = _get_sale_dates(workspace)
    missing_ranges = find_missing_ranges(window, sale_dates, file_ranges)
    if missing_ranges and (missing_ranges == [window] or missing_ranges[0].start < sale_dates[-1]):
        raise InsufficientDataError(f"To measure this plan, import your sales {format_date_ranges(missing_ranges)}.")
    return missing_ranges[0] if missing_ranges else None


def get_campaign_outcomes(workspace: Workspace, plan: Plan) -> dict[str, CampaignOutcome]:
    """Return the outcomes of the launched `plan` by campaign name, with the total first as `ALL_CAMPAIGNS`.

    The campaigns of a composed plan are its arms, which share the holdout group. All their intervals hold jointly.
    Raises `InsufficientDataError` if sales are missing other than at the end of the offer period.
    """
    sales, pending_dates = _get_plan_sales(workspace, plan)
    is_holdout, test_count = sales["holdout"], _count_tests(plan)
    outcomes = {ALL_CAMPAIGNS: _compare_groups(sales[~is_holdout], sales[is_holdout], test_count, pending_dates)}
    for name, rows in sales[sales["campaign"] != HOLDOUT_CAMPAIGN].groupby("campaign"):
        holdout_rows = sales[is_holdout] if plan.is_composed else rows[rows["holdout"]]
        outcomes[str(name)] = _compare_groups(rows[~rows["holdout"]], holdout_rows, test_count, pending_dates)
    return outcomes


def _compare_arms(workspace: Workspace, plan: Plan) -> dict[tuple[str, str], CampaignOutcome]:
    """Return the outcome of each pair of arms of the launched `plan`. The first has more orders per person."""
    if not plan.is_composed:
        return {}
    sales, pending_dates = _get_plan_sales(workspace, plan)
    arms = {str(name): rows for name, rows in sales[~sales["holdout"]].groupby("campaign")}
    names = sorted(arms, key=lambda name: -arms[name]["orders"].mean())
    return {
        (name, other_name): _compare_groups(arms[name], arms[other_name], _count_tests(plan), pending_dates)
        for name, other_name in combinations(names, 2)
    }


def get_plan_result(workspace: Workspace, plan: Plan) -> PlanResult:
    """Return the result of the launched `plan`. Raises `InsufficientDataError` as `get_campaign_outcomes` does."""
    outcomes = get_campaign_outcomes(workspace, plan)
    total = outcomes.pop(ALL_CAMPAIGNS)
    return PlanResult(total, outcomes if plan.is_composed else {}, _compare_arms(workspace, plan))


def _get_plan_sales(workspace: Workspace, plan: Plan) -> tuple[pd.DataFrame, DateRange | None]:
    """Return `get_offer_sales` for the launched `plan`, and the dates that are still to be imported."""
    assert plan.launched_on, f"Plan {plan.id} has no launch date."
    offer_period = DateRange(plan.launched_on, plan.launched_on + timedelta(plan.offer_days - 1))
    pending_dates = _get_pending_dates(workspace, offer_period)
    return get_offer_sales(workspace, plan.id, plan.launched_on, plan.offer_days), pending_dates


def _count_tests(plan: Plan) -> int:
    design = read_design(plan.settings)
    return count_comparisons(len(design.arms)) if design else 1


def _compare_groups(
    treated_rows: pd.DataFrame, control_rows: pd.DataFrame, test_count: int, pending_dates: DateRange | None
) -> CampaignOutcome:
    rows = pd.concat([treated_rows, control_rows])
    is_control = np.arange(len(rows)) >= len(treated_rows)
    return CampaignOutcome(
        treatment_count=len(treated_rows),
        holdout_count=len(control_rows),
        order_lift=estimate_lift(rows["orders"].to_numpy(float), is_control, test_count),
        revenue_lift=estimate_lift(rows["revenue"].to_numpy(float), is_control, test_count),
        pending_dates=pending_dates,
    )


def _count_used_codes(workspace: Workspace, plan: Plan) -> pd.Series:
    """Return the number of codes of `plan` that are in a sale's `coupon` by campaign, including `ALL_CAMPAIGNS`.

    The result is empty if the sales have no such field.
    """
    if not workspace.has_field("transactions", "coupon"):
        return pd.Series(dtype=int)
    coupons = workspace.query(
        r"SELECT DISTINCT unnest(regexp_extract_all(upper(coupon), '\w+-\w+')) AS code FROM shop_sales"
    )["code"]
    offers = get_coded_offers(workspace, plan.id)
    counts = (offers["code"].notna() & offers["code"].isin(coupons)).groupby(offers["campaign"]).sum()
    return pd.concat([counts, pd.Series({ALL_CAMPAIGNS: counts.sum()})])


def get_campaign_results(workspace: Workspace, plan: Plan) -> pd.DataFrame:
    """Return the `campaign-results` table of the launched `plan`.

    Of an automatic plan, only the total has a verdict: its campaigns are too many to correct for.
    """
    rows = []
    for name, outcome in get_campaign_outcomes(workspace, plan).items():
        row = {"plan": plan.id, "campaign": name, "people": outcome.treatment_count, "held_out": outcome.holdout_count}
        for metric, lift in (("orders", outcome.order_lift), ("revenue", outcome.revenue_lift)):
            totals = [round(total, 2) for total in outcome.compute_totals(lift)] if lift else [float("nan")] * 3
            row |= dict(zip((f"extra_{metric}", f"{metric}_low", f"{metric}_high"), totals, strict=True))
        row["verdict"] = outcome.verdict if name == ALL_CAMPAIGNS or plan.is_composed else None
        row["people_needed"] = outcome.order_lift.required_sample_size if outcome.order_lift else None
        rows.append(row)
    table = pd.DataFrame(rows)
    table["codes_used"] = table["campaign"].map(_count_used_codes(workspace, plan))
    return table.astype({"verdict": "str", "people_needed": "Int64", "codes_used": "Int64"})


def get_arm_table(workspace: Workspace, plan: Plan) -> pd.DataFrame:
    """Return the `campaign-arms` table of the launched `plan`. Raises `InsufficientDataError` without two arms."""
    rows = []
    for (name, other_name), outcome in _compare_arms(workspace, plan).items():
        differences = [
            round(100 * value, 2)
            for lift in (outcome.order_lift, outcome.revenue_lift)
            for value in ((lift.gain, lift.lower_bound, lift.upper_bound) if lift else [np.nan] * 3)
        ]
        rows.append([plan.id, name, other_name, *differences, outcome.verdict.replace("it worked", "better")])
    if not rows:
        raise InsufficientDataError(f"Plan {plan.id} has no arms to compare. `tillsight compose` makes an A/B test.")
    return pd.DataFrame(rows, columns=list(CAMPAIGN_ARMS_TABLE.columns))


class ResultParameters(TableParameters):
    plan: int | None = Field(
        default=None, description="A plan number from the plans table. By default, the latest launched."
    )


def _find_launched_plan(request: TableRequest[ResultParameters]) -> Plan:
    for plan in list_launched_plans(request.workspace):
        if request.parameters.plan in (None, plan.id):
            if pending_dates := _get_plan_sales(request.workspace, plan)[1]:
                request.notify(f"Still to import: sales {format_date_ranges([pending_dates])}.")
            return plan
    plan_id = request.parameters.plan
    cause = "No plan has been launched" if plan_id is None else f"Plan {plan_id} has not been launched"
    raise UserError(f"{cause}. `tillsight launch NUMBER` marks a plan as sent.")


CAMPAIGN_RESULTS_TABLE = TableSpec(
    name="campaign-results",
    description="The lift of a launched plan: the treatment group against the holdout group, with 95% intervals.",
    parameters=ResultParameters,
    compute=lambda request: get_campaign_results(request.workspace, _find_launched_plan(request)),
    columns={
        "plan": Column("Plan", "integer"),
        "campaign": Column("Campaign"),
        "people": Column("People", "integer"),
        "held_out": Column("Held out", "integer"),
        "extra_orders": Column("Extra orders", "number"),
        "orders_low": Column("Orders, low", "number"),
        "orders_high": Column("Orders, high", "number"),
        "extra_revenue": Column("Extra revenue", "money"),
        "revenue_low": Column("Revenue, low", "money"),
        "revenue_high": Column("Revenue, high", "money"),
        "verdict": Column("Verdict"),
        "people_needed": Column("People needed", "integer"),
        "codes_used": Column("Codes used", "integer", description="The plan's discount codes that are in your sales."),
    },
)
CAMPAIGN_ARMS_TABLE = TableSpec(
    name="campaign-arms",
    description="Each pair of arms of a launched A/B campaign: differences per 100 people, with joint 95% intervals.",
    parameters=ResultParameters,
    compute=lambda request: get_arm_table(request.workspace, _find_launched_plan(request)),
    columns={
        "plan": Column("Plan", "integer"),
        "arm": Column("Arm"),
        "against": Column("Against"),
        "extra_orders": Column("Extra orders per 100 people", "number"),
        "orders_low": Column("Orders, low", "number"),
        "orders_high": Column("Orders, high", "number"),
        "extra_revenue": Column("Extra revenue per 100 people", "money"),
        "revenue_low": Column("Revenue, low", "money"),
        "revenue_high": Column("Revenue, high", "money"),
        "verdict": Column("Verdict"),
    },
)
TABLES = (CAMPAIGN_RESULTS_TABLE, CAMPAIGN_ARMS_TABLE)
