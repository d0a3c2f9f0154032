"""Stop a run midway, go on from the loader's state in new processes, and count what came."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from loaderbench.harness.checks.coverage import wanted_ids
from loaderbench.records import Resumed
from loaderbench.samples import Targets
from loaderbench.worker.task import MeasureTask, Piece, PieceReport, Place

RunRanks: TypeAlias = Callable[[MeasureTask], list[PieceReport]]


def run_in_pieces(
    run_ranks: RunRanks, tasks: Sequence[MeasureTask], stops: Sequence[Place], last_epoch: int
) -> list[list[PieceReport]]:
    """Run each task in new processes, from the state that the one before saved at its stop."""
    pieces: list[list[PieceReport]] = []
    piece = Piece(last_epoch=last_epoch)
    for task, stop in zip(tasks, [*stops, None], strict=True):
        pieces.append(run_ranks(replace(task, piece=piece._replace(stop=stop))))
        if stop:
            piece = piece._replace(start=stop, states=tuple(rank.state for rank in pieces[-1]))
    return pieces


def stop_and_resume(run_ranks: RunRanks, task: MeasureTask, samples: Targets) -> tuple[Resumed, list[str]]:
    """Resume an epoch twice, since some loaders go wrong only then. Return what came, and the faults."""
    wanted = wanted_ids(task, samples)
    batches = len(wanted) // task.ranks // task.batch_size
    # An odd number leaves two workers at different places.
    first = batches // 2 | 1
    second = first + max(1, (batches - first) // 2)
    stops = [Place(1, first), Place(1, second)] if second < batches else [Place(1, first)]
    pieces = run_in_pieces(run_ranks, [task] * (len(stops) + 1), stops, last_epoch=1)
    ids = [id for piece in pieces for rank in piece for batch in rank.batches[1] for id in batch]
    resumed = Resumed(
        batches_before=first,
        state_bytes=sum(len(rank.state) for rank in pieces[0]),
        first_batch_s=max(filter(None, (rank.first_batch_s for rank in pieces[1])), default=None),
        repeated=len(ids) - len(set(ids)),
        missing=len(wanted.difference(ids)),
    )
    # Libraries even out ranks by repeating or dropping a few samples.
    if resumed["repeated"] + resumed["missing"] < task.ranks:
        return resumed, []
    places = " and ".join(f"{stop.batches:,}" for stop in stops)
    counts = f"{len(ids):,} ids for {len(wanted):,} samples"
    problems = f"{resumed['repeated']:,} repeated, {resumed['missing']:,} missing"
    return resumed, [f"an epoch resumed after {places} batches gave {counts}: {problems}"]
