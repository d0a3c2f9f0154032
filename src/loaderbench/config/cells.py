"""Define grids and the cells that they hold, and describe a cell in words."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from loaderbench.api import Function, Task, Tuning
from loaderbench.config.base import OneOrMore, Settings
from loaderbench.errors import UserError, did_you_mean
from loaderbench.worker.task import ACCELERATORS, resolve_consumer
from loaderbench.workload import CLASSIFICATION, DECODERS, TEXT, VIDEO, Workload

NAMED_CONDITIONS = (
    *get_args(Task),
    "local",
    "remote",
    "filtered",
    "distributed",
    "custom_transform",
    "filtered_resume",
    *("blocks", "online", "single", "mixed"),
)
NAMED_CONSUMERS = ("auto", "none", "model", *ACCELERATORS)
DEFAULT_DECODER = "default"  # until the planner knows what a data set's files are
NO_DECODER = "decoder", TEXT.default_decoder
MOST_CELLS = 100_000  # in one grid


def check_consumer(consumer: str) -> str:
    if consumer.lower() in NAMED_CONSUMERS:
        return consumer.lower()
    try:
        milliseconds = float(consumer)
    except ValueError:
        raise ValueError(
            f"{did_you_mean('consumer', consumer, NAMED_CONSUMERS)} Or give milliseconds a sample."
        ) from None
    if not 0 < milliseconds < math.inf:
        raise ValueError(f"milliseconds a sample must be above 0, not {consumer}. For no work, use `none`.")
    return f"{milliseconds:g}"


def check_decoder(decoder: str) -> str:
    if decoder not in (DEFAULT_DECODER, *DECODERS) and not Function.named_in(decoder):
        raise ValueError(f"{did_you_mean('value', decoder, DECODERS)} For videos, also `file.py:function`.")
    return decoder


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def is_emulated_consumer(consumer: str) -> bool:
    return consumer not in ("auto", "none", "model")


Count = Annotated[int, Field(ge=1)]


class Grid(Settings):
    """Every combination of these lists is a cell."""

    dataset: OneOrMore[str] = Field(description="Names from `datasets`.")
    library: OneOrMore[str] | None = Field(None, description="Narrows `libraries`.")
    storage: OneOrMore[str] = Field(["local"], description="Names from `storage`.")
    batch_size: OneOrMore[Count] = Field([64], description="Samples a batch, on each rank.")
    workers: OneOrMore[Annotated[int, Field(ge=0, le=1024)]] = Field(
        [2], description="On each rank, as the library understands it."
    )
    ranks: OneOrMore[Annotated[int, Field(ge=1, le=64)]] = Field(
        [1], description="Training processes in one `torch.distributed` group."
    )
    filtered: OneOrMore[bool] = Field([False], description="Whether to keep only the data set's `filter`.")
    consumer: OneOrMore[Annotated[str, AfterValidator(check_consumer)]] = Field(
        ["auto"],
        description="`none`, `model`, `a100`, `h100` or milliseconds a sample. "
        "`auto` is `model` on a GPU and `none` on a CPU.",
    )
    start: OneOrMore[Literal["warm", "cold"]] = Field(
        ["warm"],
        description="`warm` fills the page cache and makes a warm-up pass; `cold` empties the caches.",
    )
    epochs: OneOrMore[Count] = Field([1], description="Epochs in each timed pass.")
    max_seconds: OneOrMore[Annotated[float, Field(gt=0)] | None] = Field(
        [None], description="May end the timed pass early."
    )
    tuning: OneOrMore[Tuning] = Field(
        ["stock"],
        description="`stock` is a library as its docs first show it, and `tuned` its best practice.",
    )
    decoder: OneOrMore[Annotated[str, AfterValidator(check_decoder)]] = Field(
        [DEFAULT_DECODER],
        description="What decodes and resizes. A library with its own operators keeps those. "
        f"For images: {_quoted(CLASSIFICATION.decoders)}. For videos: {_quoted(VIDEO.decoders)} "
        "or `file.py:function`. `default` is the first of each.",
    )
    resume: OneOrMore[bool] = Field(
        [False], description="Whether also to stop an epoch midway, and resume it in a new process."
    )


AXES = tuple(Grid.model_fields)
# A description leaves out the settings that have these values.
USUAL_SETTINGS = {
    **{"storage": "local", "ranks": 1, "filtered": False, "start": "warm", "epochs": 1},
    **{"tuning": "stock", "decoder": "pillow", "resume": False},
}


class Cell(BaseModel):
    """A cell has one value for each axis, and is measured once in each repetition."""

    model_config = ConfigDict(frozen=True)

    dataset: str
    library: str
    storage: str
    batch_size: int
    workers: int
    ranks: int
    filtered: bool
    consumer: str
    start: str
    epochs: int
    max_seconds: float | None
    tuning: Tuning = "stock"
    decoder: str = "pillow"
    resume: bool = False

    def under(self, workload: Workload) -> "Cell":
        """Return the cell with the workload's default decoder if it names none, and with its fixed axes."""
        decoder = workload.default_decoder if self.decoder == DEFAULT_DECODER else self.decoder
        return self.model_copy(update={"decoder": decoder, **workload.fixed_axes})

    def conditions(self, task: Task, *, is_remote: bool, has_function: bool) -> set[str]:
        """Return the conditions that hold for this cell, as an adapter's `unsupported` names them."""
        flags = {"filtered": self.filtered, "distributed": self.ranks > 1, "custom_transform": has_function}
        flags["filtered_resume"] = self.filtered and self.resume
        values = {f"{axis}={str(value).lower()}" for axis, value in self}
        return {task, "remote" if is_remote else "local", *values, *(flag for flag in flags if flags[flag])}


