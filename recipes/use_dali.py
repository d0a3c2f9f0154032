"""NVIDIA DALI over JPEG files, with its own operators. It decodes on the GPU where there is one.

    python use_dali.py FOLDER STORE
    torchrun --nproc-per-node 2 use_dali.py FOLDER STORE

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
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy
from PIL import Image, ImageOps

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


def pipeline(store: Path, rank: int, ranks: int, device: str) -> Any:
    share = {"shard_id": rank, "num_shards": ranks, "shuffle_after_epoch": True, "pad_last_batch": True}
    paths = sorted(store.glob("*/*.jpg"))
    jpegs, labels = fn.readers.file(
        name="files", files=list(map(str, paths)), labels=[int(path.parent.name) for path in paths], **share
    )
    if RANDOM_CROP:
        images = fn.decoders.image_random_crop(jpegs, device=device, random_area=[0.08, 1])
    else:
        images = fn.decoders.image(jpegs, device=device)
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    flips = fn.random.coin_flip(probability=FLIP)
    images = fn.resize(images, size=[SIZE, SIZE])
    return fn.crop_mirror_normalize(images, dtype=types.FLOAT, mean=mean, std=std, mirror=flips), labels


def open_loader(store: Path, rank: int, ranks: int) -> Epochs:
    gpu = torch.cuda.current_device() if torch.cuda.is_available() else None
    build = pipeline_def(pipeline, batch_size=BATCH_SIZE, num_threads=WORKERS, device_id=gpu)
    # With the padding above, PARTIAL gives each sample once. The defaults repeat and lose some.
    loader = DALIGenericIterator(
        build(store, rank, ranks, "cpu" if gpu is None else "mixed"),
        ["images", "labels"],
        reader_name="files",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )
    return lambda epoch: ((batch["images"], batch["labels"][:, 0].long()) for [batch] in loader)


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
