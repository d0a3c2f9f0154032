"""NVIDIA DALI over JPEG files, with its own operators. It decodes on the GPU where there is one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy
from parts.batches import Batch, Epochs
from parts.files import is_in_bucket
from parts.loose_files import read_index, write_index
from parts.samples import Sample
from parts.settings import BATCH_SIZE, CUTOUT, DETECTION, FLIP, MEAN, RANDOM_CROP, SIZE, STD, WORKERS
from parts.training import main
from parts.transform import boxes_in_pixels


def convert(samples: list[Sample], folder: Path) -> None:
    """Write an index of loose files. In a bucket they are copies, which DALI can list in one go."""
    write_index(samples, folder, may_point=not is_in_bucket(samples[0].path))


def pipeline(place: str, paths: list[str], rank: int, ranks: int, device: str) -> Any:
    files: dict[str, Any] = {"files": paths, "labels": list(range(len(paths)))}
    if is_in_bucket(place):
        files = {"file_root": f"{place}/images"}  # given names, it would ask for each object's size in turn
    share = {"shard_id": rank, "num_shards": ranks, "shuffle_after_epoch": True, "pad_last_batch": True}
    jpegs, numbers = fn.readers.file(name="files", **files, **share)
    if is_in_bucket(place):
        numbers = fn.pad(fn.get_property(jpegs, key="source_info"))
    if RANDOM_CROP:
        images = fn.decoders.image_random_crop(jpegs, device=device, random_area=[0.08, 1])
    else:
        images = fn.decoders.image(jpegs, device=device)
    images, flips = fn.resize(images, size=[SIZE, SIZE]), fn.random.coin_flip(probability=FLIP)
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    if CUTOUT:
        square = {"anchor": fn.random.uniform(range=[0, 1], shape=[2]), "shape": [CUTOUT, CUTOUT]}
        images = fn.erase(images, **square, normalized_anchor=True, centered_anchor=True, fill_value=mean)
    images = fn.crop_mirror_normalize(images, dtype=types.FLOAT, mean=mean, std=std, mirror=flips)
    return images, numbers, flips


def number_in(path: torch.Tensor) -> int:
    return int(Path(path.numpy().tobytes().rstrip(b"\0").decode()).stem)


def open_loader(place: str, rank: int, ranks: int) -> Epochs:
    paths, targets = zip(*read_index(place), strict=True)
    gpu = torch.cuda.current_device() if torch.cuda.is_available() else None
    build = pipeline_def(pipeline, batch_size=BATCH_SIZE, num_threads=WORKERS, device_id=gpu)
    # With the padding above, PARTIAL gives each sample once. The defaults repeat and lose some.
    loader = DALIGenericIterator(
        build(place, list(paths), rank, ranks, "cpu" if gpu is None else "mixed"),
        ["images", "numbers", "flips"],
        reader_name="files",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )

    def open_epoch(epoch: int) -> Iterator[Batch]:
        for [batch] in loader:
            if is_in_bucket(place):
                own = [targets[number_in(path)] for path in batch["numbers"]]
            else:
                own = [targets[number] for number in batch["numbers"][:, 0].tolist()]
            if DETECTION:
                pairs = zip(own, batch["flips"].tolist(), strict=True)
                yield batch["images"], [boxes_in_pixels(one, (SIZE, SIZE), flip) for one, flip in pairs]
            else:
                yield batch["images"], torch.tensor(own)

    return open_epoch


if __name__ == "__main__":
    main(convert, open_loader)
