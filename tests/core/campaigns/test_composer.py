"""Composed campaigns, from the command line to their results."""

import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.audiences.service import save_audience
from core.campaigns.config import CampaignConfig
from core.campaigns.design import CampaignDesign, Offer
from core.campaigns.report import describe_plan_result
from core.campaigns.service import draft_composed_plan, propose_plan, save_draft, save_link_template
from core.campaigns.tables.exclusions import FREQUENCY_CAPPED
from core.campaigns.tables.gift_response import get_gift_responsiveness
from core.campaigns.tables.plans import build_contact_file, get_detectable_lift, get_plan_table, get_plan_totals
from core.campaigns.tables.responsiveness import get_responsiveness
from core.campaigns.tables.results import get_plan_result
from core.demo import load_tables
from core.demo.finished_campaign import add_finished_campaign
from core.errors import UserError
from core.privacy.service import erase_customers
from core.storage.plans import find_plan, list_plans, read_offers, set_launch_date
from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace
from tests.support.campaigns import make_customer_ids, make_customers, make_sales

CUSTOMER_IDS = make_customer_ids(401)


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory):
    """Even ids buy tea and odd ids coffee, for 50. 100 also ordered in the last 14 days. c400 has no consent."""
    sales = pd.concat(
        make_sales(CUSTOMER_IDS[:count], sale_date, amount=50.0, item=np.resize(["Tea", "Coffee"], count))
        for sale_date, count in (("2024-12-10", 401), ("2025-01-02", 100))
    )
    tables = {
        "transactions": sales,
        "customers": make_customers(CUSTOMER_IDS, marketing_consent=np.arange(401) < 400),
        "products": pd.DataFrame(
            {"item": ["Tea", "Coffee", "Mug", "Aspirin"], "category": ["Drinks", "Drinks", "Kitchen", "Pharmacy"]}
        ).assign(price=[50.0, 50.0, 12.0, 4.0]),
    }
    return load_tables(Workspace(tmp_path_factory.mktemp("composer"), create=True), tables)


@pytest.fixture
def workspace(source_workspace, tmp_path, set_date):
    set_date(2025, 1, 3)
    return Workspace(shutil.copytree(source_workspace.path, tmp_path / "workspace"))


def draft_plan(workspace, *offers, items=(), send_date=date(2025, 1, 3), **settings):
    design = CampaignDesign(name="Winter", send_date=send_date, arms=list(map(Offer.from_text, offers)), items=items)
    return draft_composed_plan(workspace, design, CampaignConfig(**settings))


