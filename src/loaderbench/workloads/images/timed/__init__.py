"""This is what images supply in a library's process."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from loaderbench.api import Library, Sample, Target, Tensor
from loaderbench.libraries.shared.crop_notes import note_crop
from loaderbench.samples import StoredSamples
from loaderbench.worker.recorder import id_keeper
from loaderbench.worker.task import DecodingTask, MeasureTask, WritingTask
from loaderbench.worker.workload import Callback, Timed
from loaderbench.workloads.images.timed.models import training
from loaderbench.workloads.images.timed.sampling import ImageSampler
from loaderbench.workloads.images.timed.transforms import TimedTransform


class WatchedSamples(StoredSamples):
    """Each sample that the writer takes counts as progress."""

    def __init__(self, work: WritingTask, on_sample: Callback) -> None:
        super().__init__(work.source, work.task)
        self._on_sample = on_sample

    def __getitem__(self, id: int) -> Sample:
        self._on_sample()
        return super().__getitem__(id)


def write(library: Library, work: WritingTask, on_sample: Callback) -> None:
    library.write(WatchedSamples(work, on_sample), work.folder)


def transform(task: MeasureTask, rank: int, notes: Path, on_new_process: Callback) -> TimedTransform:
    return TimedTransform(
        task.steps,
        task.decoder,
        on_new_process=on_new_process,
        on_crop=partial(note_crop, notes),
        yields_bytes=task.tuning == "tuned",
        white=task.white,
        are_plain_jpegs=task.are_plain_jpegs,
    )


def example(task: MeasureTask, folder: Path) -> tuple[Tensor, Target]:
    sample = StoredSamples(folder, task.task)[0]
    plain = TimedTransform(task.steps, white=task.white, are_plain_jpegs=task.are_plain_jpegs)
    return plain(sample.image, sample.target)


def decodings(work: DecodingTask, ids: Sequence[int]) -> list[Callable[[], object]]:
    stored = StoredSamples(work.folder, work.task)
    plain = TimedTransform(
        work.steps, work.decoder, white=stored.white, are_plain_jpegs=stored.are_plain_jpegs
    )
    return [partial(plain, sample.image, sample.target) for sample in map(stored.__getitem__, ids)]


TIMED = Timed(
    write=write,
    open=lambda library, request, _: library.open(request),
    transform=transform,
    keeper=id_keeper,
    evidence=ImageSampler,
    training=training,
    example=example,
    decodings=decodings,
)
