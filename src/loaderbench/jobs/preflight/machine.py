"""Checks that the machine has room for a run, made before any job starts."""

import resource
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from loaderbench.config.cells import Cell, describe_cell
from loaderbench.config.datasets import OfficialSettings
from loaderbench.config.storage import LocalSettings
from loaderbench.datasets.workload import Size
from loaderbench.errors import UserError
from loaderbench.files import nearest_existing
from loaderbench.harness.install.cache import cache_dir
from loaderbench.harness.install.environments import INSTALL_COMPILER, Environment, bytes_to_build, compiler
from loaderbench.hints import either, retry_hint
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.system.scratch import SHARED_MEMORY
from loaderbench.terminal import format_bytes

BYTES_PER_SAMPLE = 3000  # a format's headers, or the unused end of a file's last block
BYTES_PER_PIXEL = {"uint8": 3, "float32": 12}
FEWEST_OPEN_FILES = 1024


class DiskNeed(NamedTuple):
    folder: Path
    purpose: str
    size: float  # in bytes


def check_disks(needs: Iterable[DiskNeed]) -> None:
    """Refuse a run that would fill one of its disks."""
    by_disk: dict[int, list[DiskNeed]] = defaultdict(list)
    for need in needs:
        if need.size:
            by_disk[nearest_existing(need.folder).stat().st_dev].append(need)
    for shared in by_disk.values():
        free = shutil.disk_usage(nearest_existing(shared[0].folder)).free
        wanted = sum(need.size for need in shared)
        if wanted > free:
            parts = "".join(
                f"\n  {format_bytes(size)} for {purpose} in {folder}" for folder, purpose, size in shared
            )
            less = either(
                "take fewer samples (`limit`, `count`) or libraries",
                "lower --minutes, name fewer --libraries",
            )
            raise UserError(
                f"the run needs about {format_bytes(wanted)} of disk space "
                f"where {format_bytes(free)} is free:{parts}\n"
                f"Free some space, {less}, or move the working folder{either(' (`--directory`)', '')} "
                "or the cache (LOADERBENCH_CACHE)."
            )


def disk_needs(plan: Plan, sizes: dict[str, Size], environments: list[Environment]) -> Iterator[DiskNeed]:
    """Estimate what the run will write, and where."""
    made: dict[Path, float] = {}
    staged: dict[Path, float] = defaultdict(float)
    for planned in plan.pending_cells():
        dataset, storage = planned.cell.dataset, plan.config.storage[planned.cell.storage]
        size, stores_pixels = sizes[dataset], plan.adapter_of(planned.cell).declared.stores_pixels
        copy_bytes = size.image_bytes * (size.growth if stores_pixels else 1) + BYTES_PER_SAMPLE * size.count
        made[layout.marker(layout.SAMPLES, plan.sources[dataset].key)] = size.image_bytes
        made[layout.marker(layout.COPY, planned.copy_key)] = copy_bytes
        if planned.upload_key and storage.kind == "minio":
            made[layout.marker(layout.UPLOAD, planned.upload_key)] = copy_bytes
        if isinstance(storage, LocalSettings) and (folder := storage.folder()):
            staged[folder] = max(staged[folder], copy_bytes)
    missing = [needed for marker, needed in made.items() if not marker.exists()]
    yield DiskNeed(cache_dir(), "environments", bytes_to_build(environments))
    yield DiskNeed(Path("data").absolute(), f"{len(missing)} copies of the data", sum(missing))
    if spool_bytes := max((size.spool_bytes for size in sizes.values()), default=0):
        yield DiskNeed(Path("data").absolute(), "a streamed tar during its ingest", spool_bytes)
    for folder, needed in staged.items():
        yield DiskNeed(folder, "each job's copy", needed)
    for name, size in sizes.items():
        if isinstance(settings := plan.config.datasets[name], OfficialSettings):
            yield DiskNeed(settings.folder.absolute(), f"downloading {name}", size.download_bytes)


def check_shared_memory(plan: Plan, sizes: dict[str, Size]) -> None:
    """Refuse a cell whose workers would fill the shared memory."""
    needs = {}
    for cell, queued in _queued_samples(plan).items():
        size = sizes[cell.dataset]
        # The user's own transform gives what it likes, tuned or not.
        yields_bytes = cell.tuning == "tuned" and not plan.config.datasets[cell.dataset].function
        pixel_type = "uint8" if yields_bytes or size.stays_uint8 else "float32"
        image_bytes = size.pixels * BYTES_PER_PIXEL[pixel_type]
        needs[cell] = image_bytes * min(cell.ranks * queued, size.count)
    free = shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0
    if max(needs.values(), default=0) > free:
        worst = max(needs, key=needs.__getitem__)
        raise UserError(
            f"{SHARED_MEMORY} has {format_bytes(free)} free, "
            f"and the workers of ({describe_cell(dict(worst))}) "
            f"queue {format_bytes(needs[worst])} there. Enlarge it (in Docker, `--shm-size=8g`), "
            f"or lower {either('`batch_size` or `workers`', '--batch-size')}."
        )


def check_open_files(plan: Plan) -> None:
    """Refuse a hard limit on open files that is too low. A detection sample's two tensors take one each."""
    wanted = FEWEST_OPEN_FILES
    for cell, queued in _queued_samples(plan).items():
        each = plan.config.datasets[cell.dataset].workload.open_files
        wanted = max(wanted, FEWEST_OPEN_FILES + each * queued)
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if plan.pending and 0 <= limit < wanted:
        raise UserError(
            f"a process may have {limit:,} open files, and a loader can need {wanted:,}. Raise the hard "
            "limit (`ulimit -Hn`, /etc/security/limits.conf, or `--ulimit nofile=65536` in Docker)."
        )


def check_compiler(environments: list[Environment]) -> list[str]:
    """Return a warning for each library that lacks its compiler. The others can still be measured."""
    return [
        f"Warning: {lock} needs a C++ compiler, and {compiler()} is not on PATH, so its cells will be "
        f"unavailable. {INSTALL_COMPILER}, then {retry_hint()}."
        for lock in sorted({environment.lock for environment in environments if environment.lacks_compiler()})
    ]


def _queued_samples(plan: Plan) -> dict[Cell, int]:
    """Count the samples that each cell's worker processes hold ready for a rank."""
    queued = {}
    for cell in (planned.cell for planned in plan.pending_cells()):
        declared = plan.adapter_of(cell).declared
        if cell.workers and declared.worker_kind == "processes":
            queued[cell] = (cell.workers * declared.options.get("prefetch_factor", 2) + 1) * cell.batch_size
    return queued
