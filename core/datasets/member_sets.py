"""Sets of customer ids, identified by a short key that can be an argument of a cached function.

A key is a digest of the ids. The ids are held only in this process's memory, so no file outlives an erasure.
"""

import hashlib
import threading
from collections.abc import Iterable

import pandas as pd
from cachetools import LRUCache

from core.errors import UserError
from core.storage.workspace import Workspace

MAX_REGISTERED_IDS = 20_000_000

_member_ids: LRUCache[str, pd.Index] = LRUCache(MAX_REGISTERED_IDS, lambda ids: min(len(ids) + 1, MAX_REGISTERED_IDS))
_lock = threading.Lock()


def create_member_set(customer_ids: Iterable[str]) -> str:
    """Register `customer_ids` and return their key, which depends on neither order nor duplicates."""
    values = customer_ids if isinstance(customer_ids, pd.Series | pd.Index) else list(customer_ids)
    ids = pd.Index(values, dtype="str", name="customer_id").unique().sort_values()
    member_set = hashlib.sha256("\0".join(ids.to_numpy()).encode()).hexdigest()[:32]
    with _lock:
        _member_ids[member_set] = ids
    return member_set


def get_member_ids(member_set: str) -> pd.Index:
    """Return the sorted customer ids of `member_set`. Raises `UserError` if this process has not registered it."""
    with _lock:
        ids = _member_ids.get(member_set)
    if ids is None:
        raise UserError("The audience's members are no longer loaded. Reload the page.")
    return ids


def select_member_rows(frame: pd.DataFrame, member_set: str | None, column: str = "customer_id") -> pd.DataFrame:
    """Return the rows of `frame` whose `column` is in `member_set`, with their index. None selects every row."""
    return frame if member_set is None else frame[get_member_ids(member_set).get_indexer(frame[column]) >= 0]


def build_member_condition(workspace: Workspace, member_set: str | None, column: str = "customer_id") -> str:
    """Return a SQL condition, valid in queries of `workspace`, that `column` is in `member_set`.

    With a `member_set`, guest rows never match. With None, the condition is `true`.
    """
    if member_set is None:
        return "true"
    members, table_name = get_member_ids(member_set).to_frame(index=False), f"member_set_{member_set}"
    with _lock:  # Concurrent statements that create one table conflict.
        workspace.query(
            f"CREATE TABLE IF NOT EXISTS {table_name} AS SELECT customer_id::VARCHAR AS member_id FROM members",
            members=members,
        )
    return f"{column} IN (SELECT member_id FROM {table_name})"
