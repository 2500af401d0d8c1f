"""Fingerprints of undone imports, which stop a refresh from importing the same table again."""

import time

from core.import_report import ImportReport
from core.storage.settings import Setting
from core.storage.workspace import Workspace

UNDONE_IMPORTS = Setting[dict[str, float]]("undone imports", {})
"""The time of each undo in seconds since the epoch, by `build_fingerprint`."""


def build_fingerprint(report: ImportReport) -> str:
    """Return a key for the headers, first rows and row count of the table that `report` describes."""
    return f"{report.header_signature} {report.sample_hash} {report.row_count}"


def record_undo(workspace: Workspace, report: ImportReport) -> None:
    """Add `report` to `UNDONE_IMPORTS`. The caller holds the write lock of `workspace`."""
    UNDONE_IMPORTS.save(workspace, UNDONE_IMPORTS.get(workspace) | {build_fingerprint(report): time.time()})
