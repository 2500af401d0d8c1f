"""Normalization of names, email addresses and other fields of contact files."""

import pandas as pd

MAX_MAILCHIMP_FIELD_BYTES = 255


def normalize_text(values: pd.Series) -> pd.Series:
    """Return `values` stripped and in lower case, with NA for empty strings."""
    text = values.astype("str").str.strip().str.lower()
    return text.mask(text == "")


def normalize_emails(values: pd.Series) -> pd.Series:
    """Return `values` normalized, with NA for each that is not a single email address."""
    return normalize_text(values).where(lambda text: text.str.fullmatch(r"[^@\s,;]+@[^@\s,;]+\.[^@\s,;]+"))


def truncate_mailchimp_fields(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its text truncated to `MAX_MAILCHIMP_FIELD_BYTES` of UTF-8."""

    def truncate_text(text: str) -> str:
        return text.encode()[:MAX_MAILCHIMP_FIELD_BYTES].decode(errors="ignore")

    table = table.copy()
    for name in table.select_dtypes("str"):
        table[name] = table[name].map(truncate_text, na_action="ignore").astype("str")
    return table
