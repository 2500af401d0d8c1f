"""The report as one self-contained, printable HTML file."""

import base64

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from core.paths import ASSETS_DIRECTORY
from core.report.document import PRIVACY_NOTE, ReportDocument, list_column_alignments
from core.report.svg import render_svg


def render_html(document: ReportDocument) -> str:
    """Return `document` as HTML, with inline charts and logo."""
    environment = Environment(loader=FileSystemLoader(ASSETS_DIRECTORY), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        document=document,
        encoded_logo=base64.b64encode(document.logo or b"").decode(),
        privacy_note=PRIVACY_NOTE,
        list_column_alignments=list_column_alignments,
        render_chart=lambda chart: Markup(render_svg(chart)),
    )
