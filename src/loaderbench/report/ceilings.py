"""The ceilings on a chart of speeds: a mark across each bar's place."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

LINES: dict[str, dict[str, Any]] = {
    "decode_ceiling": {"label": "ceiling: decoding", "color": "#222222", "linestyle": (0, (3, 1.5))},
    "read_ceiling": {"label": "ceiling: reading", "color": "#1F5FBF", "linestyle": (0, (1, 1))},
}
# Of the tallest bar. A scale that reached further would flatten them all.
HIGHEST_SHOWN = 3


def within_reach(bars: pd.DataFrame, *, is_log: bool) -> pd.DataFrame:
    """Each bar's ceilings, less those that lie too far above all bars."""
    ceilings = bars[list(LINES)].astype(float)
    highest = max(HIGHEST_SHOWN * bars["high"].max(), ceilings["decode_ceiling"].fillna(0).max() * is_log)
    # Above the decoding ceiling, reading holds back only a library that passes that one too.
    is_moot = ceilings["read_ceiling"] > 1.2 * ceilings["decode_ceiling"].clip(lower=bars["high"].max())
    ceilings["read_ceiling"] = ceilings["read_ceiling"].mask(is_moot)
    return ceilings.where(ceilings <= highest)


def mark(axes: Axes, left: float, right: float, ceilings: pd.Series) -> None:
    for column, level in ceilings.dropna().items():
        axes.plot([left, right], [level] * 2, linewidth=1, zorder=2.5, scalex=False, **LINES[column])


def legend(shown: pd.DataFrame) -> list[Line2D]:
    return [Line2D([], [], linewidth=1, **LINES[column]) for column in LINES if shown[column].notna().any()]


def note(bars: pd.DataFrame, shown: pd.DataFrame) -> list[str]:
    hidden = bars[list(LINES)].astype(float).where(shown.isna().to_numpy()).min().dropna()
    parts = [f"{LINES[column]['label'].split()[1]}, {level:,.0f} or more" for column, level in hidden.items()]
    sentences = [f"Ceilings too high to show: {'; '.join(parts)}."] * bool(parts)
    if (bars["median"] > bars[list(LINES)].astype(float).min(axis=1)).any():
        sentences.append(
            "A library can pass a ceiling with faster operators or a cache of its own, or by noise."
        )
    return sentences
