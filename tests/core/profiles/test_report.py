import pandas as pd

from core.profiles.report import describe_group_similarity, describe_largest_gap, describe_maslow_scores
from core.profiles.scores import compute_group_similarity

AIO_SCORES = pd.DataFrame({"Home": [1.0, 1.5, 4.0], "Tax": [1.0, 1.0, 0.0]}, index=list("abc"))


def test_maslow_description_gives_range_or_single_share():
    maslow_scores = pd.DataFrame({"Basic": [4.0, 2.5]}, index=["a", "b"])
    assert describe_maslow_scores(maslow_scores) == "Spend beyond basic needs runs from 20% (a) to 50% (b)"
    assert describe_maslow_scores(maslow_scores.head(1)) == "20% of spend goes beyond basic needs"


def test_largest_gap_requires_different_rows():
    assert describe_largest_gap(AIO_SCORES, ".1f") == (
        "These groups differ most in how often they buy Home",
        "The score is 4.0 for c, and 1.0 for a.",
    )
    assert describe_largest_gap(AIO_SCORES.head(1), ".1f") is None


def test_similarity_description_names_extreme_pairs():
    assert describe_group_similarity(compute_group_similarity(AIO_SCORES)) == (
        "a and c differ most in what they buy",
        "a and b are the most alike.",
    )
