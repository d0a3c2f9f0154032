"""Load loose files with NVIDIA DALI and its native operators. It decodes on the GPU where there is one."""

import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...api import Batch, Epochs, Library, Request, Resumable
from ..shared.locations import credential_variables, export_credentials
from ..shared.loose_files import ImageFiles, LooseFiles
from ..shared.variables import variables_set

WARMUP_SEED = 500
FOR_CUDA_12 = "nvidia-dali-cuda120"  # the package that an older driver gets


class DALI(LooseFiles):
    label = "DALI"
    colour = "#76B900"
    distribution = "nvidia-dali-cuda130"
    worker_kind = "threads"
    workers_mean = "threads"
    last_release = "2026-10"
    guide = "https://docs.nvidia.com/deeplearning/dali/user-guide/docs/examples/frameworks/pytorch/pytorch-basic_example.html"
    stock = "Its file reader and its own operators"
    tuned = "As stock, which is already its best practice"
    shuffles, filters = "All file names", "An index of the labels"
    resumes = "Its iterator's `checkpoints`, with `enable_checkpointing`"
    lists_its_objects = continues_abandoned_epochs = True
    s3_modules = ("boto3",)
    unsupported = {
        "workers=0": "a DALI pipeline needs at least one thread",
        "custom_transform": "DALI runs its own operators, and a Python function would serialise them",
    }
    departures = {
        "From S3, `file_root` and not `files`": "without a listing it asks for each object's size in turn",
        "`pad_last_batch` and `LastBatchPolicy.PARTIAL`": "the defaults repeat and lose samples",
        "`shuffle_after_epoch`": "`random_shuffle` only mixes a buffer of 1,024",
        "A `python_function` before the decoder, unless all are plain JPEGs": (
            "it hands to Pillow what DALI cannot read, such as AVIF, GIF and 16 bits"
        ),
        "A pipeline of its own for the warm-up": "a pipeline cannot abandon an epoch",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        prefetch_queue_depth: int = 2

    def load(self) -> None:
        from . import operators  # noqa: F401

        if any(importlib.metadata.distributions(name=FOR_CUDA_12)):
            self.distribution = FOR_CUDA_12

    def open(self, request: Request) -> Epochs:
        import torch

        from . import operators

        if request.s3:
            export_credentials(request.s3)
        files, depth = ImageFiles(request), self.options.prefetch_queue_depth
        ids, all_targets = list(files.ids), files.all_targets()
        labels = torch.tensor(all_targets) if request.task == "classification" else None
        with variables_set(**credential_variables(request.s3) if request.s3 else {}):  # for its endpoint
            timed = operators.build(request, ids, request.seed, depth)

        def converted(batches: Any) -> Iterator[Batch]:
            for [batch] in batches:
                batch_ids = operators.ids_of(batch)
                targets = operators.boxes_of(batch, all_targets) if labels is None else labels[batch_ids]
                yield Batch(batch["images"], targets, batch_ids)

        def epoch(number: int) -> Resumable:
            batches = timed if number else operators.build(request, ids, request.seed + WARMUP_SEED, depth)
            return Resumable(converted(batches), lambda: batches.checkpoints()[0])

        return epoch
