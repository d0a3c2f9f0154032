"""Give all figures the same colours, sizes and labels."""

from typing import Any

from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from loaderbench.config.cells import describe_setting
from loaderbench.config.figures import DATASET_TITLES
from loaderbench.config.storage import MinioSettings
from loaderbench.libraries import BASELINE
from loaderbench.plan.plan import Plan
from loaderbench.worker.task import ACCELERATORS

TUNED = ("batch_size", "workers")  # a library is shown at the best of these
INK, FAULT = "#222222", "#9B1B1B"
HATCHES = ("///", "...", "xxx", "\\\\\\", "+++", "ooo")
VALUE_TITLES = {
    "samples_per_s": "Sustained speed (samples/s)",
    "steady_samples_per_s": "Sustained speed (samples/s)",
    "paper_samples_per_s": "Speed by the paper's estimator (samples/s)",
    "total_s": "Set-up and timed pass (s)",
    "resume_s": "Set-up, restoring and first batch (s)",
}
RC: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a user's `$` stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "grid.color": "#E4E4E4",
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}
THOUSANDS = FuncFormatter(lambda value, _: f"{value:,.10g}")


class Style:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.unit = plan, plan.unit
        self.has_tuned_cells = any(planned.cell.tuning == "tuned" for planned in plan.cells)

    def rival(self, library: str, rival: str) -> str:
        """Return a library's label, unless a decoder is what competes."""
        return self.name("library", library) if rival == library else rival

    def colour(self, library: str) -> str:
        return self._plan.by_library[library].declared.colour

    def fill(self, library: str, paleness: float = 0) -> dict[str, Any]:
        """Return a library's fill, in which a user's adapter has its base's colour and a hatch."""
        custom = list(self._plan.config.adapters)
        hatch = HATCHES[custom.index(library) % len(HATCHES)] if library in custom else None
        colour = pale(self.colour(library), paleness)
        return {"facecolor": colour, "hatch": hatch, "edgecolor": INK, "linewidth": 0.5}

    def legend(self, libraries: list[str]) -> list[Any]:
        return [Patch(label=self.name("library", library), **self.fill(library)) for library in libraries]

    def order_by_family(self, libraries: list[str]) -> list[str]:
        """Put each of the user's adapters next to the library that it is based on."""
        adapters = self._plan.by_library
        families = [adapters[library].environment.lock for library in libraries]
        return sorted(libraries, key=lambda library: families.index(adapters[library].environment.lock))

    def name(self, axis: str, value: Any) -> str:
        """Describe a value of an axis, in words that stand alone."""
        if axis == "library":
            return self._plan.by_library[value].label + (" DataLoader" if value == BASELINE else "")
        if axis == "dataset":
            is_named_after_kind = self._plan.config.datasets[value].kind == value
            title = DATASET_TITLES.get(value, value) if is_named_after_kind else value
            notes = ["stand-in"] if self._plan.sources[value].provenance == "standin" else []
            if interval := getattr(self._plan.config.datasets[value], "store_keyframe_interval", None):
                notes.append(f"a key frame every {interval}")
            if self._plan.sources[value].store_format == "jpeg":
                notes.append("re-encoded as JPEG")
            if side := self._plan.config.datasets[value].store_size:
                notes.append(f"stored at {side} px")
            return f"{title} ({', '.join(notes)})" if notes else str(title)
        if axis == "storage":
            return self._storage(value)
        if axis == "consumer":
            names = {"none": "no model", "model": "real model", "auto": "consumer auto"}
            rate = value.upper() if value in ACCELERATORS else f"{value} ms a sample"
            return names.get(value, f"emulated {rate}")
        return describe_setting(axis, value)

    def uses_all_cores(self, library: str, workers: int) -> bool:
        return workers == 0 and self._plan.by_library[library].declared.zero_workers_use_every_core

    def has_own_operators(self, library: str) -> bool:
        """Tell whether it ignores the axis `decoder`, as a library does that can run no transform of ours."""
        return "custom_transform" in self._plan.by_library[library].declared.unsupported

    def place(self, dataset: str, storage: str) -> str:
        """Say what data a speed is of, and where that lay."""
        name = self.name("storage", storage)
        source = "over an" if self.is_emulated(storage) else "from the" if name == "local disk" else "from"
        return f"on {self.name('dataset', dataset)} {source} {name}"

    def is_emulated(self, storage: str) -> bool:
        return self._plan.config.storage[storage].kind == "minio"

    def _storage(self, name: str) -> str:
        """Name an emulated link by what it emulates, since a name such as `s3` would claim too much."""
        storages = self._plan.config.storage
        storage = storages[name]
        if not isinstance(storage, MinioSettings):
            return "local disk" if name == "local" and storage.kind == "local" else name
        links = [_link(other) for other in storages.values() if isinstance(other, MinioSettings)]
        return f"{_link(storage)} ({name})" if links.count(_link(storage)) > 1 else _link(storage)

    def tick(self, axis: str, value: Any) -> str:
        return str(value) if axis in ("batch_size", "workers", "ranks", "epochs") else self.name(axis, value)


def _link(storage: MinioSettings) -> str:
    bandwidth = f", {storage.mbit_per_s:g} Mbit/s" if storage.mbit_per_s else ""
    service = f", {storage.first_byte_ms:g} ms service" if storage.first_byte_ms else ""
    return f"emulated {storage.rtt_ms:.3g} ms round trip{bandwidth}{service}"


def pale(colour: str, paleness: float) -> str:
    red, green, blue = (channel * (1 - paleness) + paleness for channel in to_rgb(colour))
    return to_hex((red, green, blue))
