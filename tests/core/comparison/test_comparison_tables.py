from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from core.audiences.rule_json import parse_rule
from core.audiences.service import save_audience
from core.audiences.tables import find_audience_rule, get_audience_members
from core.comparison.report import describe_comparison, describe_opportunity, describe_shared_members
from core.comparison.tables.groups import CustomerGroup, get_group_pair, list_comparable_groups
from core.comparison.tables.history import get_size_history
from core.comparison.tables.measures import get_group_measures, get_pair_profiles
from core.comparison.tables.overlap import find_opportunity
from core.comparison.tables.traits import get_differences
from core.datasets.filters import SalesFilter
from core.datasets.member_sets import create_member_set
from core.errors import InsufficientDataError
from core.privacy.service import erase_customers
from core.profiles.tables.scores import get_customer_scores
from core.segments.lifecycle import assign_stages
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import (
    compare_group_items,
    get_customer_totals,
    get_group_item_sets,
    get_rfm_scores,
    get_spend_groups,
)
from core.storage.workspace import Workspace
from tests.support.comparison_shop import (
    CUSTOMER_IDS,
    FRENCH_IDS,
    PRODUCTS,
    RULES,
    create_comparison_workspace,
    generate_sales,
    get_expected_members,
    get_kept_sales,
)
from tests.support.shop_sales import import_unpriced_sales


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return create_comparison_workspace(tmp_path_factory.mktemp("comparison") / "workspace")


def load_group(workspace, name):
    return CustomerGroup(name, find_audience_rule(workspace, name))


def build_id_group(customer_ids):
    return CustomerGroup("Sample", parse_rule({"attribute": {"name": "customer_id", "in": list(customer_ids)}}))


def compute_buyer_shares(customer_ids):
    sales = get_kept_sales()
    return sales[sales["customer_id"].isin(customer_ids)].groupby("item")["customer_id"].nunique() / len(customer_ids)


def test_measures_match_pandas(workspace):
    measures = get_group_measures(workspace, load_group(workspace, "Recent"), load_group(workspace, "French"), None)
    for side, name in {"a": "Recent", "b": "French"}.items():
        customer_ids = get_expected_members(name)
        sales = generate_sales().loc[lambda rows, ids=customer_ids: rows["customer_id"].isin(ids)]
        revenue, order_count = sales["amount"].sum(), sales["order_id"].nunique()
        is_repeat = sales.groupby("customer_id")["date"].nunique() > 1
        stages = get_lifecycle_stages(workspace).set_index("customer_id")["stage"][is_repeat.index[is_repeat]]
        assert measures[side].to_dict() == pytest.approx(
            {
                "customers": len(customer_ids),
                "buyers": len(customer_ids),
                "revenue": revenue,
                "orders": order_count,
                "revenue_per_customer": revenue / len(customer_ids),
                "orders_per_customer": order_count / len(customer_ids),
                "average_order_value": revenue / order_count,
                "repeat_rate": is_repeat.mean(),
                "stopped_rate": stages.isin(["Overdue", "Lapsed"]).mean(),
            }
        )


def test_measures_without_amounts_have_no_money(workspace_builder):
    import_unpriced_sales(workspace_builder)
    workspace = workspace_builder.workspace
    measures = get_group_measures(workspace, CustomerGroup("Repeat", parse_rule({"purchases": {"min": 2}})), None, None)
    assert not measures.index.str.contains("revenue|value").any()
    assert "orders each" in describe_comparison(measures, "Repeat", "Everyone else", None)


def test_forecast_measures_are_means_of_members(workspace, monkeypatch):
    forecast = CUSTOMER_IDS.to_frame("customer_id").assign(value_12_months=CUSTOMER_IDS.index, churn_risk=0.25)
    monkeypatch.setattr("core.comparison.tables.measures.get_clv_forecast", lambda *_: forecast[::-1])
    measures = get_group_measures(workspace, load_group(workspace, "French"), None, "model")
    assert measures.loc[["value_12_months", "churn_risk"]].to_numpy().tolist() == [[59.5, 259.5], [0.25, 0.25]]


def test_export_finds_planted_differences_and_omits_sensitive_ones(workspace, run_export):
    table = run_export(workspace, "audience-comparison", "--name", "French")
    significant = table[(table["q_value"] <= 0.05) & (table["trait"] != "persona")]
    assert set(significant["value"]) == {"Paris", "Leeds", "Croissant", "Baguette", "Bakery"}
    assert not table["value"].str.contains("Aspirin|Pharmacy|Health", case=False).any()
    assert table["q_value"].is_monotonic_increasing
    assert table.loc[table["trait"] == "tier", ["share_a", "share_b"]].to_numpy().tolist() == [[0.5, 0.5]] * 2


