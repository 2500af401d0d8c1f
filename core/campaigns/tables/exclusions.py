"""The exclusions that all plans share: consent, suppression, frequency caps and household duplicates."""

from datetime import date, timedelta

import pandas as pd

from core.campaigns.offers import is_first_in_household
from core.campaigns.tables.delivery import get_households
from core.datasets.eligibility import get_contact_eligibility
from core.runtime.cache import cached
from core.storage.plans import Plan, list_plans, read_offers
from core.storage.workspace import Workspace

FREQUENCY_CAPPED = "Household had an offer lately"
HOUSEHOLD_DUPLICATE = "Someone at home has this one"


@cached()
def get_offers(workspace: Workspace, plan_id: int) -> pd.DataFrame:
    """Return the stored offers of plan `plan_id`, including those of the holdout group."""
    return read_offers(workspace, plan_id)


def is_frequency_cap_active(plan: Plan, cap_days: int, send_date: date) -> bool:
    """Return whether `plan` is launched, and its offer period or a cap of `cap_days` has not ended by `send_date`."""
    return plan.launched_on is not None and send_date < plan.launched_on + timedelta(max(cap_days, plan.offer_days))


def is_frequency_capped(workspace: Workspace, customer_ids: pd.Series, cap_days: int, send_date: date) -> pd.Series:
    """Return whether each of `customer_ids` has a household member in a plan whose cap is active on `send_date`.

    The cap covers the holdout group and the whole offer period, because another offer would bias the lift estimate.
    """
    plans = [plan for plan in list_plans(workspace) if is_frequency_cap_active(plan, cap_days, send_date)]
    if not plans:
        return pd.Series(False, customer_ids.index)
    households = get_households(workspace)
    planned_ids = pd.concat([get_offers(workspace, plan.id)["customer_id"] for plan in plans])
    household_ids = households.loc[households["customer_id"].isin(planned_ids), "household_id"]
    member_ids = households.loc[households["household_id"].isin(household_ids), "customer_id"]
    return customer_ids.isin(planned_ids) | customer_ids.isin(member_ids)


def drop_excluded_customers(
    workspace: Workspace, candidates: pd.DataFrame, cap_days: int, send_date: date
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the `candidates` who may get an offer on `send_date`, with their `channel`; and the others' reasons.

    Of each household, the first row is kept.
    """
    eligibility = get_contact_eligibility(workspace).set_index("customer_id")
    rows = candidates.join(eligibility[["exclusion_reason", "channel"]], on="customer_id")
    is_capped = is_frequency_capped(workspace, rows["customer_id"], cap_days, send_date)
    reasons = rows["exclusion_reason"].mask(rows["exclusion_reason"].isna() & is_capped, FREQUENCY_CAPPED)
    is_first = is_first_in_household(rows.loc[reasons.isna(), "customer_id"], get_households(workspace))
    reasons[is_first.index[~is_first]] = HOUSEHOLD_DUPLICATE
    return rows[reasons.isna()], {str(reason): int(count) for reason, count in reasons.value_counts().items()}


def get_exported_random_values(workspace: Workspace) -> pd.Series:
    """Return the holdout random values of active, unlaunched plans by customer id.

    An exported plan may have been sent, so the next plan must hold out the same customers.
    """
    random_values: dict[str, float] = {}
    for plan in reversed(list_plans(workspace)):
        if plan.is_active and not plan.launched_on:
            random_values |= get_offers(workspace, plan.id).set_index("customer_id")["draw"].to_dict()
    return pd.Series(random_values, dtype=float)
