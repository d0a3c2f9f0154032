"""Say what a sample is for each task, and find the code that knows more of it.

Every process imports this module, so it uses only the standard library.
"""

import importlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from loaderbench.api import Task

GUARANTEES = {
    "once": "An epoch has every token once over all ranks and workers, apart from a stated remainder.",
    "repeatable": "Two runs with one seed give one order.",
    "any_workers": "Two numbers of workers give one order.",
    "resume": "Saved and resumed three times, also in the second epoch, it goes on as the unbroken run does.",
    "resume_other_ranks": "Resumed on more ranks, and on fewer, it loses and repeats nothing.",
    "mixture": "The sources' shares are the weights, overall and in each tenth of an epoch, within chance.",
}
ONLY_IF = {"once": "single", "mixture": "mixed"}  # the condition under which a guarantee means anything
USUAL_NEEDS = ("once", "repeatable", "resume", "mixture")


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Holds the facts of a task that shared code needs. Its own code is in `workloads/NAME/`."""

    name: str
    items: str  # what a data set's files are called
    labelled: str  # what has a class
    unit: str  # what a speed counts
    model: str  # that the consumer `model` trains
    model_s: float = 0  # roughly its step on a GPU, for each sample
    # The values of the axis `decoder`, each with the add-ons that it imports. The first is the default.
    decoders: Mapping[str, tuple[str, ...]]
    compares_decoders: bool = False  # whether its decoders are rivals, as libraries are. A user may add one
    has_one_label: bool = True  # for each sample
    open_files: int = 0  # that a queued sample holds, beyond those of its batch
    unchecked_by_transform: str = ""  # what the checks cannot judge under the user's own transform
    is_raced: bool = True  # or else its loaders are judged by the guarantees, and get no passes
    adapters_in: str = ""  # the package below libraries/, if it has adapters of its own
    fixed_axes: Mapping[str, Any] = field(default_factory=dict)  # those that do not apply, with their values

    def guarantees_under(self, conditions: Collection[str]) -> list[str]:
        names = () if self.is_raced else GUARANTEES
        return [name for name in names if name not in ONLY_IF or ONLY_IF[name] in conditions]

    @property
    def default_decoder(self) -> str:
        return next(iter(self.decoders))

    def addons_of(self, decoder: str) -> tuple[str, ...]:
        """Name what a decoder imports. One that the user wrote may use the default's packages."""
        return self.decoders.get(decoder, self.decoders[self.default_decoder])

    def part(self, name: str) -> Any:
        """Import a part of the workload's code: `timed`, `checks`, `data` or `advice`.

        Each runs in other processes and needs other packages, so none is imported before it is used.
        """
        return getattr(importlib.import_module(f"loaderbench.workloads.{self.name}.{name}"), name.upper())


CLASSIFICATION = Workload(
    name="images",
    items="images",
    labelled="images",
    unit="samples",
    model="ResNet-18",
    model_s=0.001,
    decoders={
        **dict.fromkeys(("pillow", "draft"), ()),
        **{name: (name,) for name in ("simplejpeg", "opencv", "torchcodec")},
        "torchvision": (),
    },
    unchecked_by_transform="pixels, shape and type",
)
DETECTION = replace(
    CLASSIFICATION,
    labelled="boxes",
    model="Faster R-CNN",
    model_s=0.03,
    has_one_label=False,
    open_files=2,
    unchecked_by_transform="pixels, shape, type and boxes",
)
VIDEO = Workload(
    name="video",
    items="videos",
    labelled="videos",
    unit="clips",
    model="R3D-18",
    model_s=0.01,
    decoders={
        "pyav": ("av",),
        **dict.fromkeys(("torchcodec", "torchcodec_approximate"), ("torchcodec", "ffmpeg")),
        "opencv": ("opencv5",),
        "decord": ("decord",),
    },
    compares_decoders=True,
)
TEXT = Workload(
    name="text",
    items="documents",
    labelled="documents",
    unit="rows",
    model="",
    decoders={"none": ()},
    is_raced=False,
    adapters_in="text",
    fixed_axes={
        "consumer": "none",
        "start": "warm",
        "epochs": 1,
        "max_seconds": None,
        "tuning": "stock",
        "resume": False,
    },
)
WORKLOADS: Mapping[Task, Workload] = {
    "classification": CLASSIFICATION,
    "detection": DETECTION,
    "video": VIDEO,
    "text": TEXT,
}
DECODERS = tuple(dict.fromkeys([*CLASSIFICATION.decoders, *VIDEO.decoders]))
