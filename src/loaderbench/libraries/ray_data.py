"""Load Parquet shards with Ray Data, on a Ray cluster that consists of this machine. Each has its own."""

import atexit
import json
import os
import random
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ..api import Batch, Epochs, Library, Request, S3Access, Samples
from ..samples import as_plain
from .shared.rows import decode_row, is_kept_row, row_of
from .shared.shards import shard_ranges
from .shared.variables import variables_set

ROWS_A_GROUP = 256
TOKEN = "ray_auth_token"
TUNED_PREFETCH_BATCHES, TUNED_BLOCK_MIB = 4, 32
LONGEST_SHUTDOWN_S, HOLDING_S, MOST_ROUNDS = 5, 0.3, 20


class RayData(Library):
    label = "Ray Data"
    colour = "#882255"
    distribution = "ray"
    format = "parquet"
    workers_mean = "Ray's CPUs, each with a process; the ranks share them"
    last_release = "2026-12"
    guide = "https://docs.ray.io/en/latest/train/user-guides/data-loading-preprocessing.html"
    stock = "`map_batches` and `iter_torch_batches`, with `streaming_split` for several ranks"
    tuned = (
        f"One task reads, shuffles and decodes a block of {TUNED_BLOCK_MIB} MiB; "
        f"`prefetch_batches={TUNED_PREFETCH_BATCHES}`"
    )
    shuffles, filters = "Shards, then within each block of them", "The stream, before decoding"
    write_options = ("shard_mb",)
    unsupported = {
        "workers=0": "Ray runs every task in a worker process",
        "resume=true": "its iterator has a state only where Ray Train has switched that on",
    }
    departures = {
        "`use_datasource_v2=False`": "it would start actors in each epoch, and give 128 MB to one worker",
        "`read_op_min_num_blocks=1`": "200 blocks would be so small that their tasks cost more than decoding",
        "`shuffle_batches`, not a local buffer": "that would hold and copy decoded images",
        "New workers are awaited after the warm-up": "Ray kills its workers when an epoch is left early",
        "Parquet without compression": "a JPEG does not compress",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        shard_mb: float | None = None
        prefetch_batches: int = 1

    def load(self) -> None:
        # The second keeps Ray on loopback, also on Linux.
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        import ray.data
        import ray.train.torch  # `iter_torch_batches` would import it in the first epoch

        context = ray.data.DataContext.get_current()
        context.use_datasource_v2 = context.enable_progress_bars = False
        context.read_op_min_num_blocks = 1  # Ray still makes two for each CPU, and none above 128 MB

    def write(self, samples: Samples, folder: Path) -> None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        schema = pa.schema({"id": pa.int64(), "image": pa.binary(), "target": pa.string()})
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        for shard, ids in enumerate(shard_ranges(samples, self.options.shard_mb)):
            with ParquetWriter(folder / f"{shard:06d}.parquet", schema, **plain) as writer:
                for start in range(0, len(ids), ROWS_A_GROUP):
                    rows = [row_of(samples[id]) for id in ids[start : start + ROWS_A_GROUP]]
                    writer.write_table(pa.Table.from_pylist(rows, schema))

    def open(self, request: Request) -> Epochs:
        import ray
        from torch.distributed import all_gather_object

        local_rank = request.rank % request.local_ranks
        if local_rank == 0:
            address, dataset = _start_ray(request), _dataset(request)
        if request.local_ranks == 1:
            share = dataset.iterator()
        else:
            # As Ray Train does, one process runs the data set, and deals its blocks to the ranks.
            offer = None
            offers: list[Any] = [None] * request.ranks
            if local_rank == 0:
                shares = dataset.streaming_split(request.local_ranks, equal=True)
                offer = address, ray.cloudpickle.dumps(shares)
            all_gather_object(offers, offer)
            address, shares = offers[request.rank - local_rank]
            if local_rank:
                _join_ray(request, address)
            share = ray.cloudpickle.loads(shares)[local_rank]
        batches = share.iter_torch_batches(
            batch_size=request.batch_size,
            prefetch_batches=max(self.options.prefetch_batches, TUNED_PREFETCH_BATCHES * request.is_tuned),
            collate_fn=_box_collator() if request.task == "detection" else None,
            device="cpu",
            pin_memory=request.device != "cpu",
        )

        def epoch(number: int) -> Iterator[Batch]:
            try:
                with closing(iter(batches)) as iterator:
                    for batch in iterator:
                        yield Batch(batch["image"], batch["target"], batch["id"])
            except GeneratorExit:
                if local_rank == 0 and ray.is_initialized():
                    _replace_workers(request)

        return epoch


def _replace_workers(request: Request) -> None:
    """Start the workers that Ray kills when an epoch is left early, as the warm-up is.

    A new one takes seconds to import torch, which no epoch of a training would have to wait for.
    """
    import ray

    cpus, deadline = request.workers * request.local_ranks, time.monotonic() + LONGEST_SHUTDOWN_S
    # With several ranks, the tasks end only once the last rank has left the epoch.
    while ray.available_resources().get("CPU", 0) < cpus and time.monotonic() < deadline:
        time.sleep(0.05)
    start = ray.remote(_start_worker)
    for _ in range(MOST_ROUNDS):  # a worker that was spared takes all tasks until the new ones are up
        if len(set(ray.get([start.remote(request) for _ in range(cpus)]))) == cpus:
            break


def _start_worker(request: Request) -> int:
    """Return the worker's process id. Unpickling the request has imported the transform."""
    import pyarrow.dataset  # noqa: F401
    import ray.data  # noqa: F401

    time.sleep(HOLDING_S)  # so that each of these tasks needs a worker of its own
    return os.getpid()


def _start_ray(request: Request) -> str:
    """Start a cluster of this machine alone, unless this process has one, and return its address."""
    from ray._private import services

    # Without this file in its home, the API server asks three clouds' metadata services where it runs.
    (request.cache_dir / "ray_bootstrap_config.yaml").write_text("{}")
    (request.cache_dir / TOKEN).write_text(secrets.token_hex())  # or Ray would put one in the home
    start_api_server = variables_set(HOME=str(request.cache_dir))(services.start_api_server)
    # Ray's sockets lie deep below its folder, and a socket's path may have only 107 bytes.
    short_path = f"/proc/{os.getpid()}/fd/{os.open(request.cache_dir, os.O_RDONLY)}"
    size = {"num_cpus": request.workers * request.local_ranks, "num_gpus": 0, "include_dashboard": False}
    with mock.patch.object(services, "start_api_server", start_api_server):
        return _join_ray(request, "local", **size, _temp_dir=short_path)


def _join_ray(request: Request, address: str, **options: Any) -> str:
    import ray

    atexit.register(ray.shutdown)  # before an export removes the folder that Ray works in
    with variables_set(
        PYTHONPATH=os.pathsep.join(sys.path),  # the workers import what this process does
        RAY_AUTH_TOKEN_PATH=str(request.cache_dir / TOKEN),
        PYTHONBREAKPOINT=os.getenv("PYTHONBREAKPOINT", ""),  # to put it back, once Ray has set its debugger
    ):
        return str(ray.init(address, ignore_reinit_error=True, **options).address_info["gcs_address"])


def _dataset(request: Request) -> Any:
    import ray

    if request.is_tuned:  # a rank sees no sample of a block until all of it is decoded
        ray.data.DataContext.get_current().target_max_block_size = TUNED_BLOCK_MIB << 20
    filesystem = _filesystem(request.s3) if request.s3 else None
    order = ray.data.FileShuffleConfig(request.seed)  # which it changes in each epoch
    read = partial(ray.data.read_parquet, filesystem=filesystem, shuffle=order, partitioning=None)
    rows = read(request.location)
    if request.nodes > 1:
        rows = read(sorted(rows.input_files())[request.rank // request.local_ranks :: request.nodes])
    if request.keep is not None:
        rows = rows.filter(partial(is_kept_row, request))
    if request.is_tuned:  # Ray then reads and decodes in one task, and no JPEG crosses its object store
        return rows.map_batches(_shuffle_and_decode, fn_args=[request], batch_size=None)
    return rows.shuffle_batches().map_batches(_decode, fn_args=[request], batch_size=request.batch_size)


def _filesystem(s3: S3Access) -> Any:
    from pyarrow.fs import S3FileSystem

    keys = {"access_key": s3.access_key, "secret_key": s3.secret_key, "session_token": s3.session_token}
    return S3FileSystem(region=s3.region, endpoint_override=s3.endpoint_url, **keys)


def _shuffle_and_decode(block: dict[str, Any], request: Request) -> Iterator[dict[str, Any]]:
    count = len(block["id"])
    order = random.Random().sample(range(count), count)
    for start in range(0, count, request.batch_size):
        rows = order[start : start + request.batch_size]
        yield _decode({name: column[rows] for name, column in block.items()}, request)


def _decode(columns: dict[str, Any], request: Request) -> dict[str, Any]:
    import numpy as np

    rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    images, targets, _ = zip(*(decode_row(request, row) for row in rows), strict=True)
    # Boxes travel as text, since each image has another count of them.
    column = [json.dumps(as_plain(target)) for target in targets] if request.task == "detection" else targets
    return {"image": np.stack(images), "target": np.array(column), "id": columns["id"]}


def _box_collator() -> Any:
    import torch
    from ray.data.collate_fn import NumpyBatchCollateFn

    class Collator(NumpyBatchCollateFn):
        def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
            targets = [
                {
                    "boxes": torch.tensor(one["boxes"]).view(-1, 4),
                    "labels": torch.tensor(one["labels"]).long(),
                }
                for one in map(json.loads, batch["target"])
            ]
            return {"image": torch.tensor(batch["image"]), "target": targets, "id": torch.tensor(batch["id"])}

    return Collator()
