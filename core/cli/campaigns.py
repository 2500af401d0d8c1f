"""`tillsight compose`."""

from datetime import datetime
from typing import Annotated

import typer

from core.cli.options import WorkspaceOption, open_workspace, parse_key_values
from core.errors import UserError

OFFER_DESCRIPTION = "One per arm: percent=10, amount=5, shipping=COST, gift=COST:NAME, sample=COST:NAME or none."
SETTING_NAMES = ("days", "holdout", "rest_days", "response", "usual_margin")


def compose_campaign(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    offers: Annotated[list[str], typer.Option("--offer", metavar="OFFER", description=OFFER_DESCRIPTION)],
    audience: Annotated[
        str | None, typer.Option(metavar="NAME", description="A saved audience. By default, everyone.")
    ] = None,
    products: Annotated[
        list[str] | None,
        typer.Option("--product", metavar="ITEM", description="A code or name. Repeat it for each person's best."),
    ] = None,
    send_time: Annotated[
        datetime | None, typer.Option("--on", formats=["%Y-%m-%d"], description="The send date. By default, today.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", description=f"{', '.join(SETTING_NAMES)}.")
    ] = None,
    is_opted_in: Annotated[
        bool, typer.Option("--opted-in", description="Confirm that everyone opted in, if no file has a consent column.")
    ] = False,
    is_dry_run: Annotated[bool, typer.Option("--dry-run", description="Print the estimates and save no plan.")] = False,
    workspace_path: WorkspaceOption = None,
) -> None:
    """Plan a campaign of your own design, with A/B arms and a holdout group."""
    from core import clock
    from core.campaigns import report, service
    from core.campaigns.design import CampaignDesign, Offer
    from core.campaigns.tables.plans import get_detectable_lift, get_plan_summary, get_plan_totals
    from core.formatting import format_people
    from core.runtime.amounts import has_amounts

    workspace = open_workspace(workspace_path)
    overrides = {key.replace("-", "_"): text for key, text in parse_key_values(settings, "--set", "NAME=VALUE").items()}
    if unknown_names := overrides.keys() - SETTING_NAMES:
        raise UserError(f"There is no setting called {min(unknown_names)}. There are: {', '.join(SETTING_NAMES)}.")
    config = service.get_campaign_config(workspace).apply_overrides(overrides | {"audience": audience or ""})
    design = CampaignDesign(
        name=name,
        send_date=send_time.date() if send_time else clock.get_current_date(),
        arms=[Offer.from_text(text) for text in offers],
        items=products or [],
    )
    if is_opted_in:
        service.confirm_opt_in(workspace)
    draft = service.draft_composed_plan(workspace, design, config)
    plan, totals = None if is_dry_run else service.save_draft(workspace, draft), get_plan_totals(workspace, draft)
    for arm_name, recipient_count in get_plan_summary(workspace, draft)[["campaign", "people"]].to_numpy():
        typer.echo(f"{arm_name}: {format_people(recipient_count)}")
    typer.echo(f"Holdout: {format_people(totals.holdout_count)}")
    for reason, customer_count in draft.exclusion_counts.items():
        typer.echo(f"Left out, {customer_count:,}: {reason}.")
    typer.echo(report.describe_detectable_lift(get_detectable_lift(workspace, draft)))
    if has_amounts(workspace):
        typer.echo(". ".join(report.describe_plan_totals(totals, workspace.currency)))
    if plan:
        typer.echo(
            f"Saved as plan {plan.id}. `tillsight export campaigns --plan {plan.id} --format FORMAT` writes its "
            f"contacts or codes. Once it is sent, run `tillsight launch {plan.id}`."
        )