def test_export_shares_of_overlapping_audiences_match_pandas(workspace, run_export):
    table = run_export(workspace, "audience-comparison", "--name", "Recent", "--against", "Repeat")
    items = table[table["trait"] == "item"].set_index("item").sort_index()
    shares_a, shares_b = (compute_buyer_shares(get_expected_members(name)).drop("ASP") for name in ("Recent", "Repeat"))
    assert items["share_a"].to_dict() == pytest.approx(shares_a.to_dict())
    assert items["share_b"].to_dict() == pytest.approx(shares_b.to_dict())
    assert items["index"].to_dict() == pytest.approx((shares_a / shares_b).to_dict())
    assert items["value"].to_dict() == PRODUCTS.set_index("item")["item_name"].drop("ASP").to_dict()


@pytest.mark.parametrize("seed", range(6))
def test_random_audiences_show_no_significant_difference(workspace, seed):
    rng = np.random.default_rng(seed)
    group_a, group_b = (build_id_group(rng.choice(CUSTOMER_IDS, rng.integers(10, 350), replace=False)) for _ in "ab")
    differences = get_differences(workspace, group_a, group_b if seed % 2 else None)
    assert len(differences) > 30
    assert differences["q_value"].min() > 0.05


def test_shared_members_and_profiles_match_pandas(workspace):
    groups = load_group(workspace, "Recent"), load_group(workspace, "French")
    recent_ids = get_expected_members("Recent")
    headline = describe_shared_members(get_group_pair(workspace, *groups), "Recent", "French")
    shared_count = len(recent_ids & FRENCH_IDS)
    assert headline.startswith(f"{shared_count} in both: {shared_count / len(recent_ids):.0%} of “Recent”")
    maslow_scores, percentiles = get_pair_profiles(workspace, *groups)
    scores = get_customer_scores(workspace).set_index("customer_id")[["basic", "social", "self"]]
    for side, customer_ids in {"a": recent_ids, "b": FRENCH_IDS}.items():
        assert maslow_scores.loc[side].tolist() == pytest.approx(scores.loc[list(customer_ids)].mean().tolist())
    assert {"Health", "Pharmacy"}.isdisjoint(percentiles)


def test_empty_and_universal_audiences_raise_clear_errors(workspace):
    with pytest.raises(InsufficientDataError, match="Sample has no members"):
        get_differences(workspace, build_id_group(["nobody"]), None)
    with pytest.raises(InsufficientDataError, match="Sample includes everyone"):
        get_differences(workspace, build_id_group(CUSTOMER_IDS), None)


def test_size_history_replays_nested_rule(workspace):
    rule = {
        "all": [{"audience": "Repeat"}, {"not": RULES["Recent"]}, {"attribute": {"name": "total_spend", "min": 250}}]
    }
    history = get_size_history(workspace, CustomerGroup("Quiet", parse_rule(rule)))
    sales, expected_sizes = generate_sales(), []
    for offset_days in range(364, -1, -28):
        past_sales = sales[sales["date"] <= sales["date"].max() - pd.Timedelta(days=offset_days)]
        spend = past_sales.groupby("customer_id")["amount"].sum()
        quiet_ids = get_expected_members("Repeat", offset_days) - get_expected_members("Recent", offset_days)
        expected_sizes.append(len(quiet_ids & set(spend.index[spend >= 250])))
    assert history.is_replayed
    assert history.sizes["customers"].tolist() == expected_sizes
    assert expected_sizes[-1] > expected_sizes[5] > 0


@pytest.mark.parametrize("label", ["Top 20% by spend", "RFM: Champions", "Active customers"])
def test_size_history_matches_filtered_sales(workspace, label):
    sizes = get_size_history(workspace, list_comparable_groups(workspace)[label]).sizes
    for cutoff, size in sizes.iloc[[3, 8, 12]].itertuples(index=False):
        sales_filter = SalesFilter(last_date=cutoff.date())
        masks = {
            "Top 20% by spend": get_spend_groups(workspace, 5, sales_filter)["group"] == 5,
            "RFM: Champions": get_rfm_scores(workspace, sales_filter)["segment"] == "Champions",
            "Active customers": assign_stages(get_customer_totals(workspace, sales_filter), cutoff)["stage"]
            == "Active",
        }
        assert size == masks[label].sum()
    assert sizes["customers"].nunique() > 1


def test_size_history_of_fixed_members_counts_arrivals(workspace):
    history = get_size_history(workspace, build_id_group(FRENCH_IDS))
    assert not history.is_replayed
    expected_sizes = [len(get_expected_members("French", offset_days)) for offset_days in range(364, -1, -28)]
    assert history.sizes["customers"].tolist() == expected_sizes


