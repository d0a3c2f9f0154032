"""Find out which ranks share a machine, under any launcher."""

import atexit
import itertools
import os
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Any

import torch.distributed as dist

from ..api import Request
from .data_loader import rank_and_ranks


def nodes_and_cache() -> tuple[int, Path]:
    """Return the count of machines, and a folder that this machine's ranks share until they exit."""
    rank, ranks = rank_and_ranks()
    folder = tempfile.mkdtemp(prefix="loader-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if ranks == 1:
        return 1, Path(folder)
    if not dist.is_initialized():  # several libraries would give every rank all samples
        raise RuntimeError(
            "With several ranks, call torch.distributed.init_process_group before the first batch."
        )
    machine = socket.gethostname(), os.getenv("GROUP_RANK"), os.getenv("NODE_RANK")
    answers: list[Any] = [None] * ranks
    dist.all_gather_object(answers, (machine, folder))
    sizes = {len(list(run)) for _, run in itertools.groupby(answers, key=lambda answer: answer[0])}
    local_ranks = sizes.pop() if len(sizes) == 1 else 1  # on unequal machines, each rank stands alone
    return ranks // local_ranks, Path(answers[rank - rank % local_ranks][1])


def launcher_variables(request: Request) -> dict[str, str]:
    """Return the variables from which libraries learn of the ranks. No launcher sets them all."""
    numbers = {
        **dict.fromkeys(("RANK", "GLOBAL_RANK"), request.rank),
        **{"WORLD_SIZE": request.ranks, "NNODES": request.nodes},
        **{"LOCAL_RANK": request.rank % request.local_ranks, "LOCAL_WORLD_SIZE": request.local_ranks},
    }
    return {name: str(number) for name, number in numbers.items()}


def wait_for_ranks() -> None:
    if rank_and_ranks()[1] > 1:
        dist.barrier()
