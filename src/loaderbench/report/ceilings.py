"""Draw the ceilings on a chart of speeds, as a line across each bar's place."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

NAMES = {"decode_ceiling": "decoding", "read_ceiling": "reading"}
LINES: dict[str, dict[str, Any]] = {
    "decode_ceiling": {"color": "#222222", "linestyle": (0, (3, 1.5)), "linewidth": 1},
    "read_ceiling": {"color": "#1F5FBF", "linestyle": (0, (1, 1)), "linewidth": 1},
}
HIGHEST_SHOWN = 3  # times the longest bar; a scale that reached further would flatten them all


def visible_levels(bars: pd.DataFrame, *, is_log: bool) -> pd.DataFrame:
    """Return each bar's ceilings, without those that lie too far beyond all bars."""
    ceilings = bars[list(LINES)].astype(float)
    highest = max(HIGHEST_SHOWN * bars["ci_high"].max(), ceilings["decode_ceiling"].fillna(0).max() * is_log)
    # Above the decoding ceiling, reading holds back only a library that passes that one too.
    is_irrelevant = ceilings["read_ceiling"] > 1.2 * ceilings["decode_ceiling"].clip(
        lower=bars["ci_high"].max()
    )
    ceilings["read_ceiling"] = ceilings["read_ceiling"].mask(is_irrelevant)
    return ceilings.where(ceilings <= highest)


def mark(axes: Axes, top: float, bottom: float, ceilings: pd.Series) -> None:
    for column, level in ceilings.dropna().items():
        axes.plot([level] * 2, [top, bottom], zorder=2.5, scaley=False, **LINES[column])


def legend(shown: pd.DataFrame) -> list[Line2D]:
    columns = shown.dropna(axis=1, how="all")
    return [Line2D([], [], label=f"ceiling: {NAMES[column]}", **LINES[column]) for column in columns]


def note(bars: pd.DataFrame, shown: pd.DataFrame) -> list[str]:
    hidden = bars[list(LINES)].astype(float).where(shown.isna().to_numpy()).min().dropna()
    parts = [f"{NAMES[column]}, {level:,.0f} or more" for column, level in hidden.items()]
    sentences = [f"Ceilings too high to show: {'; '.join(parts)}."] * bool(parts)
    if (bars["median"] > bars[list(LINES)].astype(float).min(axis=1)).any():
        sentences.append(
            "A library can pass a ceiling with faster operators or a cache of its own, or by noise."
        )
    return sentences
