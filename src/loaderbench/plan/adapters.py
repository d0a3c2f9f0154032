"""A name in `libraries`, resolved to its code, its environment and what it declares."""

import ast
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from loaderbench import libraries
from loaderbench.config.schema import AdapterSettings, Config
from loaderbench.errors import UserError, error_context
from loaderbench.files import PACKAGE, code_digest, digest, read_json, write_json
from loaderbench.harness.cache import cache_dir, cache_lock
from loaderbench.harness.environments import Environment, is_local
from loaderbench.harness.processes import run_in_library
from loaderbench.plan import versions
from loaderbench.records import CellError
from loaderbench.worker.child import AdapterCode
from loaderbench.worker.describe import Declaration, describe

BASE_LOCK = "base"
LIST_PACKAGES = (
    "import importlib.metadata as m; print(sorted((d.name or '', d.version) for d in m.distributions()))"
)


@dataclass(frozen=True)
class Adapter:
    name: str
    code: AdapterCode
    environment: Environment
    declared: Declaration
    unavailable: str = ""  # why a plugin could not be asked
    version: int = 1

    @property
    def label(self) -> str:
        return self.declared.label if self.name == self.code.built_in else self.name

    @cached_property
    def key(self) -> str:
        return digest(self.declared.code, self.declared.options, self.environment.key)

    @property
    def format(self) -> str:
        return self.declared.format or self.name

    @cached_property
    def format_key(self) -> str:
        installed = None if self.declared.writes_alike_everywhere else self.environment.key
        return digest(self.declared.writer_code, self.declared.write_options, installed)

    def interpreter(self) -> Path:
        if self.unavailable:
            raise CellError("unavailable", self.unavailable)
        return self.environment.ensure()


def resolve_adapter(name: str, config: Config) -> Adapter:
    settings = config.adapters.get(name) or AdapterSettings(base=name)
    with error_context(f"adapters.{name}"):
        environment = _environment(settings, tuple(config.pins))
        code = AdapterCode(None if settings.file else settings.base, settings.file, settings.options)
        try:
            declared = _ask_plugin(code, environment, config.timeout_s) if code.file else describe(code)
        except CellError as error:
            if error.status != "unavailable":
                raise UserError(f"{settings.file} could not be loaded {error.reason}") from None
            return Adapter(name, code, environment, Declaration(), unavailable=error.reason)
    version = versions.adapter_version(declared.lineage)
    declared = replace(
        declared,
        code=versions.class_code(declared.lineage, version),
        writer_code=versions.class_code(
            declared.writer_lineage, versions.format_version(declared.writer_lineage)
        ),
    )
    return Adapter(name, replace(code, options=declared.options), environment, declared, version=version)


def _environment(settings: AdapterSettings, pins: tuple[str, ...]) -> Environment:
    for path in filter(None, [settings.file, settings.python, *filter(is_local, settings.requirements)]):
        if not Path(path).expanduser().exists():
            raise UserError(f"{path} does not exist. Paths are relative to the working folder.")
    lock = settings.base or _base_of(Path(settings.file or "").expanduser())
    if not settings.python:
        return Environment.from_lock(lock, pins, tuple(settings.requirements))
    python = Path(settings.python).expanduser().absolute()
    try:
        packages = subprocess.run([python, "-I", "-c", LIST_PACKAGES], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise UserError(f"{settings.python} does not run as Python. Name an interpreter.") from None
    return Environment(lock, digest(packages.decode()), own_python=str(python))


def _base_of(plugin: Path) -> str:
    """The built-in library that a plugin imports, read from its text since the host must not run it."""
    try:
        tree = ast.parse(plugin.read_bytes(), str(plugin))
    except (OSError, SyntaxError) as error:
        raise UserError(f"{plugin} cannot be read: {error}") from None
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported += [f"{prefix}{alias.name}." for alias in node.names]
    bases = [
        name
        for name in libraries.built_in_names()
        if any(path.startswith(f"{libraries.__name__}.{name}.") for path in imported)
    ]
    if len(bases) > 1:
        raise UserError(
            f"{plugin} imports {' and '.join(bases)}. Say with `base` whose environment it needs."
        )
    return bases[0] if bases else BASE_LOCK


def _ask_plugin(code: AdapterCode, environment: Environment, timeout_s: float) -> Declaration:
    sources = code_digest(Path(code.file or "").expanduser(), PACKAGE / "api.py", PACKAGE / "libraries")
    asker = code_digest(PACKAGE / "worker" / "describe.py")
    answer = cache_dir() / "plugins" / f"{digest(sources, asker, code.options, environment.key)}.json"
    if not answer.exists():
        with cache_lock(answer.with_suffix(".lock")):
            log = answer.with_suffix(".log")
            module = "loaderbench.worker.describe"
            [declared] = run_in_library(
                environment.ensure(), code, module, code, log=log, timeout_s=timeout_s
            )
            write_json(answer, declared)
    return Declaration(**read_json(answer))
