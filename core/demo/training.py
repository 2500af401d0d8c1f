"""Background training of a demo's models, so that its prediction pages are ready when they are opened."""

import os

from core.config import get_public_demo_directory
from core.registry import find_model_spec
from core.runtime.jobs import get_latest_training_job, start_first_training_job
from core.runtime.model_selection import get_active_model
from core.storage.workspace import Workspace

DISABLE_TRAINING_VARIABLE = "TILLSIGHT_NO_DEMO_TRAINING"
MODEL_TABLES = {
    "value": "transactions",
    "purchases": "transactions",
    "intent": "events",
    "journeys": "events",
    "families": "families",
}
"""By model name, in training order, the table without which its page is empty."""


def start_demo_training(workspace: Workspace) -> None:
    """Start a job for each model that `workspace` has the data for, unless it is trained or a job has already run.

    Does nothing if `DISABLE_TRAINING_VARIABLE` is set, or in a public demo, where each visitor would start them all.
    """
    if os.environ.get(DISABLE_TRAINING_VARIABLE) or get_public_demo_directory():
        return
    from core.intent.tables.predictions import get_default_config

    for name, table_kind in MODEL_TABLES.items():
        if workspace.has_table(table_kind):
            spec = find_model_spec(name)
            config = get_default_config(workspace) if name == "intent" else spec.create_config()
            if not get_active_model(workspace, spec, config):
                start_first_training_job(workspace, spec, config, get_latest_training_job(workspace, spec, config))
