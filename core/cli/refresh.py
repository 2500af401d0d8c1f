"""`tillsight refresh`, and the subcommands that save its sources and destinations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.cli.export import COMMAND_SETTINGS
from core.cli.options import WorkspaceOption, open_workspace
from core.errors import UserError
from core.schema import TABLE_KINDS

if TYPE_CHECKING:
    from core.runtime.table_spec import TableSpec

STEP_FAILED_EXIT_CODE = 3
ALREADY_RUNNING_EXIT_CODE = 4

refresh_cli = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@refresh_cli.callback(invoke_without_command=True)
def refresh_workspace(
    context: typer.Context,
    workspace_path: WorkspaceOption = None,
    job_id: Annotated[str | None, typer.Option("--job", hidden=True)] = None,
) -> None:
    """Import the sources' new files, retrain stale models and rewrite the destinations.

    Exits with 3 if a step failed and the others ran, and with 4 if another refresh is running.
    """
    if context.invoked_subcommand:
        if workspace_path:
            raise UserError(f"Put options after the command: tillsight refresh {context.invoked_subcommand} ...")
        return
    from core.cli.progress import ConsoleProgress
    from core.refresh.service.runner import RefreshRunningError, run_refresh, run_refresh_job

    workspace = open_workspace(workspace_path)
    if job_id:
        run_refresh_job(workspace, job_id)
        return
    try:
        result = run_refresh(workspace, ConsoleProgress())
    except RefreshRunningError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(ALREADY_RUNNING_EXIT_CODE) from error
    typer.echo(f"{result.format_summary()}.")
    for step in result.steps:
        typer.echo(step.format_line(), err=step.outcome == "failed")
    currency = open_workspace(workspace_path).currency
    for change in result.changes:
        typer.echo("{}: {} ({})".format(change.name, *change.format_values(currency)))
    if result.count_steps("failed"):
        raise typer.Exit(STEP_FAILED_EXIT_CODE)


@refresh_cli.command("add-source")
def save_source(
    directory: Annotated[Path, typer.Argument(metavar="DIR")],
    workspace_path: WorkspaceOption = None,
    kind: Annotated[
        str | None, typer.Option(description=f"{', '.join(TABLE_KINDS)}. By default, inferred for each file.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(description="The text encoding, if it is not detected.")] = None,
) -> None:
    """Save a directory whose new files each refresh imports."""
    from core.refresh.service.configuration import add_source

    source = add_source(open_workspace(workspace_path, create=True), directory, kind, encoding)
    typer.echo(f"Saved the source {source.path}. `tillsight refresh` imports its files.")


@refresh_cli.command("add-destination", context_settings=COMMAND_SETTINGS)
def save_destination(context: typer.Context) -> None:
    """Save an export that each refresh rewrites. It takes the arguments of `tillsight export`."""
    from core.cli.table_commands import run_table_command
    from core.refresh.service.configuration import add_destination

    def save_table(
        spec: TableSpec[Any], parameters: Any, workspace_path: Path | None, output_path: Path, audience: str | None
    ) -> None:
        destination = add_destination(open_workspace(workspace_path), spec, parameters, output_path, audience)
        typer.echo(f"Saved the destination {destination.path}. `tillsight refresh` writes it.")

    run_table_command(context.args, save_table, "tillsight refresh add-destination")


@refresh_cli.command("list")
def print_config(workspace_path: WorkspaceOption = None) -> None:
    """List the sources and destinations."""
    from core.refresh.service.configuration import load_config

    config = load_config(open_workspace(workspace_path))
    lines = [f"Source       {source.path}  ({source.describe_contents()})" for source in config.sources]
    lines += [f"Destination  {output.path}  ({output.describe_contents()})" for output in config.destinations]
    typer.echo("\n".join(lines) or "This workspace has no sources or destinations.")


@refresh_cli.command("remove")
def remove_entry(path: Annotated[Path, typer.Argument()], workspace_path: WorkspaceOption = None) -> None:
    """Remove a source or a destination. Its files and imports are kept."""
    from core.refresh.service.configuration import remove_path

    remove_path(open_workspace(workspace_path), path)
    typer.echo(f"Removed {path} from the refresh.")
