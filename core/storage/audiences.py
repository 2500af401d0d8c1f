"""Storage of audience rules and fixed customer lists."""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from core.storage.workspace import Workspace, check_no_erasure_since_snapshot


def read_audience_rules(workspace: Workspace) -> dict[str, str]:
    """Return each audience's rule as JSON by name, oldest first."""
    with workspace.transaction("audiences") as connection:
        return _select_rules(connection)


@contextmanager
def edit_audience_rules(workspace: Workspace) -> Iterator[dict[str, str]]:
    """Yield `read_audience_rules` under the write lock, and store the dictionary as the block leaves it.

    A customer list is deleted once the last rule that references it is changed or deleted.
    """
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        rules = _select_rules(connection)
        # A list that no rule references yet belongs to an audience that is about to be saved.
        stored_keys = [row[0] for row in connection.execute("SELECT DISTINCT list FROM listed")]
        list_keys = [key for key in stored_keys if any(key in rule_json for rule_json in rules.values())]
        yield rules
        connection.execute("DELETE FROM audiences")
        connection.executemany("INSERT INTO audiences VALUES (?, ?)", rules.items())
        unused_keys = [[key] for key in list_keys if not any(key in rule_json for rule_json in rules.values())]
        connection.executemany("DELETE FROM listed WHERE list = ?", unused_keys)


def write_customer_list(workspace: Workspace, customer_ids: Iterable[str]) -> str:
    """Store `customer_ids` as a new list, and return its key."""
    key = uuid.uuid4().hex
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        check_no_erasure_since_snapshot(workspace, connection)
        connection.executemany("INSERT INTO listed VALUES (?, ?)", [(key, customer_id) for customer_id in customer_ids])
    return key


def read_customer_list(workspace: Workspace, key: str) -> list[str]:
    """Return the customer ids of the list `key`."""
    with workspace.transaction("audiences") as connection:
        return [row[0] for row in connection.execute("SELECT customer_id FROM listed WHERE list = ?", [key])]


def _select_rules(connection: sqlite3.Connection) -> dict[str, str]:
    return {row["name"]: row["rule"] for row in connection.execute("SELECT * FROM audiences ORDER BY rowid")}
