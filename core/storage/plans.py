"""Storage of campaign plans and their offers."""

import json
from datetime import UTC, date, datetime, timedelta
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, Json

from core import clock
from core.errors import UserError
from core.storage.settings import Setting
from core.storage.workspace import EXPORT_DATE_SETTING_PREFIX, Workspace, check_no_erasure_since_snapshot

OFFER_COLUMN_TYPES = {
    **dict.fromkeys(["campaign", "customer_id", "goal", "item", "item_name"], "str"),
    "discount": "float",
    "channel": "str",
    "send_time": "str",
    "holdout": "bool",
    "draw": "float",
    "reason": "str",
    "cost": "float",
    "extra_revenue": "float",
}
"""The columns of the SQLite table `offers` after `plan`, in order. `draw` is the holdout random value."""
MAX_UNEXPORTED_PLANS = 5
MAX_LAUNCH_LEAD_DAYS = 31
"""A send can be scheduled this far ahead. A mistyped year would keep its customers frequency-capped until then."""


class Plan(BaseModel):
    """A row of the SQLite table `plans`. The aliases are its column names."""

    id: int
    input_hash: str = Field(validation_alias="question")
    """A digest of the data and settings, followed by the planner version and the state of earlier launches."""
    proposed_at: datetime
    earliest_send_date: date = Field(validation_alias="send_date")
    """The day after the plan's last sale or event, or that same day if the plan was proposed on it."""
    settings: Json[dict[str, Any]]
    """The serialized `CampaignConfig`. A composed plan also has its `CampaignDesign` as `design`."""
    exclusion_counts: Json[dict[str, int]] = Field(validation_alias="left_out")
    """The number of excluded customers by reason."""
    is_exported: bool = Field(validation_alias="exported")
    exported_on: date | None
    launched_on: date | None

    @property
    def offer_days(self) -> int:
        return self.settings["days"]

    @property
    def audience(self) -> str | None:
        return self.settings["audience"]

    @property
    def is_composed(self) -> bool:
        return "design" in self.settings

    @property
    def scheduled_date(self) -> date:
        """The send date that the user chose for a composed plan, otherwise `earliest_send_date`."""
        return date.fromisoformat(self.settings["design"]["send_date"]) if self.is_composed else self.earliest_send_date

    @property
    def send_date(self) -> date:
        """The launch date if there is one, otherwise the later of today and `scheduled_date`."""
        return self.launched_on or max(clock.get_current_date(), self.scheduled_date)

    @property
    def is_active(self) -> bool:
        """Whether the offer may be running today. An exported plan is assumed to be sent on its last export date."""
        export_date = max(self.exported_on or self.proposed_at.astimezone().date(), self.scheduled_date)
        end_date = (self.launched_on or export_date) + timedelta(self.offer_days)
        return self.is_exported and clock.get_current_date() < end_date


def list_plans(workspace: Workspace) -> list[Plan]:
    """Return the stored plans, newest first."""
    with workspace.transaction("plans") as connection:
        rows = connection.execute(
            """SELECT plans.*, json_extract(value, '$') AS exported_on
            FROM plans LEFT JOIN settings ON name = ? || id ORDER BY id DESC""",
            [EXPORT_DATE_SETTING_PREFIX],
        )
        return [Plan(**row) for row in rows]


def find_plan(workspace: Workspace, plan_id: int) -> Plan:
    """Return the plan `plan_id`. Raises `UserError` if there is none."""
    for plan in list_plans(workspace):
        if plan.id == plan_id:
            return plan
    raise UserError(f"There is no plan number {plan_id}. `tillsight export plans` lists them.")


def save_plan(
    workspace: Workspace,
    input_hash: str,
    earliest_send_date: date,
    settings_json: str,
    exclusion_counts: dict[str, int],
    offers: pd.DataFrame,
) -> None:
    """Store a plan and its `offers`, unless a plan with `input_hash` exists.

    Only the newest `MAX_UNEXPORTED_PLANS` unexported automatic plans are retained. An exported plan may have been
    sent, so it is never deleted.
    """
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        check_no_erasure_since_snapshot(workspace, connection)
        proposed_at = datetime.now(UTC).isoformat()
        cursor = connection.execute(
            "INSERT OR IGNORE INTO plans (question, proposed_at, send_date, settings, left_out) VALUES (?, ?, ?, ?, ?)",
            [input_hash, proposed_at, earliest_send_date.isoformat(), settings_json, json.dumps(exclusion_counts)],
        )
        if cursor.rowcount:
            table = offers[list(OFFER_COLUMN_TYPES)]
            rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
            connection.executemany(f"INSERT INTO offers VALUES ({cursor.lastrowid}{', ?' * table.shape[1]})", rows)
        evicted_sql = f"""SELECT id FROM plans WHERE NOT exported AND json_extract(settings, '$.design') IS NULL
            ORDER BY id DESC LIMIT -1 OFFSET {MAX_UNEXPORTED_PLANS}"""
        connection.execute(f"DELETE FROM offers WHERE plan IN ({evicted_sql})")
        connection.execute(f"DELETE FROM plans WHERE id IN ({evicted_sql})")


