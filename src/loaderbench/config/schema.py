"""The config's typed models: the one source of the schema and of the reference page."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from loaderbench.config.base import ListOf, Name, OneOrMore, Settings
from loaderbench.config.cells import Grid
from loaderbench.config.datasets import Dataset
from loaderbench.config.storage import Storage
from loaderbench.libraries import all_names, match_library_name


class AdapterSettings(Settings):
    """A further name for `libraries`."""

    base: str | None = Field(None, description="The built-in library that it varies.")
    file: str | None = Field(None, description="A plugin: a Python file with one subclass of `Library`.")
    options: dict[str, Any] = Field({}, description="Values for the adapter's options.")
    requirements: ListOf[str] = Field([], description="Packages or checkouts to install over the lock.")
    python: str | None = Field(None, description="An interpreter of your own. No environment is built.")

    @field_validator("base")
    @classmethod
    def accept_any_spelling(cls, base: str | None) -> str | None:
        return base and match_library_name(base, all_names())

    @model_validator(mode="after")
    def check_form(self) -> Self:
        if not (self.base or self.file):
            raise ValueError("give `base` (a built-in library) or `file` (a plugin).")
        if self.python and self.requirements:
            raise ValueError("nothing is installed into your own `python`. Drop it, or `requirements`.")
        return self


class Config(Settings):
    name: Name = Field(description="Results go to `results/<name>/`.")
    libraries: OneOrMore[str] = Field(description="Built-in libraries, and names from `adapters`.")
    repetitions: int = Field(1, ge=1, le=1000, description="How many jobs measure each cell.")
    passes: int = Field(3, ge=1, le=1000, description="The fewest timed passes in a warm job.")
    min_timed_s: float = Field(
        2, ge=0, description="A warm job makes more passes until it has timed this long."
    )
    yardstick: bool = Field(True, description="Correct speeds for the machine's drift.")
    wait_for_quiet_s: float = Field(
        15, ge=0, description="How long to wait for other load to end before repeating a pass."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` takes a GPU if there is one.")
    speed: Literal["sustained", "paper"] = Field(
        "sustained", description="Which estimate the figures and `summary.csv` show."
    )
    timeout_s: float = Field(600, gt=0, description="The longest wait for set-up or for one batch.")
    retry: bool = Field(False, description="Measure again what ended `failed`, `timeout` or `unavailable`.")
    refresh: bool = Field(False, description="Measure again the cells that an earlier version measured.")
    ceilings: bool = Field(True, description="Also measure reading alone and decoding alone.")
    nodes: int = Field(1, ge=1, description="On a cluster, how many timed jobs run at once, on a node each.")
    pins: ListOf[str] = Field([], description="Requirements that override the locks in every environment.")
    datasets: dict[Name, Dataset] = Field({}, description="Data sets by name.")
    storage: dict[Name, Storage] = Field({}, description="Places to read from, by name.")
    experiments: dict[Name, OneOrMore[Grid]] = Field(
        {}, description="A grid, or a list of grids, by name. Each is a target and gets a figure."
    )
    run: OneOrMore[str] | None = Field(
        None, description="The experiments to run. By default those that your file defines, else all."
    )
    adapters: dict[Name, AdapterSettings] = Field({}, description="Further names for `libraries`.")
