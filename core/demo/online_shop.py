"""Generates the demo online shop: mostly one-time buyers, a holiday season, guests, fees and returns.

All products, people and orders are synthetic. Customers who start with coffee return more often than gift buyers.
"""

import numpy as np
import pandas as pd

from core.demo.mall_config import LAST_DAY
from core.demo.mall_customers import FIRST_NAMES, LAST_NAMES
from core.paths import ASSETS_DIRECTORY

DEFAULT_CUSTOMER_COUNT, DEFAULT_DAY_COUNT = 12_000, 1065
ANNUAL_GROWTH = 1.25
RETURN_PROBABILITY = 0.27
"""The probability of a second order, for a first product whose `repeat_appeal` is 1."""
CONTINUATION_PROBABILITY = 0.66
"""The probability that a later order is followed by another."""
GUEST_SHARE, REFUND_SHARE = 0.12, 0.02
FEES = {"Shipping Protection": (1.95, 0.3), "Gift Wrap": (4.0, 0.05)}
"""The price of each fee, and the share of orders that have it."""
CHANNEL_SHARES = {"Search": 0.34, "Social": 0.3, "Direct": 0.22, "Referral": 0.14}
COUNTRY_SHARES = {"US": 0.8, "CA": 0.12, "GB": 0.08}
COUPON_DISCOUNTS = {"WELCOME10": 0.1, "HOLIDAY20": 0.2}


