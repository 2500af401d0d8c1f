"""Converting a customer attribute to the values that a comparison tests."""

import pandas as pd

MAX_NUMERIC_VALUES = 12
"""A numeric attribute with more distinct values is divided into `BAND_COUNT` bands."""
BAND_COUNT = 5
MAX_TEXT_VALUES = 300
"""A text attribute with more distinct values, such as a street, identifies people instead of describing them."""


def build_attribute_values(values: pd.Series) -> pd.Series:
    """Return the known text `values` of one attribute: unchanged, as bands such as '18 to 25', or none of them."""
    values = values.dropna()
    distinct_count = values.nunique()
    if distinct_count <= MAX_NUMERIC_VALUES:
        return values
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.isna().any():
        return values if distinct_count <= MAX_TEXT_VALUES else values.head(0)
    bands = (BAND_COUNT * (numbers.rank(method="min") - 1) // len(numbers)).astype(int)
    bounds = numbers.groupby(bands).agg(["min", "max"])
    labels = {
        band: f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}" for band, low, high in bounds.itertuples()
    }
    return bands.map(labels).astype("str")
