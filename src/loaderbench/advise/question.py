"""Check what the user asks, and turn it into the part of a config that every round shares."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loaderbench.advise.workload import advising_for
from loaderbench.config.loading import load_config
from loaderbench.config.schema import Config
from loaderbench.datasets.inspection import FoundDataset, find, with_kind
from loaderbench.datasets.spool import Spool
from loaderbench.errors import UserError, did_you_mean, error_context
from loaderbench.files import user_path
from loaderbench.hints import naming_options
from loaderbench.libraries import BASELINE, all_names, built_in, built_in_names, match_library_name, module_of
from loaderbench.plan.data.inputs import check_not_inside_data, check_storage_outside_data, transform_identity
from loaderbench.system.gpus import visible_gpus
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import ACCELERATORS, resolve_consumer

DATASET = "yours"
STORAGE, EMULATED_S3 = "chosen", "emulated-s3"
LISTING_SHARE = 0.1  # of the budget, after which the count of images is estimated
# The configs' `s3` has the paper's round trip alone. docs/storage.md has the sources of this service time.
S3_FIRST_BYTE_MS = 30
CPU_OVER_GPU = 100  # roughly, the time of a model's step


@dataclass(frozen=True)
class Question:
    found: FoundDataset
    shared: dict[str, Any]  # the config keys that every round has
    grid: dict[str, Any]  # the axes that no round varies
    config: Config
    budget_s: float
    names_libraries: bool = False
    needs: tuple[str, ...] = ()  # the guarantees that the user named

    @property
    def libraries(self) -> list[str]:
        return self.config.libraries

    @property
    def image_count(self) -> int:
        return self.found.listing.total

    @property
    def cores_per_rank(self) -> int:
        return max(1, usable_cores() // int(self.grid["ranks"]))

    @property
    def uses_gpu(self) -> bool:
        return self.config.device != "cpu" and visible_gpus() > 0

    @property
    def consumer_s(self) -> float:
        """Return roughly the seconds that the consumer spends on one sample."""
        consumer = resolve_consumer(self.grid["consumer"], "cuda" if self.uses_gpu else "cpu")
        if consumer == "model":
            return self.found.settings.workload.model_s * (1 if self.uses_gpu else CPU_OVER_GPU)
        return 0 if consumer == "none" else (ACCELERATORS.get(consumer) or float(consumer)) / 1000

    @property
    def storage(self) -> Any:
        return self.config.storage[self.grid["storage"]]

    @property
    def was_timed_where_the_data_lies(self) -> bool:
        """Tell whether the storage that is measured is like the one that holds the user's files."""
        source = self.found.settings
        if source.is_remote:
            return self.storage.kind == "s3" and not (source.anonymous or source.requester_pays)
        return self.storage.kind == "local" and not self.storage.path


@naming_options()
def ask(
    data: dict[str, Any],
    *,
    name: str,
    libraries: list[str] | None,
    storage: str,
    consumer: str,
    batch_size: int | None,
    ranks: int | None,
    minutes: float,
    device: str | None = None,
    pins: list[str] | None = None,
    needs: list[str] | None = None,
) -> Question:
    """Return the checked question. `data` is an entry of the config's `datasets`, and may lack its `kind`."""
    if not 0 < minutes < 1e6:
        raise UserError(f"--minutes must be above 0, not {minutes:g}.")
    for given in libraries or ():  # before the files are listed, which may take long
        if match_library_name(given, all_names()) not in all_names():
            raise UserError(f"--libraries: {did_you_mean('library', given, all_names())}")

    found = find(data, listing_s=LISTING_SHARE * 60 * minutes, spool=Spool(Path()))
    advising, workload = advising_for(found.settings), found.settings.workload
    if needs and workload.is_raced:
        raise UserError(f"--needs is for text, and these are {workload.items}. Leave it out.")
    package = workload.adapters_in
    names = [built_in_named(given, "--libraries", package) for given in libraries or ()]
    names = names or [
        name for name in built_in_names(package) if built_in(module_of(name, package)).maintained
    ]
    usual_keys, usual_batch_size = advising.defaults(found)
    found = replace(found, settings=with_kind(usual_keys | data, found.settings.kind))
    batch_size = usual_batch_size if batch_size is None else batch_size
    check_not_inside_data(found.settings)
    transform_identity(found.settings)
    dataset = found.settings.model_dump(exclude_unset=True)
    with error_context("--storage"):
        storage_entry = _storage_entry(storage, found)
    storage_name = EMULATED_S3 if storage == "s3" else STORAGE
    shared = {
        "name": name,
        "libraries": list(dict.fromkeys([BASELINE, *names] if workload.is_raced else names)),
        "ceilings": False,
        "datasets": {DATASET: dataset},
        **({"storage": {storage_name: storage_entry}} if storage_entry else {}),
        **{key: value for key, value in {"device": device, "pins": pins}.items() if value},
    }
    if ranks is None:
        ranks = max(advising.fewest_ranks, 0 if device == "cpu" else visible_gpus())
    grid = {
        "dataset": DATASET,
        "storage": storage_name if storage_entry else storage,
        "batch_size": batch_size,
        "ranks": ranks,
        "consumer": consumer,
    }
    config, _ = load_config(overrides=[shared | {"experiments": {"advice": grid}}])
    with error_context("--storage"):
        check_storage_outside_data(config.storage[str(grid["storage"])], [found.settings])
    grid["consumer"] = config.experiments["advice"][0].consumer[0]
    return Question(found, shared, grid, config, 60 * minutes, bool(libraries), tuple(needs or ()))


def built_in_named(given: str, option: str, package: str = "") -> str:
    """Return the name of the built-in library that an option means, in whatever spelling."""
    known = built_in_names(package)
    if (library := match_library_name(given, known)) not in known:
        raise UserError(f"{option}: {did_you_mean('library', library, known)}")
    return library


def _storage_entry(given: str, found: FoundDataset) -> dict[str, Any] | None:
    """Return `--storage` as an entry of the config's `storage`, or None if the default config has it."""
    known = load_config()[0].storage
    if given == "s3":
        return known[given].model_dump(exclude_unset=True) | {"first_byte_ms": S3_FIRST_BYTE_MS}
    if given in known:
        return None
    if given.startswith("s3://"):
        bucket, _, prefix = given.removeprefix("s3://").partition("/")
        if not bucket:
            raise UserError(f"{given} names no bucket. Write it as s3://bucket/prefix.")
        service = {"endpoint_url": found.settings.endpoint, "profile": found.settings.profile}
        entry = {"kind": "s3", "bucket": bucket, "prefix": prefix, **service}
        return {key: value for key, value in entry.items() if value}
    if not user_path(given).is_dir():
        raise UserError(f"{did_you_mean('storage', given, known)} Or give a folder, or s3://bucket/prefix.")
    return {"kind": "local", "path": given}
