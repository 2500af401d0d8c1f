"""The Photos page: importing photos with consent, and reviewing the stored ones."""

from datetime import date, datetime, timedelta
from functools import partial
from typing import IO, Any

import pandas as pd
import streamlit as st

from core.config import get_public_demo_directory
from core.faces.model_files import get_dlib_model_path
from core.faces.service.photo_import import PhotoImportRequest
from core.faces.service.photo_jobs import start_photo_job
from core.faces.tables.photos import PhotoCollection, get_photo_collection
from core.faces.tables.satisfaction import SATISFACTION_TABLE
from core.formatting import format_count, format_date
from core.ingest.options import AmbiguousInputError, ImportOptions
from core.runtime.columns import Column
from core.storage.directory import get_empty_workspace
from core.storage.photos import (
    DEFAULT_CONSENT_PURPOSE,
    PhotoConsent,
    PhotoLinks,
    delete_photo_batch,
    list_photo_batches,
    list_single_use_consents,
)
from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace
from pages.components.demos import render_demo_buttons
from pages.components.empty_state import render_template_button
from pages.components.masking import is_masking_enabled
from pages.components.navigation import get_page
from pages.components.photos import CONSENT_LABEL, UPLOAD_HIDDEN_MESSAGE, render_photo_jobs
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.uploads import render_question
from pages.components.workspace import switch_workspace

type UploadedFiles = list[tuple[str, IO[bytes]]]

UPLOAD_INDEX_KEY = "photo upload index"
"""The session state key of a counter in the upload widgets' keys. Incrementing it clears them."""
DEFAULT_RETENTION, MAX_RETENTION = timedelta(365), timedelta(3650)
LINKING_HELP = (
    "A file's name is taken as its customer: `C001.jpg`. To say more, add a table with `photo` and any of "
    "`customer_id`, `item`, `store`, `date` and `label`. Folders called positive, neutral or negative give labels too."
)
SINGLE_USE_CONSENT_COLUMNS = {"confirmed": Column("Confirmed"), "purpose": Column("Purpose")}


def render_page(workspace: Workspace) -> None:
    """Render the Photos page for `workspace`."""
    collection = get_photo_collection(workspace) if workspace.has_table("photos") else None
    render_summary = partial(
        render_page_header,
        "Photos",
        f"You have {format_count(len(collection.table), 'photo')}, {len(collection.faces):,} with a face to read"
        if collection
        else "Add photos of customers who agreed to it",
        "Tillsight measures expression and shape. It never identifies anyone, and photos stay on this computer.",
    )
    header = TabHeader(st.container(), render_summary)
    if not render_photo_jobs(workspace) and collection:
        st.page_link(get_page("satisfaction"), label="See how satisfied they look", icon=":material/arrow_forward:")
    tabs = {"Add": partial(_render_upload_tab, workspace)}
    if collection:
        tabs["No score"] = partial(_render_errors_tab, collection)
        tabs["Consent"] = partial(_render_consent_tab, workspace)
    render_tabs("photos", tabs, header)


def _render_upload_tab(workspace: Workspace) -> None:
    if get_public_demo_directory():
        render_section_header("A public demo takes no photos", "The mall demo has drawn faces to look at.")
        return
    if is_masking_enabled():
        st.caption(UPLOAD_HIDDEN_MESSAGE)
        return
    consent = _render_consent_inputs()
    if consent is None:
        st.caption("Confirm that to add photos. Only an aligned crop and its measures are kept, never the original.")
        if not workspace.has_table("photos"):
            with st.expander("Demos"):
                render_demo_buttons()
        return
    upload_index = st.session_state.setdefault(UPLOAD_INDEX_KEY, 0)
    if st.segmented_control("From", ["Files", "Camera"], default="Files", required=True) == "Camera":
        files, links = _render_camera_inputs(upload_index)
    else:
        files, links = _render_file_uploader(upload_index), {}
    can_use_dlib = get_dlib_model_path().exists() and not workspace.has_table("photos")
    landmark_source = "dlib" if can_use_dlib and st.toggle("Use dlib's landmarks (not for commercial use)") else None
    ambiguities: dict[str, AmbiguousInputError] = st.session_state.setdefault(f"photo ambiguities {upload_index}", {})
    option_values: dict[str, Any] = {}
    for ambiguity in ambiguities.values():
        option_values |= render_question(ambiguity, f"photos {upload_index}") or {}
    if st.button("Read the photos", type="primary", disabled=not files, icon=":material/face:"):
        request = PhotoImportRequest([], consent, ImportOptions(**option_values), landmark_source, links=links)
        try:
            _start_import(workspace, files, request)
        except AmbiguousInputError as error:
            ambiguities[error.option_name] = error
        st.rerun()


