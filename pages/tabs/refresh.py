"""The Data page's Refresh tab: the last result, the sources and the destinations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from core.audiences.tables import list_audiences
from core.errors import UserError
from core.formatting import format_date
from core.refresh.config import Destination, Source
from core.refresh.result import RefreshResult
from core.refresh.service.access import get_refresh_root
from core.refresh.service.configuration import add_destination, add_source, load_config, remove_path
from core.refresh.service.runner import find_refresh_job, load_last_result, start_refresh_job
from core.refresh.tables import SHOP_METRICS
from core.registry import find_table_spec
from core.schema import TABLE_KINDS
from core.storage.workspace import Workspace
from pages.components.text import escape_markdown, render_section_header
from pages.components.training import render_job_outcome, render_job_progress

EXPORT_PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "Customer properties": ("customer-properties", {}),
    "Customer properties for Klaviyo": ("customer-properties", {"format": "klaviyo"}),
    "Customer properties for Mailchimp": ("customer-properties", {"format": "mailchimp"}),
    "Members of an audience": ("audience", {}),
    "RFM segments": ("rfm", {}),
    "Customer value": ("value", {}),
    "Win back": ("win-back", {}),
    "Next purchases": ("purchases", {}),
    "Refills": ("refills", {}),
    "Abandoned carts": ("abandoned-carts", {}),
    "Products": ("products", {}),
    "Revenue forecast": ("forecast", {}),
}
"""The table name and parameters of each export that the form offers."""
OUTCOME_COLORS = {"failed": "red", "waiting": "orange", "skipped": "gray"}


def render_refresh(workspace: Workspace) -> None:
    """Render the refresh button, the last result, and the forms for the sources and destinations of `workspace`."""
    try:
        root = get_refresh_root()
    except UserError as error:
        st.info(escape_markdown(error), icon=":material/lock:")
        return
    # The job is read first, so that the result of a job that ends between the two reads is not missed.
    job, result, config = find_refresh_job(workspace), load_last_result(workspace), load_config(workspace)
    if result:
        local_time = result.started_at.astimezone()
        render_section_header(result.format_summary(), f"Last refresh: {format_date(local_time)}, {local_time:%H:%M}.")
    else:
        render_section_header(
            "Import new files and update your exports in one step",
            "Save the directory that your shop's exports arrive in, and the files that you want kept up to date.",
        )
    if job and job.status == "running":
        render_job_progress(workspace, "Refreshing", job)
    else:
        if job and not (result and result.started_at.timestamp() > job.start_time):
            render_job_outcome(workspace, job)
        if st.button("Refresh now", type="primary", icon=":material/sync:", disabled=config.is_empty):
            start_refresh_job(workspace)
            st.rerun()
    if result:
        _render_result(result, workspace.currency)
    location = f"A path inside {root}." if root else "A full path on the computer that runs Tillsight."
    source_column, destination_column = st.columns(2, gap="large")
    with source_column:
        st.markdown("**Sources**", help="Directories whose new and changed files are imported.")
        _render_entries(workspace, config.sources)
        _render_source_form(workspace, escape_markdown(location))
    with destination_column:
        st.markdown("**Destinations**", help="Files that every refresh rewrites.")
        _render_entries(workspace, config.destinations)
        _render_destination_form(workspace, escape_markdown(location))
    with st.expander("Refresh on a schedule"):
        st.markdown("Have cron or Windows Task Scheduler run this command. The dashboard need not be open.")
        st.code(f'tillsight refresh --workspace "{workspace.path}"', language=None, wrap_lines=True)


def _render_result(result: RefreshResult, currency: str | None) -> None:
    other_changes = []
    with st.container(horizontal=True):
        for change in result.changes:
            total, difference = change.format_values(currency)
            if change.name in SHOP_METRICS:
                st.metric(change.name, escape_markdown(total), difference, border=True)
            else:
                other_changes.append(f"{change.name}: {total} ({difference})")
    if other_changes:
        st.caption(escape_markdown(" · ".join(other_changes)))
    for step in sorted(result.steps, key=lambda step: step.outcome != "failed"):
        badge = f":{OUTCOME_COLORS.get(step.outcome, 'green')}-badge[{step.outcome.capitalize()}]"
        st.markdown(f"{badge} **{escape_markdown(step.subject)}** · {escape_markdown(step.detail)}")


def _render_entries(workspace: Workspace, entries: Sequence[Source | Destination]) -> None:
    for entry in entries:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            contents = escape_markdown(entry.describe_contents())
            st.markdown(f"{escape_markdown(entry.path)}  \n:gray[{contents}]", width="stretch")
            if st.button("Remove", key=f"remove {entry.path}", help="Its files and imports are kept."):
                remove_path(workspace, entry.path)
                st.rerun()


def _render_source_form(workspace: Workspace, path_help: str) -> None:
    with st.form("refresh source"):
        path_text = st.text_input("Directory", help=path_help)
        kind = st.selectbox(
            "It holds", [None, *TABLE_KINDS], format_func=lambda kind: (kind or "any kind of file").capitalize()
        )
        if st.form_submit_button("Add source", icon=":material/create_new_folder:"):
            try:
                add_source(workspace, _parse_path(path_text), kind)
                st.rerun()
            except (UserError, OSError) as error:
                st.error(escape_markdown(error), icon=":material/error:")


def _render_destination_form(workspace: Workspace, path_help: str) -> None:
    with st.form("refresh destination"):
        path_text = st.text_input("Output file", help=f"{path_help} It ends in .csv, .xlsx or .parquet.")
        preset_name = st.selectbox("Export", EXPORT_PRESETS)
        audience_names = [audience.name for audience in list_audiences(workspace)]
        audience = (
            st.selectbox("For audience", audience_names, None, placeholder="Everyone") if audience_names else None
        )
        changed_only = st.checkbox(
            "Only customers whose properties changed",
            help="For customer properties. Changes accumulate in the file until you move or delete it.",
        )
        if st.form_submit_button("Add destination", icon=":material/output:"):
            try:
                _save_destination(workspace, _parse_path(path_text), preset_name, audience, changed_only)
                st.rerun()
            except (UserError, OSError) as error:
                st.error(escape_markdown(error), icon=":material/error:")


def _save_destination(
    workspace: Workspace, path: Path, preset_name: str, audience: str | None, changed_only: bool
) -> None:
    table_name, values = EXPORT_PRESETS[preset_name]
    spec = find_table_spec(table_name)
    if changed_only:
        if "changed_only" not in spec.parameters.model_fields:
            raise UserError("Only customer properties can be limited to changed rows. Clear that checkbox.")
        values = values | {"changed_only": True}
    if table_name == "audience":
        if audience is None:
            raise UserError("Choose an audience. You can save one on the Audiences page.")
        values = {"name": audience}
    elif audience and not spec.has_audience_option:
        raise UserError(f"{preset_name} cannot be narrowed to an audience. Clear the audience.")
    add_destination(workspace, spec, spec.parameters(**values), path, audience if spec.has_audience_option else None)


def _parse_path(text: str) -> Path:
    """Return `text` as a path, without the quotes that Windows adds to a copied path."""
    if not (text := text.strip().strip('"')):
        raise UserError("Enter a path.")
    if not (get_refresh_root() or Path(text).is_absolute() or text.startswith("~")):
        raise UserError(f"Enter a full path, such as {Path.home() / text}.")
    return Path(text)
