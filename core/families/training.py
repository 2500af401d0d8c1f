"""Selects the aggregation strategy on a validation window and evaluates it on the test window."""

from contextlib import suppress

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from core.defaults import LIST_LENGTH
from core.errors import InsufficientDataError
from core.evaluation.evaluators import evaluate_ranking
from core.evaluation.metrics import compute_ndcg, find_hits
from core.evaluation.result import EvaluationResult
from core.evaluation.windows import Window
from core.families import shortlists
from core.families.strategies import STRATEGIES, Strategy
from core.ml.training import TrainingOptions
from core.recommendation import training as purchase_training
from core.recommendation.backtest import split_interactions
from core.recommendation.candidates import CandidateGenerator
from core.recommendation.interactions import Interactions
from core.recommendation.model import Recommender, fit_baseline_recommender
from core.recommendation.rankers import Ranker, select_top_items

MAX_FAMILIES = 1200
FAMILY_BASELINE_NAME = "the family's recent history"
HALF_LIFE_DAYS = 90


class StrategySelection(BaseModel):
    """The selected strategy. The field aliases are the keys stored in `learned.json`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    strategy: Strategy
    validation_scores: dict[Strategy, float] = Field(validation_alias="validation", serialization_alias="validation")
    """Each strategy's NDCG in the validation window."""
    uses_baseline: bool = Field(validation_alias="by_baseline", serialization_alias="by_baseline")


