from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.analytics.performance import GUEST_INDEX, Period
from core.analytics.product_lines import NO_BASKET_KEY, compute_value_totals, count_shared_baskets, index_lines


@pytest.mark.parametrize("row_count", [1, 8, 300])
def test_totals_and_baskets_match_pandas_with_guests_refunds_and_ungrouped_lines(row_count):
    rng = np.random.default_rng(row_count)
    rows = pd.DataFrame(
        {
            "value": pd.Categorical(rng.choice(list("abc"), row_count)),
            "customer": rng.integers(GUEST_INDEX, 6, row_count),
            "day": rng.integers(0, 9, row_count),
            "amount": rng.choice([-4.0, 0, 3, 5, 7], row_count),
            "unit_count": 1.0,
        }
    )
    is_single = (rows["customer"] == GUEST_INDEX) & (rng.random(row_count) < 0.5)
    basket_keys = pd.util.hash_pandas_object(rows[["customer", "day"]].assign(order=rows.index % 2), index=False)
    lines = index_lines(rows.assign(basket_key=basket_keys.mask(is_single, NO_BASKET_KEY)))
    totals = compute_value_totals(lines, Period(date(1970, 1, 7), date(1970, 1, 9)))
    purchases = rows.assign(basket=basket_keys.astype("str").mask(is_single, rows.index.astype("str")))
    purchases = purchases[purchases["amount"] > 0]
    for value, value_rows in rows.groupby("value"):
        value_purchases = purchases[purchases["value"] == value]
        days = value_purchases.query("customer >= 0").groupby("customer")["day"].agg(["min", "max", "nunique"])
        expected = {
            "revenue": value_rows["amount"].sum(),
            "earlier_revenue": value_rows.loc[value_rows["day"].between(3, 5), "amount"].sum(),
            "orders": value_purchases["basket"].nunique(),
            "customers": len(days),
            "repeat_count": (days["nunique"] > 1).sum(),
            "repurchase_days": ((days["max"] - days["min"]) / (days["nunique"] - 1)).median(),
        }
        assert totals.loc[value, list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)
        partners = purchases[purchases["basket"].isin(value_purchases["basket"])]
        expected_counts = partners.groupby("value", observed=False)["basket"].nunique()
        assert count_shared_baskets(lines, lines[lines["value"] == value]).to_dict() == expected_counts.to_dict()
