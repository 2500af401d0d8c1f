"""The table `customer-properties`: one row per customer, for the profiles of an email tool."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from pydantic import Field

from core.audiences.property_columns import EXPORTED_COLUMNS
from core.audiences.property_files import AUDIENCE_SEPARATOR, PropertyFormat, build_vendor_table
from core.audiences.tables.members import evaluate_rule, prepare_rule_models
from core.audiences.tables.population import build_mask, get_contact_statuses, get_person_ids, is_consent_known
from core.audiences.tables.properties import (
    ITEM_SOURCE,
    PROPERTY_SOURCES,
    PropertySource,
    get_ranked_items,
    pivot_top_items,
)
from core.audiences.tables.property_changes import RowSelection, build_records, select_changed_rows
from core.audiences.tables.saved import list_audiences
from core.audiences.tables.sensitivity import find_sensitive_products, is_sensitive_audience, list_sensitive_personas
from core.datasets.contact_status import CONTACT_STATUS_COLUMNS
from core.datasets.eligibility import OPTED_IN
from core.datasets.member_sets import select_member_rows
from core.datasets.sales import get_date_range, get_forecast_start
from core.errors import DamagedFileError, UserError
from core.recommendation.spec import resolve_level
from core.runtime.amounts import drop_amount_columns, list_amount_columns
from core.runtime.columns import Column
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.sent_rows import read_sent_rows, save_sent_rows
from core.storage.workspace import Workspace

EMPTY_DTYPES = {"money": "float64", "share": "float64", "date": "datetime64[us]", "text": "str"}


class PropertyParameters(TableParameters):
    format: PropertyFormat = Field(default="table", description="Every customer, or the import file for one tool.")
    changed_only: bool = Field(
        default=False, description="Keep only new rows, and those that changed materially since their last export."
    )
    opted_in: bool = Field(
        default=False, description="Confirm that everyone opted in, if no file has a consent column. It is saved."
    )


def _compute_properties_table(request: TableRequest[PropertyParameters]) -> pd.DataFrame:
    workspace, parameters = request.workspace, request.parameters
    get_date_range(workspace)  # Raises if no sale has a customer.
    if parameters.opted_in and not is_consent_known(workspace):
        OPTED_IN.save(workspace, True)
    is_vendor_file = parameters.format != "table"
    if is_vendor_file and not is_consent_known(workspace):
        raise UserError(
            "Your files have no marketing consent column. Import one; or, if everyone in them agreed to marketing, "
            "confirm that once with --opted-in."
        )
    table = pd.concat([*_iterate_properties(request, is_vendor_file)], axis="columns")[list(EXPORTED_COLUMNS)]
    table["audiences"] = _list_memberships(request, is_vendor_file)
    table = table.join(get_contact_statuses(workspace))
    customer_ids = workspace.query("SELECT customer_id FROM transactions UNION SELECT customer_id FROM customers")
    table = table[build_mask(workspace, customer_ids["customer_id"]) | table["email"].notna()]
    table = select_member_rows(table, request.member_set).reset_index(drop=True)
    if is_vendor_file:
        for reason, customer_count in table["exclusion_reason"].value_counts().items():
            request.notify(f"Left out, {customer_count:,}: {reason}.")
        table = table[table["may_contact"]].drop(columns=list(CONTACT_STATUS_COLUMNS))
        if missing_count := table["email"].isna().sum():
            request.notify(f"Left out, {missing_count:,}: No email.")
        table = build_vendor_table(table, parameters.format)
    return _track_changes(request, drop_amount_columns(workspace, table, list_amount_columns(EXPORTED_COLUMNS)))


def _iterate_properties(request: TableRequest[PropertyParameters], is_vendor_file: bool) -> Iterator[pd.DataFrame]:
    """Yield the exported columns of each source. Those that the data does not support are empty."""
    workspace = request.workspace
    for source in PROPERTY_SOURCES:
        if dtypes := {
            name: EMPTY_DTYPES[EXPORTED_COLUMNS[name].format] for name in source.names if name in EXPORTED_COLUMNS
        }:
            table = pd.DataFrame(index=get_person_ids(workspace).index, columns=list(dtypes))
            with _report_unavailable(request.notify, f"Left empty: {', '.join(dtypes)}."):
                if source.requirement and request.training_progress:
                    source.requirement.prepare_model(workspace, request.training_progress, request.notify)
                table = (
                    _compute_targetable_properties(workspace, source) if is_vendor_file else source.compute(workspace)
                )
            yield table[list(dtypes)].astype(dtypes)


def _compute_targetable_properties(workspace: Workspace, source: PropertySource) -> pd.DataFrame:
    """Return the properties of `source` without sensitive items and personas."""
    if source is ITEM_SOURCE:
        items = get_ranked_items(workspace)
        sensitive_items = find_sensitive_products(workspace, resolve_level(workspace), items["item"].unique())
        return pivot_top_items(workspace, items[~items["item"].isin(sensitive_items)])
    table = source.compute(workspace)
    return table.mask(table.isin(list_sensitive_personas(workspace))) if "persona" in source.names else table


def _list_memberships(request: TableRequest[PropertyParameters], is_vendor_file: bool) -> pd.Series:
    """Return the names of each person's audiences. A vendor's file omits the sensitive ones."""
    workspace = request.workspace
    memberships = pd.Series("", get_person_ids(workspace).index, dtype="str")
    for audience in list_audiences(workspace):
        with _report_unavailable(request.notify, f"The audience {audience.name} is not listed."):
            if request.training_progress:
                prepare_rule_models(workspace, audience.rule, request.training_progress, lambda message: None)
            if is_vendor_file and is_sensitive_audience(workspace, audience.rule):
                raise UserError("It selects people by Health, Credit or Gambling.")
            mask = evaluate_rule(workspace, audience.rule, skip_sensitive_items=is_vendor_file)
            memberships = memberships.mask(mask, memberships + AUDIENCE_SEPARATOR + audience.name)
    return memberships.str.removeprefix(AUDIENCE_SEPARATOR).mask(memberships == "")


@contextmanager
def _report_unavailable(notify: Callable[[str], None], consequence: str) -> Iterator[None]:
    """Suppress a `UserError` and send it to `notify` after `consequence`, unless a stored file is damaged."""
    try:
        yield
    except DamagedFileError:
        raise
    except UserError as error:
        notify(f"{consequence} {error}")


def _track_changes(request: TableRequest[PropertyParameters], table: pd.DataFrame) -> pd.DataFrame:
    """Return `table`, or its changed rows, and record them as sent once they are written."""
    workspace, export_name = request.workspace, f"{request.parameters.format} properties"
    sent_records = read_sent_rows(workspace, export_name)
    if request.parameters.changed_only:
        selection = select_changed_rows(table, sent_records, get_forecast_start(workspace))
    else:
        selection = RowSelection(np.ones(len(table), bool), build_records(table))
    records = selection.records
    if request.member_set:  # An export for one audience keeps the records of everyone else.
        records = np.concatenate([sent_records[~np.isin(sent_records["key"], records["key"])], records])
    request.defer_until_written(lambda: save_sent_rows(workspace, export_name, records))
    return table[selection.is_selected].reset_index(drop=True)


CUSTOMER_PROPERTIES_TABLE = TableSpec(
    name="customer-properties",
    description="Each customer's segment, predictions, recommended items and audiences. The columns are those of the "
    "table format. The other formats hold only people who may be contacted, keyed by email.",
    parameters=PropertyParameters,
    compute=_compute_properties_table,
    columns={
        **EXPORTED_COLUMNS,
        "audiences": Column("Audiences", description="The names of their saved audiences, separated by semicolons."),
        **CONTACT_STATUS_COLUMNS,
    },
    has_side_effects=True,
    applies_audience=True,
)
