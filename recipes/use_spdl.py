"""SPDL's pipeline of threads over JPEG files.

    python use_spdl.py FOLDER STORE
    torchrun --nproc-per-node 2 use_spdl.py FOLDER STORE

FOLDER holds a folder of images for each class. The first run converts it into STORE.
"""

import io
import os
import random
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from PIL import Image, ImageOps
from spdl.pipeline import PipelineBuilder
from torch.utils.data import DistributedSampler
from torchvision import transforms

SOURCE = "images"
STORE = "converted"
BATCH_SIZE = 64
WORKERS = 2
SIZE = 224
RANDOM_CROP = True
FLIP = 0.5
EPOCHS = 2
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Files = list[tuple[Path, int]]
Epochs = Callable[[int], Iterable[Any]]


def convert(files: Files, store: Path) -> None:
    for number, (path, label) in enumerate(files):
        (store / str(label)).mkdir(exist_ok=True)
        (store / str(label) / f"{number}.jpg").write_bytes(as_jpeg(path))


def open_loader(store: Path, rank: int, ranks: int) -> Epochs:
    paths = sorted(store.glob("*/*.jpg"))
    sampler = DistributedSampler(paths, ranks, rank)

    def load_batch(indexes: list[int]) -> Any:
        files = (paths[index] for index in indexes)
        return torch.utils.data.default_collate(
            [decode(path.read_bytes(), int(path.parent.name)) for path in files]
        )

    def open_epoch(epoch: int) -> Iterable[Any]:
        sampler.set_epoch(epoch)
        pipeline = (
            PipelineBuilder()
            .add_source(torch.utils.data.BatchSampler(sampler, BATCH_SIZE, drop_last=False))
            .pipe(load_batch, concurrency=WORKERS)  # whole batches, since each item costs a hand-over
            .add_sink(3)
            .build(num_threads=WORKERS, max_failures=0)  # or it would skip a sample that raises
        )
        with pipeline.auto_stop():
            yield from pipeline.get_iterator()

    return open_epoch


TRANSFORM = transforms.Compose(
    [
        transforms.RandomResizedCrop(SIZE) if RANDOM_CROP else transforms.Resize((SIZE, SIZE)),
        transforms.RandomHorizontalFlip(FLIP),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
)


def decode(jpeg: bytes, label: int) -> tuple[torch.Tensor, int]:
    return TRANSFORM(Image.open(io.BytesIO(jpeg))), label


def list_images(source: Path) -> Files:
    """Each readable image with its class's number, shuffled, so that no part of the store is one class."""
    classes: dict[str, int] = {}
    files = []
    for parent, folders, names in os.walk(source, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir")))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.parent != source and is_readable(path):
                files.append((path, classes.setdefault(path.relative_to(source).parts[0], len(classes))))
    return random.Random(0).sample(files, len(files))


def is_readable(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            image.draft("RGB", (1, 1))
            image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        print(f"Skipping {path}: {error}", file=sys.stderr)
        return False
    return True


def as_jpeg(path: Path) -> bytes:
    """A plain RGB JPEG as it is, and anything else converted once."""
    with Image.open(path) as image:
        if image.format == "JPEG" and image.mode == "RGB" and image.getexif().get(0x0112, 1) == 1:
            return path.read_bytes()
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):
        upright = upright.convert("I").point(lambda level: level / 257)
    white = Image.new("RGBA", upright.size, "white")
    Image.alpha_composite(white, upright.convert("RGBA")).convert("RGB").save(
        jpeg := io.BytesIO(), "JPEG", quality=95
    )
    return jpeg.getvalue()


def main() -> None:
    source, store = (Path(word).absolute() for word in [*sys.argv[1:], *(SOURCE, STORE)[len(sys.argv) - 1 :]])
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if rank == 0 and not store.exists():
        if not (files := list_images(source)):
            sys.exit(f"{source} holds no folders of images.")
        shutil.rmtree(unfinished := Path(f"{store}.partial"), ignore_errors=True)
        unfinished.mkdir(parents=True)
        convert(files, unfinished)
        unfinished.rename(store)
    while not store.exists():
        time.sleep(1)

    device = torch.device("cpu")
    if torch.cuda.is_available():
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    group = {} if ranks > 1 else {"store": dist.HashStore(), "rank": 0, "world_size": 1}
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", **group)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(device))  # yours goes here
    open_epoch = open_loader(store, rank, ranks)
    for epoch in range(EPOCHS):
        samples = torch.tensor(0)
        with model.join():  # or a rank with fewer batches would leave the others waiting
            for images, labels in open_epoch(epoch):
                images, labels = images.to(device, non_blocking=True), labels.to(device, non_blocking=True)
                model(images[:, 0, 0, :1].float()).sum().backward()
                samples += len(labels)
        dist.all_reduce(samples)
        if rank == 0:
            print(f"Epoch {epoch + 1}: {int(samples)} samples")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
