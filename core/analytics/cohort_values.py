"""Cumulative value, retention and payback of cohorts. Each figure uses only the customers observed long enough.

`members` is a frame with a row per customer: `customer` (a row index of the matrices), a categorical `cohort`,
`observed_days` (from the first order to the last date of the data) and `second_order_days` (NaN if there is none).
"""

import numpy as np
import pandas as pd
import scipy

from core.evaluation.proportions import compute_wilson_interval

CHECKPOINT_DAYS = (*range(0, 331, 30), 365)
"""Days after the first order's date. A matrix has a row per customer and a column per checkpoint."""
HORIZON_DAYS = (30, 90, 180, 365)


def sum_by_checkpoint(rows: pd.DataFrame, values: pd.Series, first_days: np.ndarray) -> np.ndarray:
    """Return the matrix of the sums of `values` after the preceding checkpoint and through each one.

    `rows` has the `customer` and `day` of each value. `first_days` is each customer's first order day, or NaN.
    """
    customers = rows["customer"].to_numpy().astype(np.intp)
    ages = rows["day"].to_numpy() - np.append(first_days, np.nan)[customers]  # `GUEST_INDEX` selects the NaN.
    is_included, column_count = ages <= CHECKPOINT_DAYS[-1], len(CHECKPOINT_DAYS)
    columns_by_age = np.searchsorted(CHECKPOINT_DAYS, np.arange(CHECKPOINT_DAYS[-1] + 1))
    cells = customers[is_included] * column_count + columns_by_age[ages[is_included].clip(0).astype(np.intp)]
    sums = np.bincount(cells, values.to_numpy()[is_included], len(first_days) * column_count)
    return sums.astype(float).reshape(-1, column_count)


def summarize_cohorts(members: pd.DataFrame, cumulative_values: np.ndarray, day: int) -> pd.DataFrame:
    """Return a row per cohort with `members` observed for `day` days, a checkpoint, indexed by cohort.

    `value` is the mean of the matrix `cumulative_values` at `day`, and `first_value` its mean at day 0.
    `value` and `repeat_rate` have 95% intervals (Student's t and Wilson).
    """
    observed = members[members["observed_days"] >= day]
    customers = observed["customer"].to_numpy()
    groups = pd.DataFrame(
        {
            "value": cumulative_values[customers, CHECKPOINT_DAYS.index(day)],
            "first_value": cumulative_values[customers, 0],
            "repeat_rate": observed["second_order_days"].to_numpy() <= day,
        }
    ).groupby(observed["cohort"].array, observed=True)
    table = groups.mean().assign(customers=groups.size()).rename_axis("cohort")
    half_width = scipy.special.stdtrit(table["customers"] - 1, 0.975) * groups["value"].sem()
    table["value_low"] = (table["value"] - half_width).clip(lower=table["value"].clip(upper=0))
    table["value_high"] = table["value"] + half_width
    table["repeat_low"], table["repeat_high"] = compute_wilson_interval(table["repeat_rate"], table["customers"])
    return table


def project_cumulative_values(
    cumulative_values: np.ndarray, observed_days: np.ndarray, forecasts: dict[int, np.ndarray]
) -> np.ndarray:
    """Return `cumulative_values` plus each customer's forecast for the days of each checkpoint not yet observed.

    `forecasts` maps a horizon in days to each row's expected value within it. Horizons are interpolated linearly.
    """
    future_days = (np.array(CHECKPOINT_DAYS) - observed_days[:, None]).clip(0)
    projected_values, previous_horizon, previous_forecast = cumulative_values.copy(), 0, np.zeros(len(observed_days))
    for horizon, forecast in sorted(forecasts.items()):
        elapsed_share = ((future_days - previous_horizon) / (horizon - previous_horizon)).clip(0, 1)
        projected_values += elapsed_share * (forecast - previous_forecast)[:, None]
        previous_horizon, previous_forecast = horizon, forecast
    return projected_values


def compute_value_curves(members: pd.DataFrame, cumulative_values: np.ndarray) -> pd.DataFrame:
    """Return the mean `value` of each `cohort` at each checkpoint `day`, and its number of `customers`.

    A cohort's points all average the same members. `is_projected` marks the days that not all of them have reached.
    """
    codes, cohorts = members["cohort"].cat.codes.to_numpy().astype(np.intp), members["cohort"].cat.categories
    customers, sizes = members["customer"].to_numpy(), np.bincount(codes, minlength=len(cohorts))
    is_present = sizes > 0
    min_observed_days = members["observed_days"].groupby(codes).min().to_numpy()
    member_values = cumulative_values[customers]
    return pd.concat(
        pd.DataFrame(
            {
                "cohort": cohorts[is_present],
                "day": day,
                "customers": sizes[is_present],
                "value": np.bincount(codes, member_values[:, index], len(cohorts))[is_present] / sizes[is_present],
                "is_projected": min_observed_days < day,
            }
        )
        for index, day in enumerate(CHECKPOINT_DAYS)
    ).reset_index(drop=True)


def compute_retention(members: pd.DataFrame, order_counts: np.ndarray) -> pd.DataFrame:
    """Return the `share` of each `cohort` with an order in the window that ends on each checkpoint `day` after 0.

    `order_counts` is a result of `sum_by_checkpoint`. `customers` counts the members observed through `day`.
    """
    windows = []
    for index, day in enumerate(CHECKPOINT_DAYS[1:], 1):
        observed = members.loc[members["observed_days"] >= day, ["customer", "cohort"]]
        has_order = pd.Series(order_counts[observed["customer"].to_numpy(), index] > 0, observed.index)
        table = has_order.groupby(observed["cohort"], observed=True).agg(share="mean", customers="size")
        windows.append(table.reset_index().astype({"cohort": "str"}).assign(day=day))
    table = pd.concat(windows, ignore_index=True)
    table["low"], table["high"] = compute_wilson_interval(table["share"], table["customers"])
    return table


def compute_payback(curves: pd.DataFrame, acquisition_cost: float) -> pd.DataFrame:
    """Return the first day on which the `value` of each cohort in `curves` reaches `acquisition_cost`.

    `payback_days` is interpolated between checkpoints, and NaN if the cost is not reached by `last_day`, the cohort's
    last checkpoint, where its value is `last_value`. `is_projected` is that of the checkpoint used.
    """
    previous = curves.groupby("cohort")[["day", "value"]].shift()
    elapsed_share = (acquisition_cost - previous["value"]) / (curves["value"] - previous["value"])
    days = np.ceil((previous["day"] + elapsed_share * (curves["day"] - previous["day"])).round(6)).fillna(0)
    crossings = curves.assign(payback_days=days)[curves["value"] >= acquisition_cost].drop_duplicates("cohort")
    crossings, ends = crossings.set_index("cohort"), curves.drop_duplicates("cohort", keep="last").set_index("cohort")
    return (
        ends.assign(
            payback_days=crossings["payback_days"].reindex(ends.index),
            is_projected=crossings["is_projected"].reindex(ends.index).fillna(ends["is_projected"]).astype(bool),
        )
        .rename(columns={"day": "last_day", "value": "last_value"})
        .reset_index()
    )
