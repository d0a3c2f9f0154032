"""Say which cells are set against each other: libraries, and in some workloads their decoders too."""

import pandas as pd

from loaderbench.workload import WORKLOADS

ANY_DECODER = "any"


def is_raced(rows: pd.DataFrame) -> pd.Series:
    """Tell which rows are of a workload that has speeds. The tables of earlier releases name no task."""
    return ~rows["task"].isin([task for task, workload in WORKLOADS.items() if not workload.is_raced])


def has_rival_decoder(cells: pd.DataFrame) -> pd.Series:
    return cells["task"].isin([task for task, workload in WORKLOADS.items() if workload.compares_decoders])


def as_rivals(cells: pd.DataFrame) -> pd.DataFrame:
    """Give each cell its name as a `rival`, and take a decoder that is part of that out of its settings."""
    shared = cells["decoder"].mask(has_rival_decoder(cells), ANY_DECODER)
    return cells.assign(rival=rival_names(cells), own_decoder=cells["decoder"], decoder=shared)


def rival_names(cells: pd.DataFrame) -> pd.Series:
    competes = has_rival_decoder(cells)
    names = cells["decoder"]
    if cells.loc[competes, "library"].nunique() > 1:
        names = cells["library"] + " with " + names
    return cells["library"].mask(competes, names)
