"""The rows of an exported file."""

from typing import Any

import pandas as pd

from core.datasets.contact_status import mark_mailing_list
from core.datasets.member_sets import select_member_rows
from core.runtime.table_spec import TableParameters, TableSpec
from core.storage.workspace import Workspace


def compute_export_table[P: TableParameters](
    workspace: Workspace, spec: TableSpec[P], parameters: P, member_set: str | None, **options: Any
) -> pd.DataFrame:
    """Return the table `spec` narrowed to `member_set`, with the contact status if its ids are addresses.

    `options` are `TableRequest` fields.
    """
    table = spec.compute_table(workspace, parameters, member_set=member_set, **options)
    if spec.customer_column and not spec.applies_audience and spec.customer_column in table:
        table = select_member_rows(table, member_set, spec.customer_column)
    return mark_mailing_list(workspace, table)
