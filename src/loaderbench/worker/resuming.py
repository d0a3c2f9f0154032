"""Make one of the two pieces of an epoch that is stopped midway, and resumed in other processes."""

import pickle
import time
from itertools import islice

from loaderbench.api import Epochs
from loaderbench.records import CellError
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.worker.recorder import BatchRecorder
from loaderbench.worker.task import MeasureTask, PieceReport

EPOCH = 1


def read_piece(task: MeasureTask, open_epoch: Epochs, began: float, heartbeat: Heartbeat) -> PieceReport:
    """Read the first half of an epoch and save the loader's state, or with a state read the rest."""
    loader, recorder, first_batch_s = open_epoch(EPOCH), BatchRecorder(task), None
    if not (state_dict := getattr(loader, "state_dict", None)):
        raise CellError(
            "invalid", f"the epoch of a `resume` cell has no `state_dict`: it is a {type(loader).__name__}"
        )
    # A loader that never ends has by then repeated itself.
    most = 2 * task.count if task.saved_states else task.batches_before_stop
    batches = iter(loader)
    for batch in islice(batches, most):
        first_batch_s = first_batch_s or time.monotonic() - began
        recorder.add(EPOCH, batch)
        heartbeat.beat(JobPhase.TIMED)
    state = b"" if task.saved_states else pickle.dumps(state_dict())
    del batches  # only now, since its workers may hold the state
    return PieceReport(recorder.deliveries[EPOCH].ids, state, began, first_batch_s)