def test_command_composes_plan_and_results_find_planted_winner(workspace, run_cli, run_export):
    options = ["--offer", "percent=10", "--offer", "shipping=4", "--set", "holdout=0.2", "--on", "2025-01-05"]
    command = ["compose", "Winter", *options, "--product", "tea", "--product", "Coffee", "--workspace", workspace.path]
    output = run_cli(*command, "--dry-run").stdout
    # 160 people in each arm: 10% of 50, and 4.
    assert "it would cost 1,440" in output and "No marketing consent" in output and not list_plans(workspace)
    assert "Saved as plan 1" in run_cli(*command).stdout
    table = run_export(workspace, "campaigns", "--plan", "1", "--link", "https://a.example/{handle}")
    assert table["campaign"].value_counts().to_dict() == {"A: 10% off": 160, "B: Free shipping": 160, "Holdout": 80}
    assert table["item"].tolist() == [["Tea", "Coffee"][int(name[1:]) % 2] for name in table["customer_id"]]
    assert table["code"].nunique() == 320 and table.query("holdout")[["code", "link", "email"]].isna().all(axis=None)
    assert set(table["send_date"]) == {pd.Timestamp("2025-01-05")}
    assert (
        "https://a.example/tea?utm_source=klaviyo&utm_medium=email&utm_campaign=winter-1&utm_content=a-10-off"
        in build_contact_file(workspace, find_plan(workspace, 1), "klaviyo", "A").rows["Offer Link"].tolist()
    )

    assert run_cli("launch", "1", "--workspace", workspace.path).code == 0
    groups = [rows.head(count) for (_, rows), count in zip(table.groupby("campaign"), [16, 64, 8], strict=True)]
    buyers = pd.concat(groups)
    dates = np.resize(pd.date_range("2025-01-05", "2025-01-18"), len(buyers))
    sales = make_sales(buyers["customer_id"], date=dates, item="Tea", coupon=buyers["code"].str.lower().tolist())
    workspace = load_tables(workspace, {"transactions": sales})
    results = run_export(workspace, "campaign-results")
    assert results[["extra_orders", "verdict", "codes_used"]].to_numpy().tolist()[1:] == [
        [0, "too small to tell", 16],
        [48, "it worked", 64],
    ]
    [comparison] = run_export(workspace, "campaign-arms").itertuples()
    assert (comparison.arm, comparison.extra_orders, comparison.verdict) == ("B: Free shipping", 30, "better")
    # Four comparisons widen the normal quantile from 1.96 to 2.5. A quarter of the 320 recipients ordered.
    assert comparison.orders_high - 30 == pytest.approx(100 * 2.4977 * np.sqrt(0.25 * 0.75 * 2 / 160), rel=0.005)
    headline, _ = describe_plan_result(get_plan_result(workspace, find_plan(workspace, 1)), None)
    assert headline == "Offer B (Free shipping) won: about 48 orders more than with no offer"


def test_estimates_use_past_order_rate(workspace):
    draft = draft_plan(workspace, "amount=5")
    totals, baseline_rate = get_plan_totals(workspace, draft), 100 / 401
    assert get_detectable_lift(workspace, draft).baseline_rate == pytest.approx(baseline_rate)
    # 5 off is 10% of the order, which adds 2% to the 2% response.
    assert totals.cost == pytest.approx(360 * 5 * (baseline_rate + (1 - baseline_rate) * 0.04))
    assert totals.worst_case_cost == 360 * 5


def test_shop_files_hold_each_recipients_terms(workspace):
    offers = ["percent=10", "amount=5", "gift=3:mug", "sample=1:Sticker"]
    plan = save_draft(workspace, draft_plan(workspace, *offers, items=["Tea"]))
    contacts, shopify, woocommerce = (
        build_contact_file(workspace, plan, name).rows for name in ("mailchimp", "shopify", "woocommerce")
    )
    labels = contacts.dropna(subset="Discount Code").set_index("Discount Code")["Offer"]
    assert len(labels) == len(shopify) == len(woocommerce) == 270

    def list_terms(table, code_column, columns):
        return set(table.assign(label=table[code_column].map(labels))[["label", *columns]].itertuples(index=False))

    assert list_terms(shopify, "Code", ["Value Type", "Value", "Applies To: Values", "Ends At"]) == {
        ("10% off", "Percentage", 10, "Tea", "2025-01-16 23:59:59"),
        ("5 off", "Fixed Amount", 5, "Tea", "2025-01-16 23:59:59"),
        ("Free gift: mug", "Fixed Amount", 12, "Mug", "2025-01-16 23:59:59"),
    }
    assert list_terms(woocommerce, "post_title", ["discount_type", "product_SKUs", "usage_limit", "date_expires"]) == {
        ("10% off", "percent", "Tea", 1, "2025-01-17"),
        ("5 off", "fixed_product", "Tea", 1, "2025-01-17"),
        ("Free gift: mug", "fixed_product", "Mug", 1, "2025-01-17"),
    }


def test_invalid_design_is_rejected(workspace):
    for offer, options, message in [
        ("none", {"items": ["Aspirin"]}, "Health"),
        ("gift=1:aspirin", {}, "Health"),
        ("none", {"items": ["Sofa"]}, "No single product"),
        ("none", {"audience": "Deleted"}, "no audience called Deleted"),
        ("none", {"send_date": date(2025, 1, 2)}, "from 2025-01-03 to 2025-02-03"),
    ]:
        with pytest.raises(UserError, match=message):
            draft_plan(workspace, offer, **options)


