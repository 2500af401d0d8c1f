"""Starting and monitoring a training job from any page."""

import time
from itertools import batched

import streamlit as st
from pydantic import BaseModel

from core.config import get_public_demo_directory
from core.formatting import format_date, format_duration
from core.ml.training import LossCurves
from core.plotting.models import plot_loss_curve
from core.runtime.jobs import get_latest_training_job, start_first_training_job, start_training_job
from core.runtime.model_selection import find_successor, get_active_model, get_model_warning
from core.runtime.model_spec import ModelSpec
from core.storage.jobs import Job, cancel_job, get_log_path, list_jobs
from core.storage.models import SavedModel, unpin_model
from core.storage.workspace import Workspace
from pages.components.errors import report_errors
from pages.components.text import escape_markdown, render_page_header

CURVES_PER_ROW = 3


def require_model(workspace: Workspace, spec: ModelSpec, config: BaseModel, auto_train: bool = False) -> SavedModel:
    """Return the active model for `spec` and `config`. If there is none, render a training panel and stop the page."""
    job, model = get_training_state(workspace, spec, config, auto_train)
    if model is None:
        render_page_header(
            spec.title,
            "Learning from your data" if is_running(job) else "Train a model to see these predictions",
            "Tillsight learns from your earlier data, then tests itself on what it has not seen, to show "
            "how far you can trust it. You can leave this page while it works.",
        )
        render_training_panel(workspace, spec, config, job, "Train the model")
        st.stop()
    render_model_warning(workspace, spec, config, job, model)
    return model


def get_training_state(
    workspace: Workspace, spec: ModelSpec, config: BaseModel, auto_train: bool = False
) -> tuple[Job | None, SavedModel | None]:
    """Return the latest job and the active model for `spec` and `config`.

    With `auto_train`, a job is started if there is no model and no job has run on the current data.
    """
    # The job is read first, so that the model of a job that ends between the two reads is not missed.
    job = get_latest_training_job(workspace, spec, config)
    model = get_active_model(workspace, spec, config)
    if auto_train and not model:
        job = start_first_training_job(workspace, spec, config, job)
    return job, model


def render_model_warning(
    workspace: Workspace, spec: ModelSpec, config: BaseModel, job: Job | None, model: SavedModel
) -> None:
    """Render a warning if `model` is stale or imported, and a button to retrain or the progress of `job`."""
    if warning := get_model_warning(model):
        pin_note = " You chose it on the Models page, so it stays in use." if model.is_pinned else ""
        st.warning(warning + pin_note, icon=":material/history:")
    render_successor_button(workspace, spec, model)
    if is_running(job) or (warning and not model.is_pinned):
        render_training_panel(workspace, spec, config, job, "Train on the current data")


def render_successor_button(workspace: Workspace, spec: ModelSpec, model: SavedModel) -> None:
    """If `model` is pinned and stale, and a current model exists, render a button that switches to that one."""
    if successor := find_successor(workspace, spec, model):
        training_date = format_date(successor.metadata.trained_at.astimezone())
        st.caption(f"A model trained on your current data on {training_date} is graded {successor.evaluation.grade}.")
        if st.button("Use the retrained model", icon=":material/update:", key=f"unpin {model.id}"):
            unpin_model(workspace, model)
            st.rerun()


def render_training_panel(
    workspace: Workspace, spec: ModelSpec, config: BaseModel, job: Job | None, label: str
) -> None:
    """Render the progress of a running `job`; otherwise its outcome and a button, `label`, that starts a new job."""
    if job and is_running(job):
        render_training_progress(workspace, spec, job)
        return
    if job and workspace.is_current(job.data_version):
        render_job_outcome(workspace, job)
    if st.button(label, type="primary", icon=":material/model_training:", key=f"train {spec.get_config_key(config)}"):
        start_training_job(workspace, spec, config)
        st.rerun()


def render_training_progress(workspace: Workspace, spec: ModelSpec, job: Job, *, show_curves: bool = False) -> None:
    """Render the progress of the running training `job` of `spec`, with its loss curves if `show_curves`."""
    render_job_progress(workspace, f"Training: {spec.describe_config(job.request.config)}", job, show_curves)


@st.fragment(run_every=1)
@report_errors()
def render_job_progress(workspace: Workspace, title: str, initial_job: Job, show_curves: bool = False) -> None:
    """Render one line of progress for `initial_job`, polling every second. Reruns the page when the job ends."""
    job = next(iter(list_jobs(workspace, initial_job.config_key)), None)
    if job is None or not is_running(job):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        status_text = escape_markdown(f"{job.message} · {format_duration(time.time() - job.start_time)}")
        st.progress(job.progress_fraction, f"**{escape_markdown(title)}** · {status_text}", width="stretch")
        if st.button("Cancel", icon=":material/stop_circle:", key=f"cancel {job.config_key}"):
            cancel_job(workspace, job)
            st.rerun()
    if show_curves and job.loss_curves:
        with st.expander("Loss curves"):
            render_loss_curves(dict(list(job.loss_curves.items())[-CURVES_PER_ROW:]))


def render_job_outcome(workspace: Workspace, job: Job, subject: str = "") -> None:
    """Render the reason that `job` ended without a result, if it did, prefixed by `subject` in bold."""
    message = escape_markdown(job.message)
    if subject:
        message = f"**{escape_markdown(subject)}** {message}"
    if job.status == "failed":
        st.error(f"{message} What was there before stays in use.", icon=":material/error:")
        log_path = get_log_path(workspace, job.config_key)
        if not get_public_demo_directory() and log_path.exists() and log_path.stat().st_size:
            st.caption(escape_markdown(f"The details are in {log_path}"))
    elif job.status in ("too little data", "cancelled"):
        st.info(message, icon=":material/info:")


def render_loss_curves(loss_curves: LossCurves) -> None:
    """Render a grid with one chart for each of `loss_curves`."""
    for row_names in batched(loss_curves, CURVES_PER_ROW, strict=False):
        for column, name in zip(st.columns(CURVES_PER_ROW), row_names, strict=False):
            column.caption(escape_markdown(name))
            column.altair_chart(plot_loss_curve(loss_curves[name]))


def is_running(job: Job | None) -> bool:
    """Return whether `job` exists and has not ended."""
    return job is not None and job.status == "running"
