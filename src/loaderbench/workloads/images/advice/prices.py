"""Say what a set-up would cost the user: code, a new package, a conversion and disk."""

import math
from dataclasses import dataclass, replace
from typing import Any

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.script import needs_copies
from loaderbench.harness.install.addons import ADDONS
from loaderbench.libraries import BASELINE, built_in
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.results import read_record
from loaderbench.terminal import format_bytes, format_duration
from loaderbench.workloads.images.advice.script import reads_in_place


@dataclass(frozen=True)
class Prices:
    question: Question
    plan: Plan
    sampled: int

    def of_step(self, setup: Setup) -> str:
        """Return what a step adds to the ones below it."""
        if setup.library == BASELINE:
            return f"the package {ADDONS[setup.decoder]}" if setup.decoder in ADDONS else self._code(setup)
        package = f"the package {built_in(setup.library).distribution}"
        if reads_in_place(self.question, setup.library):
            return package
        return f"{package}, a conversion and {self.disk(setup.library)}"

    def _code(self, setup: Setup) -> str:
        if setup.decoder == "draft":
            return "code: decode only at the scale that is needed"
        if setup.tuning == "stock":
            return "code: a leaner transform"
        in_flight = "" if self.question.storage.kind == "local" else ", with many requests in flight"
        return f"code: keep the workers, send bytes and reuse memory{in_flight}"

    def conversion(self, library: str) -> str:
        if reads_in_place(self.question, library) and not needs_copies(self.question.found):
            return "none. It reads your files where they are."
        seconds = format_duration(math.ceil(self._for_all_images(library, DATASET, "convert_s")))
        return (
            f"about {seconds} and {self.disk(library)} for all {self.question.image_count:,} images, "
            f"extrapolated from {self.sampled:,}. Reading your files comes on top."
        )

    def disk(self, library: str, dataset: str = DATASET) -> str:
        """Return the disk for all images. Those that the export writes out may then be converted too."""
        settings: Any = self.plan.config.datasets[dataset]
        found = replace(self.question.found, settings=settings)
        copies = needs_copies(found) + (not reads_in_place(replace(self.question, found=found), library))
        return format_bytes(copies * self._for_all_images(library, dataset, "stored_bytes"))

    def _for_all_images(self, library: str, dataset: str, cost: str) -> float:
        """Extrapolate from the sample's copy, as a record of it notes its cost."""
        cells = (one for one in self.plan.cells if (one.cell.library, one.cell.dataset) == (library, dataset))
        paths = (self.plan.results.record(key) for planned in cells for key in planned.records)
        values = (read_record(path)["data"].get(cost) for path in paths if path.exists())
        sample_cost = next(value for value in values if isinstance(value, int | float))
        return sample_cost * self.question.image_count / self.sampled
