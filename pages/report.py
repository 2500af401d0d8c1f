"""The Report page, which edits the report's config and downloads it in each format."""

from datetime import date
from functools import partial

import streamlit as st

from core.analytics.performance import build_period_presets
from core.analytics.tables.customer_days import get_data_period
from core.analytics.tables.performance import get_default_period
from core.errors import InsufficientDataError
from core.formatting import format_count
from core.registry import REPORT_CHAPTERS
from core.report import config as report_config
from core.report.config import ReportConfig
from core.report.content import create_report_context
from core.report.sections import list_active_models
from core.report.service import render_report
from core.storage.audiences import read_audience_rules
from core.storage.workspace import Workspace
from pages.components.empty_state import require_any_table
from pages.components.errors import report_errors
from pages.components.navigation import get_page
from pages.components.text import render_page_header, render_section_header

DEFAULT_PRESET, CUSTOM_PERIOD = "Last 4 weeks", "Other dates"
FORMATS = {
    ".pdf": ("PDF", "application/pdf"),
    ".pptx": ("PowerPoint", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
    ".html": ("HTML", "text/html"),
}
PREVIEW_HEIGHT = 640


def render_page(workspace: Workspace) -> None:
    """Render the Report page for `workspace`."""
    require_any_table(workspace, "transactions", "events")
    render_page_header(
        "Report",
        "Take your findings to the meeting",
        "The same content as a PDF, a PowerPoint deck with editable charts, or a web page. It holds totals only, "
        "and names no customer. Your choices are saved as you make them.",
    )
    actions, stored_config = st.container(), report_config.read_report_config(workspace)
    cover_column, chapter_column = st.columns([2, 3], gap="large")
    with cover_column:
        config = _render_cover_fields(workspace, stored_config)
        _render_logo(workspace)
    with chapter_column:
        config = _render_chapters(workspace, config)
    if config != stored_config:
        report_config.save_report_config(workspace, config)
    with actions, report_errors():
        create_report_context(workspace, config)  # Raises for an invalid period or audience.
        _render_actions(workspace)


def _get_widget_key(workspace: Workspace, name: str) -> str:
    """The key includes the path, so that one workspace's widget state is never saved in another."""
    return f"report {name} {workspace.path}"


def _render_actions(workspace: Workspace) -> None:
    """A download does not wait for a rerun, so it could miss the text typed last. The first button causes one."""
    row = st.container(horizontal=True, vertical_alignment="center")
    if not row.button("Create the report", type="primary", icon=":material/description:"):
        return
    with st.spinner("Creating the report"):
        preview = render_report(workspace, ".html").decode()
    for suffix, (label, mime_type) in FORMATS.items():
        row.download_button(
            f"Download {label}",
            partial(render_report, workspace, suffix),
            f"customer-report{suffix}",
            mime_type,
            icon=":material/download:",
            on_click="ignore",
        )
    st.iframe(preview, height=PREVIEW_HEIGHT)


def _render_cover_fields(workspace: Workspace, config: ReportConfig) -> ReportConfig:
    get_key = partial(_get_widget_key, workspace)
    render_section_header("Cover")
    title = st.text_input(
        "Title", config.title, report_config.MAX_TITLE_LENGTH, get_key("title"), placeholder=report_config.DEFAULT_TITLE
    )
    period_preset, dates = _render_period(workspace, config)
    names = list(dict.fromkeys([*read_audience_rules(workspace), *filter(None, [config.audience])]))
    options = [None, *names]
    audience = st.selectbox(
        "Audience",
        options,
        options.index(config.audience),
        lambda name: name or "Everyone",
        get_key("audience"),
        help="A saved audience. The forecast, campaigns, model tests and next steps always cover the whole shop.",
        placeholder="Everyone",
    )
    introduction = st.text_area(
        "Introduction",
        config.introduction,
        max_chars=report_config.MAX_INTRODUCTION_LENGTH,
        key=get_key("introduction"),
        placeholder="What should readers take away?",
    )
    values = {"period_preset": period_preset, "dates": dates, "audience": audience, "introduction": introduction}
    return config.model_copy(update=values | {"title": title})


def _render_period(workspace: Workspace, config: ReportConfig) -> tuple[str | None, tuple[date, date] | None]:
    """Return the selected `period_preset` and `dates`. The default period is (None, None)."""
    try:
        data_period, default_period = get_data_period(workspace), get_default_period(workspace)
    except InsufficientDataError:
        return config.period_preset, config.dates
    presets = list(build_period_presets(data_period))
    labels = [*presets, *([] if DEFAULT_PRESET in presets else [DEFAULT_PRESET]), CUSTOM_PERIOD]
    stored_label = CUSTOM_PERIOD if config.dates else config.period_preset
    label = st.selectbox(
        "Period",
        labels,
        labels.index(stored_label if stored_label and stored_label in labels else DEFAULT_PRESET),
        key=_get_widget_key(workspace, "period"),
        help="The period of the key figures and of Performance. The other sections use all your sales.",
    )
    if label != CUSTOM_PERIOD:
        return None if label == DEFAULT_PRESET else label, None
    start, end = config.dates or (default_period.start, default_period.end)
    key = _get_widget_key(workspace, "dates")
    dates = st.date_input("Dates", (start, end), min(start, data_period.start), max(end, data_period.end), key)
    return None, (dates[0], dates[-1]) if dates else (start, end)


def _render_logo(workspace: Workspace) -> None:
    if logo := report_config.read_logo(workspace):
        st.image(logo, width=160)
        if st.button("Remove the logo", icon=":material/delete:"):
            report_config.delete_logo(workspace)
            st.rerun()
    elif upload := st.file_uploader("Logo", ["png", "jpg", "jpeg", "webp"], key=_get_widget_key(workspace, "logo")):
        with report_errors():
            report_config.save_logo(workspace, upload.getvalue())
            st.rerun()


def _render_chapters(workspace: Workspace, config: ReportConfig) -> ReportConfig:
    render_section_header("Sections and your comments", "A section is left out if there is no data for it.")
    excluded_chapters = []
    comments: dict[str, str] = {}
    for key, chapter in REPORT_CHAPTERS.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            widget_key = _get_widget_key(workspace, f"include {key}")
            is_included = st.checkbox(chapter.title, key not in config.excluded_chapters, widget_key, width=160)
            comment = st.text_input(
                f"Comment on {chapter.title}",
                config.comments.get(key, ""),
                report_config.MAX_COMMENT_LENGTH,
                _get_widget_key(workspace, f"comment {key}"),
                placeholder="Add a comment",
                disabled=not is_included,
                label_visibility="collapsed",
            )
        excluded_chapters += [] if is_included else [key]
        comments |= {key: comment} if comment else {}
    model_count_text = format_count(len(list_active_models(workspace)), "trained model")
    st.caption(f"Customer value, intent and model tests need trained models. You have {model_count_text}.")
    st.page_link(get_page("models"), label="Train more", icon=":material/arrow_forward:")
    return config.model_copy(update={"excluded_chapters": excluded_chapters, "comments": comments})
