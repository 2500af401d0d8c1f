"""BG/NBD model of purchase frequency and dropout (Fader, Hardie and Lee 2005, "Counting Your Customers the Easy
Way").

A customer buys at a constant rate drawn from Gamma(r, alpha). After each repeat purchase, they drop out permanently
with a probability drawn from Beta(a, b).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, expit, gammaln

from core.clv.likelihood import maximize_likelihood

QUADRATURE_POINTS = 8


class PurchaseTiming(NamedTuple):
    """Each customer's x, t_x and T (Fader, Hardie and Lee 2005). Times are measured from the first purchase."""

    frequency: np.ndarray
    recency: np.ndarray
    age: np.ndarray


@dataclass(frozen=True)
class BetaGeometric:
    """Fitted BG/NBD or MBG/NBD parameters."""

    r: float
    alpha: float
    a: float
    b: float
    is_modified: bool = False
    """Whether customers can also drop out after their first purchase: MBG/NBD (Batislam et al. 2007).

    Without this, the model treats every one-time buyer as permanently active.
    """

    @classmethod
    def fit(cls, timing: PurchaseTiming, is_modified: bool = False, warm_start: Self | None = None) -> Self:
        """Return the parameters that best fit `timing`. `is_modified` selects MBG/NBD.

        The search begins at `warm_start`, if given.
        """
        x, recency, age = timing
        counts, count_index, customer_counts = np.unique(x, return_inverse=True, return_counts=True)
        survival_count = counts + is_modified
        can_drop_out = (survival_count > 0)[count_index]

        def compute_log_likelihood(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            r, alpha, a, b = parameters
            b_before_last = b + np.maximum(survival_count - 1, 0)
            log_age, log_recency = np.log(alpha + age), np.log(alpha + recency)
            shape = r + x
            dropout_log_odds = np.log(a / b_before_last)[count_index] + shape * (log_age - log_recency)
            dropout_log_odds = np.where(can_drop_out, dropout_log_odds, -np.inf)
            dropout_probability = expit(dropout_log_odds)
            by_count = (
                gammaln(r + counts) - gammaln(r) + r * np.log(alpha)
                + gammaln(a + b) - gammaln(b) + gammaln(b + survival_count) - gammaln(a + b + survival_count)
            )  # fmt: skip
            value = customer_counts @ by_count - shape @ log_age + np.logaddexp(0, dropout_log_odds).sum()
            shared_term = customer_counts @ (digamma(a + b) - digamma(a + b + survival_count))
            gradient = [
                customer_counts @ (digamma(r + counts) - digamma(r) + np.log(alpha))
                - (1 - dropout_probability) @ log_age
                - dropout_probability @ log_recency,
                len(x) * r / alpha
                - shape @ ((1 - dropout_probability) / (alpha + age) + dropout_probability / (alpha + recency)),
                shared_term + dropout_probability.sum() / a,
                shared_term
                + customer_counts @ (digamma(b + survival_count) - digamma(b))
                - dropout_probability @ (1 / b_before_last)[count_index],
            ]
            return value, np.array(gradient)

        mean_gap = (age.sum() + 1) / (x.sum() + 1)
        start = [warm_start.r, warm_start.alpha, warm_start.a, warm_start.b] if warm_start else None
        r, alpha, a, b = maximize_likelihood(compute_log_likelihood, [1.0, mean_gap, 0.5, 5.0], len(x), start)
        return cls(r, alpha, a, b, is_modified)

    def predict_active_probability(self, timing: PurchaseTiming) -> np.ndarray:
        """Return the probability that each customer in `timing` has not dropped out."""
        x, recency, age = timing
        survival_count = x + self.is_modified
        dropout_log_odds = np.log(self.a / (self.b + np.maximum(survival_count - 1, 0)))
        dropout_log_odds += (self.r + x) * np.log((self.alpha + age) / (self.alpha + recency))
        return np.where(survival_count > 0, expit(-dropout_log_odds), 1.0)

    def predict_purchase_probability(self, timing: PurchaseTiming, horizon: float) -> np.ndarray:
        """Return the probability that each customer in `timing` buys at least once within `horizon`."""
        log_no_purchase = -(self.r + timing.frequency) * np.log1p(horizon / (self.alpha + timing.age))
        return self.predict_active_probability(timing) * -np.expm1(log_no_purchase)

    def predict_purchase_count(self, timing: PurchaseTiming, horizon: float) -> np.ndarray:
        """Return the expected number of purchases within `horizon` for each customer in `timing`.

        The closed form in Fader, Hardie and Lee (2005) divides by a - 1 and overflows for frequent buyers. This
        integrates the same quantity, (1 - (1 + p t / (alpha + T)) ** -(r + x)) / p, over the dropout probability p.
        """
        x, _, age = timing
        counts, count_index = np.unique(x, return_inverse=True)
        nodes, weights = _compute_beta_quadrature(self.a, self.b + counts + self.is_modified)
        scaled_horizon, shape = horizon / (self.alpha + age), self.r + x
        count_if_active = np.zeros(len(x))
        for node, weight in zip(nodes.T, weights.T, strict=True):
            count_if_active -= (weight / node)[count_index] * np.expm1(
                -shape * np.log1p(node[count_index] * scaled_horizon)
            )
        return self.predict_active_probability(timing) * count_if_active


def _compute_beta_quadrature(a: float, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss nodes and weights for Beta(a, b), one row per `b` (Golub and Welsch 1969).

    SciPy's `roots_jacobi` overflows for the large `b` of a frequent buyer.
    """
    b = b[:, None]
    n = np.arange(1, QUADRATURE_POINTS)
    even = n * (n + b - 1) / ((2 * n + a + b - 2) * (2 * n + a + b - 1))
    odd = np.hstack([a / (a + b), (n + a) * (n + a + b - 1) / ((2 * n + a + b - 1) * (2 * n + a + b))])
    jacobi = np.zeros((len(b), QUADRATURE_POINTS, QUADRATURE_POINTS))
    jacobi[:, 0, 0] = odd[:, 0]
    jacobi[:, n, n] = odd[:, 1:] + even
    jacobi[:, n, n - 1] = np.sqrt(odd[:, :-1] * even)
    nodes, vectors = np.linalg.eigh(jacobi)
    return np.maximum(nodes, 1e-15), vectors[:, 0, :] ** 2
