"""Saved audiences, their current members, and customer properties."""

import pandas as pd
from pydantic import Field

from core.audiences.tables.activity import get_field_values, list_filter_fields
from core.audiences.tables.customer_properties import CUSTOMER_PROPERTIES_TABLE
from core.audiences.tables.members import get_audience_members, get_targetable_members, resolve_audience
from core.audiences.tables.saved import Audience, find_audience_rule, list_audiences, serialize_audience
from core.audiences.tables.sensitivity import is_sensitive_audience
from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, add_contact_status
from core.datasets.eligibility import get_people
from core.runtime.columns import CUSTOMER_ID
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.workspace import Workspace

__all__ = [
    "TABLES",
    "Audience",
    "find_audience_rule",
    "get_audience_members",
    "get_targetable_members",
    "is_sensitive_audience",
    "list_audiences",
    "resolve_audience",
    "serialize_audience",
]


class AudienceParameters(TableParameters):
    name: str = Field(description="The name of a saved audience.")


def _compute_audience_table(request: TableRequest[AudienceParameters]) -> pd.DataFrame:
    members = resolve_audience(request.workspace, request.parameters.name, request.training_progress, request.notify)
    return add_contact_status(request.workspace, members.to_frame())


def _precompute_builder_inputs(workspace: Workspace) -> None:
    get_people(workspace)
    for field in {"item", "category"}.intersection(list_filter_fields(workspace, "purchases")):
        get_field_values(workspace, "purchases", field)


AUDIENCE_TABLE = TableSpec(
    name="audience",
    description="The current members of a saved audience, and whether each may be contacted.",
    parameters=AudienceParameters,
    compute=_compute_audience_table,
    columns={"customer_id": CUSTOMER_ID, **CONTACT_STATUS_COLUMNS},
    precompute=_precompute_builder_inputs,
)
TABLES = (AUDIENCE_TABLE, CUSTOMER_PROPERTIES_TABLE)
