"""Maximum likelihood estimation for models whose parameters are all positive."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

type LogLikelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]

# A wide normal prior on each log parameter. With thousands of customers it changes only the fourth digit. It keeps
# the optimum finite when a parameter is unidentifiable (no dropouts, or no repeat purchases).
PRIOR_STD = 4.0
MAX_LOG_DEVIATION = 12.0


def maximize_likelihood(
    log_likelihood: LogLikelihood,
    initial_values: Sequence[float],
    sample_size: float,
    warm_start: Sequence[float] | None = None,
) -> list[float]:
    """Return the parameters that maximize `log_likelihood`, with a wide prior centered on `initial_values`.

    `log_likelihood` returns the total and its gradient. `sample_size` normalizes the loss. `warm_start`, the
    solution of a similar problem, reduces the iterations and does not change the objective.
    """
    log_initial = np.log(initial_values)
    scale = max(sample_size, 1.0)

    def compute_loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = np.exp(log_initial + shift)
        value, gradient = log_likelihood(parameters)
        prior_gradient = shift / PRIOR_STD**2
        return (shift @ prior_gradient / 2 - value) / scale, (prior_gradient - gradient * parameters) / scale

    result = scipy.optimize.minimize(
        compute_loss,
        (np.log(warm_start or initial_values) - log_initial).clip(-MAX_LOG_DEVIATION, MAX_LOG_DEVIATION),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_LOG_DEVIATION, MAX_LOG_DEVIATION)] * len(log_initial),
        options={"ftol": 1e-9, "gtol": 1e-5},
    )
    return np.exp(log_initial + result.x).tolist()
