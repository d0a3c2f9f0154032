"""Make one piece of a run that is stopped midway, and resumed in other processes."""

import pickle
import time
from itertools import islice
from typing import Any

from loaderbench.api import Epochs
from loaderbench.records import CellError
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.worker.task import MeasureTask, PieceReport
from loaderbench.worker.workload import Keeper


def read_piece(
    task: MeasureTask, open_epoch: Epochs, keep: Keeper, began: float, heartbeat: Heartbeat
) -> PieceReport:
    """Read from the piece's start to its stop and save the loader's state there, or else read to the end."""
    assert task.piece
    start, stop, last_epoch, _ = task.piece
    kept: dict[int, list[Any]] = {}
    state, arrived = b"", []
    for epoch in range(start.epoch, (stop.epoch if stop else last_epoch) + 1):
        loader, kept[epoch] = open_epoch(epoch), []
        most = 2 * task.count  # a loader that never ends has by then repeated itself
        if stop and epoch == stop.epoch:
            most = max(0, stop.batches - (start.batches if epoch == start.epoch else 0))
        batches = iter(loader)
        for batch in islice(batches, most):
            arrived.append(time.monotonic())
            kept[epoch].append(keep(epoch, batch))
            heartbeat.beat(JobPhase.TIMED)
        if stop and epoch == stop.epoch:
            state = _state_of(loader)
        del batches  # only now, since its workers may hold the state
    return PieceReport(kept, state, began, arrived[0] - began if arrived else None, arrived)


def _state_of(loader: Any) -> bytes:
    if not hasattr(loader, "state_dict"):
        raise CellError(
            "invalid", f"an epoch that is to be resumed has no `state_dict`: it is a {type(loader).__name__}"
        )
    return pickle.dumps(loader.state_dict())