def test_frequency_cap_opt_out_and_erasure_apply(workspace):
    save_audience(workspace, "Subset", pd.Series(CUSTOMER_IDS[:100]))
    save_link_template(workspace, "https://a.example")
    earlier_plan = save_draft(workspace, draft_plan(workspace, "amount=5"))
    plan = save_draft(workspace, draft_plan(workspace, "percent=10", audience="Subset"))
    set_launch_date(workspace, plan, plan.send_date)
    assert draft_plan(workspace, "none", send_date=date(2025, 1, 16)).exclusion_counts[FREQUENCY_CAPPED] == 100
    assert FREQUENCY_CAPPED not in draft_plan(workspace, "none", send_date=date(2025, 1, 17)).exclusion_counts
    assert not get_plan_table(workspace, earlier_plan).set_index("customer_id").loc[CUSTOMER_IDS[:100], "code"].any()
    with pytest.raises(UserError, match="needs a recipient"):
        save_draft(workspace, draft_plan(workspace, "none", audience="Subset"))

    codes = get_plan_table(workspace, plan).set_index("customer_id")["code"].dropna()
    workspace = load_tables(workspace, {"customers": make_customers(codes.index[:1], marketing_consent=False)})
    erase_customers(workspace, codes.index[1])
    workspace = Workspace(workspace.path)
    assert set(build_contact_file(workspace, plan, "shopify").rows["Code"]) == set(codes[2:])


def test_automatic_plan_offers_gifts_to_validated_responders(make_workspace):
    generator, start_day, rows = np.random.default_rng(0), pd.Timestamp("2024-01-01"), []
    gift_days = np.arange(10, 350, 40)
    for index, customer_id in enumerate(CUSTOMER_IDS[:200]):
        days = [0, *generator.integers(0, 360, 4), *(gift_days + 2 if index < 60 else generator.integers(0, 360, 2))]
        rows.append(make_sales([customer_id] * len(days), date=start_day + pd.to_timedelta(days, "D")))
    events = pd.concat(
        pd.DataFrame({"customer_id": CUSTOMER_IDS[:200], "date": start_day + pd.Timedelta(days=day), "event": "sample"})
        for day in gift_days
    )
    workspace = make_workspace(transactions=pd.concat(rows).assign(marketing_consent=True), events=events)
    assert get_responsiveness(workspace).scores.empty
    assert get_gift_responsiveness(workspace).scores[CUSTOMER_IDS[:60]].min() > 1.2
    plan = propose_plan(workspace, CampaignConfig(gift_cost=0.4, min_campaign_size=5))
    gifts = get_plan_table(workspace, plan).query("offer == 'Free gift' and not holdout")
    assert len(gifts) > 20 and gifts["customer_id"].isin(CUSTOMER_IDS[:60]).mean() > 0.8
    assert set(gifts["worst_case_cost"]) == {0.4} and gifts["code"].isna().all()


def test_demo_campaign_is_planted_only_in_generated_data(shared_demo, tmp_path):
    workspace = shared_demo.copy_workspace(tmp_path / "demo")
    DEMO_ORIGIN.save(workspace, "The Complete Journey, a public teaching data set.")
    add_finished_campaign(workspace)
    assert list_plans(workspace) == []
    DEMO_ORIGIN.save(workspace, "Generated data: everything is invented.")
    for _ in range(2):
        add_finished_campaign(workspace)
    [plan] = list_plans(workspace)
    assert describe_plan_result(get_plan_result(workspace, plan), None)[0].startswith("Offer B (Free gift: Tote bag) w")
    assert not plan.is_active and read_offers(workspace, plan.id)["holdout"].mean() == pytest.approx(0.2, abs=0.01)
