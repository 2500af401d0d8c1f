"""The rule that assigns a grade to an evaluation."""

from core.evaluation.result import Grade

STRONG_IMPROVEMENT = 0.10
MIN_GOOD_SAMPLE_SIZE, MIN_GOOD_OUTCOMES = 30, 10
"""Below these counts, a bootstrap interval underestimates the uncertainty."""
MIN_STRONG_SAMPLE_SIZE, MIN_STRONG_OUTCOMES = 200, 30

GRADE_DESCRIPTIONS: dict[Grade, str] = {
    "Strong": f"At least {STRONG_IMPROVEMENT:.0%} better than the baseline, even allowing for chance, "
    f"in a test on {MIN_STRONG_SAMPLE_SIZE} or more customers.",
    "Good": "Better than the baseline by more than chance would explain.",
    "Fair": "Ahead of the baseline, but that could be chance, one figure for everyone did as well, "
    "or the total was far off.",
    "No better than the baseline": "The simple baseline did as well or better.",
    "Not graded": "Everyone in the test had the same outcome, so it cannot tell a good model from a bad one.",
}


def assign_grade(
    improvement: float, lower_bound: float, scale: float, sample_size: int, outcome_count: int | None = None
) -> Grade:
    """Return the grade for an absolute `improvement` on the baseline, measured on `sample_size` customers.

    `lower_bound` is the lower end of its confidence interval, and `scale` is the denominator of the relative
    improvement. `outcome_count` is the size of the rarer class, or the number of nonzero amounts; it defaults to
    `sample_size`.
    """
    outcome_count = sample_size if outcome_count is None else outcome_count
    if not outcome_count:
        return "Not graded"
    if improvement <= 0:
        return "No better than the baseline"
    if lower_bound <= 0 or sample_size < MIN_GOOD_SAMPLE_SIZE or outcome_count < MIN_GOOD_OUTCOMES:
        return "Fair"
    is_large_sample = sample_size >= MIN_STRONG_SAMPLE_SIZE and outcome_count >= MIN_STRONG_OUTCOMES
    return "Strong" if is_large_sample and lower_bound >= STRONG_IMPROVEMENT * scale else "Good"
