"""The Labels tab of the Profiles page, for reviewing and editing labels."""

import dataclasses

import pandas as pd
import streamlit as st

from core.errors import InsufficientDataError, UserError
from core.formatting import format_count
from core.profiles.label_drafts import LabelDrafts, apply_label_drafts, update_label_drafts
from core.profiles.report import describe_labeled_share
from core.profiles.service import delete_label_edits, save_label_drafts
from core.profiles.tables.labels import (
    ASPECT_COLUMN,
    LABEL_EDIT_COLUMNS,
    LABEL_FIELD_TITLES,
    NO_LABEL,
    STRATUM_COLUMN,
    get_all_labels,
    get_label_edit_table,
    get_label_review,
    get_labeled_share,
    get_measure_name,
    list_label_fields,
)
from core.profiles.taxonomy import ASPECTS, STRATA
from core.runtime.amounts import drop_amount_columns
from core.runtime.columns import SPEND
from core.storage.workspace import Workspace
from pages.components.tables import build_column_config, render_download, render_table
from pages.components.text import escape_markdown, render_section_header

MAX_EDITOR_ROWS = 200


@dataclasses.dataclass
class _EditorState:
    """Unsaved labels by field. They outlive the editor widget, which is replaced when its rows change."""

    drafts: dict[str, LabelDrafts] = dataclasses.field(default_factory=dict)
    initial_drafts: LabelDrafts = dataclasses.field(default_factory=dict)
    """The drafts when the widget was created. Changing its data on each edit would reset its scroll position."""
    shown_rows: tuple[str, ...] = ()
    editor_count: int = 0

    @property
    def editor_key(self) -> str:
        return f"label editor {self.editor_count}"


def render_label_review(workspace: Workspace) -> None:
    """Render the label editor and the saved label edits of `workspace`."""
    fields = list_label_fields(workspace)
    if not fields:
        raise InsufficientDataError("Labels require sales with a product, merchant, category or description column.")
    labeled_share = get_labeled_share(workspace)
    render_section_header(
        describe_labeled_share(labeled_share, get_measure_name(workspace)),
        "The most unlabelled spend comes first. A label covers everything in its row, "
        "but a merchant's or product's own label wins over its category's.",
    )
    st.progress(min(labeled_share, 1.0))
    with st.container(horizontal=True):
        field = st.selectbox("Label by", fields, format_func=LABEL_FIELD_TITLES.__getitem__, width=230)
        search_text = st.text_input("Find", icon=":material/search:", width=320).strip()
    review = get_label_review(workspace, field)
    matches = review[review["name"].str.contains(search_text, case=False, regex=False)]
    _render_label_editor(workspace, field, matches.head(MAX_EDITOR_ROWS).reset_index(drop=True))
    if len(matches) > MAX_EDITOR_ROWS:
        st.caption(f"The first {MAX_EDITOR_ROWS} of {len(matches):,}. Use Find to reach the rest.")
    _render_saved_edits(workspace)
    render_download(lambda: get_all_labels(workspace), "labels", "Every label")


def _render_label_editor(workspace: Workspace, field: str, review: pd.DataFrame) -> None:
    notes = ("Mixed; largely " + review["mostly"]).mask(review["edited"], "Your label")
    saved_table = review[["name", "spend", "unlabelled", "aspect", "stratum"]].assign(note=notes)
    saved_table = drop_amount_columns(workspace, saved_table, ["spend", "unlabelled"])
    state = st.session_state.setdefault(f"label drafts {workspace.path}", _EditorState())
    shown_rows = (field, *review["name"])
    if shown_rows != state.shown_rows or state.editor_key not in st.session_state:
        state.shown_rows, state.initial_drafts = shown_rows, state.drafts.get(field, {})
        state.editor_count += 1
    edited_table = st.data_editor(
        apply_label_drafts(saved_table, state.initial_drafts),
        key=state.editor_key,
        hide_index=True,
        disabled=["name", "spend", "unlabelled", "note"],
        placeholder="",
        column_config={
            "name": LABEL_FIELD_TITLES[field],
            "spend": build_column_config(SPEND),
            "unlabelled": build_column_config(SPEND.with_label("Unlabelled")),
            "aspect": st.column_config.SelectboxColumn(ASPECT_COLUMN.label, options=[*sorted(ASPECTS), NO_LABEL]),
            "stratum": st.column_config.SelectboxColumn(
                STRATUM_COLUMN.label, options=STRATA, help="Left empty, it is the usual need for the life aspect."
            ),
            "note": "Note",
        },
    )
    state.drafts[field] = update_label_drafts(state.drafts.get(field, {}), saved_table, edited_table)
    _render_draft_actions(workspace, state)


def _render_draft_actions(workspace: Workspace, state: _EditorState) -> None:
    draft_count = sum(map(len, state.drafts.values()))
    with st.container(horizontal=True, vertical_alignment="center"):
        is_saved = st.button("Save labels", type="primary", icon=":material/save:")
        is_discarded = st.button("Discard", disabled=not draft_count)
        if draft_count:
            st.caption(f"{format_count(draft_count, 'unsaved change')}, including any that Find hides.")
    if is_saved:
        try:
            save_label_drafts(workspace, state.drafts)
        except UserError as error:
            st.error(escape_markdown(error))
            return
    if is_saved or is_discarded:
        state.drafts, state.shown_rows = {}, ()
        st.rerun()


def _render_saved_edits(workspace: Workspace) -> None:
    edits = get_label_edit_table(workspace)
    if edits.empty:
        return
    with st.expander(f"Your own labels ({len(edits):,})"):
        render_table(edits.assign(field=edits["field"].map(LABEL_FIELD_TITLES)), LABEL_EDIT_COLUMNS)
        selected_rows = st.multiselect("Hand back to the built-in rules", edits.index, format_func=edits["name"].get)
        if st.button("Remove these labels", disabled=not selected_rows):
            for field, names in edits.loc[selected_rows].groupby("field")["name"]:
                delete_label_edits(workspace, field, names.tolist())
            st.rerun()
