"""Stop an epoch midway, go on from the loader's state in new processes, and count what came."""

from collections.abc import Callable
from dataclasses import replace

from loaderbench.harness.checks.coverage import wanted_ids
from loaderbench.records import Resumed
from loaderbench.samples import Targets
from loaderbench.worker.task import MeasureTask, PieceReport


def stop_and_resume(
    run_ranks: Callable[[MeasureTask], list[PieceReport]], task: MeasureTask, samples: Targets
) -> tuple[Resumed, list[str]]:
    """Return what was measured, and the faults."""
    wanted = wanted_ids(task, samples)
    # An odd number leaves two workers at different places.
    batches = len(wanted) // task.ranks // task.batch_size // 2 | 1
    before = run_ranks(replace(task, batches_before_stop=batches))
    after = run_ranks(replace(task, saved_states=tuple(piece.state for piece in before)))
    ids = [id for piece in (*before, *after) for id in piece.ids]
    waits = [piece.first_batch_s for piece in after if piece.first_batch_s]
    resumed = Resumed(
        batches_before=batches,
        state_bytes=sum(len(piece.state) for piece in before),
        first_batch_s=max(waits, default=None),
        repeated=len(ids) - len(set(ids)),
        missing=len(wanted.difference(ids)),
    )
    # Libraries even out ranks by repeating or dropping a few samples.
    if resumed["repeated"] + resumed["missing"] < task.ranks:
        return resumed, []
    counts = f"{len(ids):,} ids for {len(wanted):,} samples"
    problems = f"{resumed['repeated']:,} repeated, {resumed['missing']:,} missing"
    return resumed, [f"an epoch resumed after {batches:,} batches gave {counts}: {problems}"]
