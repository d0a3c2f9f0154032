"""A loader with a format of its own, written against the public API alone."""

import pickle
import random
from pathlib import Path

import torch

from loaderbench import Batch, Library


class OneFile(Library):
    unsupported = {"remote": "it reads a local file"}  # noqa: RUF012

    def write(self, samples, folder):
        (folder / "samples").write_bytes(pickle.dumps(list(samples)))

    def open(self, request):
        samples = pickle.loads(Path(request.location, "samples").read_bytes())

        def epoch(number):
            order = random.Random(request.seed + number).sample(samples, len(samples))
            share = order[request.rank :: request.ranks]
            for start in range(0, len(share), request.batch_size):
                part = share[start : start + request.batch_size]
                images, labels = zip(*(request.transform(s.image, s.target) for s in part), strict=True)
                yield Batch(torch.stack(images), torch.tensor(labels), torch.tensor([s.id for s in part]))

        return epoch
