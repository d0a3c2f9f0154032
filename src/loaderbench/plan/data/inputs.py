"""What the plan needs to know about the user's own files."""

import symtable
import tokenize
from collections.abc import Iterable
from dataclasses import asdict
from os.path import expanduser, realpath
from pathlib import Path

from loaderbench.api import Function
from loaderbench.config.datasets import Dataset
from loaderbench.config.storage import LocalSettings, S3Settings, Storage
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import code_digest, user_path
from loaderbench.hints import about

WRITTEN = ("data/samples", "results", ".snakemake")


def check_not_inside_data(settings: Dataset) -> None:
    """Refuse a run that would write into a data set's folder."""
    for part in (part for part in settings.parts if not part.is_remote):
        for written in WRITTEN:
            if Path(written).resolve().is_relative_to(part.folder.resolve()):
                raise UserError(
                    f"a run here would write {Path(written).absolute()}, which is inside the data. "
                    "Run from another folder, such as an empty one."
                )


def check_storage_outside_data(storage: Storage, datasets: Iterable[Dataset]) -> None:
    """Refuse a storage whose copies would be written into a data set."""
    for data in (part for dataset in datasets for part in dataset.parts):
        if isinstance(storage, S3Settings) and data.is_remote:
            is_same_service = storage.endpoint_url == (data.endpoint and data.endpoint.rstrip("/"))
            written = f"s3://{storage.bucket}/{storage.prefix}/"
            is_inside = is_same_service and written.startswith(f"{data.path.rstrip('/')}/")
        elif isinstance(storage, LocalSettings) and not data.is_remote and (folder := storage.folder()):
            # A data set that the run does not use may have a path that leads nowhere.
            is_inside = Path(realpath(folder)).is_relative_to(realpath(expanduser(data.path)))  # noqa: PTH111
        else:
            continue
        if is_inside:
            raise UserError(
                f"it lies inside the data at {data.path}, which is only read. Choose another place."
            )


def transform_identity(settings: Dataset) -> object:
    """Return what stands for the transform in keys. The user's function is not run: the host has no torch."""
    function = settings.function
    if not function:
        return [(type(step).__name__, asdict(step)) for step in settings.steps()]
    return function_identity(function, "transform")


def function_identity(function: Function, key: str) -> object:
    """Return what stands for the user's function in keys, after checking that it is there."""
    file = user_path(function.file)
    try:
        with tokenize.open(file) as source:
            names = symtable.symtable(source.read(), str(file), "exec").get_identifiers()
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{about(key)}{file} cannot be read: {error}") from None
    if function.name not in names:
        raise UserError(f"{about(key)}{file}: {did_you_mean('function', function.name, names)}")
    return function.name, code_digest(file)
