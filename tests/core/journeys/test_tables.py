import shutil

import pytest

from core.demo import load_tables
from core.journeys.service import rename_journey_cluster
from core.journeys.tables import (
    get_cluster_summary,
    get_customers_in_polygon,
    get_journeys,
    get_lookalikes,
    get_unusual_journeys,
    select_cluster_members,
)
from core.storage.workspace import Workspace
from tests.support.demo import get_demo_tables

BOT_IDS = {"W90000", "W90001", "W90002"}


@pytest.fixture(scope="module", autouse=True)
def model(install_demo_model):
    return install_demo_model("journeys")


def test_journeys_export_names_tell_whether_members_bought(demo_workspace, run_export):
    events, transactions = get_demo_tables()["events"], get_demo_tables()["transactions"]
    clusters = run_export(demo_workspace, "journeys").set_index("customer_id")["cluster"]
    assert sorted(clusters.index) == sorted(events["customer_id"].unique())
    assert clusters.nunique() == 6
    buyer_ids = {*transactions.query("amount > 0")["customer_id"], *events.query("event == 'purchase'")["customer_id"]}
    assert clusters.str.contains("never bought").tolist() == [customer not in buyer_ids for customer in clusters.index]


def test_cluster_audiences_survive_rename_and_import(demo_workspace, model, tmp_path):
    workspace = Workspace(shutil.copytree(demo_workspace.path, tmp_path / "copy"))
    name = get_journeys(workspace, model)["cluster"].mode()[0]
    saved_rules = [(name, True), ("Email openers", False)]

    def list_members():
        return [set(select_cluster_members(workspace, model, *rule)["customer_id"]) for rule in saved_rules]

    members = list_members()
    rename_journey_cluster(workspace, name, "Regulars")
    assert set(get_journeys(workspace, model).query("cluster == 'Regulars'")["customer_id"]) == members[0]
    assert list_members() == members
    last_events = get_demo_tables()["events"].sort_values("date").tail(50)
    workspace = load_tables(workspace, {"events": last_events.assign(customer_id="N" + last_events["customer_id"])})
    for before, after in zip(members, list_members(), strict=True):
        assert len(before & after) > 0.8 * len(before | after)


def test_unusual_journeys_export_ranks_bots_first(demo_workspace, run_export):
    anomalies = run_export(demo_workspace, "unusual-journeys")
    event_counts = get_demo_tables()["events"]["customer_id"].value_counts()
    assert anomalies.head(3).set_index("customer_id")["events"].to_dict() == event_counts[list(BOT_IDS)].to_dict()
    assert anomalies["oddness"].is_monotonic_decreasing


def test_cluster_summary_counts_current_members(demo_workspace, model):
    summary = get_cluster_summary(demo_workspace, model).set_index("cluster")
    assert (
        summary["customer_count"].to_dict() == get_journeys(demo_workspace, model)["cluster"].value_counts().to_dict()
    )
    assert summary["purchase_rate"].is_monotonic_decreasing


def test_polygon_selects_enclosed_customers(demo_workspace, model):
    expected = get_journeys(demo_workspace, model).query("x > 0 and y > 0")
    selected = get_customers_in_polygon(demo_workspace, model, [(0, 0), (999, 0), (0, 999)])
    assert selected["customer_id"].tolist() == expected["customer_id"].tolist()


def test_lookalikes_come_from_seed_cluster(demo_workspace, model):
    journeys = get_journeys(demo_workspace, model)
    cluster = journeys["cluster"].mode()[0]
    lookalikes = get_lookalikes(demo_workspace, model, journeys.loc[journeys["cluster"] == cluster, "customer_id"][::2])
    assert (lookalikes["cluster"].head(20) == cluster).mean() > 0.8
    anomalous_ids = set(get_unusual_journeys(demo_workspace, model)["customer_id"])
    assert anomalous_ids and anomalous_ids.isdisjoint(lookalikes["customer_id"])
