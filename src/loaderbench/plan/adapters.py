"""A name in `libraries`, resolved to its code, its environment and what it declares."""

import ast
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from loaderbench import libraries
from loaderbench.api import Function
from loaderbench.config.cells import Cell
from loaderbench.config.datasets import Dataset
from loaderbench.config.schema import AdapterSettings, Config
from loaderbench.config.storage import Storage
from loaderbench.errors import UserError, error_context
from loaderbench.files import PACKAGE, code_digest, digest, read_json, user_path, write_json
from loaderbench.harness.install.cache import cache_dir, cache_lock
from loaderbench.harness.install.environments import Environment, is_local
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.notes import read_note
from loaderbench.plan.history import versions
from loaderbench.plan.reuse.dependencies import file_digests, portable_path
from loaderbench.records import CellError
from loaderbench.worker.describe import Declaration, describe
from loaderbench.worker.protocol import AdapterCode
from loaderbench.workload import Workload

BASE_LOCK = "base"
LIST_PACKAGES = (
    "import importlib.metadata as m; print(sorted((d.name or '', d.version) for d in m.distributions()))"
)


class PluginAnswer(TypedDict):
    declared: Declaration
    imported: dict[str, str]  # the user's files, each with its SHA-256


@dataclass(frozen=True)
class Adapter:
    """A built-in library or a plugin, with the user's options."""

    name: str
    code: AdapterCode
    environment: Environment
    declared: Declaration
    unavailable: str = ""  # why a plugin could not be asked
    awaits_build: bool = False  # whether that is only because this run builds no environment
    version: int = 1
    uses_remote_writer: bool = False

    def on(self, storage: Storage) -> "Adapter":
        """Return the adapter with the format that it reads from this storage."""
        writing = self.declared.remote_writing
        if storage.kind == "local" or not writing:
            return self
        return replace(self, declared=replace(self.declared, **writing), uses_remote_writer=True)

    @property
    def label(self) -> str:
        return (
            self.declared.label if self.name == (self.code.built_in or "").rpartition(".")[2] else self.name
        )

    @property
    def key(self) -> str:
        return self.key_at(self.version, self.environment.key)

    def key_at(self, version: int, environment_key: str) -> str:
        """Return what stands for one version of this adapter, in one environment, in its records' keys."""
        code = self.declared.code and versions.class_code(self.declared.lineage, version)
        return digest(code, self.declared.options, environment_key)

    def imports_of(self, cell: Cell, dataset: Dataset, storage: Storage) -> list[str]:
        """Name what a cell imports beyond its library, of which its environment may lack some."""
        for_s3 = [] if storage.kind == "local" else self.declared.s3_modules
        for_resuming = self.declared.resume_packages if cell.resume or not dataset.workload.is_raced else []
        return [*dataset.workload.addons_of(cell.decoder), *for_s3, *for_resuming]

    @property
    def origins(self) -> list[str]:
        """List the plugin's file and the user's interpreter, which may import more of the user's files."""
        return [portable_path(path) for path in (self.code.file, self.environment.own_python) if path]

    @property
    def format(self) -> str:
        return self.declared.format or self.name

    @cached_property
    def format_key(self) -> str:
        installed = None if self.declared.writes_alike_everywhere else self.environment.key
        lineage = self.declared.writer_lineage
        code = "" if self.unavailable else versions.class_code(lineage, versions.format_version(lineage))
        return digest(code, self.declared.write_options, installed)

    def interpreter(self) -> Path:
        """Return the library's Python, and build its environment first if need be."""
        if self.unavailable:
            raise CellError("unavailable", self.unavailable)
        return self.environment.ensure()


def origins_of(kind: str, adapter: Adapter, dataset: Dataset, decoder: str = "") -> list[str]:
    """List the user's code that a `record`, a `copy`, or a `read` or `decode` ceiling starts from."""
    functions = filter(None, [dataset.function, Function.named_in(decoder)])
    transform = [portable_path(function.file) for function in functions]
    if kind == "record":
        return adapter.origins + transform
    if kind == "decode":
        return transform
    declared = adapter.declared
    is_users_writer = not all(entry.startswith("loaderbench.") for entry in declared.writer_lineage)
    uses_users_library = adapter.environment.own_python and not declared.writes_alike_everywhere
    return adapter.origins if is_users_writer or uses_users_library else []


