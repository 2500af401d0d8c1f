"""The Face to Purchase page: whether faces predict the companies that customers buy from."""

from functools import partial

import streamlit as st

from core.config import get_public_demo_directory
from core.faces.charts import plot_control_comparison, plot_threshold_sweep
from core.faces.evaluation_result import FACE_MODEL_TITLES
from core.faces.report import describe_correlations, describe_evidence
from core.faces.spec.destinations import FACES_MODEL, FacesConfig, FacesParameters, load_faces_parameters
from core.faces.tables.destinations import (
    COMPANY,
    COMPANY_AUC_COLUMNS,
    DESTINATIONS_TABLE,
    FACE_EVIDENCE_TABLE,
    LABEL_FRACTION_COLUMNS,
    build_evidence_table,
    build_label_fraction_table,
    build_threshold_table,
    get_average_faces,
    get_company_table,
    get_destinations,
    list_visible_companies,
    predict_photo_destinations,
)
from core.faces.tables.shoppers import CORRELATION_COLUMNS, get_company_correlations, get_face_correlations
from core.formatting import format_count
from core.plotting.charts import plot_bars
from core.runtime.model_store import list_models
from core.storage.models import SavedModel
from core.storage.photos import record_single_use_consent
from core.storage.workspace import Workspace
from pages.components.empty_state import require_tables
from pages.components.evaluation import render_evaluation_summary, render_model_evaluations
from pages.components.masking import is_masking_enabled
from pages.components.photos import CONSENT_LABEL, UPLOAD_HIDDEN_MESSAGE, render_face, require_photos
from pages.components.scope import narrow_rows
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.training import get_training_state, render_training_panel, require_model

PREDICTION_STATE_KEY = "photo prediction"
"""The session state key of the last uploaded photo's (file id, model id) and its destinations."""
MAX_DISPLAYED_CORRELATIONS = 20
EVIDENCE_COLUMN_ORDER = [
    "model",
    "verdict",
    "auc",
    "shuffled_auc",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "mae",
]
METHOD_TEXT = """
The Selective Convolutional Network (SCN) joins each face to those that look most like it, learns which of those
links to drop, and adds what a small image network sees. From that it predicts 20 behaviour scores, and from the
scores, where the person buys.

The question is what can be said of a customer who has a photo and no purchases. So each model is tested on
customers that it did not learn from, against two controls: each company's share of customers, and the same model
given other people's faces. It must beat both by more than chance. Otherwise the page shows the shares.

Health, Credit and Gambling are never shown from a face. Nothing here sets a discount or reaches a campaign.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Face to Purchase page for `workspace`."""
    workspace = require_photos(workspace, "Face to Purchase")
    require_tables(workspace, "transactions")
    header_container = st.container()
    config = FacesConfig(
        images=st.toggle("Use the images too", True, "use images", help="Without them, training is far quicker.")
    )
    config = _render_config_selector(workspace, config)
    with header_container:
        model = require_model(workspace, FACES_MODEL, config, auto_train=True)
    parameters = load_faces_parameters(model.trained_model)
    uses_faces = parameters.evaluation.is_significant

    def render_summary() -> None:
        headline = (
            "Faces help to predict where your customers buy"
            if uses_faces
            else "There is no evidence that faces help to predict where your customers buy"
        )
        render_page_header("Face to Purchase", headline)
        render_evaluation_summary(model.evaluation)

    render_tabs(
        "faces",
        {
            "Destinations": partial(
                _render_destinations_tab if uses_faces else _render_base_rates_tab, workspace, model
            ),
            "Models compared": partial(_render_comparison_tab, workspace, model, parameters),
            "Correlations": partial(_render_correlations_tab, workspace, model, parameters),
            "Average faces": partial(_render_average_faces_tab, workspace, model, uses_faces),
            "Experiments": partial(_render_experiments_tab, workspace, config),
            "Proof": partial(render_model_evaluations, model, None),
            "Method": partial(st.markdown, METHOD_TEXT),
        },
        TabHeader(header_container, render_summary),
    )


def _render_config_selector(workspace: Workspace, default_config: FacesConfig) -> FacesConfig:
    """Return `default_config`, or the selected config of an active model with the same `images` value."""
    configs = {FACES_MODEL.describe_config(default_config.model_dump()): default_config}
    for listing in list_models(workspace, {FACES_MODEL.name: FACES_MODEL}):
        if listing.is_active and listing.model.metadata.config.get("images") == default_config.images:
            configs[listing.title] = FACES_MODEL.create_config(**listing.model.metadata.config)
    return configs[st.selectbox("Model", configs, width=480)] if len(configs) > 1 else default_config


def _render_destinations_tab(workspace: Workspace, model: SavedModel) -> None:
    destinations = narrow_rows(workspace, get_destinations(workspace, model))
    customer_count = destinations["customer_id"].nunique()
    render_section_header(f"Where {format_count(customer_count, 'customer')} with a photo and no purchases may buy")
    render_table(destinations.drop(columns="from_face"), DESTINATIONS_TABLE.columns, height=280)
    render_download(destinations, "destinations")
    if not get_public_demo_directory():
        render_section_header("Try a new photo")
        _render_photo_prediction(workspace, model)


