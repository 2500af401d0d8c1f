"""The user's revenue targets."""

from core.storage.settings import Setting
from core.storage.workspace import Workspace

_REVENUE_TARGETS = Setting[dict[str, float]]("revenue_targets", {})


def get_revenue_target(workspace: Workspace, week_count: int) -> float | None:
    """Return the target for the next `week_count` weeks, if there is one."""
    return _REVENUE_TARGETS.get(workspace).get(str(week_count))


def save_revenue_target(workspace: Workspace, week_count: int, target: float | None) -> None:
    """Save `target` for the next `week_count` weeks. None or 0 deletes it."""
    targets = _REVENUE_TARGETS.get(workspace) | {str(week_count): target or 0}
    _REVENUE_TARGETS.save(workspace, {key: value for key, value in targets.items() if value})
