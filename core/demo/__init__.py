"""Demo workspaces."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from core.ingest.service.importing import import_files
from core.storage.directory import get_data_directory
from core.storage.settings import DEMO_ORIGIN, WORKSPACE_NAME
from core.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Demo:
    """The definition of a demo workspace."""

    name: str
    description: str
    origin: str
    """States the source of the data. It is shown above every page."""
    table_factory: str
    """The `module:function` that returns the data frames by table kind. It is imported on demand."""
    required_tables: tuple[str, ...] = ("transactions",)


DEMOS = {
    "shop": Demo(
        "Online shop (generated)",
        "An invented coffee and tea shop: three years, a holiday season, guests, and customers who mostly buy once.",
        "Generated data: every person, product and order is invented.",
        "core.demo.online_shop:generate_online_shop",
    ),
    "mall": Demo(
        "Shopping mall (generated)",
        "An invented mall: 2,000 shoppers and their families, and merchants of every kind.",
        "Generated data: every person, merchant and purchase is invented. The faces are drawn, with planted effects.",
        "core.demo.mall:generate_mall",
        ("transactions", "events"),
    ),
    "grocery": Demo(
        "Grocery chain (public data)",
        "A year of receipts from 2,469 households: 1.5 million lines of a public teaching data set.",
        "The Complete Journey, a public teaching data set from 84.51°.",
        "core.demo.grocery:load_grocery_tables",
    ),
}


def open_demo(key: str) -> Workspace:
    """Return the workspace of `DEMOS[key]`. If a required table is missing, all missing tables are imported first.

    A generated demo without plans gets a finished campaign.
    """
    from core.demo.finished_campaign import add_finished_campaign  # Imports most features.

    demo, workspace = DEMOS[key], Workspace(_get_demo_directory(key), create=True)
    if not WORKSPACE_NAME.get(workspace):
        WORKSPACE_NAME.save(workspace, demo.name)
    DEMO_ORIGIN.save(workspace, demo.origin)
    if not all(map(workspace.has_table, demo.required_tables)):
        tables = resolve_name(demo.table_factory)()
        load_tables(workspace, {kind: table for kind, table in tables.items() if not workspace.has_table(kind)})
    add_finished_campaign(Workspace(workspace.path))
    return Workspace(workspace.path)


def _get_demo_directory(key: str) -> Path:
    return get_data_directory() / f"demo-{key}"


def needs_demo_photos(workspace: Workspace) -> bool:
    """Return whether `workspace` is the mall demo, with neither photos nor a photo job.

    Its photos are imported only when a page requires them, because that takes half a minute and a download.
    """
    from core.faces.service.photo_jobs import list_photo_jobs

    is_mall = workspace.path == _get_demo_directory("mall") and workspace.has_table("transactions")
    return is_mall and not workspace.has_table("photos") and not list_photo_jobs(workspace)


def start_demo_photo_job(workspace: Workspace) -> None:
    """Generate the mall demo's photos, and start the job that imports them into `workspace`."""
    from core.demo.mall_photos import start_mall_photo_job

    start_mall_photo_job(workspace)


def load_tables(workspace: Workspace, tables: Mapping[str, pd.DataFrame]) -> Workspace:
    """Import `tables`, keyed by table kind, through the regular file import. Return `workspace` reopened."""
    with tempfile.TemporaryDirectory() as temp_directory:
        files = [(kind, Path(temp_directory) / f"{kind}.parquet") for kind in tables]
        for kind, path in files:
            tables[kind].to_parquet(path, index=False)
        import_files(workspace, files)
    return Workspace(workspace.path)
