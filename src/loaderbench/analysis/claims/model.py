"""Judge the claims that rest on the model's step time on a GPU."""

import numpy as np

from loaderbench.analysis.claims.cells import FEWEST_LIBRARIES, Cells, Values
from loaderbench.analysis.claims.rules import ClaimResult, between, claim, correlation, share, stack
from loaderbench.analysis.claims.wording import counted, listed, with_interval, with_intervals

BOTH_DATASETS = "the model on CIFAR-10 and on COCO"
BOTH_CONSUMERS = "on RANDOM at batch 64 and 0 workers, with the consumers `model` and `none`"
THREE_LIBRARIES = f"three libraries {BOTH_CONSUMERS}"


@claim(2, "The model dominates COCO's time, unlike classification", needs=BOTH_DATASETS, needs_gpu=True)
def model_dominates_coco(cells: Cells) -> ClaimResult:
    cifar10, coco = (
        np.median(cells.default_mode(dataset=name, consumer="model").values("wait_share"), axis=0)
        for name in ("cifar10", "coco")
    )
    return ClaimResult(
        (coco < 0.25) & (cifar10 >= 2 * coco) & (cifar10 > coco),
        (coco > 0.5) | (coco >= cifar10),
        f"waiting for data: COCO {coco[0]:.0%}, CIFAR-10 {cifar10[0]:.0%}",
        ours=f"The share of waiting is {with_intervals({'coco': coco, 'cifar10': cifar10}, 'on', '.0%')}.",
    )


@claim(3, "About 4,000 samples/s on CIFAR-10, against 20 on COCO", needs=BOTH_DATASETS, needs_gpu=True)
def cifar10_is_200_times_faster(cells: Cells) -> ClaimResult:
    training = cells.default_mode(consumer="model")
    cifar10, coco = (training.where(dataset=name).best_speed() for name in ("cifar10", "coco"))
    ratio = cifar10 / coco
    return ClaimResult(
        between(ratio, 100, 400),
        ~between(ratio, 50, 800),
        f"best speeds {cifar10[0]:,.0f} and {coco[0]:,.1f}, a ratio of {ratio[0]:,.0f}",
        "Only the ratio is judged: the speeds compare only on a GPU like the paper's RTX 3090.",
        ours=f"CIFAR-10 is {with_interval(ratio, ',.0f', ' times')} as fast.",
    )


def _speeds_without_and_with(cells: Cells, fewest: int = FEWEST_LIBRARIES) -> dict[str, Values]:
    """Return each library's speed without the model and with it."""
    chosen = cells.where(status="ok", dataset="random", is_remote=False, ranks=1, filtered=False)
    chosen = chosen.where(batch_size=64, workers=0)

    def both(group: Cells) -> Values:
        return stack(part.best_speed() for part in group.matched("consumer", "none", "model"))

    return chosen.per_group(both, "library", fewest=fewest)


@claim(11, "Without the model most libraries are slightly faster", needs=THREE_LIBRARIES, needs_gpu=True)
def slightly_faster_without_model(cells: Cells) -> ClaimResult:
    speeds = _speeds_without_and_with(cells)
    by_library = {name: without / with_model for name, (without, with_model) in speeds.items()}
    ratios = stack(by_library)
    return ClaimResult(
        share(between(ratios, 1, 1.5)) > 0.5,
        share(~between(ratios, 0.95, 2)) > 0.5,
        f"without over with: {listed(by_library)}",
        ours=f"Without it, {counted(between(ratios, 1, 1.5))} libraries are 1 to 1.5 times as fast.",
    )


@claim(12, "FFCV's speed halves without the model", needs=f"FFCV {BOTH_CONSUMERS}", needs_gpu=True)
def ffcv_halves_without_model(cells: Cells) -> ClaimResult:
    without, with_model = _speeds_without_and_with(cells.where(library="ffcv"), fewest=1)["ffcv"]
    ratio = without / with_model
    return ClaimResult(
        between(ratio, 0.35, 0.65),
        ratio >= 0.95,
        f"without over with: {ratio[0]:.2f}",
        ours=f"Without it, FFCV is {with_interval(ratio, unit=' times')} as fast.",
    )


@claim(13, "The ranking hardly changes without the model", needs=THREE_LIBRARIES, needs_gpu=True)
def ranking_holds_without_model(cells: Cells) -> ClaimResult:
    speeds = stack(_speeds_without_and_with(cells))
    # Equal speeds share their mean rank.
    ranks = np.sign(speeds[:, None] - speeds[None, :]).sum(axis=1)
    spearman = correlation(ranks[:, 0], ranks[:, 1]).round(9) + 0.0  # the sum turns -0.0 into 0.0
    measured = f"Spearman correlation {spearman[0]:.2f} over {len(speeds)} libraries"
    return ClaimResult(
        spearman >= 0.8,
        spearman < 0.5,
        measured,
        is_complete=bool(np.isfinite(spearman[0])),
        ours=f"The two orders have a Spearman correlation of {with_interval(spearman)}.",
    )
