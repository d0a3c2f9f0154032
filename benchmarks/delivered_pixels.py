"""Saves the levels that one loader delivers for some stored samples. It runs in that library's environment.

Usage: python delivered_pixels.py LIBRARY DECODER SAMPLES OUTPUT.npy
"""

import sys
import tempfile
from pathlib import Path

from loaderbench.api import Flip, Normalize, Request, Resize
from loaderbench.libraries import built_in
from loaderbench.samples import StoredSamples

# Nothing here is drawn at random, and normalising leaves the levels as they are.
STEPS = Resize(224), Flip(0), Normalize((0, 0, 0), (1 / 255,) * 3)


def main(name: str, decoder: str, folder: str, output: str) -> None:
    (library := built_in(name)()).load()
    import numpy as np

    from loaderbench.workloads.images.timed.transforms import TimedTransform

    samples, delivered = StoredSamples(Path(folder), "classification"), {}
    with tempfile.TemporaryDirectory() as copy:
        library.write(samples, Path(copy))
        request = Request(
            location=copy,
            s3=None,
            task="classification",
            count=len(samples),
            batch_size=1,
            workers=1,
            rank=0,
            ranks=1,
            seed=0,
            keep=None,
            device="cpu",
            cache_dir=Path(copy),
            transform=TimedTransform(STEPS, decoder),
        )
        for images, _, [id] in library.open(request)(1):
            delivered[int(id)] = images[0].numpy().round()
    np.save(output, np.stack([delivered[id] for id in range(len(samples))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
