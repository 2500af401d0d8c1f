from dataclasses import replace

import pandas as pd
import pytest

from core.demo.mall import generate_mall
from core.families.neighborhood import HYBRID_USER_MODEL, USER_MODEL, NeighborhoodConfig
from core.families.report import describe_families, describe_strategy_agreement
from core.families.spec import STRATEGY_SELECTION_KEY, load_strategy_selection
from core.families.strategies import STRATEGIES
from core.families.tables.lists import compare_strategies, get_family_lists
from core.families.tables.members import get_members_by_spend
from core.families.tables.neighbors import get_neighbor_recommendations, get_neighborhood_config, get_similar_families
from core.recommendation.tables.queries import RecommendationQuery
from core.runtime.cache import clear_memory_cache
from core.storage.model_file import pack_model
from core.storage.models import delete_model, save_model

BASELINE_QUERY = RecommendationQuery()


@pytest.fixture
def workspace(make_workspace):
    """Ann is in two families, Gus has no purchases, and Dee is the only member of her family."""
    purchases = {"ann": "tea tea tea jam", "bob": "ale ale nuts", "cat": "tea figs figs", "dee": "ale nuts figs"}
    sales = [
        (customer_id, f"2025-01-0{day}", item, 2.0)
        for customer_id, items in purchases.items()
        for day, item in enumerate(items.split(), 1)
    ]
    members = [
        ("F1", "ann", 1),
        ("F1", "bob", 3),
        ("F1", "gus", 9),
        ("F2", "ann", 1),
        ("F2", "cat", 1),
        ("F3", "dee", 1),
        ("F4", "gus", 1),
    ]
    return make_workspace(
        transactions=pd.DataFrame(sales, columns=["customer_id", "date", "item", "amount"]),
        families=pd.DataFrame(members, columns=["family_id", "customer_id", "weight"]),
    )


def group_items_by_family(lists):
    return lists.groupby("family_id")["item"].agg(list).to_dict()


def test_every_strategy_gives_every_family_a_full_list(workspace):
    expected = {family_id: ["ale", "figs", "jam", "nuts", "tea"] for family_id in ("F1", "F2", "F3", "F4")}
    for strategy in STRATEGIES:
        lists = group_items_by_family(get_family_lists(workspace, BASELINE_QUERY, 5, strategy=strategy))
        assert {family_id: sorted(items) for family_id, items in lists.items()} == expected, strategy
    comparison = compare_strategies(workspace, BASELINE_QUERY, "F1")
    assert describe_strategy_agreement(comparison) == "Every strategy agrees on 5 items for this family"


def test_family_subset_matches_full_result(workspace):
    all_lists = get_family_lists(workspace, BASELINE_QUERY, 3, strategy="fair")
    for family_ids in (["F1"], ["F2"], ["F3"], ["F4", "F1", "F3"]):
        lists = get_family_lists(workspace, BASELINE_QUERY, 3, strategy="fair", family_ids=family_ids)
        pd.testing.assert_frame_equal(lists, all_lists[all_lists["family_id"].isin(family_ids)].reset_index(drop=True))


def test_families_export_applies_strategy(workspace, run_export):
    def export_first_family(strategy):
        lists = run_export(workspace, "families", "--instant", "--top", 2, "--strategy", strategy)
        return lists.query("family_id == 'F1'")

    assert export_first_family("most-respected")["item"].tolist() == ["ale", "nuts"]
    fair_list = export_first_family("fair")
    assert fair_list[["item", "suits"]].to_numpy().tolist() == [["ale", "bob"], ["tea", "ann"]]
    assert fair_list["reason"].iloc[0] == "For bob. Bought it on 2 days; last time 3 days ago"


def test_new_only_excludes_items_of_any_member(workspace):
    lists = group_items_by_family(get_family_lists(workspace, BASELINE_QUERY, new_only=True))
    assert (lists["F1"], sorted(lists["F2"])) == (["figs"], ["ale", "nuts"])


def test_total_spend_counts_member_of_two_families_once(workspace):
    headline = describe_families(get_members_by_spend(workspace), "USD")
    assert headline.startswith("Your 4 families have spent $26")
    assert headline.endswith("50% have more than one member")


def test_families_export_with_too_few_families_to_test(make_workspace, run_export):
    tables = generate_mall(120, 90)
    members = tables["families"].head(5)
    workspace = make_workspace(transactions=tables["transactions"], families=members)
    assert set(run_export(workspace, "families")["family_id"]) == set(members["family_id"])


def test_default_strategy_has_best_validation_score(demo_workspace, install_demo_model, run_export):
    model = install_demo_model("families")
    selection = load_strategy_selection(model.trained_model)
    assert selection.validation_scores[selection.strategy] == max(selection.validation_scores.values())
    assert model.evaluation.beats_baseline
    expected = get_family_lists(demo_workspace, RecommendationQuery(model=model), strategy=selection.strategy)
    assert group_items_by_family(run_export(demo_workspace, "families")) == group_items_by_family(expected)


