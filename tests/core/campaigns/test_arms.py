"""Offers, the statistics of arms, codes, links and gift response, as pure functions."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.campaigns.arms import assign_arms, compute_min_detectable_gain, count_comparisons
from core.campaigns.codes import build_link, generate_codes, validate_link_template
from core.campaigns.config import CampaignConfig
from core.campaigns.design import Offer
from core.campaigns.gift_response import estimate_gift_response
from core.campaigns.lift import estimate_lift
from core.campaigns.offers import assign_discounts, estimate_incremental_probabilities
from core.campaigns.tables.order_rates import select_cutoffs
from core.errors import UserError


def is_significant(treated_orders, control_orders, test_count):
    orders = np.concatenate([treated_orders, control_orders]).astype(float)
    return estimate_lift(orders, np.arange(len(orders)) >= len(treated_orders), test_count).is_significant


def test_correction_limits_false_positive_rate_of_all_comparisons():
    generator, test_counts = np.random.default_rng(0), [count_comparisons(2), 1]
    false_positives = []
    for _ in range(150):
        arm_a, arm_b, holdout = (generator.poisson(0.05, size) for size in (900, 900, 200))
        pairs = [(arm_a, holdout), (arm_b, holdout), (arm_a, arm_b), (np.concatenate([arm_a, arm_b]), holdout)]
        false_positives.append([any(is_significant(*pair, count) for pair in pairs) for count in test_counts])
    corrected_rate, uncorrected_rate = np.mean(false_positives, axis=0)
    assert corrected_rate <= 0.05 < uncorrected_rate
    assert [count_comparisons(arm_count) for arm_count in (1, 2, 3, 4)] == [1, 4, 7, 11]


@pytest.mark.parametrize(("rate", "holdout_count"), [(0.02, 500), (0.4, 200)])
def test_planted_min_detectable_gain_has_80_percent_power(rate, holdout_count):
    generator, gain = np.random.default_rng(1), compute_min_detectable_gain(rate, 2000, holdout_count, 4)
    detections = [
        is_significant(generator.poisson(rate + gain, 2000), generator.poisson(rate, holdout_count), 4)
        for _ in range(150)
    ]
    assert 0.72 <= np.mean(detections) <= 0.92


def test_arms_are_balanced_and_exclude_holdout():
    is_holdout = pd.Series(np.arange(103) < 10)
    arms = assign_arms(is_holdout, 3, seed=0)
    assert arms.value_counts().to_dict() == {-1: 10, 0: 31, 1: 31, 2: 31} and set(arms[:10]) == {-1}
    assert not arms.equals(assign_arms(is_holdout, 3, seed=1))


def test_offer_text_gives_label():
    texts = ["percent=10%", "amount=7.5", "amount=5", "shipping=4", "gift=3:Tote: large", "sample=1", "none"]
    assert [Offer.from_text(text).format_label("GBP") for text in texts] == [
        *("10% off", "£7.50 off", "£5 off", "Free shipping", "Free gift: Tote: large", "Free sample", "Message only")
    ]


@pytest.mark.parametrize("text", ["percent=0.1", "percent=95", "amount=0", "amount=nan", "gift=-1", "shipping", "x=1"])
def test_invalid_offer_is_rejected(text):
    with pytest.raises(UserError):
        Offer.from_text(text)


def test_codes_are_unique_and_depend_on_secret_only():
    customer_ids = pd.Series(range(2000)).astype("str")
    codes = generate_codes(customer_ids, "secret", "=Été sale")
    assert codes.is_unique and codes.str.fullmatch("ETE-[A-HJ-NP-Z2-9]{12}").all()
    assert generate_codes(customer_ids[5:], "secret", "=Été sale").equals(codes[5:])
    assert set(codes).isdisjoint(generate_codes(customer_ids, "other", "=Été sale"))


def test_link_escapes_product_and_keeps_own_tags():
    template, tags = "https://a.example/p/{handle}?q={item}&utm_source=own#top", {"utm_source": "k", "utm_content": "a"}
    expected_link = "https://a.example/p/kids-creme-2?q=A%2F1%26&utm_source=own&utm_content=a#top"
    assert build_link(template, "A/1&", "Kid's Crème (2)", tags) == expected_link
    assert build_link(template, None, None, tags) == "https://a.example/?utm_source=k&utm_content=a"
    for invalid_template in ("a.example", "javascript:alert(1)", "https://a.example/{sku}", "https://[a"):
        with pytest.raises(UserError):
            validate_link_template(invalid_template)


def test_cutoffs_share_season_if_history_allows():
    end_day, send_date = pd.Timestamp("2025-01-01"), date(2025, 3, 10)
    assert select_cutoffs(pd.Timestamp("2021-01-01"), end_day, send_date, 14) == [date(2024, 3, 10), date(2023, 3, 10)]
    assert select_cutoffs(pd.Timestamp("2024-12-01"), end_day, send_date, 14) == [date(2024, 12, 18), date(2024, 12, 4)]


def test_message_at_most_doubles_purchase_probability_of_dormant_customer():
    probabilities, zeros = pd.Series([0.001, 0.5]), pd.Series([0.0, 0.0])
    gains = estimate_incremental_probabilities(probabilities, zeros, zeros, CampaignConfig())
    assert gains.tolist() == pytest.approx([0.999 * 0.001, 0.5 * 0.02])


def test_frequent_buyer_is_not_mistaken_for_gift_responder():
    def make_rows(customer_id, days):
        return pd.DataFrame(
            {"customer_id": customer_id, "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")}
        )

    gift_days = np.arange(0, 300, 60)
    gifts = pd.concat([make_rows(name, gift_days) for name in ("responder", "frequent", "silent")])
    purchases = pd.concat([make_rows("responder", gift_days + 3), make_rows("frequent", np.arange(1, 360, 5))])
    ratios = estimate_gift_response(gifts, purchases, pd.Timestamp("2025-01-01"))["ratio"]
    assert ratios["responder"] > 3 * ratios["frequent"] and ratios["silent"] < ratios["responder"] / 3


@pytest.mark.parametrize(("options", "gift_count"), [({}, 30), ({"budget": 0}, 0), ({"min_campaign_size": 31}, 0)])
def test_gift_replaces_discount_for_those_who_prefer_it(options, gift_count):
    offers = pd.DataFrame({"gift_responsiveness": [2.0, 2.0, 1.0] * 30, "responsiveness": [1.0, 2.0, 0.5] * 30}).assign(
        goal="win-back", buy_probability=0.5, item_probability=0.1, holdout=False, price=40.0, margin=0.5
    )
    table = assign_discounts(offers.assign(average_order_value=100.0), CampaignConfig(**options), gift_cost=3)
    gifts = table[table["is_gift"]]
    assert gifts.index.tolist() == list(range(0, 3 * gift_count, 3)) and not gifts["discount"].any()
    # The gift is worth 3 / 0.6 = 5% of the order, which adds 2% at twice the responsiveness. Every buyer gets it.
    assert gifts["cost"].tolist() == pytest.approx([3 * (0.5 + 0.5 * 0.04)] * gift_count)
