"""A workspace of generated data that release 0.2.0 saved, with the exports that the release wrote from it."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from core.campaigns.service import get_campaign_config
from core.datasets.net_purchases import find_returned_pairs
from core.recommendation.demand_forecast import DemandForecast
from core.registry import get_model_specs
from core.runtime.model_store import import_model_file, list_models
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.storage.workspace import Workspace
from tests.support.lifecycle import list_consistency_flags

ARCHIVE_PATH = Path(__file__).with_name("workspace-2.zip")
MODEL_NAMES = ["faces", "families", "intent", "journeys", "purchases", "satisfaction", "value"]
AUDIENCE_NAMES = [
    *("Filtered", "Champions", "Fixed", "Combined", "At risk", "Hot"),
    *("Carts", "Refills", "Buyers", "Persona", "Moved"),
]
TABLE_NAMES = [
    *("summary", "rfm", "labels", "purchases", "value", "families", "buyers", "intent", "journeys"),
    *("unusual-journeys", "satisfaction", "plans", "campaign-results", "experiment"),
]
EXPORT_ARGUMENTS = {
    **{name: [name] for name in TABLE_NAMES},
    **{name: [name, "--no-images"] for name in ("face-evidence", "destinations")},
    **{f"audience-{name}": ["audience", "--name", name] for name in AUDIENCE_NAMES},
    "campaigns": ["campaigns", "--plan", "1"],
}
IGNORED_COLUMNS = {
    "journeys": ["x", "y", "cluster"],  # t-SNE and k-means depend on the processor's rounding.
    "campaigns": ["email"],  # The release exported the addresses of the holdout group.
    # These are derived from the stored model's forecasts, by definitions that differ from the release's.
    "value": ["next_purchase", "loyalty", "value_low", "value_high", "revenue_at_risk"],
}


@pytest.fixture(scope="module")
def release_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-2")
    with zipfile.ZipFile(ARCHIVE_PATH) as archive:
        archive.extractall(directory)
    with closing(sqlite3.connect(directory / "workspace" / "workspace.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
    return directory


def restore_release_list_inputs(monkeypatch):
    """Disable what the release lacked: the handling of returns, the demand forecast and the limit on item pairs."""
    monkeypatch.setattr(
        "core.recommendation.spec.find_returned_pairs", lambda sales: find_returned_pairs(sales).head(0)
    )
    monkeypatch.setattr("core.recommendation.tables.queries.forecast_demand", lambda *_: DemandForecast())
    monkeypatch.setattr("core.recommendation.copurchases.MAX_CUSTOMER_SHARE", 1)


@pytest.mark.parametrize("name", EXPORT_ARGUMENTS)
def test_export_matches_release(release_directory, run_cli, tmp_path, monkeypatch, name):
    if name in ("purchases", "families"):
        restore_release_list_inputs(monkeypatch)
        # A copy without the cache keeps patched and unpatched results apart.
        ignore_cache = shutil.ignore_patterns("cache")
        release_directory = shutil.copytree(release_directory, tmp_path / "release", ignore=ignore_cache)
    output_path = tmp_path / "actual.csv"
    result = run_cli(
        "export", *EXPORT_ARGUMENTS[name], "--workspace", release_directory / "workspace", "--output", output_path
    )
    assert result.code == 0, result.stderr
    expected_table = pd.read_csv(release_directory / "expected" / f"{name}.csv").drop(
        columns=IGNORED_COLUMNS.get(name, [])
    )
    actual_table = pd.read_csv(output_path)[expected_table.columns]
    if name == "value":  # The release omitted the people who are only in the customers table.
        actual_table = actual_table.dropna(subset="churn_risk").astype({"days_since": int})
    if name == "rfm":
        # The release's segments could contradict the lifecycle stage, and one order could score above 1 in frequency.
        stages = get_lifecycle_stages(Workspace(release_directory / "workspace")).set_index("customer_id")["stage"]
        stages = stages.reindex(expected_table["customer_id"])
        is_consistent = list_consistency_flags(stages, expected_table["segment"])
        assert all(list_consistency_flags(stages, actual_table["segment"])) and sum(is_consistent) > len(stages) / 2
        expected_table["segment"] = expected_table["segment"].where(is_consistent, actual_table["segment"])
        expected_table["frequency"] = expected_table["frequency"].clip(lower=2).mask(expected_table["visits"] == 1, 1)
    if name in ("purchases", "families"):
        # The release counted pairs in days, not orders, so a pair that shares too few orders has another reason.
        is_pair_reason = expected_table["reason"].str.contains("Often bought with")
        assert (expected_table["reason"] != actual_table["reason"]).mean() < 0.01
        expected_table["reason"] = expected_table["reason"].mask(is_pair_reason, actual_table["reason"])
    pd.testing.assert_frame_equal(actual_table, expected_table, rtol=1e-3, atol=1e-5)
    assert len(list((release_directory / "workspace" / "models").glob("*.tillsight"))) == len(MODEL_NAMES)


def test_models_stay_active_and_pinned(release_directory):
    listings = list_models(Workspace(release_directory / "workspace"), get_model_specs())
    assert sorted(listing.model.metadata.name for listing in listings if listing.is_active) == MODEL_NAMES
    assert [listing.model.metadata.name for listing in listings if listing.model.is_pinned] == ["value"]
    assert not any(listing.model.is_stale for listing in listings)


def test_model_files_load_into_new_workspace(release_directory, tmp_path):
    workspace = Workspace(tmp_path / "new", create=True)
    paths = (release_directory / "workspace" / "models").glob("*.tillsight")
    assert (
        sorted(
            import_model_file(workspace, get_model_specs(), path.read_bytes(), path.name).metadata.name
            for path in paths
        )
        == MODEL_NAMES
    )


def test_campaign_settings_keep_values(release_directory):
    config = get_campaign_config(Workspace(release_directory / "workspace"))
    assert (
        config.max_discount,
        config.frequency_cap_days,
        config.min_campaign_size,
        config.default_margin,
    ) == (0.15, 10, 5, 0.5)
