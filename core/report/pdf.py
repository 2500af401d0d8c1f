"""The report as a PDF, typeset by Typst.

The template is a fixed file that imports no package. It receives the texts as JSON strings, which Typst never parses.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import typst
import vl_convert

from core.paths import ASSETS_DIRECTORY
from core.report.document import PRIVACY_NOTE, ReportDocument, list_column_alignments
from core.report.svg import render_svg
from core.runtime.report_section import ReportSection
from core.temp_directories import create_temp_directory


def render_pdf(document: ReportDocument) -> bytes:
    """Return `document` as an A4 PDF."""
    with create_temp_directory() as directory:
        if document.logo:
            (directory / "logo.png").write_bytes(document.logo)
        content = {
            "title": document.title,
            "workspace_name": document.workspace_name,
            "has_logo": bool(document.logo),
            "facts": document.facts,
            "demo_origin": document.demo_origin,
            "privacy_note": PRIVACY_NOTE,
            "footer": document.footer,
            "introduction": document.introduction,
            "key_figures": [asdict(figure) for figure in document.key_figures],
            "findings": document.list_findings(),
            "sections": [
                _serialize_section(section, directory / f"chart-{index}.pdf") | {"comment": comment}
                for index, (section, comment) in enumerate(document.list_sections())
            ],
        }
        (directory / "content.json").write_text(json.dumps(content), encoding="utf-8")
        shutil.copyfile(ASSETS_DIRECTORY / "report.typ", directory / "report.typ")
        return typst.compile(directory / "report.typ", root=directory)


def _serialize_section(section: ReportSection, chart_path: Path) -> dict[str, object]:
    """Return the template's input for `section`, and write its chart to `chart_path`."""
    if section.chart is not None:  # Unlike an SVG, a PDF embeds the font with which the labels were measured.
        chart_path.write_bytes(vl_convert.svg_to_pdf(render_svg(section.chart)))
    table = None
    if section.table is not None:
        table = {
            "header": [str(name) for name in section.table.columns],
            "rows": section.table.astype(str).to_numpy().tolist(),
            "alignments": list_column_alignments(section.table),
        }
    return {
        "topic": section.topic,
        "finding": section.finding,
        "detail": section.detail,
        "chart": chart_path.name if section.chart is not None else None,
        "table": table,
        "bullet_points": section.bullet_points,
    }