def adapter_key(library: str, workload: Workload) -> str:
    """Return its name in a plan's `adapters`. A library may have another adapter for this workload."""
    return f"{library}/{workload.adapters_in}".removesuffix("/")


def resolve_adapter(name: str, config: Config, package: str = "", *, may_build: bool = True) -> Adapter:
    """Find a library's code and environment, and ask what it declares."""
    settings = config.adapters.get(name) or AdapterSettings(base=name)
    with error_context(f"adapters.{name}"):
        # Only text has a package of its own, and its trials run on the CPU.
        may_use_gpu = config.device != "cpu" and not package
        environment = replace(_environment(settings, tuple(config.pins)), may_use_gpu=may_use_gpu)
        built_in = None if settings.file else libraries.module_of(settings.base or name, package)
        code = AdapterCode(built_in, settings.file, settings.options)
        try:
            declared = (
                _ask_plugin(code, environment, config.timeout_s, may_build) if code.file else describe(code)
            )
        except CellError as error:
            if error.status != "unavailable":
                raise UserError(f"{settings.file} could not be loaded {error.reason}") from None
            return Adapter(name, code, environment, Declaration(), unavailable=error.reason)
    if declared is None:
        reason = "its environment is not built yet"
        return Adapter(name, code, environment, Declaration(), unavailable=reason, awaits_build=True)
    version = versions.adapter_version(declared.lineage)
    declared = replace(declared, code=versions.class_code(declared.lineage, version))
    return Adapter(name, replace(code, options=declared.options), environment, declared, version=version)


def _environment(settings: AdapterSettings, pins: tuple[str, ...]) -> Environment:
    for path in filter(None, [settings.file, settings.python, *filter(is_local, settings.requirements)]):
        if not user_path(path).exists():
            raise UserError(f"{path} does not exist. Paths are relative to the working folder.")
    lock = settings.base or _base_of(user_path(settings.file or ""))
    if not settings.python:
        return Environment.from_lock(lock, pins, tuple(settings.requirements))
    python = user_path(settings.python).absolute()
    try:
        packages = subprocess.run([python, "-I", "-c", LIST_PACKAGES], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise UserError(f"{settings.python} does not run as Python. Name an interpreter.") from None
    return Environment(lock, digest(packages.decode()), own_python=str(python))


def _base_of(plugin: Path) -> str:
    """Return the built-in library that a plugin imports. The host reads its text, and never runs it."""
    try:
        tree = ast.parse(plugin.read_bytes(), str(plugin))
    except (OSError, SyntaxError) as error:
        raise UserError(f"{plugin} cannot be read: {error}") from None
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported += [f"{prefix}{alias.name}." for alias in node.names]
    modules = [
        module
        for module in libraries.built_in_modules()
        if any(path.startswith(f"{libraries.__name__}.{module}.") for path in imported)
    ]
    bases = sorted({module.rpartition(".")[2] for module in modules})
    if len(bases) > 1:
        raise UserError(
            f"{plugin} imports {' and '.join(bases)}. Say with `base` whose environment it needs."
        )
    return bases[0] if bases else BASE_LOCK


def _ask_plugin(
    code: AdapterCode, environment: Environment, timeout_s: float, may_build: bool
) -> Declaration | None:
    """Load a plugin in its environment, or return None if that is missing and may not be built.

    Its answer is cached until it, or a file that it imports, changes.
    """
    file = user_path(code.file or "").absolute()
    sources = code_digest(file, PACKAGE / "api.py", PACKAGE / "libraries", PACKAGE / "worker" / "describe.py")
    cached = cache_dir() / "plugins" / f"{digest(str(file), sources, code.options, environment.key)}.json"
    answer = read_note(cached, PluginAnswer)
    if answer and file_digests(answer["imported"]) == answer["imported"]:
        return answer["declared"]
    if not (may_build or environment.is_ready()):
        return None
    with cache_lock(cached.with_suffix(".lock")):
        launcher = Launcher(environment.ensure(), cached.with_suffix(".log"), timeout_s, code)
        [declared] = launcher.run("describe", code)
        write_json(cached, {"declared": declared, "imported": launcher.imported})
    return Declaration(**read_json(cached)["declared"])
