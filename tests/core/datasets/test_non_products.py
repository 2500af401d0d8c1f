from pathlib import Path

import pandas as pd
import pytest

from core.campaigns.config import CampaignConfig
from core.campaigns.service import find_stored_plan, propose_plan
from core.campaigns.tables.plans import get_offers
from core.datasets.non_product_rules import load_non_product_rules
from core.datasets.non_products import list_non_product_items, save_product_overrides
from core.errors import InsufficientDataError
from core.families.tables.members import get_favorite_items
from core.profiles.tables.labels import get_all_labels
from core.recommendation.tables.items import get_bought_together
from core.recommendation.tables.lists import get_recommendations
from core.recommendation.tables.queries import RecommendationQuery, build_recommendation_query
from core.storage.models import create_model_lock

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
PRODUCTS = ["Mug", "Teapot", "Bowl", "Plate", "Vase"]


def build_sales(orders):
    """Return one line per (item, amount) in `orders`. The orders are on consecutive days, from 20 customers."""
    rows = [
        (f"c{index % 20}", pd.Timestamp("2025-01-01") + pd.Timedelta(days=index), f"o{index}", item, amount)
        for index, order in enumerate(orders)
        for item, amount in order
    ]
    return pd.DataFrame(rows, columns=["customer_id", "date", "order_id", "item", "amount"])


def build_sales_with_extra_line(name, amount=1.0, interval=2, sole_count=0):
    """Return 100 orders of one product for 40, with `name` in every `interval`th, and `sole_count` of `name` alone."""
    orders = [
        [(PRODUCTS[index % 5], 40.0), *([(name, amount)] if index % interval == 0 else [])] for index in range(100)
    ]
    return build_sales(orders + [[(name, amount)]] * sole_count)


@pytest.mark.parametrize(
    ("name", "expected_kind"),
    [
        ("Route Shipping Insurance - $0.98", "Shipping insurance"),
        ("Navidium Shipping Protection", "Shipping insurance"),
        ("POSTAGE", "Shipping"),
        ("Postage & Packing", "Shipping"),
        ("Shipping (2nd class)", "Shipping"),
        ("Next Day Delivery", "Shipping"),
        ("Versandkosten", "Shipping"),
        ("Tip", "Tip"),
        ("$25 E-Gift Card", "Gift card"),
        ("Gift wrapping", "Gift wrap"),
        ("Bank Charges", "Fee"),
        ("Manual", "Adjustment"),
        ("Postage Stamp Album", None),
        ("Vintage postage", None),
        ("Carriage Clock", None),
        ("Baby Carriage", None),
        ("Shipping Box - Large", None),
        ("Gift Card Holder", None),
        ("Gift Wrap - Red Apples", None),
        ("Tip - Round 2 mm", None),
        ("Felt Tips", None),
        ("Manual Coffee Grinder", None),
        ("Sun Protection", None),
        ("Travel Insurance", None),
        ("Membership Fee", None),
        ("Mug - free shipping", None),
        ("Kiki's Delivery Service", None),
    ],
)
def test_name_classification(name, expected_kind):
    assert load_non_product_rules().match_name(name) == expected_kind


@pytest.mark.parametrize(
    ("name", "options", "is_non_product"),
    [
        ("Acme Plus", {}, True),
        ("Acme Plus", {"sole_count": 3}, False),
        ("Acme Plus", {"amount": 8.0}, False),
        ("Acme Plus", {"interval": 4}, False),
        ("Acme Protection", {"interval": 4, "amount": 4.0}, True),
        ("Sun Protection", {"interval": 4, "amount": 4.0, "sole_count": 3}, False),
        ("Partner share", {"amount": -2.0}, True),
        ("ROUTEINS10", {"sole_count": 3}, True),
        ("Delivery", {"amount": 500.0}, False),
    ],
)
def test_detection_from_codes_and_orders(make_workspace, name, options, is_non_product):
    workspace = make_workspace(transactions=build_sales_with_extra_line(name, **options))
    assert list_non_product_items(workspace) == ([name] if is_non_product else [])


def test_only_bank_charges_are_detected_among_merchants(workspace_builder):
    merchants = ["Tesco", "Acme Parcel Insurance", "Royal Mail Postage", "Cash advance fee", "Shell"]
    lines = "".join(f"c1,2025-01-1{index},10,{name}\n" for index, name in enumerate(merchants))
    workspace_builder.import_file("Customer,Date,Amount,Merchant\n" + lines)
    assert list_non_product_items(workspace_builder.workspace) == ["Cash advance fee"]


def test_demo_merchants_are_products(demo_workspace):
    assert list_non_product_items(demo_workspace) == []


def test_results_follow_corrections(make_workspace):
    workspace = make_workspace(transactions=build_sales_with_extra_line("Postage"))

    def assert_items(expected_items):
        assert set(get_recommendations(workspace, RecommendationQuery())["item"]) == expected_items
        assert set(get_all_labels(workspace)["item"]) == expected_items

    assert_items(set(PRODUCTS))
    assert get_favorite_items(workspace, "item", ["c0"]).tolist() == ["Mug"]
    save_product_overrides(workspace, ["Postage"], is_product=True)
    save_product_overrides(workspace, ["Vase"], is_product=False)
    assert_items({"Postage", "Mug", "Teapot", "Bowl", "Plate"})
    save_product_overrides(workspace, ["Postage", *PRODUCTS], is_product=False)
    with pytest.raises(InsufficientDataError, match="not a product"):
        get_all_labels(workspace)


