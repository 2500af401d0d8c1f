"""Pairs files of orders with files of their lines when they arrive in different refreshes."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypedDict

from core import sql
from core.ingest.header_aliases import compute_header_signature
from core.ingest.readers.table import Table
from core.ingest.service.join_tables import load_join_input
from core.ingest.service.order_matching import KeyedTable, assign_order_roles
from core.refresh.service.source_files import SourceFile
from core.storage.settings import Setting
from core.storage.workspace import Workspace

type Role = Literal["orders", "lines"]
type TablesByFile = dict[SourceFile, list[Table]]


class UnmatchedFile(TypedDict):
    role: Role
    is_joined: bool
    """Whether some of its order numbers were matched."""


UNMATCHED_FILES = Setting[dict[str, UnmatchedFile]]("unmatched order files", {})
"""By digest, the files that have orders without lines, or lines without orders. A later file may complete them."""
JOINED_LAYOUTS = Setting[list[str]]("joined order layouts", [])
"""The header signatures of order tables that have line tables. Importing one alone would replace lines with totals."""
WAITING_REASONS: dict[Role, str] = {
    "orders": "No file has the lines of these orders yet. To use the totals alone, import it on the Data page.",
    "lines": "No file has the orders of these lines yet. It is imported when one arrives.",
}


@dataclass(frozen=True)
class Pairing:
    tables_by_file: TablesByFile
    """The files to import: the earlier files that complete a new one, and the new files that are not deferred."""
    waiting_reasons: dict[SourceFile, str]


@dataclass(frozen=True)
class _JoinInput:
    file: SourceFile
    role: Role
    keyed_table: KeyedTable
    keys: frozenset[str]

    @property
    def layout(self) -> str:
        return compute_header_signature("transactions", self.keyed_table.table.headers)


def pair_order_files(
    workspace: Workspace,
    new_files: TablesByFile,
    open_earlier_files: Callable[[Collection[str]], TablesByFile],
    temp_directory: Path,
) -> Pairing:
    """Return the files to import with `new_files` and those to defer, and update `UNMATCHED_FILES`.

    `open_earlier_files` returns the files of the source that have one of the given digests.
    """
    if not (new_roles := {role for _, role, _ in _list_roles(new_files)}):
        return Pairing(new_files, {})
    unmatched_files = UNMATCHED_FILES.get(workspace)
    digests = {digest for digest, entry in unmatched_files.items() if new_roles - {entry["role"]}}
    digests -= {file.digest for file in new_files}
    earlier_files = open_earlier_files(digests) if digests else {}
    inputs = _load_inputs(earlier_files | new_files, temp_directory)
    new_inputs = [entry for entry in inputs if entry.file in new_files]
    inputs = new_inputs + [
        entry
        for entry in inputs
        if entry.file in earlier_files
        and _completes_new_input(entry, new_inputs, is_joined=unmatched_files[entry.file.digest]["is_joined"])
    ]
    matched_keys = _collect_keys(inputs, "orders") & _collect_keys(inputs, "lines")
    joined_inputs = [entry for entry in inputs if entry.keys & matched_keys]
    layouts = {*JOINED_LAYOUTS.get(workspace), *(entry.layout for entry in joined_inputs if entry.role == "orders")}
    waiting_reasons = {
        entry.file: WAITING_REASONS[entry.role]
        for entry in new_inputs
        if len(new_files[entry.file]) == 1
        and not entry.keys & matched_keys
        and (entry.role == "lines" or entry.layout in layouts)
    }
    for entry in inputs:
        if not entry.keys or entry.keys - matched_keys or entry.file in earlier_files:
            unmatched_files[entry.file.digest] = {"role": entry.role, "is_joined": bool(entry.keys & matched_keys)}
        else:
            unmatched_files.pop(entry.file.digest, None)
    UNMATCHED_FILES.save(workspace, unmatched_files)
    JOINED_LAYOUTS.save(workspace, sorted(layouts))
    # A joined table is as new as its newest input, so it is not skipped as a repeat of the earlier join.
    modified_time = max(entry.file.modified_time for entry in new_inputs)
    files: TablesByFile = {}
    for entry in inputs[len(new_inputs) :]:  # Other tables of an earlier file could overwrite newer rows.
        files.setdefault(replace(entry.file, modified_time=modified_time), []).append(entry.keyed_table.table)
    return Pairing(
        files | {file: tables for file, tables in new_files.items() if file not in waiting_reasons}, waiting_reasons
    )


def _list_roles(tables_by_file: TablesByFile) -> list[tuple[SourceFile, Role, KeyedTable]]:
    """Return each table of orders, and each table of lines that cannot be imported without its orders."""
    files = [file for file, tables in tables_by_file.items() for _ in tables]
    roles = assign_order_roles([table for tables in tables_by_file.values() for table in tables], {})
    lines = [keyed for keyed in roles.lines if keyed.has_explicit_key and not keyed.is_self_contained]
    tables_by_role: dict[Role, list[KeyedTable]] = {"orders": roles.orders, "lines": lines}
    return [(files[keyed.index], role, keyed) for role, tables in tables_by_role.items() for keyed in tables]


def _load_inputs(tables_by_file: TablesByFile, temp_directory: Path) -> list[_JoinInput]:
    """Return `_list_roles` with each table's order numbers. They are read only if both roles are present."""
    roles = _list_roles(tables_by_file)
    if len({role for _, role, _ in roles}) < 2:
        return [_JoinInput(file, role, keyed, frozenset()) for file, role, keyed in roles]
    inputs = []
    with sql.connect_duckdb(temp_directory) as connection:
        for file, role, keyed in roles:
            load_join_input(connection, "input", keyed.table, (keyed.key_header, "order_id"), temp_directory)
            rows = connection.execute("SELECT DISTINCT join_key FROM input WHERE join_key IS NOT NULL").fetchall()
            connection.execute("DROP TABLE input")
            inputs.append(_JoinInput(file, role, keyed, frozenset(key for (key,) in rows)))
    return inputs


def _collect_keys(inputs: list[_JoinInput], role: Role) -> set[str]:
    return {key for entry in inputs if entry.role == role for key in entry.keys}


def _completes_new_input(earlier_input: _JoinInput, new_inputs: list[_JoinInput], *, is_joined: bool) -> bool:
    """Return whether `earlier_input` has an order number that no new file of its role has, and one of the other does.

    A till can reuse order numbers, so a file that `is_joined` does not pair with one whose name has other digits.
    """
    keys = earlier_input.keys - _collect_keys(new_inputs, earlier_input.role)
    digits = re.findall(r"\d+", earlier_input.file.name)
    return any(
        entry.role != earlier_input.role
        and all(
            keyed.has_explicit_key or keyed.has_order_name for keyed in (entry.keyed_table, earlier_input.keyed_table)
        )
        and not keys.isdisjoint(entry.keys)
        and not (is_joined and digits and re.findall(r"\d+", entry.file.name) not in ([], digits))
        for entry in new_inputs
    )
