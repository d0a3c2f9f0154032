"""Load one beton file with FFCV and its compiled operators."""

import contextlib
import ctypes
import queue
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from ...api import Batch, Epochs, Library, Request, Samples
from ...system.limits import usable_cores

FILE = "samples.beton"


class FFCV(Library):
    label = "FFCV"
    colour = "#009E73"
    distribution = "ffcv"
    format = "beton"
    worker_kind = "threads"
    zero_workers_use_every_core = zero_workers_load_ahead = True
    workers_mean = "threads; 0 is every core"
    write_options = ()
    loads_before_torch = keeps_compiled_code = True
    stores_pixels = True
    changes_pixels = True  # it resizes by averaging areas
    maintained = False
    last_release = "2023-03"
    guide = "https://docs.ffcv.io/making_dataloaders.html"
    stock = "Its own operators, which normalise too"
    tuned = "As stock, which is already its best practice"
    shuffles, filters = "`OrderOption.RANDOM`", "`indices`, from the labels"
    departures = {
        "A JPEG is stored as it is": "the stock field would encode it again",
        "Any other image is stored as raw pixels": "it reads only upright JPEGs, in RGB or grey",
        "`drop_last=False`": "it would drop the last samples",
        "Detection flips in torch": "its flip cannot tell the boxes what it did",
    }
    unsupported = {
        "remote": "FFCV maps a local file into memory",
        "custom_transform": "FFCV compiles its own operators, and calls no Python function for each image",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        batches_ahead: int = 3

    def load(self) -> None:
        # OpenCV may need a newer C++ runtime than the system's, which torch would load first.
        runtime = Path(sys.prefix, "native", "lib", "libstdc++.so.6")
        if runtime.exists():
            ctypes.CDLL(str(runtime), mode=ctypes.RTLD_GLOBAL)
        import numba

        # Importing FFCV would start OpenMP, and Numba ends a process that is forked after that.
        with mock.patch.object(numba, "set_num_threads"):
            from ffcv.pipeline import compiler
        compiler.set_num_threads = numba.set_num_threads
        from . import beton, compiled, operators  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        from . import beton

        beton.write(samples, folder / FILE)

    def open(self, request: Request) -> Epochs:
        from ffcv.loader import Loader, OrderOption

        from . import beton, compiled, operators

        if request.compiled_dir:
            compiled.keep_in(request.compiled_dir)
        path = f"{request.location}/{FILE}"
        loader = Loader(
            path,
            batch_size=request.batch_size,
            # FFCV's default count of cores ignores affinity and cgroups.
            num_workers=request.workers or usable_cores(),
            order=OrderOption.RANDOM,
            os_cache=True,
            distributed=request.ranks > 1,
            seed=request.seed,
            indices=None if request.keep is None else beton.matching_ids(path, request.task, request.keep),
            drop_last=False,
            batches_ahead=self.options.batches_ahead,
            pipelines={"image": operators.image_pipeline(request)},
        )

        def epoch(number: int) -> Iterator[Batch]:
            loader.next_epoch = number
            batches = iter(loader)
            try:
                for images, ids, *target in batches:
                    if request.task == "detection":
                        yield operators.detection_batch(request, images, ids, *target)
                    else:
                        yield Batch(images, target[0][:, 0], ids[:, 0])
            finally:
                _stop(batches)

        return epoch


def _stop(batches: Any) -> None:
    """End an epoch's thread after the batch that it is making.

    `close` alone leaves it waiting for room in its queue, for half a second or for ever. Meanwhile it holds
    its buffers and its OpenMP threads, which slows the next epoch.
    """
    batches.close()
    batches.iter_ixes = iter(())
    bounded = batches.output_queue
    batches.output_queue = queue.Queue()
    with contextlib.suppress(queue.Empty):
        bounded.get_nowait()  # this wakes the thread if it is waiting already
