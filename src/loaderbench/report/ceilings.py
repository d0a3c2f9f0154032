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
PASSED_NOTE = "A library can pass a ceiling with faster operators or a cache of its own, or by noise."


def visible(bars: pd.DataFrame, *, is_log: bool) -> pd.DataFrame:
    """Return each bar's ceilings, without those that lie too far beyond all bars."""
    ceilings = bars[list(LINES)].astype(float)
    longest_bar, decoding = bars["ci_high"].max(), ceilings["decode_ceiling"]
    highest = max(HIGHEST_SHOWN * longest_bar, decoding.fillna(0).max() if is_log else 0)
    # Above the decoding ceiling, reading holds back only a library that passes that one too.
    is_irrelevant = ceilings["read_ceiling"] > 1.2 * decoding.clip(lower=longest_bar)
    ceilings["read_ceiling"] = ceilings["read_ceiling"].mask(is_irrelevant)
    return ceilings.where(ceilings <= highest)


def mark(axes: Axes, top: float, bottom: float, ceilings: pd.Series) -> None:
    for column, speed in ceilings.dropna().items():
        axes.plot([speed] * 2, [top, bottom], zorder=2.5, scaley=False, **LINES[column])


def legend(shown: pd.DataFrame) -> list[Line2D]:
    columns = shown.dropna(axis=1, how="all")
    return [Line2D([], [], label=f"ceiling: {NAMES[column]}", **LINES[column]) for column in columns]


def note(bars: pd.DataFrame, shown: pd.DataFrame) -> list[str]:
    ceilings = bars[list(LINES)].astype(float)
    hidden = ceilings.where(shown.isna().to_numpy()).min().dropna()
    parts = [f"{NAMES[column]}, {speed:,.0f} or more" for column, speed in hidden.items()]
    sentences = [f"Ceilings too high to show: {'; '.join(parts)}."] if parts else []
    if (bars["median"] > ceilings.min(axis=1)).any():
        sentences.append(PASSED_NOTE)
    return sentences