def delete_plan(workspace: Workspace, plan: Plan) -> None:
    """Delete `plan` and its offers. Raises `UserError` if it was exported, because it may have been sent."""
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        if connection.execute("SELECT 1 FROM plans WHERE id = ? AND exported", [plan.id]).fetchone():
            raise UserError(f"Plan {plan.id} was downloaded and may have been sent, so it cannot be deleted.")
        connection.execute("DELETE FROM offers WHERE plan = ?", [plan.id])
        connection.execute("DELETE FROM plans WHERE id = ?", [plan.id])


def read_offers(workspace: Workspace, plan_id: int, customer_id: str | None = None) -> pd.DataFrame:
    """Return the offers of plan `plan_id` in stored order, limited to `customer_id` if it is set."""
    with workspace.transaction("plans") as connection:
        connection.row_factory = None
        rows = connection.execute(
            f"""SELECT {", ".join(OFFER_COLUMN_TYPES)} FROM offers
            WHERE plan = ? AND customer_id = coalesce(?, customer_id) ORDER BY rowid""",
            [plan_id, customer_id],
        ).fetchall()
    return pd.DataFrame(rows, columns=list(OFFER_COLUMN_TYPES)).astype(OFFER_COLUMN_TYPES)


def get_holdout_ids(workspace: Workspace, plan: Plan) -> list[str]:
    """Return the customer ids in the holdout group of `plan`."""
    with workspace.transaction("plans") as connection:
        rows = connection.execute("SELECT customer_id FROM offers WHERE plan = ? AND holdout", [plan.id])
        return [row["customer_id"] for row in rows]


def mark_plan_exported(workspace: Workspace, plan: Plan) -> None:
    """Record today as the last export date of `plan`."""
    export_date_setting = Setting[str | None](f"{EXPORT_DATE_SETTING_PREFIX}{plan.id}", None)
    export_date_setting.save(workspace, clock.get_current_date().isoformat())
    with workspace.transaction() as connection:
        connection.execute("UPDATE plans SET exported = 1 WHERE id = ?", [plan.id])


def set_launch_date(workspace: Workspace, plan: Plan, launch_date: date | None) -> None:
    """Store `launch_date` for `plan`; None clears it.

    Raises `UserError` if the date is out of range, the plan has no recipients, or a concurrent plan shares a person.
    """
    if launch_date and launch_date < plan.earliest_send_date:
        raise UserError(
            f"Launch date {launch_date} is before the end of the data that plan {plan.id} uses. "
            f"The earliest launch date is {plan.earliest_send_date}."
        )
    latest_launch_date = clock.get_current_date() + timedelta(MAX_LAUNCH_LEAD_DAYS)
    if launch_date and launch_date > latest_launch_date:
        raise UserError(
            f"Launch date {launch_date} is more than {MAX_LAUNCH_LEAD_DAYS} days from today. "
            f"The latest launch date is {latest_launch_date}."
        )
    parameters = {"id": plan.id, "launch_date": launch_date and launch_date.isoformat(), "offer_days": plan.offer_days}
    with workspace.transaction() as connection:
        connection.execute("BEGIN IMMEDIATE")
        recipient = connection.execute("SELECT 1 FROM offers WHERE plan = ? AND NOT holdout", [plan.id]).fetchone()
        if launch_date and not recipient:
            raise UserError(f"Plan {plan.id} has no recipients, so it cannot be launched.")
        overlapping_plan = connection.execute(
            """SELECT other_plan.id FROM plans other_plan JOIN offers other_offer ON other_offer.plan = other_plan.id
            JOIN offers offer ON offer.plan = :id AND offer.customer_id = other_offer.customer_id
            WHERE other_plan.id <> :id AND julianday(:launch_date) - julianday(launched_on)
                BETWEEN 1 - :offer_days AND json_extract(settings, '$.days') - 1""",
            parameters,
        ).fetchone()
        if overlapping_plan:
            raise UserError(
                f"Launch date {launch_date} overlaps the offer period of plan {overlapping_plan['id']}, which has "
                f"some of the same people as plan {plan.id}. Neither plan could be measured."
            )
        connection.execute("UPDATE plans SET launched_on = :launch_date, exported = 1 WHERE id = :id", parameters)
