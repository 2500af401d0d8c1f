"""Components that the photo pages share: job status, the check for photos, and face images."""

import streamlit as st
from PIL import Image

from core import demo
from core.faces.service.photo_jobs import list_photo_jobs
from core.storage.jobs import dismiss_job
from core.storage.workspace import Workspace
from pages.components.demos import render_demo_buttons
from pages.components.masking import is_masking_enabled
from pages.components.navigation import get_page
from pages.components.text import escape_markdown, render_page_header
from pages.components.training import render_job_outcome, render_job_progress
from pages.components.workspace import get_current_workspace

CONSENT_LABEL = "Each photo shows an adult customer who agreed to this"
UPLOAD_HIDDEN_MESSAGE = "Switch off Presenting to add a photo: the upload shows its file name and face."
PLACEHOLDER_COLOR = "#8A8F98"


def render_photo_jobs(workspace: Workspace) -> bool:
    """Render the progress or outcome of each photo job of `workspace`. Return whether one is running."""
    jobs = list_photo_jobs(workspace)
    for job in jobs:
        if job.status == "running":
            render_job_progress(workspace, "Reading photos", job)
            continue
        if is_masking_enabled():  # `job.message` can contain file names; the job is kept until it has been shown.
            st.info("A photo import has ended. Switch off Presenting to read its report.", icon=":material/info:")
            continue
        if job.status == "done":
            st.success(escape_markdown(job.message), icon=":material/check_circle:")
        render_job_outcome(workspace, job)
        dismiss_job(workspace, job)
    return any(job.status == "running" for job in jobs)


def require_photos(workspace: Workspace, page_title: str) -> Workspace:
    """Return `workspace` reopened, if it has photos and no photo job is running.

    Otherwise render the job's progress or a prompt to add photos under `page_title`, and stop the script.
    """
    if demo.needs_demo_photos(workspace):
        with st.spinner("Drawing the demo's faces…"):
            demo.start_demo_photo_job(workspace)
    is_importing = any(job.status == "running" for job in list_photo_jobs(workspace))
    workspace = get_current_workspace()  # Reopened after the job check, to include a job that has just ended.
    if is_importing:
        render_page_header(
            page_title, "Reading the photos", "Each is read once. You can leave this page while it works."
        )
        render_photo_jobs(workspace)
        st.stop()
    if not workspace.has_table("photos"):
        render_page_header(
            page_title, "Add photos to see this page", "They must show adult customers who agreed to it."
        )
        render_photo_jobs(workspace)
        if st.button("Add photos", type="primary", icon=":material/add_a_photo:"):
            st.switch_page(get_page("photos"))
        st.markdown("Or look around with a demo first. The mall has drawn faces.")
        render_demo_buttons()
        st.stop()
    return workspace


def render_face(image: Image.Image, caption: str | None = None, width: int = 320) -> None:
    """Render `image` at `width` pixels with `caption`. While masking is enabled, render a gray placeholder."""
    if is_masking_enabled():
        image = Image.new("RGB", (8, 8), PLACEHOLDER_COLOR)
    st.image(image, caption and escape_markdown(caption), width)