def generate_online_shop(
    customer_count: int = DEFAULT_CUSTOMER_COUNT, day_count: int = DEFAULT_DAY_COUNT, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """Return the shop's tables by table name, covering `day_count` days and determined by `seed`."""
    rng = np.random.default_rng([seed, 2])
    products = pd.read_csv(ASSETS_DIRECTORY / "online-shop" / "products.csv")
    products.insert(0, "item", [f"SKU-{index + 101}" for index in products.index])
    dates = pd.date_range(end=LAST_DAY, periods=day_count)
    shoppers = _generate_shoppers(round(customer_count / (1 - GUEST_SHARE)), customer_count, dates, products, rng)
    orders = _generate_orders(shoppers, dates, products, rng)
    return {
        "transactions": _generate_lines(orders, products, rng),
        "customers": _generate_customers(shoppers.dropna(subset="customer_id"), rng),
        "products": products[["item", "item_name", "category", "price", "margin"]],
    }


def _compute_holiday_intensity(dates: pd.DatetimeIndex) -> np.ndarray:
    """Return a value for each of `dates` that is 1 at the end of November and near 0 outside the holiday season."""
    return np.exp(-0.5 * ((dates.day_of_year.to_numpy() - 336) / 12) ** 2)


def _choose_products(products: pd.DataFrame, is_gift: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one index into `products` per element of `is_gift`."""
    regular_index, gift_index = (
        rng.choice(len(products), len(is_gift), p=weights / weights.sum())
        for weights in (products["popularity"], products["popularity"] * products["gift_appeal"] ** 1.5)
    )
    return np.where(is_gift, gift_index, regular_index)


def _generate_shoppers(
    shopper_count: int, customer_count: int, dates: pd.DatetimeIndex, products: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Return each shopper's first order and traits. All but `customer_count` of them are guests, without an id."""
    holiday_intensity = _compute_holiday_intensity(dates)
    demand = ANNUAL_GROWTH ** (np.arange(len(dates)) / 365) * (1 + 3 * holiday_intensity)
    demand *= 1 + 0.15 * np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 20) / 365)
    demand *= rng.lognormal(0, 0.08, len(dates) // 7 + 1).repeat(7)[: len(dates)]
    first_day = np.sort(rng.choice(len(dates), shopper_count, p=demand / demand.sum()))
    is_customer = rng.permutation(shopper_count) < customer_count
    is_gift = rng.random(shopper_count) < 0.1 + 0.65 * holiday_intensity[first_day]
    return pd.DataFrame(
        {
            "customer_id": pd.Series([f"S{number:05d}" for number in is_customer.cumsum()]).where(is_customer),
            "first_day": first_day,
            "first_product": _choose_products(products, is_gift, rng),
            "is_gift": is_gift,
            "gap_days": rng.lognormal(np.log(55), 0.55, shopper_count),
            "channel": rng.choice(list(CHANNEL_SHARES), shopper_count, p=list(CHANNEL_SHARES.values())),
            "country": rng.choice(list(COUNTRY_SHARES), shopper_count, p=list(COUNTRY_SHARES.values())),
        }
    )


def _generate_orders(
    shoppers: pd.DataFrame, dates: pd.DatetimeIndex, products: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Return one row per order, in date order, with the index of its main `product`."""
    repeat_appeal = products["repeat_appeal"].to_numpy()[shoppers["first_product"]]
    returns = (rng.random(len(shoppers)) < RETURN_PROBABILITY * repeat_appeal**0.8) & shoppers["customer_id"].notna()
    order_counts = 1 + returns * rng.geometric(1 - CONTINUATION_PROBABILITY, len(shoppers))
    orders = shoppers.loc[shoppers.index.repeat(order_counts)].reset_index(names="shopper")
    is_first = ~orders["shopper"].duplicated()
    gaps = (1 + rng.gamma(4, orders["gap_days"] / 4)).astype(int) * ~is_first
    orders["day"] = orders["first_day"] + gaps.groupby(orders["shopper"]).cumsum()
    is_refill = products["is_consumable"].to_numpy()[orders["first_product"]] & (rng.random(len(orders)) < 0.7)
    orders["is_gift"] &= is_first
    other_product = _choose_products(products, orders["is_gift"].to_numpy(), rng)
    orders["product"] = np.where(is_first | is_refill, orders["first_product"], other_product)
    orders["channel"] = orders["channel"].where(is_first, rng.choice(["Email", "Direct"], len(orders)))
    orders = orders.assign(is_first=is_first)[orders["day"] < len(dates)]

    order_dates = dates[orders["day"]]
    orders["date"] = order_dates + pd.to_timedelta(rng.integers(7 * 3600, 23 * 3600, len(orders)), unit="s")
    orders["coupon"] = np.select(
        [
            rng.random(len(orders)) < 0.6 * _compute_holiday_intensity(order_dates),
            orders["is_first"] & (rng.random(len(orders)) < 0.25),
        ],
        ["HOLIDAY20", "WELCOME10"],
        "",
    )
    orders = orders.sort_values("date", ignore_index=True)
    return orders.assign(order_id=(orders.index + 1001).astype(str), coupon=orders["coupon"].replace("", None))


def _generate_lines(orders: pd.DataFrame, products: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the transactions of `orders`: product lines, fee lines and returns."""
    extra_lines = orders.loc[orders.index.repeat(rng.poisson(0.9, len(orders)))]
    # Most additional lines are from the main product's category, which is adjacent in `products`.
    neighbor_product = (extra_lines["product"] + rng.choice([-2, -1, 1, 2], len(extra_lines))).clip(
        0, len(products) - 1
    )
    random_product = _choose_products(products, extra_lines["is_gift"].to_numpy(), rng)
    extra_product = np.where(rng.random(len(extra_lines)) < 0.5, neighbor_product, random_product)
    lines = pd.concat([orders, extra_lines.assign(product=extra_product)]).drop_duplicates(["order_id", "product"])
    lines = lines.join(products[["item", "item_name", "price", "is_consumable"]], on="product").reset_index(drop=True)
    lines["quantity"] = 1 + rng.poisson(np.where(lines["is_consumable"], 0.5, 0.08))
    full_price = lines["quantity"] * lines["price"]
    lines["discount"] = (full_price * lines["coupon"].map(COUPON_DISCOUNTS).fillna(0)).round(2)
    lines["amount"] = (full_price - lines["discount"]).round(2)

    returned = lines[rng.random(len(lines)) < REFUND_SHARE * np.where(lines["is_consumable"], 0.3, 2.5)]
    returns = returned.assign(
        date=returned["date"] + pd.to_timedelta(rng.integers(4, 21, len(returned)), unit="D"),
        quantity=-returned["quantity"],
        amount=-returned["amount"],
        discount=0.0,
    )
    fee_lines = [
        orders[rng.random(len(orders)) < share].assign(
            item=name.upper().replace(" ", "-"), item_name=name, quantity=1, discount=0.0, amount=price
        )
        for name, (price, share) in FEES.items()
    ]
    all_lines = pd.concat([lines, *fee_lines, returns[returns["date"] < LAST_DAY]])
    column_names = ["order_id", "date", "customer_id", "item", "item_name", "quantity", "amount", "discount", "coupon"]
    transactions = all_lines[[*column_names, "channel", "country"]].assign(currency="USD")
    return transactions.sort_values("date", kind="stable", ignore_index=True)


def _generate_customers(shoppers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    customers = shoppers[["customer_id", "country"]].assign(
        first_name=rng.choice(FIRST_NAMES.split(), len(shoppers)),
        last_name=rng.choice(LAST_NAMES.split(), len(shoppers)),
        marketing_consent=rng.random(len(shoppers)) < 0.7,
    )
    local_part = customers["first_name"] + "." + customers["last_name"] + "." + customers["customer_id"]
    return customers.assign(email=local_part.str.lower() + "@example.com")
