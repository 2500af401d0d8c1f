"""The exported tables of campaign plans."""

from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from core.campaigns.report import describe_plan_totals
from core.campaigns.service import confirm_opt_in, get_campaign_config, propose_plan, save_link_template
from core.campaigns.tables.plans import (
    PLAN_COLUMNS,
    build_contact_file,
    get_plan_listing,
    get_plan_table,
    get_plan_totals,
)
from core.clv.spec import CLV_MODEL
from core.runtime.amounts import has_amounts
from core.runtime.columns import Column
from core.runtime.table_spec import OptionName, TableParameters, TableRequest, TableSpec
from core.storage.plans import Plan, find_plan, mark_plan_exported


class CampaignParameters(TableParameters):
    format: Literal["table", "klaviyo", "mailchimp", "meta", "google", "shopify", "woocommerce"] = Field(
        default="table", description="The whole plan, the contact file for one tool, or the discount codes for a shop."
    )
    opted_in: bool = Field(
        default=False, description="Confirm that everyone opted in, if no file has a consent column. It is saved."
    )
    budget: float | None = Field(default=None, description="The limit on the expected cost of discounts.")
    audience: str | None = Field(default=None, description="Plan for this saved audience only.")
    overrides: Annotated[dict[str, str], OptionName("--set")] = Field(
        default={}, description="NAME=VALUE, repeated, for any other setting."
    )
    campaign: str | None = Field(default=None, description="Limit a contact or code file to this campaign or arm.")
    channel: Literal["email", "ads"] | None = Field(default=None, description="Limit a contact file to this channel.")
    plan: int | None = Field(default=None, description="Export this stored plan instead of the current one.")
    link: str | None = Field(
        default=None, description="The address of a product, with {item}, {name} or {handle}, for links. It is saved."
    )


def _resolve_plan(request: TableRequest[CampaignParameters]) -> Plan:
    workspace, parameters = request.workspace, request.parameters
    overrides = {name.replace("-", "_"): text for name, text in parameters.overrides.items()}
    options = parameters.model_dump(include={"budget", "audience"}, exclude_none=True)
    overrides |= {name: str(value) for name, value in options.items()}
    config = get_campaign_config(workspace).apply_overrides(overrides)
    if parameters.link is not None:
        save_link_template(workspace, parameters.link)
    if parameters.plan:
        if parameters.opted_in:
            confirm_opt_in(workspace)
        return find_plan(workspace, parameters.plan)
    return propose_plan(
        workspace,
        config,
        is_opt_in_confirmed=parameters.opted_in,
        progress=request.training_progress,
        notify=request.notify,
    )


def _compute_campaigns_table(request: TableRequest[CampaignParameters]) -> pd.DataFrame:
    workspace, parameters, plan = request.workspace, request.parameters, _resolve_plan(request)
    mark_plan_exported(workspace, plan)
    if parameters.format == "table":
        rows, exclusion_counts = get_plan_table(workspace, plan), plan.exclusion_counts
        if len(rows) and has_amounts(workspace):
            request.notify(". ".join(describe_plan_totals(get_plan_totals(workspace, plan), workspace.currency)))
    else:
        contact_file = build_contact_file(workspace, plan, parameters.format, parameters.campaign, parameters.channel)
        rows, exclusion_counts = contact_file.rows, contact_file.exclusion_counts
    for reason, customer_count in exclusion_counts.items():
        request.notify(f"Left out, {customer_count:,}: {reason}.")
    if len(rows) and not plan.launched_on:
        request.notify(f"Once it is sent, run `tillsight launch {plan.id}`.")
    return rows


CAMPAIGNS_TABLE = TableSpec(
    name="campaigns",
    description="The current plan. Only people who may be contacted have an address in it. Settings are saved. "
    "A discount of 0.1 is 10%. The columns are those of the table format.",
    parameters=CampaignParameters,
    compute=_compute_campaigns_table,
    columns=PLAN_COLUMNS,
    model=CLV_MODEL,
    has_side_effects=True,
)
PLANS_TABLE = TableSpec(
    name="plans",
    description="The stored plans.",
    parameters=TableParameters,
    compute=lambda request: get_plan_listing(request.workspace),
    columns={
        "plan": Column("Plan", "integer"),
        "send_date": Column("Send date", "date"),
        "launched_on": Column("Launched", "date"),
        "people": Column("People", "integer"),
        "name": Column("Name"),
    },
)
TABLES = (CAMPAIGNS_TABLE, PLANS_TABLE)
