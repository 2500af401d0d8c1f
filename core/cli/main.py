"""The root command, which opens the dashboard, and the registration of its subcommands."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated

import typer

from core.cli import actions, campaigns, imports, storage
from core.cli.export import COMMAND_SETTINGS, export_table
from core.cli.options import WorkspaceOption
from core.cli.refresh import refresh_cli
from core.cli.train import train_model
from core.config import MAX_DEMO_UPLOAD_MB, PUBLIC_DEMO_VARIABLE, check_host_access
from core.errors import UserError, get_user_message
from core.paths import PRIVATE_UMASK

cli = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
cli.command("import")(imports.import_data)
cli.command("imports")(imports.print_imports)
cli.command("undo")(imports.revert_import)
cli.command("non-products")(imports.correct_non_products)
cli.add_typer(refresh_cli, name="refresh")
cli.command("train")(train_model)
cli.command("verify")(storage.verify_files)
cli.command("audience")(actions.define_audience)
cli.command("compose")(campaigns.compose_campaign)
cli.command("launch")(actions.launch_plan)
cli.command("report")(actions.write_report)
cli.command("customer")(actions.write_customer_archive)
cli.command("erase")(actions.erase_customer_data)
cli.command("rollup")(storage.roll_up_sales)
cli.command("prepare")(storage.precompute_tables)
cli.command("backup")(storage.back_up_workspace)
cli.command("restore")(storage.restore_workspace)
cli.command("read-photos", hidden=True)(imports.process_photo_job)
cli.command("export", context_settings=COMMAND_SETTINGS)(export_table)


@cli.callback(invoke_without_command=True)
def start_dashboard(
    context: typer.Context,
    workspace_path: WorkspaceOption = None,
    port: Annotated[
        int | None, typer.Option(ge=1, le=65535, description="By default 8501, or the next free port.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(description="The address to listen on. Remote access requires a passphrase or login.")
    ] = None,
    public_demo: Annotated[
        bool, typer.Option("--public-demo", description="Give each visitor a private, temporary workspace.")
    ] = False,
) -> None:
    """Who your customers are and what each will buy next. With no command, opens the dashboard."""
    if context.invoked_subcommand:
        if workspace_path or port or host or public_demo:
            raise UserError(f"Put options after the command: tillsight {context.invoked_subcommand} ...")
        return
    if workspace_path and public_demo:
        raise UserError("A public demo does not open your workspaces. Omit --workspace.")
    if workspace_path:
        os.environ["TILLSIGHT_WORKSPACE"] = str(workspace_path.expanduser().resolve())
    options: dict[str, object] = {"server.port": port, "server.address": host}
    with ExitStack() as stack:
        if public_demo:
            from core.temp_directories import create_temp_directory

            os.environ[PUBLIC_DEMO_VARIABLE] = str(stack.enter_context(create_temp_directory()))
            options |= {"server.maxUploadSize": MAX_DEMO_UPLOAD_MB, "client.showErrorDetails": "none"}
        check_host_access(host or "localhost")
        context.obj([f"--{name}={value}" for name, value in options.items() if value])


def run_command_line(
    arguments: list[str] | None = None, open_dashboard: Callable[[list[str]], None] | None = None
) -> None:
    """Run the command in `arguments`, by default those of the process, and exit. A user error exits with status 2.

    Without a subcommand, `open_dashboard` is called with the Streamlit server options.
    """
    os.umask(PRIVATE_UMASK)
    try:
        cli(arguments, prog_name="tillsight", obj=open_dashboard)
    except Exception as error:
        if (message := get_user_message(error)) is None:
            raise
        typer.echo(message, err=True)
        sys.exit(2)
