"""This is what text supplies in a library's process."""

import pickle
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.api import Epochs, Library, Mix, Request
from loaderbench.libraries.text import Corpus, Remainder, TextLibrary, TextRequest
from loaderbench.records import CellError
from loaderbench.worker.task import MeasureTask, WritingTask
from loaderbench.worker.workload import Callback, Keeper, Loading
from loaderbench.workloads.text.rows import kept_form

POLL_S = 1


def write(library: Library, work: WritingTask, on_progress: Callback) -> None:
    assert isinstance(library, TextLibrary)
    corpus = Corpus.read(work.source)
    for source in corpus.sources:
        (work.folder / source.folder).mkdir()
    threading.Thread(target=_watch_growth, args=(work.folder, on_progress), daemon=True).start()
    library.write(corpus, work.folder)


def _watch_growth(folder: Path, on_progress: Callback) -> None:
    """A writer takes whole arrays, so only its files show that it goes on."""
    known = 0
    while True:
        time.sleep(POLL_S)
        try:
            size = sum(path.stat().st_size for path in folder.rglob("*"))
        except OSError:  # the writer has moved a file meanwhile
            continue
        if size != known:
            known = size
            on_progress()


def open_text(library: Library, request: Request, task: MeasureTask) -> Epochs:
    assert isinstance(library, TextLibrary)
    return library.open(_text_request(request, task))


def remainder(library: Library, request: Request, task: MeasureTask) -> Remainder:
    assert isinstance(library, TextLibrary)
    return library.remainder(_text_request(request, task))


def _text_request(request: Request, task: MeasureTask) -> TextRequest:
    mix = task.step(Mix)
    assert mix and task.piece and task.samples
    return TextRequest(
        location=request.location,
        s3=request.s3,
        corpus=Corpus.read(task.samples),
        weights=mix.weights,
        batch_size=request.batch_size,
        workers=request.workers,
        rank=request.rank,
        ranks=request.ranks,
        most_ranks=task.most_ranks,
        seed=request.seed,
        cache_dir=request.cache_dir,
        states=tuple(map(pickle.loads, task.piece.states)),
    )


def keeper(task: MeasureTask) -> Keeper:
    assert task.samples
    corpus = Corpus.read(task.samples)

    def keep(epoch: int, batch: Any) -> list[bytes]:
        try:
            rows = np.asarray(batch["input_ids"])
            is_real = np.asarray(batch.get("attention_mask", np.ones_like(rows)), bool)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise CellError(
                "invalid", f"a batch has no `input_ids`: it is a {type(batch).__name__}"
            ) from None
        fits = rows.ndim == 2 and len(rows) <= task.batch_size and rows.shape[1] == corpus.length
        if not fits or rows.dtype.kind not in "iu" or is_real.shape != rows.shape:
            wanted = f"up to {task.batch_size} rows of {corpus.length} integers"
            raise CellError("invalid", f"a batch is {rows.dtype} of the shape {rows.shape}, and not {wanted}")
        real_rows = (row[real] for row, real in zip(rows, is_real, strict=True) if real.any())
        return [kept_form(row, is_online=corpus.is_online) for row in real_rows]

    return keep


TIMED = Loading(write=write, open=open_text, transform=lambda *_: None, keeper=keeper, remainder=remainder)
