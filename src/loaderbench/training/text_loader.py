"""Open the exported text with its adapter, for this rank of the user's training."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..api import Epochs, S3Access
from ..libraries.text import FACTS, Corpus, TextLibrary, TextRequest


def open_text(
    library: TextLibrary,
    files: Path,
    *,
    weights: tuple[float, ...],
    global_batch_size: int,
    workers: int,
    most_ranks: int,
    seed: int,
    states: Sequence[Any],
    cache: Path,
    location: str | None,
    s3: S3Access | None,
) -> Epochs:
    if not (files / FACTS).exists():
        raise FileNotFoundError(
            f"{files} holds no text yet. Run `loaderbench export`, which converts all of it."
        )
    rank, ranks = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if torch.distributed.is_initialized():
        rank, ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()
    if global_batch_size % most_ranks or most_ranks % ranks:
        raise ValueError(f"{ranks} ranks must divide most_ranks, which must divide global_batch_size.")
    cache.mkdir(parents=True, exist_ok=True)
    library.load()
    request = TextRequest(
        location=location or str(files / "data"),
        s3=s3,
        corpus=Corpus.read(files),
        weights=weights,
        batch_size=global_batch_size // ranks,
        workers=workers,
        rank=rank,
        ranks=ranks,
        most_ranks=most_ranks,
        seed=seed,
        cache_dir=cache,
        states=tuple(states),
    )
    return library.open(request)
