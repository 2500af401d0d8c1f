"""`tillsight launch`, `audience`, `report`, `customer` and `erase`."""

import json
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from core.cli.options import WorkspaceOption, open_workspace
from core.errors import UserError

CustomerIdArgument = Annotated[str, typer.Argument(metavar="CUSTOMER_ID")]
OutputOption = Annotated[Path, typer.Option("--output", metavar="FILE")]


def launch_plan(
    plan_id: Annotated[int, typer.Argument(metavar="PLAN", description="A number from `tillsight export plans`.")],
    workspace_path: WorkspaceOption = None,
    launch_time: Annotated[
        datetime | None, typer.Option("--on", formats=["%Y-%m-%d"], description="By default, today.")
    ] = None,
) -> None:
    """Mark a plan as sent, so that it counts towards frequency caps and results."""
    from core.storage.plans import find_plan, set_launch_date

    workspace = open_workspace(workspace_path)
    plan = find_plan(workspace, plan_id)
    launch_date = launch_time.date() if launch_time else plan.send_date
    set_launch_date(workspace, plan, launch_date)
    typer.echo(f"Plan {plan_id} is marked as launched on {launch_date}.")


def define_audience(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    rule_path: Annotated[
        Path | None, typer.Option("--rule", metavar="FILE", description="A JSON rule. Omit it to print the saved one.")
    ] = None,
    workspace_path: WorkspaceOption = None,
) -> None:
    """Save an audience from a rule file, replacing one of the same name."""
    from core.audiences.rule_json import dump_rule, parse_rule_json
    from core.audiences.service import import_audience
    from core.audiences.tables import find_audience_rule
    from core.cli.progress import ConsoleProgress

    workspace = open_workspace(workspace_path)
    if rule_path is None:
        typer.echo(json.dumps(dump_rule(find_audience_rule(workspace, name)), indent=2))
        return
    if not rule_path.exists():
        raise UserError(f"There is no file {rule_path}.")
    rule = parse_rule_json(rule_path.read_bytes())
    typer.echo(import_audience(workspace, name, rule, ConsoleProgress(), partial(typer.echo, err=True)))


def write_report(output_path: OutputOption, workspace_path: WorkspaceOption = None) -> None:
    """Write the stakeholder report as .html, .pdf or .pptx, with the settings saved on the Report page."""
    from core.report.service import render_report
    from core.runtime.file_writers import write_bytes

    write_bytes(render_report(open_workspace(workspace_path), output_path.suffix), output_path)
    typer.echo(f"Wrote {output_path}", err=True)


def write_customer_archive(
    customer_id: CustomerIdArgument, output_path: OutputOption, workspace_path: WorkspaceOption = None
) -> None:
    """Write a ZIP of all data stored about one customer."""
    from core.privacy.service import build_customer_archive
    from core.runtime.file_writers import write_bytes

    write_bytes(build_customer_archive(open_workspace(workspace_path), customer_id), output_path)
    typer.echo(f"Wrote {output_path}", err=True)


def erase_customer_data(
    customer_ids: Annotated[list[str] | None, typer.Argument(metavar="[CUSTOMER_ID]...")] = None,
    id_file: Annotated[
        Path | None,
        typer.Option(
            "--from-file", metavar="FILE", description="One id or email per line, or a CSV with either column."
        ),
    ] = None,
    workspace_path: WorkspaceOption = None,
) -> None:
    """Permanently delete all data about these customers. Later imports exclude them."""
    from core.datasets.identity import read_id_file
    from core.privacy.service import erase_customers

    file_ids = read_id_file(id_file) if id_file else []
    typer.echo(erase_customers(open_workspace(workspace_path), *customer_ids or [], *file_ids))
