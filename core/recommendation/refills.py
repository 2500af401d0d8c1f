"""Regularly purchased items that are due for repurchase."""

import numpy as np
import pandas as pd

from core.recommendation.candidates import CandidateGenerator
from core.recommendation.explanations import is_regular_purchase


def find_due_refills(generator: CandidateGenerator, within_days: int) -> pd.DataFrame:
    """Return the `customer` and `item` pairs in `generator` that are past due or due in `within_days`.

    Rows are sorted by customer. Column `due` is the due day, counted from the first day after the data; it is
    negative if the pair is past due.
    """
    statistics = generator.statistics
    gap = statistics.gap_statistics[0]
    is_due = np.round(gap) - statistics.days_since_last < within_days
    pairs = np.flatnonzero(is_regular_purchase(statistics) & is_due & generator.available[statistics.item])
    due_days = np.round(gap[pairs]).astype(int) - statistics.days_since_last[pairs]
    return pd.DataFrame({"customer": statistics.customer[pairs], "item": statistics.item[pairs], "due": due_days})
