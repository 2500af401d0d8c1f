"""The offers, summaries and contact files of stored plans."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pandas as pd

from core import clock
from core.campaigns.arms import DetectableLift, estimate_detectable_lift
from core.campaigns.codes import CODE_FORMATS
from core.campaigns.config import CampaignConfig
from core.campaigns.contact_formats import CONTACT_FORMATS
from core.campaigns.design import HOLDOUT_CAMPAIGN, read_design
from core.campaigns.economics import AMOUNT_COLUMNS, add_margins_and_ranges
from core.campaigns.tables.exclusions import FREQUENCY_CAPPED, is_frequency_capped
from core.campaigns.tables.exclusions import get_offers as get_offers
from core.campaigns.tables.offer_terms import add_codes, add_offer_terms, build_links, get_plan_name
from core.campaigns.tables.order_rates import get_order_rates
from core.campaigns.tables.order_values import get_order_margins
from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, HELD_OUT, add_contact_status, redact_excluded_contacts
from core.datasets.eligibility import get_contact_details
from core.errors import InsufficientDataError, UserError
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, EMAIL, ITEM, ITEM_NAME, REASON, Column
from core.storage.plans import Plan, find_plan, list_plans
from core.storage.workspace import Workspace

LOW_DESCRIPTION = "At half the assumed response."
HIGH_DESCRIPTION = "At twice the assumed response."
PLAN_COLUMNS = {
    "campaign": Column("Campaign"),
    "customer_id": CUSTOMER_ID,
    "email": EMAIL,
    "item": ITEM,
    "discount": Column("Discount", "share"),
    "channel": Column("Channel"),
    "send_date": Column("Send date", "date"),
    "holdout": Column("Held out", "boolean"),
    "reason": REASON,
    "goal": Column("Goal"),
    "item_name": ITEM_NAME.with_label("Product"),
    "send_time": Column("Send time"),
    "cost": Column("Cost", "money", description="The expected cost of the offers."),
    "extra_revenue": Column("Extra sales", "money", description="Whole orders that the offer wins, before discounts."),
    **CONTACT_STATUS_COLUMNS,
    "extra_revenue_low": Column("Extra sales, low", "money", description=LOW_DESCRIPTION),
    "extra_revenue_high": Column("Extra sales, high", "money", description=HIGH_DESCRIPTION),
    "extra_margin": Column("Extra margin", "money", description="The gross margin of the extra sales, less the cost."),
    "extra_margin_low": Column("Margin, low", "money", description=LOW_DESCRIPTION),
    "extra_margin_high": Column("Margin, high", "money", description=HIGH_DESCRIPTION),
    "worst_case_cost": Column(
        "Worst-case cost", "money", description="The cost if every recipient uses the offer once, on a usual purchase."
    ),
    "offer": Column("Offer"),
    "code": Column("Discount code", privacy="hidden"),
    "link": Column("Link"),
}
PLAN_SUMMARY_COLUMNS = {
    "campaign": PLAN_COLUMNS["campaign"],
    "people": Column("People", "integer"),
    "held_out": Column("Held out", "integer"),
    "discount": PLAN_COLUMNS["discount"].with_label("Average discount"),
    **{
        name: PLAN_COLUMNS[name]
        for name in (
            "cost",
            "worst_case_cost",
            "extra_revenue",
            "extra_margin",
            "extra_margin_low",
            "extra_margin_high",
        )
    },
}


@dataclass(frozen=True)
class PlanDraft:
    """A composed plan that is not stored yet. The fields are the arguments of `save_plan`."""

    key: str
    earliest_send_date: date
    settings: dict[str, Any]
    offers: pd.DataFrame
    exclusion_counts: dict[str, int]


@dataclass(frozen=True)
class PlanTotals:
    campaign_count: int
    recipient_count: int
    holdout_count: int
    cost: float
    worst_case_cost: float
    extra_revenue: float
    extra_revenue_low: float
    extra_revenue_high: float
    extra_margin: float
    extra_margin_low: float
    extra_margin_high: float


@dataclass(frozen=True)
class ContactFile:
    rows: pd.DataFrame
    exclusion_counts: dict[str, int]
    """The number of customers omitted from `rows` by reason."""


def _read_plan_offers(workspace: Workspace, plan: Plan | PlanDraft) -> pd.DataFrame:
    return plan.offers if isinstance(plan, PlanDraft) else get_offers(workspace, plan.id)


def _get_valued_offers(workspace: Workspace, plan: Plan | PlanDraft) -> pd.DataFrame:
    """Return the offers of `plan` with their terms and all `AMOUNT_COLUMNS`, at the current margins."""
    offers = add_offer_terms(workspace, _read_plan_offers(workspace, plan), plan.settings)
    default_margin = CampaignConfig.model_validate(plan.settings).default_margin
    return add_margins_and_ranges(offers, get_order_margins(workspace, offers, default_margin))


@cached()
def get_coded_offers(workspace: Workspace, plan_id: int) -> pd.DataFrame:
    """Return the offers of plan `plan_id` with their terms, amounts and discount codes."""
    plan = find_plan(workspace, plan_id)
    return add_codes(workspace, plan, _get_valued_offers(workspace, plan))


def _get_plan_contacts(workspace: Workspace, plan: Plan, utm_source: str = "tillsight") -> pd.DataFrame:
    """Return the offers with contact details and status, and a `code` and `link` for those who may be contacted.

    The holdouts of running launched plans are excluded too; and until `plan` is launched, all capped households.
    """
    running_plans = [other for other in list_plans(workspace) if other.launched_on and other.is_active]
    rows = get_coded_offers(workspace, plan.id).merge(get_contact_details(workspace), how="left", on="customer_id")
    rows = add_contact_status(workspace, rows, [plan, *running_plans])
    if not find_plan(workspace, plan.id).launched_on:
        cap_days = CampaignConfig.model_validate(plan.settings).frequency_cap_days
        is_capped = rows["may_contact"] & is_frequency_capped(workspace, rows["customer_id"], cap_days, plan.send_date)
        rows["may_contact"] &= ~is_capped
        rows["exclusion_reason"] = rows["exclusion_reason"].mask(is_capped, FREQUENCY_CAPPED)
    return rows.assign(
        send_date=pd.Timestamp(plan.send_date),
        end_date=pd.Timestamp(_get_end_date(plan)),
        code=rows["code"].where(rows["may_contact"]),
        link=build_links(workspace, plan, rows, utm_source).where(rows["may_contact"]),
    )


def _get_end_date(plan: Plan) -> date:
    return plan.send_date + timedelta(plan.offer_days - 1)


def get_plan_table(workspace: Workspace, plan: Plan) -> pd.DataFrame:
    """Return `PLAN_COLUMNS` for each customer in `plan`, with no address for those who may not be contacted."""
    rows = redact_excluded_contacts(_get_plan_contacts(workspace, plan))
    return rows[list(PLAN_COLUMNS)].round(dict.fromkeys(AMOUNT_COLUMNS, 2))


def get_detectable_lift(workspace: Workspace, plan: Plan | PlanDraft) -> DetectableLift | None:
    """Return the smallest lifts that the holdout of `plan` can detect, or None if they cannot be estimated."""
    offers, design = _read_plan_offers(workspace, plan), read_design(plan.settings)
    send_date = design.send_date if design else clock.get_current_date()
    try:
        rates = get_order_rates(workspace, send_date, plan.settings["days"])
    except InsufficientDataError:
        return None
    rows = offers[["customer_id", "holdout"]].join(rates, on="customer_id").fillna(rates.min())
    return estimate_detectable_lift(rows, len(design.arms) if design else 1)


def get_plan_summary(workspace: Workspace, plan: Plan | PlanDraft) -> pd.DataFrame:
    """Return `PLAN_SUMMARY_COLUMNS` for each campaign of `plan`, by descending number of recipients.

    A composed plan has a row for each arm, in order, and no `held_out` or `discount`.
    """
    offers = _get_valued_offers(workspace, plan)
    summary = (
        offers.assign(is_recipient=~offers["holdout"])
        .groupby("campaign")
        .agg(
            people=("is_recipient", "sum"),
            held_out=("holdout", "sum"),
            discount=("discount", "mean"),
            **{name: (name, "sum") for name in AMOUNT_COLUMNS},
        )
    )
    summary = summary.reset_index()[list(PLAN_SUMMARY_COLUMNS)]
    if read_design(plan.settings):
        return summary[summary["campaign"] != HOLDOUT_CAMPAIGN].drop(columns=["held_out", "discount"])
    return summary.sort_values("people", ascending=False, kind="stable", ignore_index=True)


def get_plan_totals(workspace: Workspace, plan: Plan | PlanDraft) -> PlanTotals:
    """Return the group sizes, and the sum of each of `AMOUNT_COLUMNS`, of `plan`."""
    offers = _get_valued_offers(workspace, plan)
    return PlanTotals(
        campaign_count=len(set(offers["campaign"]) - {HOLDOUT_CAMPAIGN}),
        recipient_count=int((~offers["holdout"]).sum()),
        holdout_count=int(offers["holdout"].sum()),
        **{name: float(offers[name].sum()) for name in AMOUNT_COLUMNS},
    )


def build_contact_file(
    workspace: Workspace, plan: Plan, file_format: str, campaign: str | None = None, channel: str | None = None
) -> ContactFile:
    """Return the recipients of `plan` in a contact or code format, limited to `campaign` and `channel` if set.

    Consent is checked again, because a customer may have unsubscribed since the plan was proposed.
    """
    rows = _get_plan_contacts(workspace, plan, file_format)
    if campaign:
        is_arm = plan.is_composed & rows["campaign"].str.startswith(f"{campaign}: ")
        rows = rows[(rows["campaign"] == campaign) | is_arm]
        if rows.empty:
            raise UserError(f"Plan {plan.id} has no campaign called {campaign}.")
    if channel:
        rows = rows[rows["channel"] == channel]
    recipients = rows[rows["may_contact"]]
    if file_format in CODE_FORMATS:
        table = CODE_FORMATS[file_format](recipients.dropna(subset="code"), plan.send_date, _get_end_date(plan))
        omission_reason = "Their offer needs no code"
    else:
        table = CONTACT_FORMATS[file_format](
            recipients if rows["link"].notna().any() else recipients.drop(columns="link")
        )
        omission_reason = f"No address that {file_format.capitalize()} takes"
    exclusion_counts = Counter({} if campaign or channel else plan.exclusion_counts)
    exclusion_counts += Counter(rows["exclusion_reason"].mask(rows["holdout"], HELD_OUT).dropna())
    exclusion_counts += {omission_reason: len(recipients) - len(table)}
    return ContactFile(table, dict(exclusion_counts))


def find_newest_plan(workspace: Workspace) -> Plan | None:
    """Return the plan that was proposed last, if there is one."""
    return next(iter(list_plans(workspace)), None)


def get_plan_listing(workspace: Workspace) -> pd.DataFrame:
    """Return one row for each stored plan, newest first. Raises `InsufficientDataError` if there is none."""
    rows = [
        (plan.id, plan.send_date, plan.launched_on, len(get_offers(workspace, plan.id)), get_plan_name(plan))
        for plan in list_plans(workspace)
    ]
    if not rows:
        raise InsufficientDataError("No campaigns have been proposed yet.")
    return pd.DataFrame(rows, columns=["plan", "send_date", "launched_on", "people", "name"])
