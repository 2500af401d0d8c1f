"""The Models page: training, comparing, pinning, downloading and importing models."""

from functools import partial
from itertools import batched
from typing import Any

import pandas as pd
import streamlit as st

from core.config import get_public_demo_directory
from core.defaults import MAX_SEED
from core.errors import UserError
from core.ml.device import has_nvidia_driver
from core.plotting.models import plot_improvements
from core.registry import get_model_specs
from core.runtime.columns import Column, Columns
from core.runtime.jobs import start_training_job
from core.runtime.model_spec import ModelSpec
from core.runtime.model_store import (
    MODEL_TABLE_COLUMNS,
    ModelListing,
    build_comparison_table,
    build_improvement_table,
    build_model_table,
    get_training_details,
    has_common_test_set,
    import_model_file,
    list_models,
    summarize_active_models,
)
from core.storage.database import MODEL_SUFFIX
from core.storage.jobs import Job, dismiss_job, list_jobs
from core.storage.model_file import MAX_MODEL_BYTES, MEGABYTE
from core.storage.models import delete_model, pin_model, unpin_model
from core.storage.workspace import Workspace
from pages.components.evaluation import render_evaluation_summaries, render_model_evaluations
from pages.components.tables import render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.training import (
    render_job_outcome,
    render_loss_curves,
    render_successor_button,
    render_training_progress,
)

STATUS_COLORS = {"In use": "green", "Chosen": "blue", "Stale": "orange", "Loaded": "violet", "Needs retraining": "red"}
DEVICE_LABELS = {"auto": "Best available", "cpu": "CPU", "cuda": "GPU"}
TRAINING_DETAIL_COLUMNS: Columns = {"label": Column("Fact"), "value": Column("Value")}
CARDS_PER_ROW = 3
JOB_LIST_HEIGHT = 200
MAX_COMPARED_MODELS = 5
IMPORTED_MODEL_STATE_KEY = "imported model"


def render_page(workspace: Workspace) -> None:
    """Render the active models, jobs and saved models of `workspace`."""
    specs = get_model_specs()
    # Jobs are read first, so that the model of a job that ends between the two reads is not missed.
    jobs = [job for job in list_jobs(workspace) if job.request.name in specs]
    running_config_keys = {job.config_key for job in jobs if job.status == "running"}
    listings = list_models(workspace, specs)
    active_listings = [listing for listing in listings if listing.is_active]

    render_summary = partial(
        render_page_header,
        "Models",
        summarize_active_models(active_listings),
        "Each model is tested on data that it has not seen. If it cannot beat a simple baseline, the baseline is used.",
    )
    header = TabHeader(st.container(), render_summary)
    with st.container():
        _render_jobs(workspace, jobs)
    tabs = {
        "Saved models": lambda: _render_saved_models_tab(workspace, listings, running_config_keys),
        "Compare": lambda: _render_comparison_tab(listings),
        "Train with other settings": lambda: _render_training_tab(workspace, running_config_keys),
    }
    if not get_public_demo_directory():
        tabs["Load a file"] = lambda: _render_import_tab(workspace, listings)
    render_tabs("models", tabs, header)


def _render_model_cards(
    workspace: Workspace, active_listings: list[ModelListing], running_config_keys: set[str]
) -> None:
    """One card for each active model, and one for each spec that has none."""
    cards: list[tuple[ModelSpec, ModelListing | None]] = []
    for spec in get_model_specs().values():
        cards += [(spec, listing) for listing in active_listings if listing.spec is spec] or [(spec, None)]
    for row_cards in batched(cards, CARDS_PER_ROW, strict=False):
        for column, (spec, listing) in zip(st.columns(CARDS_PER_ROW), row_cards, strict=False):
            with column.container(border=True, height="stretch"):
                _render_model_card(workspace, spec, listing, running_config_keys)


def _render_model_card(
    workspace: Workspace, spec: ModelSpec, listing: ModelListing | None, running_config_keys: set[str]
) -> None:
    config = spec.create_config(**(listing.model.metadata.config if listing else {}))
    config_key, missing_data_message = spec.get_config_key(config), _describe_missing_data(workspace, spec)
    is_training = config_key in running_config_keys
    st.markdown(f"**{escape_markdown(listing.title if listing else spec.title)}**")
    if listing:
        render_evaluation_summaries(listing.model.metadata.evaluations)
        st.caption(f"Trained {listing.trained_at_text} {_format_badges(listing.status_labels[1:])}")
        render_successor_button(workspace, spec, listing.model)
    else:
        st.caption(missing_data_message or ("Its grade appears here soon." if is_training else "Not trained yet."))
    st.space("stretch")
    if st.button(
        "Training…" if is_training else "Train again" if listing else "Train",
        key=f"train {config_key}",
        type="primary" if listing is None or listing.model.is_stale else "secondary",
        icon=":material/model_training:",
        disabled=bool(missing_data_message) or is_training,
    ):
        start_training_job(workspace, spec, config, seed=listing.model.metadata.seed if listing else 0)
        st.rerun()


