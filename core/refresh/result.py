"""The outcome of one refresh."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from core.errors import get_user_message
from core.formatting import format_count, format_money

type Outcome = Literal["imported", "skipped", "waiting", "trained", "written", "failed"]


class RefreshStep(BaseModel):
    """The outcome for one file, directory or model."""

    outcome: Outcome
    subject: str
    detail: str = ""

    def format_line(self) -> str:
        return f"{self.outcome.capitalize()}: {self.subject}. {self.detail}".strip()


class MetricChange(BaseModel):
    """A total that the refresh changed."""

    name: str
    before: float
    after: float
    is_money: bool = False

    def format_values(self, currency: str | None) -> tuple[str, str]:
        """Return the new total and the signed difference, with amounts in `currency`."""
        total, difference = (
            format_money(value, currency, exact=True) if self.is_money else f"{value:,.0f}"
            for value in (self.after, abs(self.after - self.before))
        )
        return total, ("+" if self.after > self.before else "-") + difference


class RefreshResult(BaseModel):
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    steps: list[RefreshStep] = []
    changes: list[MetricChange] = []

    def add_step(self, outcome: Outcome, subject: object, detail: str = "") -> None:
        self.steps.append(RefreshStep(outcome=outcome, subject=str(subject), detail=detail))

    def count_steps(self, outcome: Outcome) -> int:
        return sum(step.outcome == outcome for step in self.steps)

    @contextmanager
    def record_failure(self, subject: object) -> Iterator[None]:
        """Suppress an exception and add it as a failed step of `subject`. An internal error is also logged."""
        try:
            yield
        except Exception as error:
            if (message := get_user_message(error)) is None:
                logging.getLogger(__name__).exception("The refresh of %s failed.", subject)
            self.add_step("failed", subject, message or f"Internal error in Tillsight ({type(error).__name__}).")

    def format_summary(self) -> str:
        """Return a sentence such as 'Imported 2 files, retrained 1 model, wrote 3 exports'."""
        templates: dict[Outcome, tuple[str, str]] = {
            "imported": ("imported {}", "file"),
            "trained": ("retrained {}", "model"),
            "written": ("wrote {}", "export"),
            "waiting": ("{} left for a later refresh", "file"),
            "failed": ("{} failed", "step"),
        }
        clauses = [] if self.count_steps("imported") else ["no new data"]
        clauses += [
            template.format(format_count(step_count, noun))
            for outcome, (template, noun) in templates.items()
            if (step_count := self.count_steps(outcome))
        ]
        return ", ".join(clauses).capitalize()
