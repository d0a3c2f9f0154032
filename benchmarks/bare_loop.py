"""Runs PyTorch's loader in a plain `for` loop, with no checks or monitoring, and prints its samples/s."""

import gc
import itertools
import sys
import time
from pathlib import Path

import torch

from loaderbench.api import Cutout, Flip, Normalize, Request
from loaderbench.libraries.pytorch import PyTorch
from loaderbench.worker.task import WARMUP_BATCHES
from loaderbench.workloads.images.timed.transforms import TimedTransform

location, count, batch_size, workers = sys.argv[1], *map(int, sys.argv[2:])
torch.set_num_threads(1)
gc.freeze()  # as the harness does; without it this loop would be the slower one
epoch = PyTorch().open(
    Request(
        location=location,
        s3=None,
        task="classification",
        count=count,
        batch_size=batch_size,
        workers=workers,
        rank=0,
        ranks=1,
        seed=0,
        keep=None,
        device="cpu",
        cache_dir=Path(),
        transform=TimedTransform((Flip(), Normalize((0.5,) * 3, (0.2,) * 3), Cutout())),
    )
)
for _ in itertools.islice(epoch(0), WARMUP_BATCHES):
    pass
gc.collect()

samples, start = 0, time.monotonic()
for batch in epoch(1):
    samples += len(batch.ids)
    end = time.monotonic()  # the harness, too, stops before the workers shut down
print(samples / (end - start))
