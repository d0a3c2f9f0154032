"""Runs a video decoder under a DataLoader in a plain `for` loop, with no checks.

For each epoch's number on its input, it makes that epoch and prints the seconds. With the harness's seed,
it takes the same clips.
"""

import gc
import importlib
import sys
import time
from functools import partial
from pathlib import Path

import torch

from loaderbench.pipeline.batches import collate
from loaderbench.pipeline.clips import ClipDataset, ClipTransform, Video
from loaderbench.workloads.video.stored import StoredVideos

stored, decoder, seed = StoredVideos(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3])
decode = importlib.import_module(f"loaderbench.pipeline.video_decoders.{decoder}").decode
videos = [Video(str(stored.folder / one.file), one.frames, one.label, one.name) for one in stored.videos]
torch.set_num_threads(1)
gc.freeze()  # as the harness does
torch.manual_seed(seed)
dataset = ClipDataset(videos, ClipTransform(decode, frames=8, stride=4, size=224), len(stored) // len(videos))
sampler = torch.utils.data.DistributedSampler(dataset, num_replicas=1, rank=0, seed=seed)
loader = torch.utils.data.DataLoader(
    dataset,
    batch_size=8,
    sampler=sampler,
    num_workers=2,
    persistent_workers=True,
    collate_fn=partial(collate, reuses_memory=True),
)
for epoch in sys.stdin:
    sampler.set_epoch(int(epoch))
    start = time.monotonic()
    for _ in loader:
        pass
    print(time.monotonic() - start, flush=True)
