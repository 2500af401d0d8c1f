"""The report as a PowerPoint deck, with editable text, tables and charts."""

import io
import math
from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

import pandas as pd
import vl_convert
from PIL import Image
from pptx import Presentation
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Inches, Pt

from core.plotting.theme import TEXT_COLOR
from core.report.chart_data import extract_chart_data, remove_control_characters
from core.report.document import PRIVACY_NOTE, ReportDocument, list_column_alignments
from core.report.pptx_charts import add_chart, parse_color
from core.report.svg import render_svg
from core.runtime.report_section import ReportSection

ACCENT_COLOR, MUTED_COLOR, PANEL_COLOR, NOTICE_COLOR, WHITE = "#0B6FB0", "#55616E", "#F1F5F9", "#8A5A00", "#FFFFFF"
TITLE_ONLY_LAYOUT_INDEX = 5
SLIDE_WIDTH, SLIDE_HEIGHT = 13.333, 7.5
MARGIN, CONTENT_WIDTH, CONTENT_TOP, CONTENT_BOTTOM = 0.7, 11.93, 1.75, 6.8
CHART_WIDTH, COLUMN_GAP = 8.3, 0.35
MIN_FONT_SIZE = 8
TABLE_FONT_SIZES, CONTINUED_TABLE_FONT_SIZE = (15, 13, 12, 11), 13
MAX_SUBTITLE_LENGTH = 180
"""A longer detail text goes beside its chart instead of above it."""
CHARACTER_WIDTH, LINE_HEIGHT = 0.5 / 72, 1.3 / 72
"""Estimates in inches per point of font size. PowerPoint fits text to a box only when the user edits it."""


class Box(NamedTuple):
    """A rectangle in inches."""

    left: float
    top: float
    width: float
    height: float

    def to_emu(self) -> tuple[int, ...]:
        return tuple(map(Inches, self))


class Paragraph(NamedTuple):
    """A paragraph of plain text. `size` is in points."""

    text: str
    size: float = 16
    color: str = TEXT_COLOR
    is_bold: bool = False
    space_before: float = 0


CONTENT_BOX = Box(MARGIN, CONTENT_TOP, CONTENT_WIDTH, CONTENT_BOTTOM - CONTENT_TOP)


def render_pptx(document: ReportDocument) -> bytes:
    """Return `document` as a 16:9 deck: a cover, a summary, and one or more slides per section."""
    deck = Presentation()
    deck.slide_width, deck.slide_height = Inches(SLIDE_WIDTH), Inches(SLIDE_HEIGHT)
    for layout_part in [deck.slide_master, *deck.slide_layouts]:  # The default template is 10 inches wide.
        for shape in layout_part.placeholders:
            if shape._element.spPr.xfrm is not None:
                shape.left, shape.width = (round(length * SLIDE_WIDTH / 10) for length in (shape.left, shape.width))
    properties = deck.core_properties
    properties.title = remove_control_characters(document.title)
    properties.author = properties.last_modified_by = properties.comments = ""
    _add_cover(deck, document)
    if document.introduction:
        slide = _add_slide(deck, document, "", "Introduction")
        _add_text(slide, CONTENT_BOX, [Paragraph(document.introduction, 20)])
    if document.key_figures:
        _add_key_figures(deck, document)
    if findings := document.list_findings():
        table = pd.DataFrame(findings, columns=["Topic", "Finding"])
        _add_table_slides(deck, document, "Summary", "The main findings", table)
    for section, comment in document.list_sections():
        _add_section(deck, document, section, comment)
    deck.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _estimate_height(paragraphs: Sequence[Paragraph], width: float, scale: float = 1) -> float:
    height = 0.0
    for paragraph in paragraphs:
        size = paragraph.size * scale
        lines = paragraph.text.splitlines() or [""]
        line_count = sum(math.ceil(len(line) * size * CHARACTER_WIDTH / width) or 1 for line in lines)
        height += line_count * size * LINE_HEIGHT + paragraph.space_before / 72
    return height


def _write_paragraphs(frame: Any, paragraphs: Sequence[Paragraph], scale: float = 1) -> None:
    for index, paragraph in enumerate(paragraphs):
        native = frame.add_paragraph() if index else frame.paragraphs[0]
        native.text = remove_control_characters(paragraph.text)
        native.alignment, native.space_before = PP_ALIGN.LEFT, Pt(paragraph.space_before)
        for font in [native.font, *(run.font for run in native.runs)]:
            font.size, font.bold = Pt(max(round(paragraph.size * scale), MIN_FONT_SIZE)), paragraph.is_bold
            font.color.rgb = parse_color(paragraph.color)


