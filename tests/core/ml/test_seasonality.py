import numpy as np
import pytest

from core.ml.seasonality import Seasonality

PEAK_START_DAY, PEAK_DAYS = 300, 60


def simulate_counts(day_count, peak_ratio=1.0, yearly_growth=1.0):
    days = np.arange(day_count)
    is_peak = (days % 365 >= PEAK_START_DAY) & (days % 365 < PEAK_START_DAY + PEAK_DAYS)
    return np.random.default_rng(0).poisson(20 * np.where(is_peak, peak_ratio, 1) * yearly_growth ** (days / 365))


def test_repeated_peak_is_separated_from_growth():
    seasonality = Seasonality.fit(simulate_counts(3 * 365, peak_ratio=3, yearly_growth=2))
    yearly_mean = 1 + 2 * PEAK_DAYS / 365
    assert seasonality.get_multiplier(3 * 365 + PEAK_START_DAY, PEAK_DAYS) == pytest.approx(3 / yearly_mean, rel=0.1)
    assert seasonality.get_multiplier(3 * 365 + 30, 90) == pytest.approx(1 / yearly_mean, rel=0.1)


def test_growth_and_single_promotion_are_not_seasonal():
    counts = simulate_counts(3 * 365, yearly_growth=3)
    counts[900:930] *= 4
    assert Seasonality.fit(counts).get_multiplier(900 + 365, 30) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("counts", [simulate_counts(360, peak_ratio=3), np.zeros(800), []])
def test_multiplier_is_one_without_full_year(counts):
    seasonality = Seasonality.fit(counts)
    assert (seasonality.is_known, seasonality.get_multiplier(665, 30)) == (False, 1)
