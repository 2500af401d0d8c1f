"""The limits on the intent horizon and on one customer's influence."""

import numpy as np
import pandas as pd
import pytest

from core.intent.event_log import EventLog
from core.intent.influence import select_limited_rows, trim_event_bursts
from core.intent.tables.predictions import get_default_config, list_horizons


def generate_events(day_count):
    """Return a view and a purchase by each of 20 customers on each of `day_count` days."""
    index = pd.MultiIndex.from_product(
        [[f"c{index}" for index in range(20)], pd.date_range("2025-01-01", periods=day_count), ["view", "purchase"]],
        names=["customer_id", "date", "event"],
    )
    return index.to_frame(index=False).assign(item="tea")


@pytest.mark.parametrize(("day_count", "expected"), [(3, [1]), (9, [2, 4]), (30, [2, 7, 14]), (60, [2, 7, 14, 30])])
def test_horizons_are_at_most_half_the_log(make_workspace, day_count, expected):
    workspace = make_workspace(events=generate_events(day_count))
    assert list_horizons(workspace) == expected
    assert get_default_config(workspace).days == min(day_count // 2, 7)


def test_export_rejects_horizon_beyond_half_the_log(make_workspace, run_cli, tmp_path):
    workspace = make_workspace(events=generate_events(9))
    result = run_cli("export", "buyers", "--days", 5, "--workspace", workspace.path, "--output", tmp_path / "out.csv")
    assert result.code != 0
    assert "use --days 4" in result.stderr


def test_event_burst_is_trimmed_for_that_customer_only():
    burst = pd.DataFrame({"item": np.arange(20_000).astype(str), "date": pd.Timestamp("2025-01-03")})
    events = pd.concat([generate_events(5), burst.assign(customer_id="bulk", event="purchase")], ignore_index=True)
    log = trim_event_bursts(EventLog.from_frame(events.assign(category=None, from_transactions=False, row_index=0)))
    assert np.bincount(log.customer).tolist() == [50, *[10] * 20]


def test_outlying_customer_is_subsampled_to_the_limit():
    customer = np.r_[np.arange(50), np.full(1000, 50)]
    is_kept = select_limited_rows(customer, np.ones(len(customer), bool), seed=0)
    assert is_kept[:50].all()
    assert is_kept[50:].sum() <= 10
