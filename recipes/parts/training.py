"""Open the loaders for training and validation, and iterate over them as a training loop would."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

from parts.batches import Batch, Epochs, collate, loader_options, on_device
from parts.files import is_in_bucket
from parts.layouts import list_split
from parts.samples import Sample, shuffled
from parts.settings import SOURCE, STORE, VALIDATION
from parts.store import Converter, converted, prepare
from parts.transform import decode


def validation_batch(samples: list[Sample]) -> Batch | None:
    items = [
        decode(jpeg, target, is_training=False) for jpeg, target, _ in filter(None, map(prepare, samples))
    ]
    return collate(items) if items else None


def open_validation(source: str, store: str, rank: int, ranks: int, limit: int | None = None) -> Epochs:
    """Read the files where they are: in order, each on one rank only, and with the training's classes."""
    samples = list_split(source, store, limit, is_training=False)
    loader = DataLoader(samples[rank:limit:ranks], **loader_options(collate_fn=validation_batch))
    return lambda epoch: filter(None, loader)


def full_path(path: str) -> str:
    if is_in_bucket(path):
        return path.rstrip("/")
    return str(Path(path).absolute())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("source", nargs="?", default=SOURCE, type=full_path)
    parser.add_argument("store", nargs="?", default=STORE, type=full_path)
    parser.add_argument("--validation", default=VALIDATION, type=full_path)
    parser.add_argument("--epochs", default=2, type=int)
    parser.add_argument("--limit", type=int, help="take only so many images, for a trial")
    return parser.parse_args()


def join_ranks(ranks: int) -> torch.device:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    group = {} if ranks > 1 else {"store": dist.HashStore(), "rank": 0, "world_size": 1}
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", **group)
    return device


def main(convert: Converter, open_loader: Callable[[str, int, int], Epochs]) -> None:
    given, rank, ranks = (
        parse_arguments(),
        int(os.environ.get("RANK", 0)),
        int(os.environ.get("WORLD_SIZE", 1)),
    )
    torch.set_num_threads(1)  # the cores are for the workers
    samples = list_split(given.source, given.store, given.limit, is_training=True)
    if rank == 0:
        print(f"Found: {len(samples)} images")
    place = converted(shuffled(samples, given.source)[: given.limit], given.store, convert)
    device = join_ranks(ranks)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(device))  # yours goes here
    open_epoch = open_loader(place, rank, ranks)

    def report(name: str, count: int) -> int:
        dist.all_reduce(total := torch.tensor(count))
        if rank == 0:
            print(f"{name}: {int(total)} samples")
        return int(total)

    counts, seconds = [], []
    for epoch in range(given.epochs):
        count, start = 0, time.monotonic()
        with model.join():  # or a rank with fewer batches would leave the others waiting
            for images, targets in on_device(open_epoch(epoch), device):
                model(images[:, 0, 0, :1].float()).sum().backward()
                count += len(targets)
        counts.append(report(f"Epoch {epoch + 1}", count))
        seconds.append(time.monotonic() - start)
    if given.validation:
        batches = open_validation(given.validation, given.store, rank, ranks, given.limit)(0)
        report("Validation", sum(len(targets) for _, targets in on_device(batches, device)))
    if rank == 0 and given.epochs > 1:  # the first epoch starts the workers
        print(f"Speed: {sum(counts[1:]) / sum(seconds[1:]):.1f} samples/s")
    dist.destroy_process_group()
