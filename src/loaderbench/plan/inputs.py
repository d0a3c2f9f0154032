"""What the plan needs to know about the user's own files."""

import symtable
import tokenize
from dataclasses import asdict
from pathlib import Path

from loaderbench.config.datasets import Dataset, FileSettings
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import code_digest

WRITTEN = ("data/samples", "results", ".snakemake")


def check_not_inside_data(settings: Dataset) -> None:
    """Refuse a run that would write into a data set's folder."""
    if isinstance(settings, FileSettings) and not settings.is_remote:
        for written in WRITTEN:
            if Path(written).resolve().is_relative_to(settings.folder.resolve()):
                raise UserError(
                    f"a run here would write {Path(written).absolute()}, which is inside the data. "
                    "Run from another folder, such as an empty one."
                )


def transform_identity(settings: Dataset) -> object:
    """Return what stands for the transform in keys. The user's function is not run: the host has no torch."""
    if not (function := settings.function):
        return [(type(step).__name__, asdict(step)) for step in settings.steps()]
    file = Path(function.file).expanduser()
    try:
        with tokenize.open(file) as source:
            names = symtable.symtable(source.read(), str(file), "exec").get_identifiers()
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"transform: {file} cannot be read: {error}") from None
    if function.name not in names:
        raise UserError(f"transform: {file}: {did_you_mean('function', function.name, names)}")
    return function.name, code_digest(file)
