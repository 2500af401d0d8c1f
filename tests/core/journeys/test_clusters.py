import re

import numpy as np
import pandas as pd
import pytest

from core.intent.event_log import EventLog
from core.journeys.clusters import build_behavior_space, fit_journey_clusters, propose_cluster_names, summarize_behavior

PHRASE_QUERIES = {
    r"Repeat buyers": "purchase_days >= 2",
    r"One-time buyers": "purchase_days == 1",
    r"Buyers": "purchase_days >= 1",
    r"People who never bought": "purchase_days == 0",
    r"Browsers who never bought": "purchase_days == 0 and `has view`",
    r"Basket fillers who never bought": "purchase_days == 0 and `has cart`",
    r"active in the last (\d+) days": "inactive_days < {}",
    r"quiet for (\d+)\+ days": "inactive_days >= {}",
    r"last active (\d+) to (\d+) days ago": "{} <= inactive_days <= {}",
    r"(\d+)\+ actions": "events >= {}",
    r"under (\d+) actions": "events < {}",
    r"browse": "`has view`",
    r"use the basket": "`has cart`",
}


def test_summarize_behavior_ignores_sent_emails_and_later_events():
    rows = [("a", 1, "view"), ("a", 2, "purchase"), ("a", 2, "purchase"), ("a", 5, "sent"), ("b", 3, "sent")]
    events = pd.DataFrame([*rows, ("b", 9, "purchase")], columns=["customer_id", "day", "event"])
    events["date"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(events["day"], "D")
    log = EventLog.from_frame(events.assign(item="i", category="c", from_transactions=False, row_index=0))
    behavior = summarize_behavior(log, 7, np.arange(2))
    columns = ["purchase_days", "events", "inactive_days", "has view", "has sent"]
    assert behavior[columns].to_numpy().tolist() == [[1, 3, 5, True, True], [0, 0, 4, False, True]]


@pytest.mark.parametrize("seed", range(6))
def test_every_proposed_name_is_true(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(5, 300)
    behavior = pd.DataFrame(
        {
            "purchase_days": rng.poisson(rng.choice([0.02, 0.5, 3]), size),
            "events": rng.geometric(0.05, size),
            "inactive_days": rng.geometric(0.05, size) - 1,
            "has view": rng.random(size) < 0.9,
            "has cart": rng.random(size) < 0.4,
        }
    )
    clusters = fit_journey_clusters(build_behavior_space(behavior), rng.normal(size=(size, 4)))
    for names, (_, members) in zip(propose_cluster_names(behavior, clusters), behavior.groupby(clusters), strict=True):
        assert set(members["purchase_days"] == 0) == {"never bought" in names[0]}
        for phrase in {phrase for name in names for phrase in name.split(", ")}:
            (query,) = [
                query.format(*match.groups())
                for pattern, query in PHRASE_QUERIES.items()
                if (match := re.fullmatch(pattern, phrase))
            ]
            assert members.eval(query).mean() >= 0.8, phrase