def _render_jobs(workspace: Workspace, jobs: list[Job]) -> None:
    """Running jobs are pinned to the bottom of the viewport, since a training button can be anywhere on the page."""
    specs = get_model_specs()
    if running_jobs := [job for job in jobs if job.status == "running"]:
        with st.bottom, st.container(height=JOB_LIST_HEIGHT if len(running_jobs) > 2 else "content", border=False):
            for job in running_jobs:
                render_training_progress(workspace, specs[job.request.name], job, show_curves=True)
    for job in jobs:
        spec = specs[job.request.name]
        if job.status not in ("running", "done"):
            message_column, button_column = st.columns([7, 1], vertical_alignment="center")
            with message_column:
                render_job_outcome(workspace, job, f"{spec.describe_config(job.request.config)}.")
            if button_column.button("Dismiss", key=f"dismiss {job.id}"):
                dismiss_job(workspace, job)
                st.rerun()


def _render_saved_models_tab(workspace: Workspace, listings: list[ModelListing], running_config_keys: set[str]) -> None:
    _render_model_cards(workspace, [listing for listing in listings if listing.is_active], running_config_keys)
    if not listings:
        st.markdown("Models appear here once they are trained or loaded.")
        return
    status_config = st.column_config.MultiselectColumn(
        "Status", options=list(STATUS_COLORS), color=list(STATUS_COLORS.values())
    )
    render_table(build_model_table(listings), MODEL_TABLE_COLUMNS, column_config={"status": status_config})
    listings_by_id = {listing.model.id: listing for listing in listings}
    selected_id = st.selectbox(
        "Show the card of", listings_by_id, format_func=lambda model_id: listings_by_id[model_id].label
    )
    listing = listings_by_id[selected_id]
    with st.container(border=True):
        st.subheader(f"{escape_markdown(listing.title)} {_format_badges(listing.status_labels)}", anchor=False)
        _render_model_actions(workspace, listing)
        render_model_evaluations(listing.model, workspace.currency)
        with st.expander("How it was trained"):
            details = pd.DataFrame(get_training_details(listing).items(), columns=list(TRAINING_DETAIL_COLUMNS))
            render_table(details, TRAINING_DETAIL_COLUMNS)
            render_loss_curves(listing.model.metadata.loss_curves)


def _render_model_actions(workspace: Workspace, listing: ModelListing) -> None:
    model = listing.model
    is_damaged = model.path in workspace.find_damaged_files()
    with st.container(horizontal=True):
        if model.is_pinned:
            if st.button("Use the newest instead", icon=":material/update:"):
                unpin_model(workspace, model)
                st.rerun()
        elif st.button(
            "Always use this model",
            icon=":material/push_pin:",
            help="It stays in use when newer ones are trained, and when your data changes.",
            disabled=is_damaged or not listing.is_compatible,
        ):
            pin_model(workspace, model)
            st.rerun()
        st.download_button(
            "Download",
            model.read_bytes,
            model.file_name,
            icon=":material/download:",
            on_click="ignore",
            disabled=is_damaged,
        )
        with st.popover("Delete", icon=":material/delete:", key=f"delete {model.id}"):
            st.markdown("This cannot be undone. Your data is not affected.")
            if st.button("Delete this model", type="primary", key=f"confirm delete {model.id}"):
                delete_model(workspace, model)
                st.rerun()