def test_lists_fall_back_to_history_if_baseline_won(demo_workspace, install_demo_model):
    model = install_demo_model("families")
    selection = load_strategy_selection(model.trained_model).model_copy(update={"uses_baseline": True})
    parameters = model.trained_model.parameters | {STRATEGY_SELECTION_KEY: selection.model_dump(mode="json")}
    fallback_model = save_model(
        demo_workspace, pack_model(model.metadata, replace(model.trained_model, parameters=parameters))
    )
    lists = get_family_lists(demo_workspace, RecommendationQuery(model=fallback_model))
    delete_model(demo_workspace, fallback_model)

    top_items = lists.query("rank == 1").set_index("family_id")["item"]
    item_days = demo_workspace.query(
        "SELECT DISTINCT family_id, item, date::DATE AS day FROM sales JOIN families USING (customer_id) "
        "WHERE amount > 0 AND item IN (SELECT item FROM products WHERE available)"
    )
    weights = 0.5 ** ((item_days["day"].max() - item_days["day"]).dt.days / 90)
    decayed_counts = weights.groupby([item_days["family_id"], item_days["item"]]).sum()
    for family_id, max_count in decayed_counts.groupby("family_id").max().items():
        assert decayed_counts[family_id, top_items[family_id]] == pytest.approx(max_count)


def test_similar_buy_export_weights_neighbors_by_similarity(workspace, run_export):
    # The Jaccard similarity of F3 {ale, nuts, figs} is 2/5 to F1 {tea, jam, ale, nuts} and 1/5 to F2 {tea, jam, figs}.
    expected_scores = pytest.approx({"jam": 1, "tea": 1, "ale": 2 / 3, "nuts": 2 / 3, "figs": 1 / 3}, abs=1e-5)
    config = NeighborhoodConfig({"item": 1.0}, 10)
    assert list(get_similar_families(workspace, "F3", config)["similarity"]) == pytest.approx([2 / 5, 1 / 5])
    single_list = get_neighbor_recommendations(workspace, "item", config, subject_id="F3")
    assert single_list.set_index("item")["score"].to_dict() == expected_scores

    lists = run_export(workspace, "similar-buy", "--weight", "item=1", "--neighbours", 10)
    assert lists.query("family_id == 'F3'").set_index("item")["score"].to_dict() == expected_scores


def test_user_model_ignores_other_levels(demo_workspace):
    def recommend_brands(model, category_weight):
        config = NeighborhoodConfig({"brand": 1.0, "category": category_weight, "profile": 1.0}, 10)
        return get_neighbor_recommendations(demo_workspace, "brand", config, model)

    assert recommend_brands(USER_MODEL, 0.0).equals(recommend_brands(USER_MODEL, 5.0))
    assert not recommend_brands(HYBRID_USER_MODEL, 0.0).equals(recommend_brands(HYBRID_USER_MODEL, 5.0))


def test_tuned_config_is_cached_and_unchanged_by_overrides(demo_workspace, monkeypatch):
    tuned_weights = dict(get_neighborhood_config(demo_workspace, 28).weights)
    assert get_neighborhood_config(demo_workspace, 28, {"brand": 2.5}, 7) == NeighborhoodConfig(
        tuned_weights | {"brand": 2.5}, 7
    )
    assert get_neighborhood_config(demo_workspace, 28).weights == tuned_weights
    clear_memory_cache()
    monkeypatch.setattr("core.families.tables.neighbors.tune_neighborhood_config", None)
    assert list(get_neighborhood_config(demo_workspace, 28).weights.items()) == list(tuned_weights.items())


def test_family_curves_export_pools_precision_and_recall(demo_workspace, run_export):
    curves = run_export(demo_workspace, "family-curves", "--level", "category")
    sales = demo_workspace.query("""
        SELECT DISTINCT customer_id, category, date::DATE AS day FROM sales
        QUALIFY amount > 0 AND round(sum(amount) OVER (PARTITION BY customer_id, item), 2) > 0
    """)
    family_sales = sales.merge(demo_workspace.query("SELECT family_id, customer_id FROM families"))
    test_start = sales["day"].max() - pd.Timedelta(days=27)
    train_sales = sales[sales["day"] < test_start]
    weights = 0.5 ** ((test_start - train_sales["day"]).dt.days / 14)
    demand = weights.groupby([train_sales["category"], train_sales["customer_id"]]).sum().clip(upper=1)
    relevant_pairs = family_sales[family_sales["day"] >= test_start].drop_duplicates(["family_id", "category"])
    hit_count = relevant_pairs["category"].isin(demand.groupby("category").sum().nlargest(3).index).sum()
    point = curves.query("target == 'Families' and model == 'Best sellers' and k == 3").iloc[0]
    assert point["precision"] == pytest.approx(hit_count / 3 / relevant_pairs["family_id"].nunique())
    assert point["recall"] == pytest.approx(hit_count / len(relevant_pairs))
    assert len(curves) == 2 * 5 * 10
