"""Work out which folders the saved plans use, and which must stay in any case."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.harness.install.addons import NATIVE
from loaderbench.harness.install.cache import cache_dir
from loaderbench.jobs.cleaning.folders import Folder
from loaderbench.plan import layout
from loaderbench.plan.adapters import BASE_LOCK
from loaderbench.plan.plan import Plan


def read_plans() -> tuple[dict[Path, Plan], str]:
    """Return the readable plans in results/, and the reason if they cannot tell what is unused."""
    plans, unreadable = {}, []
    for results in map(layout.Results, sorted(Path("results").glob("*"))):
        for path in (results.plan, results.running_plan):
            try:
                plans[path] = Plan.load(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, UserError):
                unreadable.append(path)
    if unreadable:
        return plans, (
            f"{' and '.join(map(str, unreadable))} cannot be read, so what is in use is unknown. "
            "Repeat that run's command, upgrade loaderbench, or move its folder out of results/."
        )
    no_plans = f"{Path.cwd()} has no plan in results/. Change to the folder that you run in, or use --all."
    return plans, "" if plans else no_plans


def mark_usage(folders: list[Folder], plans: dict[Path, Plan]) -> None:
    """Note in each folder what it holds, which plans use it, and why it must stay."""
    whole = {folder.path: folder for folder in folders if folder.is_whole}
    for plan_path, plan in plans.items():
        for path, subject in _folders_used(plan):
            if folder := whole.get(path):
                folder.used_by.add(plan_path.parent.name)
                folder.content = f"{folder.kind} {subject}".strip()
        for folder in _containing(folders, _user_paths(plan)):
            folder.keep("your data or your `python` lies in it")
    for folder in _containing(folders, _process_paths()):
        folder.keep("a running process uses it")

    packages = [folder for folder in whole.values() if folder.listed_as == cache_dir() / "uv"]
    indexes = [folder for folder in packages if folder.path.parent == folder.listed_as]
    for environment in (folder for folder in folders if folder.kind == "environment"):
        # Without uv's copy of its packages, the next environment would store torch a second time.
        inodes = set(environment.inodes)
        for folder in indexes + [package for package in packages if not inodes.isdisjoint(package.inodes)]:
            folder.used_by |= environment.used_by
        for program in _containing(folders, [os.path.realpath(environment.path / "bin" / "python")]):
            program.used_by |= environment.used_by
            program.keep("a kept environment needs it" if environment.kept_because else "")


def _folders_used(plan: Plan) -> Iterator[tuple[Path, str]]:
    """Yield each folder that a plan's jobs would read, and the words that say what it holds."""
    in_cache = [adapter.environment.folder for adapter in plan.adapters.values()]
    # The `envs` target prepares for a later run, and its plan names neither environments nor cells.
    for library in () if plan.requested else plan.config.libraries:
        settings = plan.config.adapters.get(library)
        in_cache += cache_dir().glob(f"envs/{(settings.base or BASE_LOCK) if settings else library}-*")
    storage_kinds = {plan.config.storage[planned.cell.storage].kind for planned in plan.cells}
    if "minio" in storage_kinds or not plan.requested:
        in_cache += cache_dir().glob("programs/minio-*")
    addons = {name for planned in plan.cells for name in plan.addons_of(planned.cell)}
    for name in addons if plan.requested else ["*"]:
        in_cache += cache_dir().glob(f"addons/{name}-*")
    for name in addons.intersection(NATIVE) if plan.requested else NATIVE:
        in_cache += cache_dir().glob(f"programs/{name}-*")
    yield from ((path, "") for path in in_cache)
    for planned in (planned for planned in plan.cells if planned.records):
        dataset, copy = planned.cell.dataset, layout.marker(layout.COPY, planned.copy_key)
        yield plan.samples_folder(dataset), f"of {dataset}"
        subject = f"of {dataset} as {plan.adapter_of(planned.cell).format}"
        yield copy.parent, subject
        if planned.upload_key and copy.exists():  # a copy that is made anew may differ from its old upload
            yield layout.marker(layout.UPLOAD, planned.upload_key).parent, subject


def _user_paths(plan: Plan) -> list[str]:
    """Return the data sets and the interpreters that a plan's config names."""
    paths = [part.path for dataset in plan.config.datasets.values() for part in dataset.parts]
    paths += [adapter.python for adapter in plan.config.adapters.values() if adapter.python]
    return list(map(os.path.expanduser, paths))


def _process_paths() -> set[str]:
    """Return the programs and mapped files of live processes, such as the jobs of another working folder."""
    paths: set[bytes] = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            paths.add((process / "cmdline").read_bytes().partition(b"\0")[0])
            paths.update(line.split(maxsplit=5)[-1] for line in (process / "maps").read_bytes().splitlines())
    return {os.fsdecode(path) for path in paths if path.startswith(b"/")}


def _containing(folders: list[Folder], paths: Iterable[str]) -> list[Folder]:
    """Return the folders in which one of the paths lies, or to which it leads if it is a symbolic link."""
    real_paths = {Path(os.path.realpath(place)) for path in paths for place in (path, Path(path).parent)}
    ancestors = {ancestor for path in real_paths for ancestor in (path, *path.parents)}
    return [folder for folder in folders if folder.real_path in ancestors]