def _fill_shape(shape: Any, box: Box, paragraphs: Sequence[Paragraph], padding: float = 0) -> None:
    """Move `shape` to `box` and write `paragraphs`, with the fonts reduced if they would overflow."""
    shape.left, shape.top, shape.width, shape.height = box.to_emu()
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size, frame.vertical_anchor = True, MSO_AUTO_SIZE.NONE, MSO_ANCHOR.TOP
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Inches(padding)
    scale = 1.0
    while scale > 0.5 and _estimate_height(paragraphs, box.width - 2 * padding, scale) > box.height - 2 * padding:
        scale -= 0.05
    _write_paragraphs(frame, paragraphs, scale)


def _add_text(slide: Any, box: Box, paragraphs: Sequence[Paragraph], fill_color: str | None = None) -> Any:
    shape = slide.shapes.add_textbox(*box.to_emu())
    _fill_shape(shape, box, paragraphs, 0.2 if fill_color and paragraphs else 0)
    if fill_color:
        shape.fill.solid()
        shape.fill.fore_color.rgb = parse_color(fill_color)
    return shape


def _add_picture(slide: Any, contents: bytes, box: Box, *, aligns_right: bool = False) -> None:
    width, height = Image.open(io.BytesIO(contents)).size
    scale = min(box.width / width, box.height / height)
    left = box.left + (box.width - width * scale) * aligns_right
    slide.shapes.add_picture(io.BytesIO(contents), *Box(left, box.top, width * scale, height * scale).to_emu())


def _add_cover(deck: Any, document: ReportDocument) -> None:
    slide = deck.slides.add_slide(deck.slide_layouts[TITLE_ONLY_LAYOUT_INDEX])
    _add_text(slide, Box(0, 0, 0.35, SLIDE_HEIGHT), [], ACCENT_COLOR)
    if document.logo:
        _add_picture(slide, document.logo, Box(1.2, 0.7, 3.2, 1))
    _fill_shape(slide.shapes.title, Box(1.2, 1.9, 11, 1.6), [Paragraph(document.title, 44, is_bold=True)])
    slide.shapes.title.text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM
    facts = [Paragraph(f"{label}: {text}", 16, MUTED_COLOR, space_before=6) for label, text in document.facts]
    _add_text(slide, Box(1.2, 3.6, 11, 0.6), [Paragraph(document.workspace_name, 24, ACCENT_COLOR)])
    _add_text(slide, Box(1.2, 4.4, 11, 1.7), facts)
    notes = [Paragraph(document.demo_origin, 14, NOTICE_COLOR, True)] if document.demo_origin else []
    _add_text(slide, Box(1.2, 6.35, 11, 0.8), [*notes, Paragraph(PRIVACY_NOTE, 11, MUTED_COLOR, space_before=4)])


def _add_slide(deck: Any, document: ReportDocument, topic: str, title: str) -> Any:
    slide = deck.slides.add_slide(deck.slide_layouts[TITLE_ONLY_LAYOUT_INDEX])
    _fill_shape(
        slide.shapes.title,
        Box(MARGIN, 0.75, CONTENT_WIDTH, 0.92),
        [Paragraph(title, 25 if len(title) < 110 else 18, is_bold=True)],
    )
    if topic:
        _add_text(slide, Box(MARGIN, 0.42, 10, 0.3), [Paragraph(topic.upper(), 12, ACCENT_COLOR, True)])
    _add_text(slide, Box(MARGIN, 7.0, 11.2, 0.3), [Paragraph(document.footer, 10, MUTED_COLOR)])
    number = _add_text(slide, Box(12.03, 7.0, 0.6, 0.3), [Paragraph(str(len(deck.slides)), 10, MUTED_COLOR)])
    number.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT
    if document.logo:
        _add_picture(slide, document.logo, Box(11.23, 0.25, 1.4, 0.42), aligns_right=True)
    return slide


