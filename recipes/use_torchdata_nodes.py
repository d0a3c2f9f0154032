"""Torchdata's nodes over image files."""

import atexit
import threading
import time
from pathlib import Path
from typing import Any

import torch
from parts.batches import Batch, Epochs, collate, rank_order
from parts.loose_files import Images, write_index
from parts.samples import Sample
from parts.settings import BATCH_SIZE, WORKERS
from parts.training import main
from torchdata import nodes


def convert(samples: list[Sample], folder: Path) -> None:
    """Write an index of loose files."""
    write_index(samples, folder)


def wait_for_threads(earlier: set[threading.Thread]) -> None:
    """Give the nodes' threads a second to end. One that frees a batch while Python exits aborts it."""
    deadline = time.monotonic() + 1
    while set(threading.enumerate()) - earlier and time.monotonic() < deadline:
        time.sleep(0.01)


def open_loader(place: str, rank: int, ranks: int) -> Epochs:
    dataset = Images(place)
    atexit.register(wait_for_threads, set(threading.enumerate()))

    def load_batch(indexes: list[int]) -> Batch:
        return collate(dataset.__getitems__(indexes))

    def open_epoch(epoch: int) -> Any:
        node = nodes.SamplerWrapper(rank_order(len(dataset), rank, ranks, epoch))
        node = nodes.Batcher(node, BATCH_SIZE, drop_last=False)
        node = nodes.ParallelMapper(node, load_batch, WORKERS, in_order=False)
        if torch.cuda.is_available():
            node = nodes.PinMemory(node)
        return nodes.Loader(nodes.Prefetcher(node, 2))

    return open_epoch


if __name__ == "__main__":
    main(convert, open_loader)
