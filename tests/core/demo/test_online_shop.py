import pandas as pd

from core.demo.online_shop import generate_online_shop


def test_online_shop_has_low_repeat_rate_season_guests_and_fees():
    sales = generate_online_shop(3000)["transactions"]
    order_counts = sales.groupby("customer_id")["order_id"].nunique()
    monthly_revenue = sales.groupby(sales["date"].dt.strftime("%Y-%m"))["amount"].sum()
    assert len(order_counts) == 3000
    assert 0.2 < (order_counts > 1).mean() < 0.3
    assert monthly_revenue["2025-12"] > 1.8 * monthly_revenue["2025-07"]
    assert 0.05 < sales["customer_id"].isna().mean() < 0.15
    assert {"Shipping Protection", "Gift Wrap"} <= set(sales["item_name"])


def test_online_shop_is_determined_by_seed():
    first, repeated, other = (generate_online_shop(100, 200, seed)["transactions"] for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, repeated)
    assert first["amount"].sum() != other["amount"].sum()