def _add_key_figures(deck: Any, document: ReportDocument) -> None:
    slide = _add_slide(deck, document, "Summary", f"Key figures, {dict(document.facts)['Period']}")
    width = (CONTENT_WIDTH + COLUMN_GAP) / len(document.key_figures) - COLUMN_GAP
    value_size = min(34, 220 // max(len(figure.value) for figure in document.key_figures))  # Fits one line.
    for index, figure in enumerate(document.key_figures):
        paragraphs = [
            Paragraph(figure.label, 16, MUTED_COLOR),
            Paragraph(figure.value, value_size, ACCENT_COLOR, True, 8),
            Paragraph(figure.note, 13, space_before=8),
        ]
        _add_text(slide, Box(MARGIN + index * (width + COLUMN_GAP), 2.5, width, 2.4), paragraphs, PANEL_COLOR)


def _add_section(deck: Any, document: ReportDocument, section: ReportSection, comment: str) -> None:
    paragraphs = [Paragraph(section.detail, 16, MUTED_COLOR)] if section.detail else []
    if comment:
        paragraphs += [Paragraph("COMMENT", 12, ACCENT_COLOR, True, 16 if paragraphs else 0), Paragraph(comment)]
    if section.chart is not None:
        slide = _add_slide(deck, document, section.topic, section.finding)
        if comment or len(section.detail) > MAX_SUBTITLE_LENGTH:
            offset, chart_box = CHART_WIDTH + COLUMN_GAP, CONTENT_BOX._replace(width=CHART_WIDTH)
            text_box = CONTENT_BOX._replace(left=MARGIN + offset, width=CONTENT_WIDTH - offset)
            _add_text(slide, text_box, paragraphs, PANEL_COLOR)
        else:
            chart_box = _add_notes(slide, paragraphs)
        if data := extract_chart_data(section.chart):
            add_chart(slide, data, chart_box.to_emu(), document.currency)
        else:
            _add_picture(slide, vl_convert.svg_to_png(render_svg(section.chart), scale=2), chart_box)
        paragraphs = []
    if section.table is not None:
        title = section.finding if section.chart is None else "The figures in detail"
        _add_table_slides(deck, document, section.topic, title, section.table, paragraphs)
        paragraphs = []
    points = [
        paragraph
        for index, (heading, text) in enumerate(section.bullet_points, 1)
        for paragraph in (
            Paragraph(f"{index}. {heading}", 20, is_bold=True, space_before=24),
            Paragraph(text, 16, MUTED_COLOR, space_before=4),
        )
    ]
    paragraphs = points + paragraphs
    if paragraphs or (section.chart is None and section.table is None):
        _add_text(_add_slide(deck, document, section.topic, section.finding), CONTENT_BOX, paragraphs)


def _estimate_notes_height(notes: Sequence[Paragraph]) -> float:
    return min(_estimate_height(notes, CONTENT_WIDTH) + 0.1, 2) if notes else 0


def _add_notes(slide: Any, notes: Sequence[Paragraph]) -> Box:
    """Add `notes` below the title of `slide`, and return the remaining box."""
    if height := _estimate_notes_height(notes):
        _add_text(slide, CONTENT_BOX._replace(height=height), notes)
    return CONTENT_BOX._replace(top=CONTENT_TOP + height, height=CONTENT_BOX.height - height)


def _add_table_slides(
    deck: Any, document: ReportDocument, topic: str, title: str, table: pd.DataFrame, notes: Sequence[Paragraph] = ()
) -> None:
    """Add `table` below `notes` in the largest font that fits. If none does, it continues on further slides."""
    header, rows = [str(name) for name in table.columns], table.astype(str).to_numpy().tolist()
    wrapped_header = [name[: max(len(name) // 2, 8)] for name in header]  # A long heading can take two lines.
    weights = [min(max(map(len, cells)), 90) + 8 for cells in zip(wrapped_header, *rows, strict=True)]
    widths = [CONTENT_WIDTH * weight / sum(weights) for weight in weights]

    def estimate_row_height(cells: list[str], size: int) -> float:
        pairs = zip(cells, widths, strict=True)
        return 0.11 + max(_estimate_height([Paragraph(cell, size)], width - 0.2) for cell, width in pairs)

    for size in (*TABLE_FONT_SIZES, CONTINUED_TABLE_FONT_SIZE):
        available_height = CONTENT_BOX.height - _estimate_notes_height(notes) - estimate_row_height(header, size)
        if (slide_count := math.ceil(sum(estimate_row_height(row, size) for row in rows) / available_height)) <= 1:
            break
    for index, batch in enumerate(batched(rows, math.ceil(len(rows) / (slide_count or 1)) or 1, strict=False)):
        slide = _add_slide(deck, document, topic, f"{title} (continued)" if index else title)
        box = _add_notes(slide, () if index else notes)
        native = slide.shapes.add_table(len(batch) + 1, len(header), *box.to_emu()).table
        for column, width in zip(native.columns, widths, strict=True):
            column.width = Inches(width)
        for row_index, cells in enumerate([header, *batch]):
            native.rows[row_index].height = Inches(estimate_row_height(cells, size))
            _fill_row(native.rows[row_index], cells, list_column_alignments(table), row_index, size)


def _fill_row(row: Any, texts: list[str], alignments: list[str], row_index: int, size: int) -> None:
    is_header = row_index == 0
    for cell, text, alignment in zip(row.cells, texts, alignments, strict=True):
        cell.fill.solid()
        cell.fill.fore_color.rgb = parse_color(ACCENT_COLOR if is_header else WHITE if row_index % 2 else PANEL_COLOR)
        cell.vertical_anchor = MSO_ANCHOR.MIDDLE
        _write_paragraphs(cell.text_frame, [Paragraph(text, size, WHITE if is_header else TEXT_COLOR, is_header)])
        cell.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT if alignment == "right" else PP_ALIGN.LEFT