def _render_photo_prediction(workspace: Workspace, model: SavedModel) -> None:
    from core.faces.decoding import PhotoError

    if is_masking_enabled():
        st.caption(UPLOAD_HIDDEN_MESSAGE)
        return
    has_consent = st.checkbox(CONSENT_LABEL)
    photo = st.file_uploader("A new customer's photo. It is read once, and not kept.", disabled=not has_consent)
    if not (has_consent and photo):
        return
    input_ids = (photo.file_id, model.id)
    cached_input_ids, destinations = st.session_state.get(PREDICTION_STATE_KEY, (None, None))
    if cached_input_ids != input_ids:
        record_single_use_consent(workspace, "Suggesting destinations")
        try:
            destinations = predict_photo_destinations(workspace, model, photo.getvalue())
        except PhotoError as error:
            st.warning(escape_markdown(f"{error}, so there is no prediction."), icon=":material/no_photography:")
            return
        st.session_state[PREDICTION_STATE_KEY] = (input_ids, destinations)
    render_table(destinations.drop(columns="from_face"), DESTINATIONS_TABLE.columns)


def _render_base_rates_tab(workspace: Workspace, model: SavedModel) -> None:
    render_section_header("For any new customer, go by where most people buy", "Their face would not improve on this.")
    companies = get_company_table(workspace, model)
    st.altair_chart(plot_bars(companies, "company", "base_rate", "Share of photographed customers", ".0%"))


def _render_comparison_tab(workspace: Workspace, model: SavedModel, parameters: FacesParameters) -> None:
    evidence = build_evidence_table(parameters.evaluation)
    titled_evidence = evidence.assign(model=evidence["model"].map(FACE_MODEL_TITLES))
    render_section_header(describe_evidence(evidence), "Faces help where both of a model's lines are clear of zero.")
    st.altair_chart(plot_control_comparison(titled_evidence))
    render_table(titled_evidence[EVIDENCE_COLUMN_ORDER], FACE_EVIDENCE_TABLE.columns)
    render_download(evidence, "face-evidence")
    with st.expander("By company"):
        render_table(get_company_table(workspace, model)[list(COMPANY_AUC_COLUMNS)], COMPANY_AUC_COLUMNS)


def _render_correlations_tab(workspace: Workspace, model: SavedModel, parameters: FacesParameters) -> None:
    face_correlations = get_face_correlations(workspace)
    render_section_header(
        describe_correlations(face_correlations),
        "After correcting for the number of tests. A link does not show a cause.",
    )
    render_table(face_correlations.drop(columns="p").head(MAX_DISPLAYED_CORRELATIONS), CORRELATION_COLUMNS, height=320)
    render_download(face_correlations, "face correlations")
    render_section_header("Habits and companies")
    companies = list_visible_companies(workspace, model)
    company_correlations = get_company_correlations(workspace, parameters.company_field, companies)
    render_table(
        company_correlations.drop(columns="p").head(MAX_DISPLAYED_CORRELATIONS),
        {**CORRELATION_COLUMNS, "measure": COMPANY},
        height=320,
    )


def _render_average_faces_tab(workspace: Workspace, model: SavedModel, uses_faces: bool) -> None:
    render_section_header("The average face of the lowest and the highest scorers on each habit")
    score_name = st.selectbox("Behaviour score", get_face_correlations(workspace)["habit"].unique(), width=260)
    use_predictions = uses_faces and st.toggle("As the model predicts it")
    low_image, high_image, group_size = get_average_faces(workspace, score_name, model if use_predictions else None)
    with st.container(horizontal=True):
        render_face(low_image, f"The {group_size} lowest in {score_name}, averaged")
        render_face(high_image, f"The {group_size} highest in {score_name}, averaged")


def _render_experiments_tab(workspace: Workspace, config: FacesConfig) -> None:
    sweep_config = config.model_copy(update={"further": True})
    job, sweep_model = get_training_state(workspace, FACES_MODEL, sweep_config)
    render_section_header(
        "With fewer labels, and at other thresholds", "The paper's two further experiments. They take some minutes."
    )
    if sweep_model is None or sweep_model.is_stale:
        render_training_panel(workspace, FACES_MODEL, sweep_config, job, "Run them")
        return
    evaluation = load_faces_parameters(sweep_model.trained_model).evaluation
    render_table(build_label_fraction_table(evaluation), LABEL_FRACTION_COLUMNS)
    threshold_table = build_threshold_table(evaluation)
    for column, metric in zip(st.columns(2), ("macro_f1", "mae"), strict=True):
        column.altair_chart(plot_threshold_sweep(threshold_table, metric, FACE_EVIDENCE_TABLE.columns[metric].label))
