"""`tillsight import`, `imports`, `undo` and `non-products`."""

from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from core.cli.options import WorkspaceOption, open_workspace, parse_key_numbers, parse_key_values
from core.schema import SCHEMAS


def import_data(
    kind: Annotated[str, typer.Argument(metavar="KIND", description=", ".join(SCHEMAS))],
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            description="CSV, TSV, Excel, Parquet, gzip or ZIP files, or directories. For photos, also images.",
        ),
    ],
    workspace_path: WorkspaceOption = None,
    column_mappings: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="FIELD=COLUMN", description="The column of a field. FIELD= omits the field."),
    ] = None,
    date_order: Annotated[
        Literal["day", "month", "year"] | None, typer.Option(description="The first component of a date.")
    ] = None,
    year: Annotated[int | None, typer.Option(ge=1971, le=2200, description="The year of dates that omit it.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(description="The decimal mark.")] = None,
    spending: Annotated[
        Literal["positive", "negative"] | None, typer.Option(description="The sign of a purchase.")
    ] = None,
    discounts: Annotated[
        Literal["money", "fraction", "percent"] | None, typer.Option(description="The unit of the discount column.")
    ] = None,
    amount_unit: Annotated[
        Literal["major", "minor"] | None, typer.Option(description="Whether amounts are whole units or cents.")
    ] = None,
    margins: Annotated[
        Literal["money", "fraction", "percent"] | None, typer.Option(description="The unit of the margin column.")
    ] = None,
    currency: Annotated[
        str | None,
        typer.Option(metavar="CODE", description="The target currency. Rows in others need a --rate, or are rejected."),
    ] = None,
    rates: Annotated[
        list[str] | None,
        typer.Option(
            "--rate", metavar="CODE=NUMBER", description="The value of one unit of CODE in the target currency."
        ),
    ] = None,
    event_mappings: Annotated[
        list[str] | None,
        typer.Option(
            "--event",
            metavar="VALUE=EVENT",
            description="The event type of a value in the event column; * matches every row.",
        ),
    ] = None,
    shared_ids: Annotated[
        Literal["guests", "customers"] | None,
        typer.Option(description="Whether an id with very many rows is a shared till account or one customer."),
    ] = None,
    account: Annotated[
        int | None,
        typer.Option(ge=1, metavar="NUMBER", description="The account of a statement that has no account column."),
    ] = None,
    restore_consent: Annotated[
        bool,
        typer.Option(
            "--restore-consent", description="Confirms that this customers file may replace refusals with consent."
        ),
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(description="The text encoding, such as cp1251, if it is not detected.")
    ] = None,
    has_consent: Annotated[
        bool, typer.Option("--consent", description="Confirms that each photo shows an adult customer who agreed.")
    ] = False,
    purpose: Annotated[
        str | None, typer.Option(description="The purpose that they consented to, which is recorded.")
    ] = None,
    retention_days: Annotated[
        int, typer.Option("--keep-days", ge=1, le=3650, description="The retention period of the faces.")
    ] = 365,
    landmarks: Annotated[
        Literal["mesh", "dlib"] | None, typer.Option(description="dlib needs its own model file.")
    ] = None,
) -> None:
    """Add files to a workspace. Rows that it already contains are not added again."""
    from core.ingest.assumptions import describe_assumptions
    from core.ingest.options import ImportOptions
    from core.ingest.service.importing import import_files, validate_kind

    validate_kind(kind)
    column_names = parse_key_values(column_mappings, "--map", "FIELD=COLUMN")
    options = ImportOptions(
        columns={field.lower(): [column] if column else [] for field, column in column_names.items()},
        date_order=date_order,
        decimal=decimal,
        spending=spending,
        discounts=discounts,
        amount_unit=amount_unit,
        margins=margins,
        currency=currency,
        rates={code.upper(): rate for code, rate in parse_key_numbers(rates, "--rate").items()},
        year=year,
        event_names=parse_key_values(event_mappings, "--event", "VALUE=EVENT"),
        restore_consent=restore_consent,
        shared_ids=shared_ids,
        account=account,
    )
    workspace = open_workspace(workspace_path, create=True)
    if kind == "photos":
        from core.cli.progress import ConsoleProgress
        from core.faces.service.photo_import import PhotoImportRequest, import_photos
        from core.storage.photos import DEFAULT_CONSENT_PURPOSE, PhotoConsent

        expiry_date = date.today() + timedelta(retention_days)
        consent = PhotoConsent(purpose or DEFAULT_CONSENT_PURPOSE, expiry_date) if has_consent else None
        request = PhotoImportRequest(
            [(path.resolve().name, path) for path in paths], consent, options, landmarks, encoding
        )
        typer.echo("\n".join(import_photos(workspace, request, ConsoleProgress())))
        return
    is_first_sales_import = not workspace.has_table("transactions")
    result = import_files(workspace, [(kind, path) for path in paths], options, encoding)
    for report in result.reports:
        lines = [*report.format_lines(report.currency or workspace.currency), *describe_assumptions(report)]
        typer.echo("\n  ".join([report.name, *lines]))
    has_amounts = kind == "transactions" and any("amount" in report.fields for report in result.reports)
    if has_amounts and is_first_sales_import and not (workspace.currency or result.reports[-1].currency):
        typer.echo("No currency is named, so amounts have no symbol. Choose one on the Data page, or use --currency.")
    for reason in result.skip_reasons:
        typer.echo(f"Left out: {reason}", err=True)


def print_imports(workspace_path: WorkspaceOption = None) -> None:
    """List a workspace's imports."""
    from core.storage.imports import list_imports

    for record in list_imports(open_workspace(workspace_path)):
        report, local_time = record.report, record.imported_at.astimezone()
        typer.echo(
            f"{record.id:>4}  {local_time:%Y-%m-%d %H:%M}  "
            f"{report.kind:<12} {report.accepted_count:>12,} rows  {report.name}"
        )


def revert_import(
    import_id: Annotated[int, typer.Argument(metavar="NUMBER", description="A number from `tillsight imports`.")],
    workspace_path: WorkspaceOption = None,
) -> None:
    """Remove an import and its rows."""
    from core.storage.imports import undo_import

    report = undo_import(open_workspace(workspace_path), import_id)
    typer.echo(f"Undid the import of {report.name}.")


def correct_non_products(
    workspace_path: WorkspaceOption = None,
    added_items: Annotated[
        list[str] | None,
        typer.Option("--add", metavar="ITEM", description="The code of an item that is not a product."),
    ] = None,
    removed_items: Annotated[
        list[str] | None, typer.Option("--remove", metavar="ITEM", description="The code of an item that is a product.")
    ] = None,
) -> None:
    """Correct and print the list of items that are not products, such as postage."""
    from core.datasets.non_products import get_non_products, require_known_items, save_product_overrides

    workspace = open_workspace(workspace_path)
    require_known_items(workspace, [*(added_items or []), *(removed_items or [])])
    for items, is_product in ((added_items, False), (removed_items, True)):
        if items:
            save_product_overrides(workspace, items, is_product=is_product)
    rows = get_non_products(workspace).to_dict("records")
    lines = [f"{row['item']}  {row['item_name']}  ({row['kind']})" for row in rows]
    typer.echo("\n".join(lines) or "Every item is a product.")


def process_photo_job(job_id: Annotated[str, typer.Option("--job")], workspace_path: WorkspaceOption = None) -> None:
    """Run the background job of a photo upload."""
    from core.faces.service.photo_jobs import run_photo_job

    run_photo_job(open_workspace(workspace_path), job_id)
