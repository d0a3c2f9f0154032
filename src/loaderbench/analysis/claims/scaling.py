"""Judge the claims about how libraries differ, and about batch size, workers and ranks."""

from itertools import chain

from loaderbench.analysis.claims.cells import Cells, Values
from loaderbench.analysis.claims.rules import ClaimResult, between, claim, share, stack
from loaderbench.analysis.claims.wording import counted, listed, tally, with_interval, with_intervals

GAIN = 1.05


@claim(1, "Libraries differ more on CIFAR-10 than on COCO", needs="three libraries besides FFCV on both")
def differ_more_on_cifar10(cells: Cells) -> ClaimResult:
    def on_both(group: Cells) -> Values:
        return stack(group.where(dataset=name).best_speed() for name in ("cifar10", "coco"))

    speeds = stack(cells.default_mode().without("ffcv").per_group(on_both, "library"))
    cifar10, coco = speeds.std(axis=0, ddof=1) / speeds.mean(axis=0)
    variations = with_intervals({"cifar10": cifar10, "coco": coco}, "on", ".0%")
    return ClaimResult(
        (cifar10 >= 1.5 * coco) & (cifar10 > 0),
        cifar10 <= coco,
        f"variation across {len(speeds)} libraries: CIFAR-10 {cifar10[0]:.2f}, COCO {coco[0]:.2f}",
        ours=f"The libraries' speeds vary by {variations}.",
    )


def _gains(cells: Cells, axis: str) -> tuple[Values, str, str]:
    steps = cells.paper_grid().per_group(lambda group: group.step_ratios(axis), "library")
    gains = stack(chain.from_iterable(steps.values())) > GAIN
    return (
        gains,
        f"{tally(gains)} steps gain over 5%",
        f"The speed rises by over 5% in {counted(gains)} steps.",
    )


@claim(4, "A larger batch is faster in nearly all cases", needs="three libraries at two batch sizes")
def larger_batches_help(cells: Cells) -> ClaimResult:
    gains, measured, ours = _gains(cells, "batch_size")
    return ClaimResult(share(gains) >= 0.8, share(gains) < 0.6, measured, ours=ours)


@claim(5, "More workers do not reliably help", needs="three libraries at two worker counts")
def workers_may_not_help(cells: Cells) -> ClaimResult:
    gains, measured, ours = _gains(cells, "workers")
    return ClaimResult(share(gains) < 0.8, share(gains) >= 0.9, measured, ours=ours)


def _worker_steps(cells: Cells, library: str) -> tuple[Values, Values, str]:
    parts = cells.default_mode(dataset="random", library=library).matched("workers", 0, 1, 2)
    none, one, two = (part.best_speed() for part in parts)
    first, second = one / none, two / one
    return first, second, listed({"1 worker over 0:": first, "2 over 1:": second, "2 over 0:": two / none})


@claim(6, "FFCV slows as workers are added", needs="FFCV on RANDOM with 0, 1 and 2 workers")
def ffcv_slows_with_workers(cells: Cells) -> ClaimResult:
    first, second, measured = _worker_steps(cells, "ffcv")
    is_explained = first[0] < 0.95 <= second[0]
    return ClaimResult(
        (first * second < 0.95) & (first <= GAIN) & (second <= GAIN),
        (second > GAIN) & (first * second >= 0.95),
        measured,
        "Explained: only the step from 0 to 1 falls, and to FFCV 0 means every core." if is_explained else "",
        ours=f"With one worker FFCV has {with_interval(first, unit=' times')} its speed with 0, which to it "
        f"means all cores. With two it has {with_interval(second, unit=' times')} its speed with one.",
    )


@claim(7, "Deep Lake levels off at one worker", needs="Deep Lake on RANDOM with 0, 1 and 2 workers")
def deep_lake_levels_off(cells: Cells) -> ClaimResult:
    first, second, measured = _worker_steps(cells, "deeplake")
    return ClaimResult(
        (first >= 0.95) & (second <= 1.10),
        second > 1.25,
        measured,
        ours=f"A second worker makes it {with_interval(second, unit=' times')} as fast.",
    )


def _second_rank(cells: Cells) -> Values:
    return cells.ratio("ranks", 2, 1)


@claim(8, "A second GPU gives about +40%", needs="three libraries on RANDOM with one rank and with two")
def second_gpu_gives_40_percent(cells: Cells) -> ClaimResult:
    grid = cells.paper_grid(dataset="random", filtered=False)
    ratios = grid.per_group(_second_rank, "library")
    gain = stack(ratios).mean(axis=0) - 1
    measured = f"mean gain {gain[0]:+.0%} over {len(ratios)} libraries"
    return ClaimResult(
        between(gain, 0.25, 0.55),
        ~between(gain, 0.10, 0.70),
        measured,
        ours=f"A second rank changes the speed by {with_interval(gain, '+.0%')}, on average.",
    )


def _second_rank_of(cells: Cells, library: str) -> tuple[Values, str, str]:
    ratio = _second_rank(cells.paper_grid(dataset="random", filtered=False, library=library))
    ours = f"On two ranks it is {with_interval(ratio, unit=' times')} as fast as on one."
    return ratio, f"2 ranks over 1: {ratio[0]:.2f}", ours


@claim(9, "Torchdata is slower on two GPUs", needs="Torchdata on RANDOM with one rank and with two")
def torchdata_loses_on_two_gpus(cells: Cells) -> ClaimResult:
    ratio, measured, ours = _second_rank_of(cells, "torchdata")
    return ClaimResult(ratio < 0.95, ratio > GAIN, measured, ours=ours)


@claim(10, "FFCV scales better than linearly", needs="FFCV on RANDOM with one rank and with two")
def ffcv_more_than_doubles(cells: Cells) -> ClaimResult:
    ratio, measured, ours = _second_rank_of(cells, "ffcv")
    note = "The paper's authors suspected noise themselves." if ratio[0] <= 2 else ""
    return ClaimResult(ratio > 2, ratio <= 2, measured, note, ours=ours)


@claim(
    25,
    "Libraries differ little, but for FFCV on two GPUs and Deep Lake over the network",
    needs="three libraries besides FFCV on one data set",
)
def libraries_differ_little(cells: Cells) -> ClaimResult:
    def spread(mode: Cells) -> Values:
        speeds = stack(mode.per_group(Cells.best_speed, "library"))
        return speeds.max(axis=0) / speeds.min(axis=0)

    grid = cells.paper_grid().without("ffcv")
    spreads = stack(grid.per_group(spread, "dataset", "ranks", "filtered", fewest=1))
    return ClaimResult(
        share(spreads <= 1.5) > 0.5,
        share(spreads > 2) > 0.5,
        f"fastest over slowest is at most 1.5 in {tally(spreads <= 1.5)} pairs of data set and mode, "
        f"and over 2 in {tally(spreads > 2)}",
        ours=f"In {counted(spreads <= 1.5)} settings, all lie within a factor of 1.5.",
    )