def test_trained_model_omits_an_item_marked_later(shared_demo, tmp_path):
    workspace = shared_demo.copy_workspace(tmp_path / "demo")
    shared_demo.install_model(workspace, "purchases")
    query = build_recommendation_query(workspace)
    customer_ids = workspace.query("SELECT min(customer_id) AS id FROM transactions")["id"].tolist()
    top_item = get_recommendations(workspace, query, 5, False, customer_ids)["item"].iloc[0]
    save_product_overrides(workspace, [top_item], is_product=False)
    items = get_recommendations(workspace, query, 5, False, customer_ids)["item"].tolist()
    assert query.model and len(items) == 5 and top_item not in items


def test_correction_invalidates_an_unlaunched_plan(make_workspace):
    workspace, config = make_workspace(transactions=build_sales_with_extra_line("Postage")), CampaignConfig()
    plan = propose_plan(workspace, config, is_opt_in_confirmed=True)
    offered_items = set(get_offers(workspace, plan.id)["item"].dropna())
    assert offered_items and offered_items <= set(PRODUCTS)
    save_product_overrides(workspace, [min(offered_items)], is_product=False)
    assert find_stored_plan(workspace, config) is None
    assert min(offered_items) not in set(get_offers(workspace, propose_plan(workspace, config).id)["item"])


def test_plan_trains_under_the_jobs_lock_in_a_public_demo(make_workspace, monkeypatch):
    workspace = make_workspace(transactions=build_sales_with_extra_line("Postage"))
    jobs_lock, lock_states = create_model_lock(workspace, "jobs"), []

    def record_lock_state(*arguments):
        try:
            with jobs_lock.acquire(blocking=False):
                lock_states.append("free")
        except TimeoutError:
            lock_states.append("held")
        raise InsufficientDataError("No model.")

    monkeypatch.setattr("core.campaigns.service.get_public_demo_directory", lambda: workspace.path)
    monkeypatch.setattr("core.runtime.table_spec.get_or_train_model", record_lock_state)
    propose_plan(workspace, CampaignConfig(), is_opt_in_confirmed=True)
    assert lock_states == ["held"]


@pytest.mark.parametrize(
    ("order_id_columns", "expected_pairs"),
    [(["order_id"], {"Mug+Tea"}), ([], {"Mug+Tea", "Mug+Vase", "Tea+Vase"})],
)
def test_baskets_are_orders_or_else_days(make_workspace, order_id_columns, expected_pairs):
    sales = build_sales([[("Mug", 9.0), ("Tea", 5.0), ("Vase", 7.0), ("Postage", 1.0)]] * 4 + [[("Bowl", 8.0)]] * 16)
    sales.loc[sales["item"] == "Vase", "order_id"] += "-second"
    workspace = make_workspace(transactions=sales[["customer_id", "date", "item", "amount", *order_id_columns]])
    pairs = get_bought_together(workspace, RecommendationQuery())
    assert {"+".join(sorted(pair)) for pair in pairs[["item", "partner"]].to_numpy()} == expected_pairs
    assert set(pairs["baskets"]) == {4}


@pytest.mark.parametrize(
    ("files", "excluded_name"),
    [
        ({"transactions": "shopify-tips.csv"}, "tip"),
        ({"transactions": "shopify-products-orders.csv", "products": "shopify-products.csv"}, "coat"),
    ],
)
def test_sample_files_recommend_only_available_products(workspace_builder, run_export, files, excluded_name):
    for kind, file_name in files.items():
        workspace_builder.import_file(CASES_DIRECTORY / file_name, kind)
    names = run_export(workspace_builder.workspace, "purchases", "--instant")["item_name"]
    assert len(names) and not names.str.contains(excluded_name, case=False).any()


def test_data_page_saves_corrections(make_workspace, open_page):
    workspace = make_workspace(transactions=build_sales_with_extra_line("Postage"))
    page = open_page("data", workspace)
    for label, item, button_label, expected_items in [
        ("Missing from the list", "Vase", "Mark as not products", ["Postage", "Vase"]),
        ("Listed by mistake", "Postage", "Mark as products", ["Vase"]),
    ]:
        next(widget for widget in page.multiselect if widget.label == label).select(item).run()
        next(button for button in page.button if button.label == button_label).click().run()
        assert not page.exception and not page.error
        assert list_non_product_items(workspace) == expected_items


def test_command_corrects_list_and_changes_data_version(make_workspace, run_cli):
    workspace = make_workspace(transactions=build_sales_with_extra_line("Postage"))
    sales_version, products_version = workspace.get_version(["transactions"]), workspace.get_version(["products"])
    run_cli("non-products", "--add", "Vase", "--add", "Vaze", "--workspace", workspace.path)
    assert list_non_product_items(workspace) == ["Postage"] and workspace.is_current(products_version)
    run_cli("non-products", "--add", "Vase", "--remove", "Postage", "--workspace", workspace.path)
    assert list_non_product_items(workspace) == ["Vase"]
    assert workspace.is_current(sales_version) and not workspace.is_current(products_version)