class _FamilyBacktest:
    """A sample of the families that bought in a past window, with candidate generators as of its start."""

    def __init__(self, interactions: Interactions, members: pd.DataFrame, window: Window, seed: int) -> None:
        start_day = interactions.get_day_index(window.start)
        self.customer_generator = CandidateGenerator(interactions.truncate_before(start_day), window.days)
        all_members = shortlists.index_purchasing_members(members, self.customer_generator.interactions)
        in_window = (interactions.day >= start_day) & (interactions.day < start_day + window.days)
        purchased_pairs = pd.DataFrame(
            {"customer": interactions.customer[in_window], "item": interactions.item[in_window]}
        ).drop_duplicates()
        purchased_pairs = purchased_pairs.merge(
            members[["family_id"]].assign(customer=interactions.customer_ids.get_indexer(members["customer_id"]))
        )
        buying_families = np.intersect1d(
            purchased_pairs["family_id"].unique().astype(str), all_members["family_id"].unique().astype(str)
        )
        if not len(buying_families):
            raise InsufficientDataError(
                f"No family that had bought before did so in the {window.days} days from {window.start}, so there is "
                "nothing to test on. Check that the families file uses the same customer ids as your sales."
            )
        sample = np.random.default_rng(seed).permutation(buying_families)[:MAX_FAMILIES]
        self.members = shortlists.index_purchasing_members(
            members[members["family_id"].isin(sample)], self.customer_generator.interactions
        )
        self.family_generator = shortlists.build_family_generator(
            self.customer_generator, pd.concat([self.members, _index_unsampled_families(all_members, self.members)])
        )
        self.purchased_pairs = purchased_pairs.merge(self.members[["family_id", "family"]].drop_duplicates())
        self.family_count = len(sample)

    def build_shortlists(self, recommender: Recommender) -> shortlists.Shortlists:
        """Return the sampled families' shortlists, rated by `recommender`."""
        return shortlists.build_shortlists(
            recommender.all_items_ranker,
            self.customer_generator,
            self.family_generator,
            self.members,
            LIST_LENGTH,
            new_only=False,
        )

    def compute_hits(self, lists: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the hits and relevant counts of the ranked `lists`."""
        recommended = np.full((self.family_count, LIST_LENGTH), -1)
        recommended[lists["family"], lists["rank"] - 1] = lists["item"]
        return find_hits(recommended, self.purchased_pairs["family"], self.purchased_pairs["item"])


def _index_unsampled_families(all_members: pd.DataFrame, sampled: pd.DataFrame) -> pd.DataFrame:
    """Return the members of unsampled families, indexed after the sample. They are still used as neighbors."""
    unsampled = all_members[~all_members["family_id"].isin(sampled["family_id"])]
    return unsampled.assign(family=pd.factorize(unsampled["family_id"])[0] + sampled["family"].max() + 1)


def recommend_recent_items(
    family_generator: CandidateGenerator, families: np.ndarray, list_length: int
) -> pd.DataFrame:
    """Return the baseline list of `list_length` items for each of `families` in `family_generator`.

    It holds the family's most purchased recent items, padded with best sellers.
    """
    statistics = family_generator.statistics
    best_sellers = Ranker("best sellers").predict_top_items(family_generator, list_length, families).query("pair < 0")
    pairs = statistics.get_customer_pairs(families)
    pair_items = statistics.item[pairs]
    is_available = family_generator.available[pair_items]
    pairs = pairs[is_available]
    purchased = pd.DataFrame({"customer": statistics.customer[pairs], "item": statistics.item[pairs], "pair": pairs})
    candidates = pd.concat(
        [purchased.assign(order=statistics.count_purchases(HALF_LIFE_DAYS)[pairs]), best_sellers[[*purchased, "order"]]]
    )
    return select_top_items(candidates, list_length).rename(columns={"customer": "family"})


def train_family_recommender(
    interactions: Interactions, members: pd.DataFrame, horizon_days: int, options: TrainingOptions
) -> Recommender:
    """Return a recommender for `horizon_days`, trained with `options` on `interactions` pooled by family.

    Each family in `members` is one customer: denser histories give a better model, even for individual members. With
    too little data, returns the baseline recommender.
    """
    pooled = shortlists.group_interactions_by_family(
        interactions, shortlists.index_purchasing_members(members, interactions)
    )
    with suppress(InsufficientDataError):
        return purchase_training.train_recommender(pooled, horizon_days, options)
    return fit_baseline_recommender(pooled, horizon_days)


def select_strategy(
    interactions: Interactions, members: pd.DataFrame, horizon_days: int, options: TrainingOptions
) -> tuple[StrategySelection, list[EvaluationResult]]:
    """Return the best strategy for the families in `members`, and its evaluation on the test window.

    The windows are the latest `horizon_days` of `interactions` and the period before. `options` supplies the seed and
    the progress callback.
    """
    split, report_progress = split_interactions(interactions, horizon_days, 1), options.progress.report_progress
    validation = _FamilyBacktest(interactions, members, split.train_windows[0], options.seed)
    recommender = train_family_recommender(
        validation.customer_generator.interactions, members, split.test_window.days, options.create_stage(0, 0.7)
    )

    report_progress(0.7, "Choosing a strategy")
    shortlisted = validation.build_shortlists(recommender)
    scores = {
        name: float(compute_ndcg(*validation.compute_hits(shortlisted.rank_items(name, LIST_LENGTH))).mean())
        for name in STRATEGIES
    }
    best_strategy = max(scores, key=scores.__getitem__)
    del validation, shortlisted

    report_progress(0.85, "Testing on the latest period")
    test = _FamilyBacktest(interactions, members, split.test_window, options.seed)
    hits, relevant_counts = test.compute_hits(test.build_shortlists(recommender).rank_items(best_strategy, LIST_LENGTH))
    evaluation = evaluate_ranking(
        "The family's list",
        split.test_window,
        model=hits,
        baseline=test.compute_hits(
            recommend_recent_items(test.family_generator, np.arange(test.family_count), LIST_LENGTH)
        )[0],
        relevant_counts=relevant_counts,
        baseline_name=FAMILY_BASELINE_NAME,
        sample_unit="families",
        seed=options.seed,
    )
    return StrategySelection(
        strategy=best_strategy, validation_scores=scores, uses_baseline=not evaluation.beats_baseline
    ), [evaluation]