def is_condition(name: str) -> bool:
    """Tell whether a key of an adapter's `unsupported` can hold for any cell."""
    axis, _, text = name.partition("=")
    if axis not in AXES or not text:
        return name in NAMED_CONDITIONS
    try:
        [value] = getattr(Grid.model_validate({"dataset": "any", axis: [text]}), axis)
    except ValueError:
        return name == "max_seconds=none"
    return text == str(value).lower()


def cells_of(grids: list[Grid], libraries: list[str], device: str) -> list[Cell]:
    """Return every combination of each grid's values, without duplicates."""
    cells = []
    for grid in grids:
        axes: dict[str, Any] = dict(grid)
        axes["library"] = [name for name in libraries if grid.library is None or name in grid.library]
        axes["consumer"] = [resolve_consumer(consumer, device) for consumer in grid.consumer]
        if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
            raise UserError(f"a grid has {count:,} cells, and may have {MOST_CELLS:,}. Shorten its lists.")
        cells += [
            Cell(**dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())
        ]
    return list(dict.fromkeys(cells))


def describe_setting(axis: str, value: Any) -> str:
    match axis:
        case "batch_size":
            return f"batch {value}"
        case "workers" | "ranks" | "epochs":
            return f"{value} {axis[:-1] if value == 1 else axis}"
        case "epoch":
            return f"epoch {value}"
        case "filtered":
            return "filtered" if value else "unfiltered"
        case "consumer":
            return f"consumer {value}" + ("" if value in NAMED_CONSUMERS else " ms")
        case "decoder":
            return f"decoder {value}"
        case "resume":
            return "resumed" if value else "not resumed"
        case "start":
            return f"{value} start"
        case "max_seconds":
            return "no time limit" if value is None or math.isnan(value) else f"at most {value:g} s"
    return str(value)


def describe_cell(cell: Mapping[str, Any]) -> str:
    """Name the settings that tell a cell from a plain local run."""
    usual = USUAL_SETTINGS | {"consumer": "auto"}
    shown = (
        axis for axis in AXES if axis in cell and axis != "max_seconds" and cell[axis] != usual.get(axis)
    )
    return ", ".join(describe_setting(axis, cell[axis]) for axis in shown if (axis, cell[axis]) != NO_DECODER)
