"""Run one rank of a measurement: import the library, open its loader, and hand that to the timed loop."""

import gc
import importlib.metadata
import os
import pickle
import platform
import sys
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

from loaderbench.api import Library, Request
from loaderbench.files import remove
from loaderbench.records import RankFacts
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.pass_control import PassControl
from loaderbench.system.refusals import note_refusals
from loaderbench.worker.barrier import RankBarrier
from loaderbench.worker.device import resolve_device
from loaderbench.worker.protocol import COMPILED, Job
from loaderbench.worker.task import MeasureTask, PieceReport, RankReport, resolve_consumer
from loaderbench.worker.workload import loading_part


def run_rank(scratch: Path, task: MeasureTask, barrier: RankBarrier, rank: int) -> RankReport | PieceReport:
    heartbeat = Heartbeat(scratch)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(task.ranks))
    # Without NNODES, a library may take ranks that share a GPU for several nodes.
    os.environ.update(LOCAL_WORLD_SIZE=str(task.ranks), NNODES="1")
    sys.path += map(str, task.addons)
    gc.disable()
    started = time.monotonic()
    # Before torch, whose C++ runtime a library may have to replace.
    library = task.code.load(for_s3=task.s3 is not None)
    for module in library.resume_modules if task.resumes else ():
        importlib.import_module(module)
    if task.refusal_notes:
        note_refusals(task.refusal_notes)

    from loaderbench.worker.consumers import make_consumer
    from loaderbench.worker.loop import Loop
    from loaderbench.worker.recorder import BatchRecorder
    from loaderbench.worker.rehearsal import rehearse
    from loaderbench.worker.resuming import read_piece

    timed, notes = loading_part(task.task), scratch / f"notes-{rank}"
    notes.write_bytes(b"")
    transform = timed.transform(task, rank, notes, partial(_note_worker, scratch / f"worker-{rank}"))
    import_s = time.monotonic() - started
    device, run = _join_group(scratch, task, rank, import_s)
    consumer = make_consumer(run["consumer"], device, task)
    if not (task.warm or task.piece) and (device != "cpu" or run["consumer"] == "model"):
        rehearse(consumer, task)
    # A full collection would walk all that was imported, and stall a pass at random for 0.2 s.
    gc.freeze()
    gc.enable()
    (scratch / "cache").mkdir(exist_ok=True)
    states = task.piece.states if task.piece else ()
    request = Request(
        location=task.location,
        s3=task.s3,
        task=task.task,
        count=task.count,
        batch_size=task.batch_size,
        workers=task.workers,
        rank=rank,
        ranks=task.ranks,
        seed=task.seed,
        keep=task.keep,
        device=device,
        cache_dir=scratch / "cache",
        transform=transform,
        compiled_dir=_compiled_dir(scratch, task, rank),
        tuning=task.tuning,
        resumes=task.resumes,
        state=pickle.loads(states[rank]) if len(states) == task.ranks else None,
    )
    run["reused_code"] = bool(request.compiled_dir and any(request.compiled_dir.iterdir()))

    barrier.wait(rank)
    heartbeat.beat(JobPhase.SETUP)
    began = time.monotonic()
    open_epoch = timed.open(library, request, task)
    setup_s = time.monotonic() - began
    if task.piece:
        piece = read_piece(task, open_epoch, timed.keeper(task), began, heartbeat)
        barrier.wait(rank)  # the others may still need what this rank shares with them
        return piece._replace(remainder=timed.remainder(library, request, task), versions=_versions(library))

    recorder = BatchRecorder(task)
    loop = Loop(task, rank, open_epoch, consumer, barrier, recorder, heartbeat, PassControl(scratch))
    warmup, passes = loop.run(began)
    return RankReport(
        began=began,
        setup_s=setup_s,
        warmup=warmup,
        passes=passes,
        deliveries=dict(recorder.deliveries),
        images=recorder.evidence.images,
        notes=notes.read_bytes(),
        copying_s=loop.copying_s,
        shapes=recorder.image_shapes,
        run=run,
        versions=_versions(library),
        busy_workers=len(list(scratch.glob(f"worker-{rank}.*"))) or None,
    )


def _compiled_dir(scratch: Path, task: MeasureTask, rank: int) -> Path | None:
    """Return the folder for compiled code, which only a server that has imported the library provides."""
    folder = scratch / COMPILED
    if not folder.exists():
        return None
    if task.is_first_start and rank == 0:
        for path in folder.iterdir():
            remove(path)
    return folder


def _join_group(scratch: Path, task: MeasureTask, rank: int, import_s: float) -> tuple[str, RankFacts]:
    """Join the process group, and return this rank's device and what it found."""
    import torch

    torch.set_num_threads(1)
    device = kind = resolve_device(task.device)
    gpus = torch.cuda.device_count() if kind == "cuda" else 0
    if gpus:
        device = f"cuda:{rank % gpus}"
        torch.cuda.set_device(device)
        torch.zeros(1, device=device)  # starting CUDA is no loader's cost
    backend = None
    if task.ranks > 1:
        backend = "nccl" if gpus >= task.ranks else "gloo"
        # The host watches for hangs, and names them better.
        store = torch.distributed.FileStore(str(scratch / "group"), task.ranks)
        own_gpu = torch.device(device) if backend == "nccl" else None
        torch.distributed.init_process_group(
            backend,
            store=store,
            rank=rank,
            world_size=task.ranks,
            timeout=timedelta(days=1),
            device_id=own_gpu,
        )
        # NCCL starts on first use, which would otherwise fall into some libraries' set-up.
        one = torch.ones(1, device=own_gpu)
        torch.distributed.all_reduce(one)
        one.item()
    return device, {
        "device": kind,
        "consumer": resolve_consumer(task.consumer, kind),
        "gpu": _name_of_gpu() if gpus else None,
        "gpus": min(gpus, task.ranks),
        "backend": backend,
        "threads": {name: value for name, value in os.environ.items() if name.endswith("_THREADS")},
        "import_s": import_s,
    }


def _name_of_gpu() -> str:
    """Results are pooled by this name, so it also tells the build for older drivers from the usual one."""
    import torch

    is_older_build = (torch.version.cuda or "").startswith("12.")
    return f"{torch.cuda.get_device_name()}{' with CUDA 12' if is_older_build else ''}"


def _note_worker(stem: Path) -> None:
    from torch.utils.data import get_worker_info

    if worker := get_worker_info():
        stem.with_suffix(f".{worker.id}").touch()


def _versions(library: Library) -> dict[str, str]:
    shared = {name: importlib.metadata.version(name) for name in ("torch", "numpy", "pillow")}
    version = importlib.metadata.version(library.distribution)
    return {"library": version, "python": platform.python_version(), **shared}


def job(scratch: Path, task: MeasureTask) -> Job:
    return Job(partial(run_rank, scratch, task, RankBarrier(task.ranks)), task.ranks)
