"""Times one library's adapter and its recipe, epoch by epoch in turn, in that library's environment."""

import gc
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from loaderbench.api import Request
from loaderbench.libraries import built_in
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.worker.child import receive, supervise


def run_pairs(
    scratch: Path, name: str, request: dict[str, Any], folders: list[Path], pairs: int
) -> list[float]:
    """Return the adapter's speeds over the recipe's. The first folder holds the recipe and its images."""
    library, heartbeat = built_in(name)(), Heartbeat(scratch)
    library.load()
    import torch

    from loaderbench.worker.transforms import TimedTransform, normaliser_for

    torch.set_num_threads(1)
    folder = folders[0]
    sys.path += map(str, folders)
    os.environ["PYTHONPATH"] += os.pathsep + str(folder)  # for workers that are spawned
    recipe = importlib.import_module("recipe")
    heartbeat.beat(Phase.CONVERSION)
    samples = recipe.list_class_folders(source := str(folder / "images"), recipe.STORE, is_training=True)
    place = recipe.converted(recipe.shuffled(samples, source), recipe.STORE, recipe.convert)
    os.sync()
    normalise = normaliser_for(request["transform"][-1])
    request["transform"] = TimedTransform(request["transform"], yields_bytes=True)
    ours, its = library.open(Request(**request, cache_dir=scratch / "home")), recipe.open_loader(place, 0, 1)
    loaders: list[Callable[[int], Iterable[Any]]] = [
        lambda epoch: ([normalise(batch[0])] for batch in ours(epoch)),
        lambda epoch: recipe.on_device(its(epoch), torch.device("cpu")),
    ]
    gc.freeze()

    def seconds(side: int, epoch: int) -> float:
        heartbeat.beat(Phase.TIMED)
        count, start = 0, time.monotonic()
        for batch in loaders[side](epoch):
            count, end = count + len(batch[0]), time.monotonic()
        assert count == request["count"], count
        return end - start

    ratios = []
    for epoch in range(1, pairs + 2):
        # Each goes first in every other pair, so that drift favours neither.
        times = {side: seconds(side, epoch) for side in (epoch % 2, 1 - epoch % 2)}
        ratios.append(times[1] / times[0])
    return ratios[1:]  # the first compiles and starts workers


if __name__ == "__main__":
    scratch, task = receive()
    supervise(scratch, lambda _: run_pairs(scratch, *task))
