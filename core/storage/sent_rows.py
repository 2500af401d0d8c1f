"""The last values that each changed-only export sent, as fixed-size records keyed by a digest of an id or email."""

import base64
import json
import sqlite3
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt
import pandas as pd

from core.storage.workspace import Workspace, check_no_erasure_since_snapshot

SETTING_PREFIX = "sent rows of "
RECORD_TYPE = np.dtype(
    [
        ("key", "<u8"),
        ("text_digest", "<u8"),
        ("item_digests", "<u4", (3,)),
        ("value_12_months", "<f4"),
        ("churn_risk", "<f4"),
        ("next_purchase", "<f4"),
        ("is_in_last_file", "?"),
    ]
)
"""The stored layout. `next_purchase` is in days since the epoch, and a missing item has the digest 0."""

type Records = npt.NDArray[np.void]


def compute_keys(identifiers: Iterable[str]) -> npt.NDArray[np.uint64]:
    """Return the record key of each of `identifiers`, which are customer ids or emails."""
    return np.asarray(pd.util.hash_array(np.array(list(identifiers), dtype=object)), np.uint64)


def read_sent_rows(workspace: Workspace, export_name: str) -> Records:
    """Return the records of the export `export_name`, which are empty before its first write."""
    return _decode_records(workspace.read_setting(SETTING_PREFIX + export_name, ""))


def save_sent_rows(workspace: Workspace, export_name: str, records: Records) -> None:
    """Replace the records of `export_name`. Raises `UserError` if someone was erased after `workspace` was opened."""
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        check_no_erasure_since_snapshot(workspace, connection)
        _write_records(connection, SETTING_PREFIX + export_name, records)


def delete_sent_rows(workspace: Workspace, export_name: str) -> None:
    """Delete the records of `export_name`, so that its next file has every row."""
    with workspace.transaction() as connection:
        connection.execute("DELETE FROM settings WHERE name = ?", [SETTING_PREFIX + export_name])


def erase_sent_rows(connection: sqlite3.Connection, identifiers: Iterable[str]) -> None:
    """Delete the records of `identifiers` from every export, in the transaction of `connection`."""
    keys = compute_keys(spelling for text in identifiers for spelling in (text, text.strip().lower()))
    rows = connection.execute("SELECT name, value FROM settings WHERE instr(name, ?) = 1", [SETTING_PREFIX]).fetchall()
    for row in rows:
        records = _decode_records(json.loads(row["value"]))
        _write_records(connection, row["name"], records[~np.isin(records["key"], keys)])


def _decode_records(text: str) -> Records:
    return np.frombuffer(base64.b64decode(text), RECORD_TYPE)


def _write_records(connection: sqlite3.Connection, setting_name: str, records: Records) -> None:
    value = json.dumps(base64.b64encode(records.tobytes()).decode())
    connection.execute("REPLACE INTO settings VALUES (?, ?)", [setting_name, value])
