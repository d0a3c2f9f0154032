"""Take the machine's drift out of speeds, by putting them all at one speed of the yardstick."""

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
    """Return each row's speed at the reference rows' median yardstick, or failing that at the rows' own."""
    felt = partial(effective_yardsticks, reference=reference)
    usual = _usual(felt, statistics.median, rows, reference)
    return rows["samples_per_s"].astype(float) * (usual / felt(rows)).fillna(1)


def effective_yardsticks(rows: pd.DataFrame, reference: pd.DataFrame | None = None) -> pd.Series:
    """Return the yardstick's speed as each row's loader felt it. Older rows have it on all cores only."""

    def ratios(table: pd.DataFrame) -> pd.Series:
        return table["yardstick_per_s"].astype(float) / table["yardstick_alone_per_s"].astype(float)

    # Sharing a core only ever lowers the ratio, so of two rows the higher is the usual one.
    usual_ratios = _usual(ratios, statistics.median_high, rows, reference)
    arguments = rows[[*YARDSTICK_INPUTS, "cores"]].astype(float).assign(usual_ratio=usual_ratios)
    felt = list(starmap(effective_yardstick, arguments.itertuples(index=False)))
    return pd.Series(felt, rows.index, float).fillna(rows["yardstick_per_s"].astype(float))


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
