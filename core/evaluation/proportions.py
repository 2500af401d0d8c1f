"""Confidence intervals of proportions."""

import numpy as np
import pandas as pd

Z_95 = 1.96


def compute_wilson_interval(share: pd.Series, sample_size: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the bounds of the 95% Wilson interval of the proportion `share` in a sample of `sample_size`."""
    midpoint = (share + Z_95**2 / (2 * sample_size)) / (1 + Z_95**2 / sample_size)
    half_width = (
        Z_95 * np.sqrt(share * (1 - share) / sample_size + Z_95**2 / (4 * sample_size**2)) / (1 + Z_95**2 / sample_size)
    )
    return (midpoint - half_width).clip(0), (midpoint + half_width).clip(upper=1)