def _render_consent_inputs() -> PhotoConsent | None:
    """Return the entered consent, or None until the user confirms it."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        purpose = st.text_input("What they agreed to", DEFAULT_CONSENT_PURPOSE, max_chars=300, width=460)
        today = date.today()
        expiry_date = st.date_input("Keep until", today + DEFAULT_RETENTION, today, today + MAX_RETENTION, width=160)
    is_confirmed = st.checkbox(
        CONSENT_LABEL, help="Never use photos of staff or students: EU law forbids reading their emotions."
    )
    return PhotoConsent(purpose.strip() or DEFAULT_CONSENT_PURPOSE, expiry_date) if is_confirmed else None


def _render_camera_inputs(upload_index: int) -> tuple[UploadedFiles, PhotoLinks]:
    """Return the captured photo, if any, and its links."""
    labels = {"customer_id": "Customer", "item": "Product", "store": "Store"}
    with st.container(horizontal=True):
        links = {field: st.text_input(label, key=f"camera {field}").strip() for field, label in labels.items()}
    photo, now = st.camera_input("Camera", key=f"camera {upload_index}", width=480), datetime.now()
    files: UploadedFiles = [(f"IMG_{now:%Y%m%d_%H%M%S}.jpg", photo)] if photo else []
    return files, {field: value for field, value in links.items() if value} | {"date": f"{now:%Y-%m-%d %H:%M:%S}"}


def _render_file_uploader(upload_index: int) -> UploadedFiles:
    uploads = st.file_uploader("JPEG, PNG, WebP, HEIC or ZIP", accept_multiple_files=True, key=f"photos {upload_index}")
    st.caption(LINKING_HELP)
    render_template_button("photos")
    return [(upload.name, upload) for upload in uploads]


def _start_import(workspace: Workspace, files: UploadedFiles, request: PhotoImportRequest) -> None:
    """Start the import job. If `workspace` is a demo, import into an empty workspace and switch to it."""
    target_workspace = get_empty_workspace() if DEMO_ORIGIN.get(workspace) else workspace
    for _, stream in files:
        stream.seek(0)
    start_photo_job(target_workspace, files, request)
    st.session_state[UPLOAD_INDEX_KEY] += 1
    if target_workspace is not workspace:
        switch_workspace(target_workspace.path)


def _render_errors_tab(collection: PhotoCollection) -> None:
    photos = collection.photos_with_errors
    render_section_header(
        f"{format_count(len(photos), 'photo')} gave no score" if len(photos) else "Every photo has a score"
    )
    if len(photos):
        render_table(photos, SATISFACTION_TABLE.columns)
        render_download(photos, "photos with no score")


def _render_consent_tab(workspace: Workspace) -> None:
    render_section_header(
        "Each batch is deleted when its consent ends", "Removing one deletes its faces, and any model that holds them."
    )
    for batch in list_photo_batches(workspace):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            name = "Photos" if is_masking_enabled() else batch["name"]
            consent_date = format_date(datetime.fromisoformat(batch["consented_at"]).astimezone())
            expiry_date = format_date(date.fromisoformat(batch["until"]))
            st.markdown(
                f"**{escape_markdown(name)}** · {format_count(batch['photo_count'], 'photo')}  \n"
                f"Confirmed on {consent_date}, until {expiry_date}: {escape_markdown(batch['purpose'])}",
                width="stretch",
            )
            with st.popover("Remove", icon=":material/delete:", key=f"batch menu {batch['id']}"):
                if st.button("Remove these photos for good", type="primary", key=f"batch {batch['id']}"):
                    delete_photo_batch(workspace, batch["id"])
                    st.rerun()
    if consents := list_single_use_consents(workspace):
        st.caption("Photos that were read once for their destinations, and not kept:")
        render_table(pd.DataFrame(consents), SINGLE_USE_CONSENT_COLUMNS)
