"""A section of the stakeholder report, and the context that a feature builds its sections from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date

import altair as alt
import pandas as pd

from core.storage.workspace import Workspace

type Chart = alt.Chart | alt.LayerChart


@dataclass(frozen=True)
class ReportSection:
    """A `finding` in one sentence, with the text, chart or table that supports it."""

    topic: str
    finding: str
    detail: str = ""
    chart: Chart | None = None
    table: pd.DataFrame | None = None
    bullet_points: list[tuple[str, str]] = field(default_factory=list)
    """Each is a (heading, text) pair."""


@dataclass(frozen=True)
class ReportContext:
    """The input of a section builder."""

    workspace: Workspace
    dates: tuple[date, date] | None = None
    """The first and last date of the reported period. None selects the default period."""
    member_set: str | None = None
    """The members of the report's audience, or None for everyone."""
    select_members: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame
    """Returns the rows of a frame whose `customer_id` is in `member_set`."""


type SectionBuilder = Callable[[ReportContext], Iterator[ReportSection]]
"""Yields a feature's sections. It raises `InsufficientDataError`, or yields none, if its data or model is missing."""
