"""The Data page: uploads, import reports, undo, and workspace settings."""

import io
from contextlib import suppress
from datetime import date
from functools import partial

import streamlit as st

from core.analytics.report import describe_imported_sales
from core.analytics.tables.overview import get_sales_summary
from core.config import get_public_demo_directory
from core.errors import DamagedFileError, InsufficientDataError, UserError
from core.formatting import format_count, format_date
from core.ingest.assumptions import describe_assumptions
from core.ingest.options import AmbiguousInputError
from core.ingest.service.importing import import_tables
from core.ingest.service.previews import MAX_DISPLAYED_ROWS_PER_REASON, read_rejected_rows
from core.schema import TABLE_KINDS
from core.storage.backup import create_backup
from core.storage.directory import create_workspace, get_empty_workspace
from core.storage.imports import ImportRecord, list_imports, undo_import
from core.storage.settings import DEMO_ORIGIN
from core.storage.uploads import list_pending_uploads
from core.storage.workspace import Workspace
from pages.components.demos import render_demo_buttons
from pages.components.empty_state import TABLE_DESCRIPTIONS, render_template_button
from pages.components.import_review import (
    is_currency_unanswered,
    render_currency_question,
    render_currency_selector,
    render_rejected_rows,
)
from pages.components.navigation import get_page
from pages.components.recovery import render_restore_menu
from pages.components.tables import render_download
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header
from pages.components.uploads import receive_uploads, render_upload_cards, store_question
from pages.components.workspace import switch_workspace
from pages.tabs.non_products import render_non_product_review
from pages.tabs.refresh import render_refresh

NEXT_PAGE_LINKS = {
    "transactions": ("home", "See who your customers are"),
    "events": ("intent", "See who is about to buy"),
    "experiments": ("results", "See how the test came out"),
}
"""For a table kind, the name and label of the page that is linked after an import."""
IMPORTED_COUNT_KEY = "imported table count"
"""The session state key that passes the number of imported tables to the next rerun."""


def render_page(workspace: Workspace) -> None:
    """Render the Data page for `workspace`."""
    header = TabHeader(st.container(), partial(_render_header, workspace))
    tabs = {"Files": partial(_render_files_tab, workspace), "Refresh": partial(render_refresh, workspace)}
    render_tabs("data", tabs, header)


def _render_files_tab(workspace: Workspace) -> None:
    records = list_imports(workspace)
    if receive_uploads(workspace):
        st.rerun()
    _render_pending_uploads(workspace, records)
    if imported_count := st.session_state.pop(IMPORTED_COUNT_KEY, 0):
        _render_import_success(workspace, imported_count)
    if asks_currency := is_currency_unanswered(workspace):
        render_currency_question(workspace)
    if records:
        st.subheader("Imports", anchor=False)
    damaged_files = workspace.find_damaged_files()
    for index, record in enumerate(reversed(records)):
        _render_import(
            workspace, record, is_expanded=index < max(imported_count, 1), is_damaged=record.file in damaged_files
        )
    if not damaged_files:
        render_non_product_review(workspace)
    st.subheader("Workspace", anchor=False)
    _render_new_workspace_form()
    if not (workspace.imported_currency or asks_currency):
        render_currency_selector(workspace)
    if not get_public_demo_directory():
        _render_backup_controls(workspace, is_damaged=bool(damaged_files))
    with st.expander("What can I add?"):
        _render_table_kinds()
    with st.expander("Demos"):
        render_demo_buttons()


def _render_header(workspace: Workspace) -> None:
    headline = "Add the exports that you already have"
    with suppress(InsufficientDataError, DamagedFileError):
        headline = describe_imported_sales(get_sales_summary(workspace))
    render_page_header("Data", headline, "Add next week's export whenever you like: only what is new is added.")


