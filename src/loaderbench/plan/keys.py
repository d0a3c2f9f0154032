"""The names of a cell's records, ceilings and copy, each a hash of what it depends on.

Users' folders are full of these names, so no formula may change. Leave anything new out of a hash while it
has its default. test_released_keys.py holds the released names.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from loaderbench.config.cells import Cell
from loaderbench.config.schema import Config
from loaderbench.files import digest
from loaderbench.plan.adapters import Adapter
from loaderbench.plan.history.locks import Packages
from loaderbench.plan.history.versions import METHOD, WRITING, shared_code, version_of

EDITED_COPY = "_"  # comes before the suffix of a copy that was written again after an edit


class Version(NamedTuple):
    """All that a release decides about a cell's measurement."""

    method: int
    adapter: int
    packages: Packages

    @property
    def numbers(self) -> tuple[int, int]:
        """These are the columns `method` and `adapter_version`. The second rises with the locks too."""
        return self.method, self.adapter + self.packages.changes


@dataclass(frozen=True)
class CellKeys:
    """Names the results of one cell."""

    config: Config
    cell: Cell
    adapter: Adapter
    samples: str  # the key of the data set's samples
    transform: object  # what `transform_identity` returned
    is_first_start: bool

    def copy(self) -> str:
        return f"{self.samples}-{digest(self.adapter.format_key, shared_code(WRITING, version_of(WRITING)))}"

    def records(self, version: Version) -> list[str]:
        """Return the key of each repetition's first attempt."""
        cell = self.cell
        method, adapter_version, packages = version
        kept_classes = sorted(set(self.config.datasets[cell.dataset].filter)) if cell.filtered else None
        axes = cell.model_dump(exclude_defaults=True)
        settings = axes, self._work(packages), kept_classes, self._place, self.config.device
        code = self.adapter.key_at(adapter_version, packages.environment), shared_code(METHOD, method)
        identity = digest(*settings, *code, *self._timing(method), *packages.shared)
        return self._repetitions(cell.library, identity)

    def ceilings(self, version: Version, copy: str) -> dict[str, list[str]]:
        """Return the key of each repetition's first attempt, for the `read` and the `decode` ceiling."""
        method, _, packages = version
        code = shared_code(METHOD, method)
        copy = re.sub(f"{EDITED_COPY}[0-9a-f]+$", "", copy)
        raw = ["without a yardstick"] if method > 1 and not self.config.yardstick else []
        read = copy, self.cell.storage, self._place, self.cell.start, code
        decode = self._work(packages), self.config.pins, code
        return {
            "read": self._repetitions("read", digest(*read, *raw, *packages.of_reading)),
            "decode": self._repetitions("decode", digest(*decode, *raw, *packages.of_decoding)),
        }

    def _timing(self, method: int) -> list[object]:
        """Return the settings for a warm job's passes, which method 1 did not have."""
        if method == 1 or self.cell.start == "cold":
            return []
        settings = self.config.model_dump(
            include={"passes", "min_timed_s", "yardstick"}, exclude_defaults=True
        )
        return [settings, self.is_first_start and self.adapter.declared.keeps_compiled_code]

    def _work(self, packages: Packages) -> object:
        decoder = [] if self.cell.decoder == "pillow" else [self.cell.decoder, packages.first_decoder]
        return self.samples, self.transform, *decoder

    @property
    def _place(self) -> object:
        storage = self.config.storage[self.cell.storage]
        return storage.model_dump(exclude_defaults=True, exclude={"profile", "region"})

    def _repetitions(self, subject: str, identity: str) -> list[str]:
        return [f"{self.cell.dataset}-{subject}-{identity}-r{n + 1}" for n in range(self.config.repetitions)]
