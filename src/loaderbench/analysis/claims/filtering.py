"""Judge the claims about filtering by class."""

import numpy as np

from loaderbench.analysis.claims.cells import Cells, Values
from loaderbench.analysis.claims.rules import ClaimResult, between, claim, share, stack
from loaderbench.analysis.claims.wording import counted, listed, tally, with_intervals
from loaderbench.datasets import coco


def _filter_ratio(cells: Cells) -> Values:
    return cells.ratio("filtered", True, False)


@claim(14, "Filtering mostly leaves speed unchanged", needs="three libraries with and without a filter")
def filtering_is_free(cells: Cells) -> ClaimResult:
    ratios = cells.paper_grid(ranks=1).per_group(_filter_ratio, "dataset", "library")
    unchanged = between(stack(ratios), 0.8, 1.25)
    measured = f"filtered over unfiltered is 0.8 to 1.25 in {tally(unchanged)} pairs of library and data set"
    return ClaimResult(
        share(unchanged) > 1 / 2,
        share(unchanged) < 1 / 3,
        measured,
        ours=f"The speed stays within a fifth or so in {counted(unchanged)} cases.",
    )


def _streaming_ratios(cells: Cells, dataset: str) -> tuple[Values, str, str]:
    ratios = {
        library: _filter_ratio(cells.paper_grid(ranks=1, dataset=dataset, library=library))
        for library in ("torchdata", "webdataset")
    }
    measured = f"filtered over unfiltered: {listed(ratios)}"
    return stack(ratios), measured, f"A filter multiplies the speed by {with_intervals(ratios, 'for')}."


@claim(
    15, "Filtering costs Torchdata and WebDataset a lot", needs="both on RANDOM, with and without a filter"
)
def filtering_costs_streams(cells: Cells) -> ClaimResult:
    ratios, measured, ours = _streaming_ratios(cells, "random")
    return ClaimResult((ratios < 0.75).all(axis=0), (ratios >= 0.95).any(axis=0), measured, ours=ours)


@claim(
    16,
    "On COCO, filtering costs Torchdata and WebDataset nothing",
    needs="both on COCO, with and without a filter",
)
def filtering_is_free_on_coco(cells: Cells) -> ClaimResult:
    ratios, measured, ours = _streaming_ratios(cells, "coco")
    note = "The paper's code never gave WebDataset its COCO filter."
    return ClaimResult((ratios >= 0.95).all(axis=0), (ratios < 0.9).all(axis=0), measured, note, ours=ours)


@claim(17, "PyTorch's filter has a large up-front cost, prohibitive on COCO", needs="PyTorch with a filter")
def pytorch_filter_is_slow_to_build(cells: Cells) -> ClaimResult:
    filtered = cells.paper_grid(ranks=1, library="pytorch", filtered=True)

    def over_an_epoch(group: Cells) -> Values:
        epoch_s = group.values("epoch_samples")[0] / group.best_speed()
        return np.median(group.values("setup_s"), axis=0) / epoch_s

    shares = filtered.per_group(over_an_epoch, "dataset", fewest=1)
    measured = f"set-up over a filtered epoch: {listed(shares, '.3f')}"
    coco_s = np.zeros_like(stack(shares)[0])
    if on_coco := filtered.where(dataset="coco"):
        per_sample_s = np.median(on_coco.values("setup_s") / on_coco.values("dataset_samples"), axis=0)
        coco_s = per_sample_s * coco.OFFICIAL_COUNTS["train"]
        measured += f"; scaled to COCO's training split, {coco_s[0]:.1f} s"
    return ClaimResult(
        (stack(shares) >= 1).all(axis=0) & (coco_s > 120),
        (stack(shares) < 0.1).all(axis=0),
        measured,
        "The paper's way to build the index takes an unfiltered epoch without workers.",
        ours=f"Building the filter takes {with_intervals(shares, 'on', '.1%', ' of an epoch')}.",
        is_complete=bool(on_coco) or bool((stack(shares)[:, 0] < 1).any()),
    )


@claim(
    18,
    "Most libraries cannot filter without a full pass",
    needs="three libraries reading whole, cold epochs of RANDOM remotely, with and without a filter",
)
def filtering_reads_everything(cells: Cells) -> ClaimResult:
    def fetched(group: Cells) -> Values:
        return (group.values("setup_bytes_fetched") + group.values("bytes_fetched")).mean(axis=0)

    def share_of_bytes(group: Cells) -> Values:
        filtered, unfiltered = group.matched("filtered", True, False)
        return fetched(filtered) / fetched(unfiltered)

    # After a warm-up, a library's cache could hide what it read.
    remote = cells.where(dataset="random", is_remote=True, is_whole=True, start="cold").with_paper_consumer()
    shares = remote.per_group(share_of_bytes, "library")
    return ClaimResult(
        share(stack(shares) >= 0.9) > 0.5,
        share(stack(shares) < 0.5) > 0.5,
        f"bytes read, filtered over unfiltered: {listed(shares)}",
        ours=f"With a filter, {counted(stack(shares) >= 0.9)} libraries still read over 90% of the bytes.",
    )
