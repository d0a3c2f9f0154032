"""Runs a video decoder under a DataLoader in a plain `for` loop, with no checks, and prints its clips/s."""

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

stored, decoder = StoredVideos(Path(sys.argv[1])), sys.argv[2]
decode = importlib.import_module(f"loaderbench.pipeline.video_decoders.{decoder}").decode
videos = [Video(str(stored.folder / one.file), one.frames, one.label, one.name) for one in stored.videos]
torch.set_num_threads(1)
gc.freeze()  # as the harness does
loader = torch.utils.data.DataLoader(
    ClipDataset(videos, ClipTransform(decode, frames=8, stride=4, size=224), len(stored) // len(videos)),
    batch_size=8,
    shuffle=True,
    num_workers=2,
    persistent_workers=True,
    collate_fn=partial(collate, reuses_memory=True),
)
for _ in loader:
    pass
start = time.monotonic()
clips = sum(len(labels) for _ in range(2) for _, labels in loader)
print(clips / (time.monotonic() - start))
