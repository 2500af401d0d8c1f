"""The content of a report, which every file format renders."""

import re
from dataclasses import dataclass

import pandas as pd

from core.runtime.report_section import ReportSection

PRIVACY_NOTE = "Made with Tillsight. Its figures are totals, and name no customer."
_NUMBER_PATTERN = re.compile(r"[-+–]?([A-Z]{3}\s|[^\w\s])?[\d.,]*[%M×]?")


@dataclass(frozen=True)
class KeyFigure:
    """A formatted total for the summary, with a `note` such as its change."""

    label: str
    value: str
    note: str


@dataclass(frozen=True)
class Chapter:
    """The sections of one entry of `REPORT_CHAPTERS`, of which there is at least one, and the user's `comment`."""

    title: str
    sections: list[ReportSection]
    comment: str = ""


@dataclass(frozen=True)
class ReportDocument:
    """All texts are plain text, which a renderer must never interpret as markup."""

    title: str
    workspace_name: str
    logo: bytes | None
    """A PNG."""
    facts: list[tuple[str, str]]
    """The (label, text) pairs of the cover."""
    demo_origin: str | None
    introduction: str
    key_figures: list[KeyFigure]
    chapters: list[Chapter]
    currency: str | None

    @property
    def footer(self) -> str:
        """The text at the bottom of each page. It includes `demo_origin`, because pages are copied singly."""
        return " · ".join(filter(None, [self.workspace_name, self.demo_origin or self.title]))

    def list_findings(self) -> list[tuple[str, str]]:
        """Return each chapter's title with the finding of its first section, unless that only introduces a list."""
        return [
            (chapter.title, section.finding)
            for chapter in self.chapters
            if not (section := chapter.sections[0]).bullet_points
        ]

    def list_sections(self) -> list[tuple[ReportSection, str]]:
        """Return each section with its comment. A chapter's comment goes with its first section."""
        return [
            (section, "" if index else chapter.comment)
            for chapter in self.chapters
            for index, section in enumerate(chapter.sections)
        ]


def list_column_alignments(table: pd.DataFrame) -> list[str]:
    """Return `right` for each column of `table` that holds only formatted numbers, and `left` for the others."""
    return [
        "right" if all(_NUMBER_PATTERN.fullmatch(str(cell)) for cell in cells) else "left" for _, cells in table.items()
    ]
