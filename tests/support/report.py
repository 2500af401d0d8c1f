"""Rendering a workspace's whole report in tests."""

from core.report.content import build_document
from core.report.html import render_html


def render_html_report(workspace):
    return render_html(build_document(workspace))
