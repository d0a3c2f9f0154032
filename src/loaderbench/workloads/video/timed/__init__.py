"""This is what video supplies in a library's process."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from loaderbench.api import Clip, Library, Tensor
from loaderbench.libraries.shared.video_files import write_videos
from loaderbench.pipeline.clips import Video
from loaderbench.worker.consumers import class_loss
from loaderbench.worker.recorder import id_keeper
from loaderbench.worker.task import DecodingTask, MeasureTask, WritingTask
from loaderbench.worker.workload import Callback, Timed, Training
from loaderbench.workloads.video.stored import StoredVideo, StoredVideos
from loaderbench.workloads.video.timed.sampling import ClipSampler
from loaderbench.workloads.video.timed.transform import NotingTransform, plain_transform

KINETICS_CLASSES = 400


def write(library: Library, work: WritingTask, on_sample: Callback) -> None:
    def videos() -> Iterator[Video]:
        for stored in StoredVideos(work.source).videos:
            on_sample()
            yield _video(work.source, stored)

    write_videos(videos(), work.folder)


def transform(task: MeasureTask, rank: int, notes: Path, on_new_process: Callback) -> NotingTransform:
    return NotingTransform(plain_transform(task.steps, task.decoder), task.seed + rank, notes, on_new_process)


def training(task: MeasureTask) -> Training:
    from torchvision.models.video import r3d_18

    def loss(network: Any, clips: Any, labels: Any) -> Any:
        return class_loss(network, clips.transpose(1, 2) / 255, labels)

    return Training(r3d_18(num_classes=max(KINETICS_CLASSES, task.classes)), torch.optim.Adam, loss)


def example(task: MeasureTask, folder: Path) -> tuple[Tensor, int]:
    clip = task.step(Clip)
    assert clip
    return torch.zeros(clip.frames, 3, clip.size, clip.size, dtype=torch.uint8), 0


def decodings(work: DecodingTask, ids: Sequence[int]) -> list[Callable[[], object]]:
    stored, plain = StoredVideos(work.folder), plain_transform(work.steps, work.decoder)
    return [partial(plain, _video(work.folder, stored.video_of(id))) for id in ids]


def _video(folder: Path, stored: StoredVideo) -> Video:
    return Video(str(folder / stored.file), stored.frames, stored.label, stored.name)


TIMED = Timed(
    write=write,
    open=lambda library, request, _: library.open_videos(request),
    transform=transform,
    keeper=id_keeper,
    evidence=ClipSampler,
    training=training,
    example=example,
    decodings=decodings,
)