def _render_pending_uploads(workspace: Workspace, records: list[ImportRecord]) -> None:
    """Render a card for each pending upload, and the button that imports them all."""
    uploads = list_pending_uploads(workspace)
    if not uploads:
        return
    is_demo = bool(DEMO_ORIGIN.get(workspace))
    previous_reports = [] if is_demo else [record.report for record in records]
    card_requests = render_upload_cards(uploads, previous_reports)
    requests = [request for upload_requests in card_requests for request in upload_requests or []]
    if is_demo:
        st.info("This is a demo, so your files will go into a new workspace.", icon=":material/science:")
    if not st.button("Import", type="primary", icon=":material/check:", disabled=None in card_requests or not requests):
        return
    target_workspace = get_empty_workspace() if is_demo else workspace
    try:
        with st.spinner("Importing…"):
            reports = import_tables(target_workspace, requests)
            for upload in uploads:
                upload.discard()
            st.session_state.pop("questions", None)
            if is_demo:
                switch_workspace(target_workspace.path)
            st.session_state[IMPORTED_COUNT_KEY] = len(reports)
    except AmbiguousInputError as error:
        store_question(error)
    except UserError as error:
        st.error(f"{escape_markdown(error)} Nothing was imported.", icon=":material/error:")
        return
    st.rerun()


def _render_import_success(workspace: Workspace, imported_count: int) -> None:
    st.success(
        f"Imported {format_count(imported_count, 'table')}. Check the totals below against your own.",
        icon=":material/check_circle:",
    )
    for kind, (page_name, label) in NEXT_PAGE_LINKS.items():
        if workspace.has_table(kind):
            st.page_link(get_page(page_name), label=label, icon=":material/arrow_forward:")


def _render_import(workspace: Workspace, record: ImportRecord, *, is_expanded: bool, is_damaged: bool) -> None:
    report, import_date = record.report, format_date(record.imported_at.astimezone())
    title = f"{report.name} · {format_count(report.accepted_count, 'row')} of {report.kind} · {import_date}"
    if is_damaged:
        title = f"Import {record.id} is damaged: {title}"
    with st.expander(escape_markdown(title), expanded=is_expanded or is_damaged):
        lines = [*report.format_lines(workspace.currency), *describe_assumptions(report)]
        st.markdown("\n".join(f"- {escape_markdown(line)}" for line in lines))
        has_rejected_rows = report.rejected_count and not is_damaged
        if has_rejected_rows and st.toggle("Show the rows set aside", key=f"rejected rows {record.id}"):
            render_rejected_rows(read_rejected_rows(record, MAX_DISPLAYED_ROWS_PER_REASON), report.rejected_count)
        with st.container(horizontal=True):
            if has_rejected_rows:
                render_download(partial(read_rejected_rows, record), f"set aside {record.id}", "Rows set aside")
            with st.popover("Undo", icon=":material/undo:", key=f"undo menu {record.id}"):
                st.markdown("Its rows are taken out, and any that it replaced come back.")
                if st.button("Undo this import", type="primary", key=f"undo {record.id}"):
                    undo_import(workspace, record.id)
                    st.rerun()


def _render_new_workspace_form() -> None:
    with (
        st.form("new workspace", border=False, clear_on_submit=True),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input("Keep another shop or client apart", placeholder="Name of the new workspace", width=360)
        is_submitted = st.form_submit_button("Create workspace", icon=":material/add:")
    if is_submitted:
        switch_workspace(create_workspace(name).path)
        st.rerun()


def _render_backup_controls(workspace: Workspace, *, is_damaged: bool) -> None:
    with st.container(horizontal=True):
        st.download_button(
            "Back up to a file",
            partial(_create_backup_bytes, workspace),
            f"tillsight-backup-{date.today()}.zip",
            icon=":material/save:",
            on_click="ignore",
            disabled=is_damaged,
        )
        render_restore_menu(str(workspace.path))
    st.caption(escape_markdown(f"This workspace is kept in {workspace.path}"))


def _create_backup_bytes(workspace: Workspace) -> bytes:
    buffer = io.BytesIO()
    create_backup(workspace.path, buffer)
    return buffer.getvalue()


def _render_table_kinds() -> None:
    for kind in TABLE_KINDS:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{kind.capitalize()}**: {TABLE_DESCRIPTIONS[kind]}.", width="stretch")
            render_template_button(kind)
    st.page_link(get_page("photos"), label="Photos have a page of their own", icon=":material/add_a_photo:")
