"""Rewrites the file of a destination atomically."""

import filecmp

import pandas as pd

from core.atomic_write import write_atomically
from core.audiences.tables import resolve_audience
from core.audiences.tables.property_changes import select_changed_rows
from core.datasets.exports import compute_export_table
from core.datasets.member_sets import create_member_set
from core.datasets.sales import get_forecast_start
from core.errors import UserError
from core.formatting import format_count
from core.ml.training import ProgressCallback
from core.refresh.config import Destination
from core.refresh.service.access import resolve_allowed_path
from core.refresh.service.configuration import CHANGED_ONLY_PARAMETER
from core.refresh.service.source_files import compute_file_digest, mark_processed
from core.registry import find_table_spec
from core.runtime.file_writers import WRITERS
from core.storage.models import list_saved_models
from core.storage.sent_rows import read_sent_rows, save_sent_rows
from core.storage.workspace import Workspace, check_no_erasure_since_snapshot


def write_destination(workspace: Workspace, destination: Destination, progress: ProgressCallback) -> str:
    """Write the table of `destination`, training its models if necessary, and return a description of the file.

    A changed-only file also keeps the rows of the file that it replaces, which may not have been uploaded yet.
    Its state is independent of `tillsight export --changed-only`, and is saved only after the write.
    """
    path = resolve_allowed_path(destination.path)
    if not path.parent.is_dir():
        raise UserError("Its directory does not exist. If it is on a network drive, connect that drive.")
    messages: list[str] = []
    table, selection = _compute_table(workspace, destination, progress, messages), None
    if destination.parameters.get(CHANGED_ONLY_PARAMETER):
        sent_records = read_sent_rows(workspace, str(destination.path))
        selection = select_changed_rows(
            table, sent_records, get_forecast_start(workspace), keeps_last_file=path.exists()
        )
        table = table[selection.is_selected].reset_index(drop=True)
        if len(table):
            messages.insert(0, "Move or delete the file once you have uploaded it. Until then, changes accumulate.")
    with write_atomically(path) as temp_path:
        WRITERS[path.suffix.lower()](table, temp_path)
        is_unchanged = path.is_file() and filecmp.cmp(temp_path, path, shallow=False)
        # The user may rename the file inside a source, which must not import it.
        mark_processed(workspace, compute_file_digest(temp_path))
        with workspace.transaction() as connection:
            check_no_erasure_since_snapshot(workspace, connection)
    if selection is not None:
        save_sent_rows(workspace, str(destination.path), selection.records)
    row_text = format_count(len(table), "row")
    # `TableRequest.get_model` notifies every grade, which the Models page already shows.
    evaluations = [evaluation for model in list_saved_models(workspace) for evaluation in model.metadata.evaluations]
    grade_prefixes = tuple(f"{evaluation.title}: {evaluation.grade}." for evaluation in evaluations)
    messages = [message for message in messages if not message.startswith(grade_prefixes)]
    return f"{row_text}, unchanged." if is_unchanged else " ".join([f"{row_text}.", *dict.fromkeys(messages)])


def _compute_table(
    workspace: Workspace, destination: Destination, progress: ProgressCallback, messages: list[str]
) -> pd.DataFrame:
    """Return every row of the table of `destination`, and append its notifications to `messages`."""
    spec, member_set = find_table_spec(destination.table), None
    values = {name: value for name, value in destination.parameters.items() if name != CHANGED_ONLY_PARAMETER}
    if destination.audience is not None:
        member_set = create_member_set(resolve_audience(workspace, destination.audience, progress, messages.append))
    return compute_export_table(
        workspace,
        spec,
        spec.parameters(**values),
        member_set,
        training_progress=progress,
        notify=messages.append,
        defer_until_written=lambda action: None,
    )
