"""The Satisfaction page: customers' facial expressions by product, store and week."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from core.datasets.products import get_item_names
from core.faces.charts import (
    draw_face_landmarks,
    plot_confusion_matrix,
    plot_return_rates,
    plot_satisfaction_by_group,
    plot_satisfaction_by_week,
)
from core.faces.default_classifier import SATISFACTION_CLASSES, UNSURE
from core.faces.report import (
    describe_group_advice,
    describe_latest_week,
    describe_photo_counts,
    describe_return_rates,
    describe_satisfaction,
)
from core.faces.satisfaction_statistics import compute_return_rates
from core.faces.spec.satisfaction import (
    SATISFACTION_MODEL,
    SatisfactionConfig,
    get_classifier_name,
    load_classifier_metrics,
)
from core.faces.tables.photos import get_labeled_photos, get_photo_collection
from core.faces.tables.satisfaction import (
    CLASSIFIER_COLUMNS,
    DISTANCE_COLUMNS,
    TOTALS_COLUMNS,
    Grouping,
    build_classifier_table,
    get_landmark_distances,
    get_member_photos,
    get_return_visits,
    get_satisfaction_table,
    get_satisfaction_totals,
)
from core.formatting import format_count, format_date, format_percent
from core.plotting.charts import plot_roc_curves
from core.runtime.columns import Column
from core.storage.jobs import Job
from core.storage.models import SavedModel
from core.storage.photos import correct_photo_label, read_aligned_crops
from core.storage.workspace import Workspace
from pages.components.evaluation import render_evaluation_summary, render_model_evaluations
from pages.components.masking import pseudonymize_value
from pages.components.photos import render_face, require_photos
from pages.components.pickers import render_picker
from pages.components.scope import get_member_set
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.training import get_training_state, render_model_warning, render_training_panel

MAX_PLOTTED_GROUPS = 15
LABEL_OPTIONS = SATISFACTION_CLASSES[::-1]
SUMMARY_DETAIL = "An expression is a hint about satisfaction, not proof of it: trust the totals more than any one face."
METHOD_TEXT = """
Each photo is turned upright, and 68 landmarks are placed on its one face. With no training, the shape of the mouth
and a small pretrained network together give the chance of a positive, neutral or negative expression. When no class
is likely enough, the answer is *unsure*, and the photo stays out of the totals.

With your labels, six classifiers are compared on people that they did not learn from: the paper's five on its 18
distances, and one on all the landmarks and the pixels. The best serves if it beats the untrained reading.

