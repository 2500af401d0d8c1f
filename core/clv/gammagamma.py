"""Gamma-Gamma model of spend per purchase (Fader, Hardie and Lee 2005, "RFM and CLV").

Each purchase amount is drawn from Gamma(p, nu), and each customer's nu from Gamma(q, gamma).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from core.clv.likelihood import maximize_likelihood


@dataclass(frozen=True)
class GammaGamma:
    """Fitted Gamma-Gamma parameters."""

    p: float
    q: float
    gamma: float

    @classmethod
    def fit(cls, purchase_count: np.ndarray, mean_amount: np.ndarray, warm_start: Self | None = None) -> Self:
        """Return the parameters that best fit each customer's `purchase_count` and `mean_amount`, all positive.

        The optimization is over q - 1, because the mean spend is infinite or negative for q <= 1. The search
        begins at `warm_start`, if given.
        """
        counts, customer_counts = np.unique(purchase_count, return_counts=True)
        total = purchase_count * mean_amount
        log_totals = purchase_count @ np.log(total)

        def compute_log_likelihood(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            p, q, gamma = parameters[0], 1 + parameters[1], parameters[2]
            shape, log_rate = p * purchase_count + q, np.log(gamma + total)
            by_count = gammaln(p * counts + q) - gammaln(p * counts) - gammaln(q) + q * np.log(gamma)
            joint = digamma(p * counts + q)
            gradient = [
                (customer_counts * counts) @ (joint - digamma(p * counts)) + log_totals - purchase_count @ log_rate,
                customer_counts @ (joint - digamma(q) + np.log(gamma)) - log_rate.sum(),
                len(total) * q / gamma - (shape / (gamma + total)).sum(),
            ]
            return customer_counts @ by_count + p * log_totals - shape @ log_rate, np.array(gradient)

        median_amount = float(np.median(mean_amount)) if len(mean_amount) else 1.0
        start = [warm_start.p, warm_start.q - 1, warm_start.gamma] if warm_start else None
        p, q_minus_one, gamma = maximize_likelihood(
            compute_log_likelihood, [3.0, 3.0, median_amount], len(total), start
        )
        return cls(p, 1 + q_minus_one, gamma)

    def predict_amount(self, purchase_count: np.ndarray, mean_amount: np.ndarray) -> np.ndarray:
        """Return each customer's expected next purchase amount, given `purchase_count` and `mean_amount`.

        For a count of 0, this is the population mean.
        """
        return self.p * (self.gamma + purchase_count * mean_amount) / (self.p * purchase_count + self.q - 1)
