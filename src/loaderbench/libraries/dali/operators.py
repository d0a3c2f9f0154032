"""Express the shared transform's steps in DALI's operators."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

from ...api import Cutout, Flip, Normalize, RandomResizedCrop, Request, Resize, Target, Tensor
from ...pipeline.boxes import move_boxes
from ..shared.loose_files import id_in, image_name
from .fallback import all_readable


def build(request: Request, ids: list[int], seed: int, depth: int) -> Any:
    gpu = torch.device(request.device).index
    resuming = {"enable_checkpointing": request.resumes, "checkpoint": request.state}
    pipeline = Pipeline(
        request.batch_size, request.workers, gpu, seed + request.rank, prefetch_queue_depth=depth, **resuming
    )
    files: dict[str, Any]
    if is_listed := request.s3 and not request.files:
        wanted = ["*.jpg"] if request.keep is None else [f"{id}.jpg" for id in ids]
        files = {"file_root": f"{request.location}/images", "file_filters": wanted}
    elif request.files:
        files = {"files": [path for path, _ in request.files], "labels": ids}
    else:
        files = {"file_root": request.location, "files": list(map(image_name, ids)), "labels": ids}
    with pipeline:
        contents, labels = fn.readers.file(
            name="files",
            **files,
            shard_id=request.rank,
            num_shards=request.ranks,
            shuffle_after_epoch=True,
            shuffle_after_epoch_seed=seed,
            pad_last_batch=True,
        )
        # After a listing, the labels only number the folders.
        names = (
            {"paths": fn.pad(fn.get_property(contents, key="source_info"))} if is_listed else {"ids": labels}
        )
        if not request.transform.are_plain_jpegs:
            readable = partial(all_readable, ThreadPoolExecutor(request.workers), request.transform.white)
            contents = fn.python_function(contents, function=readable, batch_processing=True)
        outputs = _transformed(request, contents, "cpu" if gpu is None else "mixed") | names
        pipeline.set_outputs(*outputs.values())
    ending = {"last_batch_policy": LastBatchPolicy.PARTIAL, "auto_reset": True}
    return DALIGenericIterator(
        pipeline, list(outputs), reader_name="files", prepare_first_batch=False, **ending
    )


def _transformed(request: Request, contents: Any, device: str) -> dict[str, Any]:
    steps: dict[type, Any] = {type(step): step for step in request.transform.steps}
    if crop := steps.get(RandomResizedCrop):
        part = {"random_area": crop.scale, "random_aspect_ratio": crop.ratio}
        images = fn.decoders.image_random_crop(contents, device=device, **part)
    else:
        images = fn.decoders.image(contents, device=device)
    if resize := crop or steps.get(Resize):
        images = fn.resize(images, size=[resize.size] * 2)
    mean, std = (
        [255 * value for value in values] for values in (steps[Normalize].mean, steps[Normalize].std)
    )
    if cutout := steps.get(Cutout):
        # It works on bytes, so it fills with the colour that normalises to 0.
        square = {"shape": [cutout.size] * 2, "fill_value": [float(round(level)) for level in mean]}
        centre = fn.random.uniform(range=[0, 1], shape=[2])
        images = fn.erase(images, anchor=centre, normalized_anchor=True, centered_anchor=True, **square)
    flips = fn.random.coin_flip(probability=steps[Flip].probability)
    # Tuned cells get floats too: handing over bytes, for the consumer to normalise, was slower on a CPU.
    images = fn.crop_mirror_normalize(images, dtype=types.FLOAT, mean=mean, std=std, mirror=flips)
    if request.task == "classification":
        return {"images": images}
    return {"images": images, "flips": flips, "shapes": fn.peek_image_shape(contents)}


def ids_of(batch: dict[str, Any]) -> Tensor:
    if "ids" in batch:
        return batch["ids"][:, 0].long()
    return torch.tensor([id_in(path.tobytes().rstrip(b"\0").decode()) for path in batch["paths"].numpy()])


def boxes_of(batch: dict[str, Any], targets: list[Target]) -> list[Target]:
    output = (batch["images"].shape[3], batch["images"].shape[2])
    rows = zip(ids_of(batch).tolist(), batch["shapes"].tolist(), batch["flips"].tolist(), strict=True)
    return [
        move_boxes(targets[id], (width, height), output, flipped) for id, (height, width, _), flipped in rows
    ]
