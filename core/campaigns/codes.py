"""Unique discount codes, their import files for Shopify and WooCommerce, and product links with UTM tags."""

import hmac
import re
import unicodedata
from base64 import b32encode
from collections.abc import Callable
from datetime import date, timedelta
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import numpy as np
import pandas as pd

from core.errors import UserError

CODE_LENGTH, MAX_PREFIX_LENGTH = 12, 8
"""12 base-32 characters are 60 bits: among a million codes, a collision has a probability below one in a million."""
AMBIGUOUS_CHARACTERS = str.maketrans("IO", "89")
PLACEHOLDER_PATTERN = re.compile(r"\{(\w*)\}")
ITEM_PLACEHOLDERS = ("item", "name", "handle")


def slugify_text(text: str) -> str:
    """Return `text` in lower case, without accents or apostrophes, with a hyphen between words."""
    characters = (char for char in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(char))
    return re.sub(r"[\W_]+", "-", re.sub("['’]", "", "".join(characters))).strip("-")


def generate_codes(customer_ids: pd.Series, secret: str, campaign_name: str) -> pd.Series:
    """Return a code for each of `customer_ids`, which depends only on the id, `secret` and `campaign_name`."""
    prefix = re.sub("[^a-z0-9]", "", slugify_text(campaign_name).partition("-")[0])[:MAX_PREFIX_LENGTH] or "offer"

    def generate_code(customer_id: str) -> str:
        digest = b32encode(hmac.digest(secret.encode(), customer_id.encode(), "sha256")).decode()
        return f"{prefix.upper()}-{digest[:CODE_LENGTH].translate(AMBIGUOUS_CHARACTERS)}"

    return customer_ids.map(generate_code).astype("str")


def validate_link_template(template: str) -> None:
    """Raise `UserError` unless `template` is a web address with known placeholders."""
    if not re.fullmatch(r"https?://[\w.:-]+([/?#]\S*)?", template):
        raise UserError(f"A product link must start with https:// and a domain, and have no spaces, unlike {template}.")
    if unknown_names := set(PLACEHOLDER_PATTERN.findall(template)).difference(ITEM_PLACEHOLDERS):
        raise UserError(f"A product link takes {{item}}, {{name}} or {{handle}}, not {{{min(unknown_names)}}}.")


def build_link(template: str, item: str | None, item_name: str | None, utm_tags: dict[str, str]) -> str:
    """Return `template` filled in for `item`, with the `utm_tags` that it lacks.

    Without an item, a template with a placeholder gives the shop's home page.
    """
    if item is None:
        url = urlsplit(template)
        url = url._replace(path="/", query="", fragment="") if PLACEHOLDER_PATTERN.search(template) else url
    else:
        values = {"item": item, "name": item_name or item, "handle": slugify_text(item_name or item)}
        url = urlsplit(PLACEHOLDER_PATTERN.sub(lambda match: quote(values[match[1]], safe=""), template))
    present_names = dict(parse_qsl(url.query))
    added_query = urlencode({name: value for name, value in utm_tags.items() if name not in present_names})
    return url._replace(query="&".join(filter(None, [url.query, added_query]))).geturl()


def build_shopify_table(codes: pd.DataFrame, start_date: date, end_date: date) -> pd.DataFrame:
    """Return `codes` as the Discounts sheet of Matrixify. Each is valid once, from `start_date` through `end_date`.

    `codes` has `code`, `code_type` (percent, amount or shipping), `code_value`, `code_item` and `title`. Shopify
    applies a usage limit to each code of a discount, so rows with equal terms share a title.
    """
    is_shipping, has_item = codes["code_type"] == "shipping", codes["code_item"].notna()
    term_index = codes.groupby(["title", "code_type", "code_value", "code_item"], dropna=False).ngroup() + 1
    columns = {
        "Title": codes["title"] + " #" + term_index.astype("str"),
        "Command": "MERGE",
        "Method": "Code",
        "Code": codes["code"],
        "Type": np.select([is_shipping, has_item], ["Free Shipping", "Amount off Products"], "Amount off Order"),
        "Value Type": codes["code_type"].map({"percent": "Percentage", "amount": "Fixed Amount"}).astype("str"),
        "Value": codes["code_value"].mask(is_shipping),
        "Applies To: Type": pd.Series("Product Variants", codes.index).where(has_item),
        "Applies To: Values": codes["code_item"],
        "Limit Total Times": 1,
        "Limit One Use Per Customer": "TRUE",
        "Starts At": f"{start_date} 00:00:00",
        "Ends At": f"{end_date} 23:59:59",
    }
    return pd.DataFrame(columns).sort_values("Title", kind="stable")


def build_woocommerce_table(codes: pd.DataFrame, start_date: date, end_date: date) -> pd.DataFrame:
    """Return `codes` (see `build_shopify_table`) in the columns of WebToffee's coupon import.

    A coupon has no start date, and expires at the start of `date_expires`.
    """
    is_shipping, is_percent = codes["code_type"] == "shipping", codes["code_type"] == "percent"
    is_item_amount = (codes["code_type"] == "amount") & codes["code_item"].notna()
    columns = {
        "post_title": codes["code"],
        "post_excerpt": codes["title"] + f", from {start_date}",
        "post_status": "publish",
        "discount_type": np.select([is_percent, is_item_amount], ["percent", "fixed_product"], "fixed_cart"),
        "coupon_amount": codes["code_value"].mask(is_shipping, 0),
        "free_shipping": np.where(is_shipping, "yes", "no"),
        "product_SKUs": codes["code_item"],
        "limit_usage_to_x_items": pd.Series(1, codes.index, "Int64").where(is_item_amount),
        "individual_use": "yes",
        "usage_limit": 1,
        "usage_limit_per_user": 1,
        "date_expires": str(end_date + timedelta(1)),
    }
    return pd.DataFrame(columns)


CODE_FORMATS: dict[str, Callable[[pd.DataFrame, date, date], pd.DataFrame]] = {
    "shopify": build_shopify_table,
    "woocommerce": build_woocommerce_table,
}
