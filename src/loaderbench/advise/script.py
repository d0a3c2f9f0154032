"""Write the text of use_loader.py, which gives the timed modules the user's data and settings."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jinja2

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import Question
from loaderbench.api import S3Access
from loaderbench.config.dataset_bases import FileSettings
from loaderbench.datasets.archives import ArchiveTree
from loaderbench.datasets.finding import PACKED_KINDS
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.harness.install.environments import LOCKS, Environment, package_in, requirements_in

if TYPE_CHECKING:
    from loaderbench.advise.file_lists import About

STORE_KEYS = ("store_size", "store_format", "store_keyframe_interval")  # each asks for changed copies


class Store(NamedTuple):
    place: str  # empty for a folder beside the script
    access: S3Access | None = None


@dataclass(frozen=True)
class Script(ABC):
    """Each workload fills in a template of its own."""

    template: ClassVar[Path]
    question: Question
    setup: Setup
    has_avif: bool = False

    @property
    def settings(self) -> FileSettings:
        return self.question.found.settings

    @property
    def reads_bucket(self) -> bool:
        return self.settings.is_remote and not needs_copies(self.question.found)

    @property
    @abstractmethod
    def uses_bucket(self) -> bool: ...

    @property
    @abstractmethod
    def store(self) -> Store | None:
        """Return where the first run puts a copy, if it makes one."""

    @abstractmethod
    def words(self, store: Store | None) -> dict[str, Any]:
        """Return what the template needs beyond what `text` gives it."""

    @abstractmethod
    def packages(self) -> list[str]:
        """List what it imports beyond its library and its decoder."""

    @abstractmethod
    def notes(self) -> list[str]:
        """Return what the user must know before the script runs."""

    def unneeded_modules(self, about: "About") -> list[str]:
        """Name the modules that only a function imports, and that the listed files never need."""
        return []

    def text(self, file_name: str = "use_loader.py", store: Store | None = None, timings: str = "") -> str:
        """Return the script. A test run gives it another `store`, and a file for its epochs' `timings`."""
        settings, tree = self.settings, self.question.found.layout.reader.tree
        data = tree.root if settings.is_remote else str(Path(tree.root).absolute())
        environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
        environment.filters |= {"repr": repr, "call": _call_of}
        return environment.from_string(self.template.read_text("utf-8")).render(
            install=self.install_line(),
            file_name=file_name,
            timings=timings,
            data=None if needs_copies(self.question.found) else data,
            data_access=self.reads_bucket and getattr(tree, "access", None),
            batch_size=self.question.grid["batch_size"],
            workers=self.setup.workers,
            **self.words(store or self.store),
        )

    def install_line(self) -> str:
        """Return the command that installs what the script imports, with the library as it was measured."""
        config, addons = self.question.config, self.settings.workload.addons_of(self.setup.decoder)
        environment = Environment.from_lock(self.setup.library, tuple(config.pins))
        environment = replace(environment, may_use_gpu=config.device != "cpu")
        return install_line(self.packages(), environment, addons, self.uses_bucket)


def install_line(
    packages: list[str], environment: Environment, addons: Iterable[str], uses_bucket: bool
) -> str:
    for path in (environment.inputs, *(LOCKS / "addons" / f"{name}.in" for name in addons)):
        packages = packages + (requirements_in(path) if path.exists() else [])
    packages, pins = list(dict.fromkeys([*packages, "botocore"])), environment.overrides
    if not uses_bucket:
        packages = [line for line in packages if package_in(line) not in ("boto3", "botocore", "s3fs")]
    packages = [line for line in packages if package_in(line) not in map(package_in, pins)]
    return shlex.join(["pip", "install", *pins, *packages])


def needs_copies(found: FoundDataset) -> bool:
    """Tell whether the samples are no files yet, or are changed, so that the export must write each."""
    settings = found.settings
    is_in_archive = isinstance(found.layout.reader.tree, ArchiveTree)
    is_packed = is_in_archive or settings.kind in (*PACKED_KINDS, "cifar10")
    return is_packed or any(getattr(settings, key, None) for key in STORE_KEYS)


def _call_of(access: S3Access | None) -> str:
    """Return the code that makes it. That holds no keys, so the script finds and renews the user's own."""
    if access is None:
        return "None"
    ways = "".join(f", {way}=True" for way in ("anonymous", "requester_pays") if getattr(access, way))
    return f"S3Access(endpoint_url={access.endpoint_url!r}, region={access.region!r}{ways})"
