"""Renders the report in the format of a file suffix. Each renderer is imported on demand."""

from core.report.content import build_document
from core.storage.workspace import Workspace


def render_report(workspace: Workspace, suffix: str) -> bytes:
    """Return the report of `workspace` as PDF for the `suffix` `.pdf`, PowerPoint for `.pptx`, and otherwise HTML."""
    document = build_document(workspace)
    if suffix.lower() == ".pdf":
        from core.report.pdf import render_pdf

        return render_pdf(document)
    if suffix.lower() == ".pptx":
        from core.report.slides import render_pptx

        return render_pptx(document)
    from core.report.html import render_html

    return render_html(document).encode()
