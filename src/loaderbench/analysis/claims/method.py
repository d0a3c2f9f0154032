"""Judge the claims about the paper's method, and its table of features."""

from typing import Any

import numpy as np

from loaderbench.analysis.claims.cells import DRAWS, FEWEST_LIBRARIES, LIBRARIES, Cells, MissingCells, Values
from loaderbench.analysis.claims.rules import ClaimResult, claim, correlation, share, stack
from loaderbench.analysis.claims.wording import counted, listed, tally, with_interval
from loaderbench.config.cells import describe_setting

FEWEST_FOR_PEARSON = 6
MODES: dict[str, dict[str, Any]] = {
    "default": {"is_remote": False, "filtered": False, "ranks": 1},
    "remote": {"is_remote": True},
    "filtering": {"filtered": True},
    "two ranks": {"ranks": 2},
    "COCO": {"dataset": "coco"},
}
# The paper's Table 1, without the entries that it left open.
SUPPORT = {
    "default": dict.fromkeys(LIBRARIES, True),
    "remote": dict.fromkeys(("ffcv", "hub", "deeplake", "webdataset"), True)
    | dict.fromkeys(("pytorch", "torchdata"), False),
    "filtering": dict.fromkeys(("pytorch", "hub", "deeplake", "torchdata", "webdataset"), True),
    "two ranks": dict.fromkeys(LIBRARIES, True) | {"hub": False},
    "COCO": {"ffcv": False},
}


def _runs_of_random(cells: Cells) -> list[Cells]:
    """Return groups of cells that differ in the library alone, those nearest to the paper's runs first."""
    settings = "storage", "batch_size", "workers", "epochs", "max_seconds"
    groups = cells.default_mode(dataset="random").group_by(*settings)

    def distance(group: Cells) -> tuple[int, int, int]:
        first = group.members[0].settings
        return first["workers"], abs(first["batch_size"] - 64), -len(group)

    return sorted(groups.values(), key=distance)


@claim(23, "The first batch is much slower than later ones", needs="three libraries on RANDOM")
def first_batch_is_slow(cells: Cells) -> ClaimResult:
    for group in _runs_of_random(cells):
        timed = group.filter(lambda cell: cell.has("first_step_ratio"))
        if len(timed) >= FEWEST_LIBRARIES:
            is_slow = timed.values("first_step_ratio") >= 3
            measured = f"the first step takes at least 3 times a later one for {tally(is_slow)} libraries"
            note = f"With {describe_setting('workers', group.members[0].settings['workers'])}."
            return ClaimResult(
                share(is_slow) >= 0.8,
                share(is_slow) < 0.5,
                measured,
                note,
                ours=f"It takes at least 3 times as long for {counted(is_slow)} libraries.",
            )
    raise MissingCells


@claim(24, "Ten batches predict an epoch's time", needs="whole epochs of six libraries on RANDOM")
def ten_batches_predict_an_epoch(cells: Cells) -> ClaimResult:
    correlations: dict[int, Values] = {}
    errors = []
    for group in _runs_of_random(cells):
        workers, epochs = (group.members[0].settings[axis] for axis in ("workers", "epochs"))
        whole = group.where(is_whole=True).filter(lambda cell: cell.has("paper_samples_per_s"))
        if len(whole) >= FEWEST_FOR_PEARSON and workers not in correlations:
            early = whole.values("paper_samples_per_s")
            correlations[workers] = correlation(early, whole.values("timed_s") / epochs)
            ratios = dict(zip(whole.group_by("library"), early / whole.values("samples_per_s"), strict=True))
            errors.append(
                f"Early over true speed with {describe_setting('workers', workers)}: {listed(ratios)}."
            )
    if not correlations:
        raise MissingCells
    pearson, judged = stack(correlations)[0], describe_setting("workers", next(iter(correlations)))
    each = ", ".join(
        f"{r[0]:.2f} with {describe_setting('workers', workers)}" for workers, r in correlations.items()
    )
    note = " ".join(["The fewest workers are judged.", *errors])
    return ClaimResult(
        pearson <= -0.8,
        pearson > -0.5,
        f"Pearson r {each}",
        note,
        bool(np.isfinite(pearson[0])),
        ours=f"With {judged}, the estimate and an epoch's time correlate at {with_interval(pearson)}.",
    )


@claim(26, "Libraries support the features that Table 1 lists", needs="a cell of one of its libraries")
def features_match_the_table(cells: Cells) -> ClaimResult:
    tried, differences = 0, []
    for mode, promises in SUPPORT.items():
        for library, promised in promises.items():
            in_mode = cells.where(library=library, **MODES[mode])
            # A crash says nothing about what a library can do.
            outcomes = (in_mode.where(status=status) for status in ("ok", "invalid", "unsupported"))
            if deciding := next(filter(None, outcomes), None):
                cells.used.update(deciding)
                tried += 1
                works = deciding.members[0].settings["status"] == "ok"
                if works != promised:
                    differences.append(f"{library} {mode}: {'works' if works else 'does not work'}")
    if not tried:
        raise MissingCells
    entries = sum(map(len, SUPPORT.values()))
    return ClaimResult(
        np.full(1 + DRAWS, tried == entries and not differences),
        np.full(1 + DRAWS, bool(differences)),
        "; ".join([f"{len(differences)} of the {tried} entries tried differ", *differences]),
        f"The table has {entries} entries.",
        is_complete=tried == entries,
        ours=f"The libraries differ from it in {len(differences)} of the {tried} entries that were tried.",
    )
