"""Arms, settings, summaries and uplift of imported randomized experiments. Each import is one experiment."""

import re
from dataclasses import dataclass

import pandas as pd

from core.campaigns.gift_response import GIFT_NAME_PATTERN
from core.campaigns.lift import estimate_lift
from core.campaigns.uplift import (
    QiniCurve,
    build_features,
    compute_qini_curve,
    find_pre_treatment_columns,
    predict_gains,
)
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.runtime.columns import Column
from core.storage.imports import ImportRecord, find_import, list_imports
from core.storage.settings import Setting
from core.storage.workspace import Workspace, build_rows_sql, require_table

CONTROL_ARM_PATTERN = r"(?i).*(control|hold.?out|baseline|untreated).*|no\b.*|no[_-]?(e?-?mail|offer).*|none|0|false"
MAX_ARM_COUNT = 10
GROUP_GAIN_COLUMNS = {
    "feature": Column("Trait"),
    "value": Column("Value"),
    "people": Column("People", "integer"),
    "gain": Column("Expected gain", "rate"),
}


@dataclass(frozen=True)
class ExperimentData:
    """Two tables with the same index, the row number in the imported file."""

    outcomes: pd.DataFrame
    """`customer_id`, `arm`, `converted` and `spend`."""
    attributes: pd.DataFrame
    """The file's unmapped columns."""


@dataclass(frozen=True)
class UpliftResult:
    best_arms: pd.DataFrame
    """Each `row` of the file with its `customer_id`, `best_arm` and predicted `gain`, by descending gain."""
    gains: pd.DataFrame
    """Each row's predicted gain, with a column per treatment arm."""
    features: pd.DataFrame
    curves: dict[str, QiniCurve]
    excluded_columns: list[str]
    """The columns that are not confirmed to precede the experiment, and the `imbalanced_columns`."""
    imbalanced_columns: list[str]

    def describe_features(self) -> str:
        """Return sentences that list the included and the excluded columns."""
        columns_by_label = {
            "Based on": list(self.features.columns),
            "Left out until confirmed to precede the test": [
                name for name in self.excluded_columns if name not in self.imbalanced_columns
            ],
            "Left out, as they differ by arm and so came after the test": self.imbalanced_columns,
        }
        return " ".join(f"{label}: {', '.join(names)}." for label, names in columns_by_label.items() if names)

    def find_most_targetable_arm(self) -> str:
        """Return the treatment arm whose improvement over random targeting has the highest lower bound."""
        return max(self.curves, key=lambda arm: self.curves[arm].improvement_interval)

    def compute_group_gains(self, arm: str) -> pd.DataFrame:
        """Return `GROUP_GAIN_COLUMNS`: the mean predicted gain of `arm` for each feature value, in descending order."""
        values = self.features.melt(var_name="feature", value_name="value", ignore_index=False)
        groups = values.join(self.gains[arm].rename("gain")).groupby(["feature", "value"])
        return groups["gain"].agg(people="size", gain="mean").sort_values("gain", ascending=False).reset_index()


def get_control_setting(experiment_id: int) -> Setting[str | None]:
    """Return the setting for the control arm that the user selected for `experiment_id`."""
    return Setting(f"control {experiment_id}", None)


def get_pre_treatment_setting(experiment_id: int) -> Setting[list[str] | None]:
    """Return the setting for the columns that the user confirmed to precede `experiment_id`."""
    return Setting(f"pre-treatment columns {experiment_id}", None)


def get_uplift_settings(workspace: Workspace) -> list[object]:
    """Return `[key, value]` for each saved control arm and list of confirmed columns, as inputs of the plan hash."""
    return [
        [setting.key, value]
        for experiment in list_experiments(workspace)
        for setting in (get_control_setting(experiment.id), get_pre_treatment_setting(experiment.id))
        if (value := setting.get(workspace)) is not None
    ]


def list_experiments(workspace: Workspace) -> list[ImportRecord]:
    """Return the imported experiments, oldest first."""
    return list_imports(workspace, ["experiments"])


def get_latest_experiment(workspace: Workspace) -> ImportRecord:
    """Return the newest experiment. Raises `InsufficientDataError` if there is none."""
    require_table(workspace, "experiments")
    return list_experiments(workspace)[-1]


@cached()
def _load_experiment(workspace: Workspace, experiment_id: int) -> ExperimentData:
    experiment = find_import(workspace, experiment_id)
    file_sql = build_rows_sql("experiments", [experiment.file])
    rows_sql = f"(SELECT *, row_number() OVER () AS row FROM {file_sql} WHERE problem IS NULL)"
    outcomes = workspace.query(f"""
        SELECT row, customer_id, arm, coalesce(converted, spend > 0, false) AS converted, coalesce(spend, 0) AS spend
        FROM {rows_sql} ORDER BY row
    """).set_index("row")
    outcomes["arm"] = _normalize_arm_names(outcomes["arm"])
    if not 2 <= (arm_count := outcomes["arm"].nunique()) <= MAX_ARM_COUNT:
        raise InsufficientDataError(
            f"A test must have 2 to {MAX_ARM_COUNT} arms, but {experiment.report.name} has {arm_count:,}."
        )
    values = workspace.query(
        f"SELECT row, unnest(map_keys(attributes)) AS name, unnest(map_values(attributes)) AS value FROM {rows_sql}"
    )
    attributes = values.drop_duplicates(["row", "name"]).pivot(index="row", columns="name", values="value")
    return ExperimentData(outcomes, attributes.reindex(outcomes.index))


