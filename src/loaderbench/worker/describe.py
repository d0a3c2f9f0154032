"""Find what an adapter declares. For a plugin, this runs as a job in the plugin's own environment."""

import dataclasses
import inspect
import types
import typing
from pathlib import Path
from typing import Any

from loaderbench.api import Library
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import file_digest, python_files
from loaderbench.libraries.text import TextLibrary
from loaderbench.worker.protocol import AdapterCode, Job

RESUME, NO_STATE = "resume=true", "its loader has no way to save its place in an epoch"
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What the host needs to know of an adapter, which it may be unable to import."""

    label: str = ""
    colour: str = Library.colour
    format: str = ""  # empty if the class that writes names none
    workers_mean: str = ""
    worker_kind: str = ""  # empty if a plugin describes its workers in words alone
    zero_workers_use_every_core: bool = False
    unsupported: dict[str, str] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    write_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    writes_alike_everywhere: bool = False
    keeps_compiled_code: bool = False
    stores_pixels: bool = False
    lineage: list[str] = dataclasses.field(default_factory=list)
    writer_lineage: list[str] = dataclasses.field(default_factory=list)  # of the class that defines `write`
    # The fields that differ for a copy in a bucket, if another class writes that.
    remote_writing: dict[str, Any] = dataclasses.field(default_factory=dict)
    s3_modules: list[str] = dataclasses.field(default_factory=list)
    resume_packages: list[str] = dataclasses.field(default_factory=list)
    workloads: list[str] = dataclasses.field(default_factory=lambda: list(Library.workloads))
    # An adapter for text says these of the guarantees.
    lacks: dict[str, str] = dataclasses.field(default_factory=dict)
    admits: dict[str, str] = dataclasses.field(default_factory=dict)
    refusals: list[str] = dataclasses.field(default_factory=list)
    weights_count: str = ""
    code: str = ""  # what stands for the lineage and its version in keys; the host fills it in


def describe(code: AdapterCode) -> Declaration:
    """Import an adapter's class, check its options, and return what it declares."""
    adapter = code.find()
    if inspect.isabstract(adapter):
        raise UserError(
            f"{adapter.__name__} must define {' and '.join(sorted(adapter.__abstractmethods__))}."
        )
    options = _typed_options(adapter, code.options)
    remote_writer = vars(_writer_of(adapter)).get("remote_writer")
    workers = next(
        vars(base) for base in adapter.__mro__ if vars(base).keys() & {"workers_mean", "worker_kind"}
    )
    return Declaration(
        label=vars(adapter).get("label", ""),
        colour=adapter.colour,
        workers_mean=adapter.workers_mean,
        worker_kind=workers.get("worker_kind", ""),
        zero_workers_use_every_core=adapter.zero_workers_use_every_core,
        unsupported=unsupported_by(adapter),
        options=options,
        keeps_compiled_code=adapter.keeps_compiled_code,
        stores_pixels=adapter.stores_pixels,
        s3_modules=list(adapter.s3_modules),
        resume_packages=[module.partition(".")[0] for module in adapter.resume_modules],
        workloads=workloads_of(adapter),
        lineage=_lineage(adapter),
        remote_writing=_writing(remote_writer, {}) if remote_writer else {},
        **_writing(adapter, options),
        **_promises(adapter),
    )


def _promises(adapter: type[Library]) -> dict[str, Any]:
    if not issubclass(adapter, TextLibrary):
        return {}
    lacks = {} if adapter.resumes else dict.fromkeys(("resume", "resume_other_ranks"), NO_STATE)
    return {
        "lacks": lacks | dict(adapter.lacks),
        "admits": dict(adapter.admits),
        "refusals": list(adapter.refusals),
        "weights_count": adapter.weights_count,
    }


def unsupported_by(adapter: type[Library]) -> dict[str, str]:
    """Return an adapter's `unsupported`. A class with its own `open` must itself say that it resumes."""
    nearest = next(base for base in adapter.__mro__ if vars(base).keys() & {"open", "resumes"})
    return ({} if vars(nearest).get("resumes") else {RESUME: NO_STATE}) | dict(adapter.unsupported)


def workloads_of(adapter: type[Library]) -> list[str]:
    """Return what an adapter serves. One that changes only how images are loaded must not pass for more."""
    if issubclass(adapter, TextLibrary):
        return list(TextLibrary.workloads)
    nearest = next(base for base in adapter.__mro__ if vars(base).keys() & {"open", "write", "workloads"})
    return list(vars(nearest).get("workloads", Library.workloads))


def _writer_of(adapter: type) -> type:
    return next(base for base in adapter.__mro__ if "write" in vars(base))


def _writing(adapter: type, options: dict[str, Any]) -> dict[str, Any]:
    """Describe a copy. A class that brings its own `write` inherits nothing that describes another's."""
    writer = _writer_of(adapter)
    declared = vars(writer)
    read = declared.get("write_options")
    return {
        "format": declared.get("format", ""),
        "write_options": {name: value for name, value in options.items() if read is None or name in read},
        "writes_alike_everywhere": declared.get("writes_alike_everywhere", False),
        "writer_lineage": _lineage(writer),
    }


def _lineage(adapter: type) -> list[str]:
    """List a class and its bases: ours by their modules' names, and the user's by their files' hashes."""
    lineage = []
    for base in (base for base in adapter.__mro__ if issubclass(base, Library)):
        if base.__module__.startswith("loaderbench."):
            lineage.append(base.__module__)
        else:
            file = Path(inspect.getfile(base))
            lineage += map(file_digest, python_files(file.parent if file.name == "__init__.py" else file))
    return lineage


def _typed_options(adapter: type[Library], given: dict[str, Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(adapter.Options)
    typed = {}
    for name, value in given.items():
        if name not in hints:
            raise UserError(did_you_mean("option", name, hints))
        try:
            typed[name] = _convert(value, hints[name])
        except (ValueError, KeyError, TypeError):
            wanted = getattr(hints[name], "__name__", hints[name])
            raise UserError(f"option {name} must be {wanted}, not {value!r}.") from None
    try:
        return dataclasses.asdict(adapter.Options(**typed))
    except (ValueError, TypeError) as error:
        raise UserError(f"options: {error}") from None


def _convert(value: Any, hint: Any) -> Any:
    """Convert a config's text to an option's type. Pydantic is not in the libraries' environments."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None and types.NoneType in arguments else _convert(value, arguments[0])
    if origin is typing.Literal:
        return {str(choice): choice for choice in arguments}[str(value)]
    if origin in (list, tuple):
        return [_convert(item, arguments[0]) for item in (value if isinstance(value, list) else [value])]
    if hint is bool:
        return TRUTH[str(value).lower()]
    return hint(str(value)) if hint in (int, float, str) else value


def job(scratch: Path, code: AdapterCode) -> Job:
    return Job(lambda _: dataclasses.asdict(describe(code)))
