"""Runs beside an exported use_loader.py, and writes down what each rank's loader gave.

Usage: python export_checks.py RANKS NODES EPOCHS SEED
"""

import atexit
import gc
import itertools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

gc.set_threshold(100_000)  # for quicker imports
atexit.register(gc.freeze)
atexit.register(lambda: os.write(1, b"Threads at exit: %d\n" % threading.active_count()))  # this runs last
BEFORE, GROUP = dict(os.environ), Path("group").absolute()

import use_loader  # noqa: E402, I001 - some libraries must come before torch
import torch  # noqa: E402


def levels_of(images):
    mean, std = (torch.tensor(values)[:, None, None] for values in (use_loader.MEAN, use_loader.STD))
    return (images * std + mean) * 255


def described(image, target):
    """Return the image's grey level, its label, and whether its box frames its white patch."""
    level = float(image.median())
    if not isinstance(target, dict):
        return level, int(target), True
    [(left, top, right, bottom)], [label] = target["boxes"].round().int().tolist(), target["labels"]
    return level, int(label), bool(image[:, top + 1 : bottom - 1, left + 1 : right - 1].quantile(0.9) > 245)


def train(rank, ranks, nodes, epochs, seed):
    node, local_rank = divmod(rank, ranks // nodes)
    if nodes > 1 and getattr(use_loader, "STORE_ACCESS", True) is None:
        use_loader.STORE += f"-{node}"  # each has a disk of its own
    if ranks > 1:
        numbers = {"RANK": rank, "WORLD_SIZE": ranks, "LOCAL_RANK": local_rank, "GROUP_RANK": node}
        os.environ.update(given := {name: str(number) for name, number in numbers.items()})
        BEFORE.update(given)
        torch.distributed.init_process_group("gloo", GROUP.as_uri(), rank=rank, world_size=ranks)
    loader = use_loader.make_loader(seed=seed)
    # A look at the first batches must not spoil the next epoch, nor leave a thread behind.
    # FFCV's own would wait for ever if the rest of the epoch just filled its queue of three.
    list(itertools.islice(loader, len(loader) - 3 if "ffcv" in sys.modules else 3))
    seen = []
    for _ in range(epochs):
        batches = [(levels_of(images), targets) for images, targets in loader]
        seen.append([list(map(described, *batch)) for batch in batches])
    changed = [name for name in {*BEFORE, *os.environ} if BEFORE.get(name) != os.getenv(name)]
    Path(f"rank-{rank}.json").write_text(json.dumps({"len": len(loader), "epochs": seen, "changed": changed}))


def main(ranks, nodes, epochs, seed, rank=0):
    """Imports take most of a rank's time, so the first forks the second, unless a library started threads."""
    if rank or ranks == 1:
        return train(rank, ranks, nodes, epochs, seed)
    GROUP.unlink(missing_ok=True)
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        pid = subprocess.Popen([sys.executable, *sys.argv, "1"], env=BEFORE).pid
    elif (pid := os.fork()) == 0:
        return train(1, ranks, nodes, epochs, seed)
    train(0, ranks, nodes, epochs, seed)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


if __name__ == "__main__":
    status = main(*map(int, sys.argv[1:]))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    sys.exit(status)
