"""Sentences about lifecycle stages, their chart, and their section of the report."""

from collections.abc import Iterator

import altair as alt
import pandas as pd

from core.formatting import format_count, format_date, format_money
from core.plotting.charts import plot_bars
from core.runtime.amounts import has_amounts
from core.runtime.report_section import ReportContext, ReportSection
from core.segments.lifecycle import ACTIVE, LAPSED, NEW, OVERDUE, WIN_BACK_STAGES, summarize_stages
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import get_customer_totals


def build_lifecycle_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the lifecycle section for the workspace of `context`, if a customer has an order."""
    workspace = context.workspace
    if len(stages := context.select_members(get_lifecycle_stages(workspace))):
        headline, detail = describe_stages(stages, workspace.currency, shows_money=has_amounts(workspace))
        if unstaged_count := len(context.select_members(get_customer_totals(workspace))) - len(stages):
            detail += f" {format_count(unstaged_count, 'customer')} with only refunds or free items had no stage."
        yield ReportSection("Lifecycle", headline, detail, plot_stages(summarize_stages(stages)))


def plot_stages(stage_summary: pd.DataFrame) -> alt.LayerChart:
    """Return bars of the number of customers in each stage of `stage_summary`."""
    return plot_bars(stage_summary[["stage", "customers"]], "stage", "customers", "Customers")


def describe_stages(stages: pd.DataFrame, currency: str | None, *, shows_money: bool) -> tuple[str, str]:
    """Return a headline and a detail text about the win-back customers in `stages`, from `get_lifecycle_stages`."""
    counts, customers = stages["stage"].value_counts(), stages[stages["stage"].isin(WIN_BACK_STAGES)]
    if customers.empty:
        headline = "Every repeat customer is on schedule" if counts[ACTIVE] else "No one has ordered a second time yet"
        return headline, f"{format_count(counts[NEW], 'customer is', 'customers are')} new."
    detail = f"{counts[OVERDUE]:,} overdue and {counts[LAPSED]:,} lapsed, judged by their usual gap between orders."
    if shows_money:
        annual_spend = format_money(customers["annual_spend"].sum(), currency)
        detail += f" They spent {annual_spend} in the year up to their last order."
    return f"{format_count(len(customers), 'repeat customer has', 'repeat customers have')} stopped ordering", detail


def describe_customer_stage(customer: pd.Series) -> str:
    """Return the order history behind the stage of `customer`, a row of `get_lifecycle_stages`."""
    day_count = customer["days_since_last_order"]
    elapsed_text = f"{format_count(day_count, 'day')} before your data ends" if day_count else "your data's last day"
    date_text = f"{format_date(customer['last_order_date'])}, {elapsed_text}"
    if customer["order_count"] == 1:
        return f"Ordered only on {date_text}"
    overdue_text = format_count(customer["overdue_after_days"], "day")
    return f"Ordered on {customer['order_count']:,} days, last on {date_text}. Overdue after {overdue_text}"