def test_opportunity_lists_current_products_and_saves_those_who_have_not_tried_them(workspace):
    opportunity = find_opportunity(workspace, load_group(workspace, "French"), None, "item")
    other_ids = set(CUSTOMER_IDS) - FRENCH_IDS
    expected_ids = other_ids - set(generate_sales().query("item == 'CRO'")["customer_id"])
    assert opportunity.products["name"].tolist() == ["Croissant"]
    assert set(opportunity.customers["customer_id"]) == expected_ids
    assert set(get_audience_members(workspace, opportunity.rule)) == expected_ids
    index = compute_buyer_shares(FRENCH_IDS)["CRO"] / compute_buyer_shares(other_ids)["CRO"]
    assert opportunity.index == pytest.approx(index)
    assert f"; {len(expected_ids)} " in describe_opportunity(opportunity, "French", "Everyone else", "item")[0]


def test_overlap_between_audiences_matches_set_arithmetic(make_workspace, run_export):
    sales = generate_sales().head(120)
    workspace, customer_ids = make_workspace(transactions=sales), sales["customer_id"].unique()
    members = {"A": customer_ids[:5], "B": customer_ids[3:9], "C": customer_ids[7:]}
    item_sets = {name: set(sales.loc[sales["customer_id"].isin(ids), "item"]) for name, ids in members.items()}
    for name, ids in members.items():
        save_audience(workspace, name, pd.Series(ids))
    table = run_export(workspace, "audience-overlap").set_index(["group_a", "group_b"])
    for (name_a, set_a), (name_b, set_b), (_, other) in permutations(item_sets.items()):
        expected = [len(set_a & set_b) / len(set_a | set_b), len((set_b & other) - set_a) / len(set_b | other)]
        assert table.loc[name_a, name_b].tolist() == pytest.approx(expected)


def test_item_lists_are_net_and_omit_fully_returned_purchases(make_workspace):
    rows = [("a", "Tea", 5), ("b", "Tea", 30), ("b", "Tea", -10), ("b", "Sofa", 900), ("b", "Sofa", -900)]
    sales = pd.DataFrame(rows, columns=["customer_id", "item", "amount"]).assign(date="2025-01-02")
    workspace = make_workspace(transactions=sales)
    item_sets = get_group_item_sets(workspace, 2)
    comparison = compare_group_items(workspace, item_sets, "item", 1, 2)
    assert comparison[["name", "spend_a", "spend_b"]].to_numpy().tolist() == [["Tea", 5, 20]]
    assert item_sets.count_items()["scope"].tolist() == [1, 2]


def test_segments_are_assigned_among_everyone_and_then_narrowed(workspace, run_export):
    sales_filter = SalesFilter(member_set=create_member_set(FRENCH_IDS))
    for table, narrowed_table in (
        (get_spend_groups(workspace), get_spend_groups(workspace, 10, sales_filter)),
        (get_rfm_scores(workspace), get_rfm_scores(workspace, sales_filter)),
        (run_export(workspace, "rfm"), run_export(workspace, "rfm", "--audience", "French")),
    ):
        expected = table[table["customer_id"].isin(FRENCH_IDS)].reset_index(drop=True)
        pd.testing.assert_frame_equal(narrowed_table.reset_index(drop=True), expected)


def test_unknown_audience_option_is_an_error(workspace, run_cli, tmp_path):
    result = run_cli("export", "rfm", "--audience", "X", "--workspace", workspace.path, "--output", tmp_path / "a.csv")
    assert result.code != 0
    assert "no audience called X" in result.stderr


def test_narrowed_results_leave_no_id_on_disk_after_erasure(make_workspace, run_export):
    customer_ids = pd.Series(["erased-person", "kept-person"])
    workspace = make_workspace(
        transactions=pd.DataFrame({"customer_id": customer_ids, "date": "2025-01-02", "amount": 5})
    )
    save_audience(workspace, "Both", customer_ids)
    run_export(workspace, "rfm", "--audience", "Both")
    erase_customers(workspace, "erased-person")
    assert not [path for path in workspace.path.rglob("*") if path.is_file() and b"erased-person" in path.read_bytes()]
    assert run_export(Workspace(workspace.path), "rfm", "--audience", "Both")["customer_id"].tolist() == ["kept-person"]


def test_non_buyers_do_not_make_a_random_sample_of_buyers_differ(make_workspace):
    subscribers = pd.DataFrame({"customer_id": [f"subscriber{index}" for index in range(1000)]})
    workspace = make_workspace(transactions=generate_sales(), products=PRODUCTS, customers=subscribers)
    sample_ids = set(CUSTOMER_IDS.sample(200, random_state=0))
    differences = get_differences(workspace, build_id_group(sample_ids), None)
    assert differences["q_value"].min() > 0.05
    shares = differences.dropna(subset="item").set_index("item")["share_b"]
    assert shares.to_dict() == pytest.approx(compute_buyer_shares(set(CUSTOMER_IDS) - sample_ids).drop("ASP").to_dict())
    assert find_opportunity(workspace, build_id_group(sample_ids), None, "item") is None
    assert set(find_opportunity(workspace, build_id_group(FRENCH_IDS), None, "item").customers["customer_id"]) < set(
        CUSTOMER_IDS
    )