def _normalize_arm_names(names: pd.Series) -> pd.Series:
    """Replace names that differ only in case, Unicode form or a final period with their most frequent spelling."""
    spellings = names.value_counts().index.to_series()
    normalized_names = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
    return names.map(spellings.groupby(normalized_names).transform("first"))


def list_arms(workspace: Workspace, experiment: ImportRecord) -> list[str]:
    """Return the sorted arm names of `experiment`."""
    return sorted(_load_experiment(workspace, experiment.id).outcomes["arm"].unique())


def get_default_control(workspace: Workspace, experiment: ImportRecord) -> str | None:
    """Return the saved control arm of `experiment`, else the only arm that matches `CONTROL_ARM_PATTERN`, else None."""
    matches = [arm for arm in list_arms(workspace, experiment) if re.fullmatch(CONTROL_ARM_PATTERN, arm)]
    return get_control_setting(experiment.id).get(workspace) or (matches[0] if len(matches) == 1 else None)


def get_attributes(workspace: Workspace, experiment_id: int) -> pd.DataFrame:
    """Return the experiment's unmapped columns, from which uplift features are selected."""
    return _load_experiment(workspace, experiment_id).attributes


def get_pre_treatment_columns(workspace: Workspace, experiment_id: int) -> list[str]:
    """Return the columns that the user confirmed to precede the experiment; by default, those identified by name."""
    attributes = get_attributes(workspace, experiment_id)
    confirmed_columns = get_pre_treatment_setting(experiment_id).get(workspace)
    if confirmed_columns is None:
        return find_pre_treatment_columns(attributes)
    return [name for name in attributes.columns if name in confirmed_columns]


def get_experiment_summary(workspace: Workspace, experiment: ImportRecord, control: str) -> pd.DataFrame:
    """Return each arm's `conversion` and mean `spend`, and its gains over `control` with their intervals.

    Each outcome's intervals have joint 95% coverage over the treatment arms.
    """
    outcomes, rows = _load_experiment(workspace, experiment.id).outcomes, []
    comparison_count = outcomes["arm"].nunique() - 1
    for arm, arm_outcomes in outcomes.groupby("arm"):
        row = {
            "arm": arm,
            "people": len(arm_outcomes),
            "conversion": arm_outcomes["converted"].mean(),
            "spend": arm_outcomes["spend"].mean(),
        }
        comparison = outcomes[outcomes["arm"].isin([arm, control])]
        is_control = (comparison["arm"] == control).to_numpy()
        for column, metric in (("converted", "conversion"), ("spend", "spend")):
            lift = estimate_lift(comparison[column].to_numpy(float), is_control, comparison_count)
            estimates = (lift.gain, lift.lower_bound, lift.upper_bound) if lift else (float("nan"),) * 3
            row |= dict(zip((f"{metric}_gain", f"{metric}_low", f"{metric}_high"), estimates, strict=True))
        rows.append(row)
    table = pd.DataFrame(rows)
    return table if "spend" in experiment.report.fields else table.drop(columns=table.filter(like="spend").columns)


@cached()
def get_uplift(workspace: Workspace, experiment_id: int, control: str) -> UpliftResult:
    """Fit the uplift model against `control` on the experiment's pre-treatment columns, and return its predictions.

    Raises `InsufficientDataError` if there are no usable features or too few conversions.
    """
    data, columns = _load_experiment(workspace, experiment_id), get_pre_treatment_columns(workspace, experiment_id)
    outcomes = data.outcomes
    features, imbalanced_columns = build_features(data.attributes[columns], outcomes["arm"])
    excluded_columns = [name for name in data.attributes.columns if name not in columns or name in imbalanced_columns]
    if features.columns.empty and excluded_columns:
        raise InsufficientDataError(
            "The uplift model needs columns that were recorded before the test and do not differ by arm. "
            f"Confirm any such columns on the Results page or with --pre-treatment: {', '.join(excluded_columns)}."
        )
    gains, curves = predict_gains(features, outcomes["arm"], control, outcomes["converted"].to_numpy()), {}
    for arm in gains:
        comparison = outcomes[outcomes["arm"].isin([arm, control])]
        curves[arm] = compute_qini_curve(
            gains.loc[comparison.index, arm].to_numpy(),
            (comparison["arm"] == arm).to_numpy(),
            comparison["converted"].to_numpy(),
            len(gains.columns),
        )
    best_arms = outcomes[["customer_id"]].assign(best_arm=gains.idxmax(axis="columns"), gain=gains.max(axis="columns"))
    best_arms = best_arms.sort_values("gain", ascending=False, kind="stable").reset_index()
    return UpliftResult(best_arms, gains, features, curves, excluded_columns, imbalanced_columns)


def get_validated_gains(workspace: Workspace, experiment: ImportRecord, for_gifts: bool = False) -> pd.Series:
    """Return each customer id's largest predicted gain over the arms whose model beats random targeting.

    `for_gifts` selects the arms whose name matches `GIFT_NAME_PATTERN`; otherwise the other arms are used.
    The result is empty if there is no such arm, no control or no `customer_id`, or if the mean gain is not positive.
    """
    control = get_default_control(workspace, experiment)
    if control and "customer_id" in experiment.report.fields:
        result = get_uplift(workspace, experiment.id, control)
        significant_arms = [
            arm
            for arm, curve in result.curves.items()
            if curve.beats_random and bool(re.search(GIFT_NAME_PATTERN, arm.replace("_", " "))) == for_gifts
        ]
        customer_ids = _load_experiment(workspace, experiment.id).outcomes["customer_id"]
        gains = result.gains[significant_arms].max(axis="columns").groupby(customer_ids).mean()
        if significant_arms and gains.mean() > 0:
            return gains
    return pd.Series(dtype=float)