def _render_comparison_tab(listings: list[ModelListing]) -> None:
    render_section_header("See which version of a model does better")
    specs = get_model_specs()
    comparable_names = [name for name in specs if sum(listing.spec.name == name for listing in listings) > 1]
    if not comparable_names:
        st.markdown("Train a model a second time, with other settings or newer data, to compare the two here.")
        return
    selected_name = st.selectbox("Kind of model", comparable_names, format_func=lambda name: specs[name].title)
    listings_by_id = {listing.model.id: listing for listing in listings if listing.spec.name == selected_name}
    selected_ids = st.multiselect(
        "Models",
        listings_by_id,
        list(listings_by_id)[:2],
        format_func=lambda model_id: listings_by_id[model_id].label,
        max_selections=MAX_COMPARED_MODELS,
    )
    if not (selected_listings := [listings_by_id[model_id] for model_id in selected_ids]):
        return
    if not has_common_test_set(selected_listings):
        st.info(
            "These models differ in their data or settings, so they were not tested on the same data. "
            "Compare their improvement on the baseline rather than their scores.",
            icon=":material/info:",
        )
    st.altair_chart(plot_improvements(build_improvement_table(selected_listings)))
    st.caption("Lines are 95% intervals. Where two overlap widely, neither model is clearly the better.")
    st.dataframe(build_comparison_table(selected_listings), height="content")


def _render_training_tab(workspace: Workspace, running_config_keys: set[str]) -> None:
    render_section_header("Train a model with your own settings")
    specs = get_model_specs()
    config_column, device_column = st.columns(2, gap="large")
    with config_column:
        spec = specs[st.selectbox("Model", specs, format_func=lambda name: specs[name].title)]
        field_schemas = spec.config.model_json_schema()["properties"]
        values = {name: _render_config_input(spec, name, schema) for name, schema in field_schemas.items()}
    with device_column:
        device: Any = st.radio("Train on", DEVICE_LABELS, format_func=DEVICE_LABELS.__getitem__, horizontal=True)
        gpu_note = "This machine has an NVIDIA driver." if has_nvidia_driver() else "No GPU was found on this machine."
        st.caption(gpu_note if spec.uses_gpu else f"{gpu_note} This kind of model always runs on the CPU.")
        seed = st.number_input("Seed", 0, MAX_SEED, help="The same data, settings and seed give the same model.")
    if missing_data_message := _describe_missing_data(workspace, spec):
        st.info(missing_data_message, icon=":material/info:")
    if st.button(
        "Start training", type="primary", icon=":material/model_training:", disabled=bool(missing_data_message)
    ):
        config = spec.create_config(**values)
        if spec.get_config_key(config) in running_config_keys:
            raise UserError("A model with these settings is training already. Wait for it, or cancel it.")
        start_training_job(workspace, spec, config, device, seed)
        st.rerun()


def _render_config_input(spec: ModelSpec, name: str, schema: dict[str, Any]) -> Any:
    """Render the widget for the config field `name`, given its JSON `schema`, and return its value."""
    default, json_type, label = schema["default"], schema.get("type"), spec.get_field_title(name)
    options: dict[str, Any] = {"help": schema.get("description"), "key": f"setting {spec.name} {name}"}
    if "enum" in schema:
        return st.selectbox(label, schema["enum"], schema["enum"].index(default), **options)
    if json_type == "boolean":
        return st.toggle(label, default, **options)
    if json_type in ("integer", "number"):
        number_type: Any = int if json_type == "integer" else float
        minimum, maximum = (number_type(schema[bound]) if bound in schema else None for bound in ("minimum", "maximum"))
        return st.number_input(label, minimum, maximum, number_type(default), **options)
    return st.text_input(label, default, **options)


def _render_import_tab(workspace: Workspace, listings: list[ModelListing]) -> None:
    render_section_header(
        "Use a model from another workspace or computer",
        "It works with or without a GPU. A model file holds only numbers and text: loading one never runs code.",
    )
    upload = st.file_uploader("Model file", MODEL_SUFFIX, max_upload_size=MAX_MODEL_BYTES // MEGABYTE)
    if upload and st.button("Load this model", type="primary", icon=":material/upload_file:"):
        model = import_model_file(workspace, get_model_specs(), upload.getvalue(), upload.name)
        st.session_state[IMPORTED_MODEL_STATE_KEY] = model.id
        st.rerun()
    imported_id = st.session_state.pop(IMPORTED_MODEL_STATE_KEY, None)
    if listing := next((listing for listing in listings if listing.model.id == imported_id), None):
        status = (
            "It is now in use." if listing.is_active else "Another model is in use; choose this one under Saved models."
        )
        st.success(escape_markdown(f"Loaded {listing.title}. {status}"), icon=":material/check_circle:")


def _format_badges(status_labels: list[str]) -> str:
    return " ".join(f":{STATUS_COLORS[label]}-badge[{label}]" for label in status_labels)


def _describe_missing_data(workspace: Workspace, spec: ModelSpec) -> str | None:
    missing_kinds = spec.find_missing_tables(workspace)
    return f"Add your {' and '.join(missing_kinds)} to train this model." if missing_kinds else None
