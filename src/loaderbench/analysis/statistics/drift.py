"""Correct speeds for the machine's drift, which the yardstick, a fixed decoding loop, measures."""

import statistics
from collections.abc import Callable
from functools import partial
from itertools import starmap

import pandas as pd

from loaderbench.analysis.statistics.speeds import effective_yardstick

CORRECTED_SPEED = "steady_samples_per_s"
# Only on one kind of CPU, and with the same packages, does the yardstick's speed mean the same.
SAME_YARDSTICK = ["cpu", "cores", "yardstick"]
YARDSTICK_INPUTS = ["yardstick_per_s", "yardstick_alone_per_s", "busy_cores"]
# A loader's speed moves 0.6 to 1.3 times as far as the yardstick's, so a correction is unsure by this share.
CORRECTION_ERROR = 0.25


def corrected_speeds(rows: pd.DataFrame, reference: pd.DataFrame | None = None) -> pd.Series:
    """Scale each speed to the yardstick's median speed: in the reference rows, or else in these."""
    effective = partial(effective_yardsticks, reference=reference)
    usual = _usual(effective, statistics.median, rows, reference)
    return rows["samples_per_s"].astype(float) * (usual / effective(rows)).fillna(1)


def effective_yardsticks(rows: pd.DataFrame, reference: pd.DataFrame | None = None) -> pd.Series:
    """Return each row's `effective_yardstick`. Without a speed on one core, it is that on all cores."""

    def ratios(table: pd.DataFrame) -> pd.Series:
        return table["yardstick_per_s"].astype(float) / table["yardstick_alone_per_s"].astype(float)

    # Sharing a core only ever lowers the ratio, so of two rows the higher is the usual one.
    usual_ratios = _usual(ratios, statistics.median_high, rows, reference)
    arguments = rows[[*YARDSTICK_INPUTS, "cores"]].astype(float).assign(usual_ratio=usual_ratios)
    effective = list(starmap(effective_yardstick, arguments.itertuples(index=False)))
    return pd.Series(effective, rows.index, float).fillna(rows["yardstick_per_s"].astype(float))


def _usual(
    values_of: Callable[[pd.DataFrame], pd.Series],
    middle: Callable[[list[float]], float],
    rows: pd.DataFrame,
    reference: pd.DataFrame | None,
) -> pd.Series:
    """Return for each row the middle value of the reference rows with its yardstick, or else of the rows."""
    middles: dict[object, float] = {}
    for table in [rows] if reference is None else [rows, reference]:
        known = table[SAME_YARDSTICK].assign(value=values_of(table)).dropna()
        middles |= {key: middle(values.tolist()) for key, values in known.groupby(SAME_YARDSTICK)["value"]}
    keys = rows[SAME_YARDSTICK].itertuples(index=False, name=None)
    return pd.Series([middles.get(key) for key in keys], rows.index, float)