In totals, each person counts once. A product or store is singled out only when chance cannot explain its
difference from the rest, allowing for how many were compared.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Satisfaction page for `workspace`."""
    workspace, config = require_photos(workspace, "Satisfaction"), SatisfactionConfig()
    job, model = get_training_state(workspace, SATISFACTION_MODEL, config)
    summary = describe_satisfaction(get_satisfaction_totals(workspace, model, "everyone", get_member_set(workspace)))
    header = TabHeader(st.container(), partial(render_page_header, "Satisfaction", summary, SUMMARY_DETAIL))
    st.caption(escape_markdown(describe_photo_counts(get_member_photos(workspace, model, get_member_set(workspace)))))
    if model:
        render_model_warning(workspace, SATISFACTION_MODEL, config, job, model)
        render_evaluation_summary(model.evaluation)
    render_tabs(
        "satisfaction",
        {
            "Products": partial(_render_groups_tab, workspace, model, "item", "product"),
            "Stores": partial(_render_groups_tab, workspace, model, "store", "store"),
            "Weeks": partial(_render_weeks_tab, workspace, model),
            "Coming back": partial(_render_return_rates_tab, workspace, model),
            "Photos": partial(_render_photos_tab, workspace, model),
            "Your labels": partial(_render_classifiers_tab, model)
            if model
            else partial(_render_training_tab, workspace, config, job),
            "Method": partial(st.markdown, METHOD_TEXT),
        },
        header,
    )


def _render_groups_tab(workspace: Workspace, model: SavedModel | None, grouping: Grouping, group_noun: str) -> None:
    totals = get_satisfaction_totals(workspace, model, grouping, get_member_set(workspace))
    totals = totals.sort_values("people", ascending=False, kind="stable")
    if totals.empty:
        render_section_header(
            f"No photo names a {group_noun} yet",
            f"Add a table with the columns photo and {grouping} on the Photos page.",
        )
        return
    render_section_header(describe_group_advice(totals, group_noun))
    plotted_totals = totals.head(MAX_PLOTTED_GROUPS).sort_values("positive", ascending=False)
    st.altair_chart(plot_satisfaction_by_group(plotted_totals))
    table = totals.rename(columns={"group": group_noun})
    columns = {group_noun: Column(group_noun.capitalize()), **TOTALS_COLUMNS}
    render_table(table[list(columns)], columns)
    render_download(table, f"satisfaction by {group_noun}")


def _render_weeks_tab(workspace: Workspace, model: SavedModel | None) -> None:
    totals = get_satisfaction_totals(workspace, model, "week", get_member_set(workspace))
    if totals.empty:
        render_section_header(
            "No photo has a date yet", "Add a table with the columns photo and date on the Photos page."
        )
        return
    render_section_header(
        describe_latest_week(totals), "The bands are 95% intervals. With few photos in a week, they are wide."
    )
    st.altair_chart(plot_satisfaction_by_week(totals))
    render_download(totals.rename(columns={"group": "week"}), "satisfaction by week")


def _render_return_rates_tab(workspace: Workspace, model: SavedModel | None) -> None:
    buyers, return_definition = get_return_visits(workspace, model, get_member_set(workspace))
    render_section_header(*describe_return_rates(buyers, return_definition))
    st.altair_chart(plot_return_rates(compute_return_rates(buyers), return_definition))


def _render_photos_tab(workspace: Workspace, model: SavedModel | None) -> None:
    class_names = [*LABEL_OPTIONS, UNSURE]
    render_section_header("See how each photo was read, and correct it")
    selected_class = st.pills("Show", class_names, format_func=str.capitalize)
    member_set = get_member_set(workspace)
    photos = get_member_photos(workspace, model, member_set)
    photos = photos[photos["satisfaction"].isin([selected_class] if selected_class else class_names)]
    photo_index = render_picker("Photo", photos["photo"], f"photo {selected_class}", mask_labels=True)
    if photo_index is not None:
        _render_photo_details(workspace, photos.loc[photo_index])
    render_download(partial(get_satisfaction_table, workspace, model, member_set), "satisfaction", "Every photo")


def _render_photo_details(workspace: Workspace, photo: pd.Series) -> None:
    image_column, distance_column = st.columns(2, gap="large")
    with image_column:
        qualifier = "your correction" if photo["corrected"] else f"{format_percent(photo['confidence'])} confident"
        st.subheader(f"{photo['satisfaction'].capitalize()}: {qualifier}", anchor=False)
        st.caption(escape_markdown(_describe_photo_links(workspace, photo)))
        points = get_photo_collection(workspace).faces.points[photo["face_index"]]
        render_face(draw_face_landmarks(read_aligned_crops(workspace, [photo["digest"]])[0], points), width=400)
        _render_label_selector(workspace, photo)
    with distance_column:
        render_table(get_landmark_distances(workspace, photo["face_index"]), DISTANCE_COLUMNS, height=530)


def _describe_photo_links(workspace: Workspace, photo: pd.Series) -> str:
    """Return the customer, product, store and date of `photo`, omitting those that it lacks."""
    formatters: dict[str, Callable[[Any], str]] = {
        "customer_id": lambda customer_id: f"Customer: {pseudonymize_value(customer_id)}",
        "item": lambda item: f"Product: {get_item_names(workspace, pd.Series([item])).iloc[0]}",
        "store": "Store: {}".format,
        "date": lambda date: f"Date: {format_date(date)}",
    }
    texts = [format_value(photo[name]) for name, format_value in formatters.items() if pd.notna(photo[name])]
    return " · ".join(texts) or "This photo has no customer, product, store or date."


def _render_label_selector(workspace: Workspace, photo: pd.Series) -> None:
    """Only a correction is preselected, so that clicking an imported label applies it instead of deselecting it."""
    key, correction = f"label {photo['id']}", photo["label"] if photo["corrected"] else None
    selected_label = st.segmented_control(
        "Your label", LABEL_OPTIONS, default=correction, required=True, format_func=str.capitalize, key=key
    )
    if selected_label not in (None, correction):
        correct_photo_label(workspace, int(photo["id"]), selected_label)
        st.rerun()
    if photo["label"] not in LABEL_OPTIONS:
        return
    if not correction:
        st.caption(f"It was imported with the label {photo['label']}. Click a label to use it in the totals.")
    if st.button("Remove the label", icon=":material/label_off:"):
        correct_photo_label(workspace, int(photo["id"]), None)
        del st.session_state[key]
        st.rerun()


def _render_training_tab(workspace: Workspace, config: SatisfactionConfig, job: Job | None) -> None:
    render_section_header(
        f"You have {format_count(len(get_labeled_photos(workspace)), 'labeled photo')} to train a model on",
        "A model trained on your own photos usually does better. Label photos in the Photos tab, or upload labels.",
    )
    render_training_panel(workspace, SATISFACTION_MODEL, config, job, "Train on my labels")


def _render_classifiers_tab(model: SavedModel) -> None:
    best_name = get_classifier_name(model.trained_model)
    render_section_header(
        f"{best_name} did best",
        "Every score is from people whose photos the classifier had not seen. Unsure counts as wrong.",
    )
    render_table(build_classifier_table(model), CLASSIFIER_COLUMNS)
    metrics_by_name = {metrics.name: metrics for metrics in load_classifier_metrics(model.trained_model)}
    selected_name = st.selectbox("Look at", metrics_by_name, list(metrics_by_name).index(best_name), width=260)
    metrics = metrics_by_name[selected_name]
    roc_curves = {f"{name.capitalize()} (AUC {metrics.auc[name]:.2f})": curve for name, curve in metrics.roc.items()}
    matrix_column, roc_column = st.columns(2, gap="large")
    matrix_column.altair_chart(plot_confusion_matrix(metrics.confusion))
    roc_column.altair_chart(plot_roc_curves(roc_curves))
    render_model_evaluations(model, None)
