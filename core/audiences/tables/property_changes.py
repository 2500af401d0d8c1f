"""Finds the rows of customer properties that changed materially since they were last sent.

Retraining moves almost every prediction slightly. A row is compared with its last sent values, not with those of the
last run, so small changes accumulate until they exceed a tolerance.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd

from core.audiences.property_columns import ITEM_PROPERTIES
from core.audiences.tables.population import Mask
from core.storage.sent_rows import RECORD_TYPE, Records, compute_keys

VALUE_TOLERANCE, MEAN_VALUE_TOLERANCE = 0.2, 0.1
"""Shares of the customer's larger value and of the mean value. A material change exceeds both."""
CHURN_TOLERANCE = 0.05
DATE_TOLERANCE, MIN_DATE_TOLERANCE_DAYS = 0.25, 7
"""`DATE_TOLERANCE` is a share of the days until the earlier of the two dates."""
NUMBER_PROPERTIES = ["value_12_months", "churn_risk"]
ITEM_NAME_PROPERTIES = [f"{name}_name" for name in ITEM_PROPERTIES]
"""Not compared: the name of an item with several variants alternates with its sales."""
EPOCH = pd.Timestamp(0)


@dataclass(frozen=True)
class RowSelection:
    """Both fields have one element for each row of the compared table."""

    is_selected: Mask
    records: Records
    """The state to store after the write: current values for selected rows, and the last sent ones for the others."""


def select_changed_rows(
    table: pd.DataFrame, sent_records: Records, reference_date: pd.Timestamp, *, keeps_last_file: bool = False
) -> RowSelection:
    """Select the rows of `table` that are not in `sent_records`, or that differ materially from them.

    `reference_date` is the date of the predictions. `keeps_last_file` also selects the rows of the previous file.
    """
    records = build_records(table)
    sent_indices = pd.Index(sent_records["key"]).get_indexer(records["key"])
    was_sent = sent_indices >= 0
    previous_records = records.copy()
    previous_records[was_sent] = sent_records[sent_indices[was_sent]]
    is_selected = ~was_sent | (records["text_digest"] != previous_records["text_digest"])
    is_selected |= _compare_predictions(records, previous_records, (reference_date - EPOCH).days)
    is_selected |= _compare_items(records["item_digests"], previous_records["item_digests"])
    if keeps_last_file:
        is_selected |= previous_records["is_in_last_file"]
    records[~is_selected] = previous_records[~is_selected]
    records["is_in_last_file"] = is_selected
    return RowSelection(is_selected, records)


def build_records(table: pd.DataFrame) -> Records:
    """Return a record for each row of `table`, whose first column is its unique key. Any property may be absent."""
    properties = table.reindex(columns=[*NUMBER_PROPERTIES, "next_purchase", *ITEM_PROPERTIES, *ITEM_NAME_PROPERTIES])
    records = np.zeros(len(table), RECORD_TYPE)
    records["key"] = compute_keys(table.iloc[:, 0])
    records["text_digest"] = _compute_digests(table.drop(columns=properties.columns, errors="ignore"))
    for index, name in enumerate(ITEM_PROPERTIES):
        records["item_digests"][:, index] = _compute_digests(properties[[name]]) * properties[name].notna().to_numpy()
    for name in NUMBER_PROPERTIES:
        records[name] = properties[name].astype(float)
    records["next_purchase"] = (pd.to_datetime(properties["next_purchase"]) - EPOCH).dt.days
    return records


def _compute_digests(table: pd.DataFrame) -> npt.NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(table.astype("str").fillna(""), index=False), np.uint64)


def _compare_predictions(records: Records, sent_records: Records, reference_day: int) -> Mask:
    """Return whether a prediction appeared, disappeared or moved by more than its tolerance."""
    values = abs(records["value_12_months"])
    sent_values = abs(sent_records["value_12_months"])
    larger_values = np.fmax(values, sent_values)
    dates, sent_dates = records["next_purchase"], sent_records["next_purchase"]
    lead_days = np.fmin(dates, sent_dates) - reference_day
    tolerances = {
        "value_12_months": np.fmax(VALUE_TOLERANCE * larger_values, MEAN_VALUE_TOLERANCE * pd.Series(values).mean()),
        "churn_risk": CHURN_TOLERANCE + 1e-6,  # The records have single precision.
        "next_purchase": np.fmax(DATE_TOLERANCE * lead_days, MIN_DATE_TOLERANCE_DAYS),
    }
    is_changed = np.zeros(len(records), bool)
    for name, tolerance in tolerances.items():
        current, sent = records[name], sent_records[name]
        is_changed |= np.isnan(current) != np.isnan(sent)
        is_changed |= abs(current - sent) > tolerance
    return is_changed


def _compare_items(items: npt.NDArray[np.uint32], sent_items: npt.NDArray[np.uint32]) -> Mask:
    """Return whether either list's first item is absent from the other list, or a sent item is now in no one's list.

    The second test replaces an item that has become unavailable or sensitive, at any rank.
    """
    has_new_first_item = (sent_items != items[:, :1]).all(axis=1)
    has_lost_first_item = (items != sent_items[:, :1]).all(axis=1)
    has_withdrawn_item = ~np.isin(sent_items, np.append(items, np.uint32(0))).all(axis=1)
    return np.asarray(has_new_first_item | has_lost_first_item | has_withdrawn_item)
