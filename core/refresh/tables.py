"""The totals that a refresh compares before and after it runs."""

from contextlib import suppress

from core.analytics.tables.overview import get_sales_summary
from core.audiences.tables import get_audience_members, list_audiences
from core.errors import UserError
from core.refresh.result import MetricChange
from core.runtime.amounts import has_amounts
from core.segments.lifecycle import LIFECYCLE_STAGES
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.storage.workspace import Workspace

REVENUE_METRIC = "Revenue"
SHOP_METRICS = (REVENUE_METRIC, "Orders", "Customers")


def compute_totals(workspace: Workspace) -> dict[str, float]:
    """Return `SHOP_METRICS` and the size of each lifecycle stage and audience, omitting those that are unavailable."""
    totals: dict[str, float] = {} if workspace.has_table("transactions") else dict.fromkeys(SHOP_METRICS, 0)
    with suppress(UserError):
        summary = get_sales_summary(workspace).iloc[0]
        if has_amounts(workspace):
            totals[REVENUE_METRIC] = round(summary["revenue"] + summary["guest_revenue"], 2)
        totals |= {"Orders": summary["orders"], "Customers": summary["customers"]}
        stage_counts = get_lifecycle_stages(workspace)["stage"].value_counts()
        totals |= {f"Lifecycle stage {stage}": stage_counts.get(stage, 0) for stage in LIFECYCLE_STAGES}
    for audience in list_audiences(workspace):
        with suppress(UserError):
            totals[f"Audience {audience.name}"] = len(get_audience_members(workspace, audience.rule))
    return {name: float(total) for name, total in totals.items()}


def compare_totals(before: dict[str, float], after: dict[str, float]) -> list[MetricChange]:
    """Return the totals that are in both `before` and `after`, and differ."""
    return [
        MetricChange(name=name, before=before[name], after=total, is_money=name == REVENUE_METRIC)
        for name, total in after.items()
        if before.get(name, total) != total
    ]
