"""Expand the config's experiments into cells, and check every name that they use."""

from collections.abc import Collection, Iterable

from loaderbench.config.cells import Cell, Grid, cells_of
from loaderbench.config.figures import PAPER_FIGURES, Figure, figures_of
from loaderbench.config.schema import Config
from loaderbench.errors import UserError, did_you_mean, error_context
from loaderbench.libraries import all_names, built_in_names, match_library_name

TARGETS = ("all", "download", "envs", "clean_remote", "summarise", "report")
OTHER_RULES = ("fetch", "ingest", "convert", "upload", "measure", "ceiling", "stamp", "plot", "plot_early")
RULES = (*TARGETS, *OTHER_RULES, "unknown_target")
RESERVED = (*RULES, *PAPER_FIGURES.values())


class Experiments:
    """The cells and figures of each experiment, and the list of those to run."""

    def __init__(self, config: Config, defined: list[str]) -> None:
        """`defined` names the user's own experiments, in which an unknown name is an error."""
        self._config = config
        self._known_libraries = [*all_names(), *config.adapters]
        for name, adapter in config.adapters.items():
            if name.lower() in built_in_names():
                raise UserError(f"adapters.{name}: a built-in library has that name. Choose another.")
            if adapter.base:
                _require(f"adapters.{name}.base", "library", [adapter.base], all_names())
        self.libraries = self._library_names("libraries", config.libraries)
        self.run = list(dict.fromkeys(config.run or defined or config.experiments))
        _require("run", "experiment", self.run, config.experiments)

        self.notices: list[str] = []  # about settings that have no effect
        for name in config.adapters:
            if name not in self.libraries:
                self.notices.append(f"The adapter {name} is not in `libraries`, so it is not measured.")
        for name, dataset in config.datasets.items():
            if dataset.function and "size" in dataset.model_fields_set:
                cause = "your own transform decides the size"
                self.notices.append(f"datasets.{name}.size has no effect, since {cause}.")

        self.cells: dict[str, list[Cell]] = {}
        self.figures: dict[str, Figure] = {}
        for name, grids in config.experiments.items():
            if name in RESERVED:
                raise UserError(f"experiments.{name}: the workflow uses that name. Choose another.")
            checked = [self._checked(name, grid, is_users=name in defined) for grid in grids]
            with error_context(f"experiments.{name}"):
                self.cells[name] = cells_of(checked, self.libraries, config.device)
            self.figures |= {figure.name: figure for figure in figures_of(name, self.cells[name])}
        for name in self.run:
            if self.cells[name]:
                self.check(name)
            else:
                self.notices.append(f"Skipping {name}: {self._why_empty(name)}")
        self.run = [name for name in self.run if self.cells[name]]

    def check(self, name: str) -> None:
        """Refuse an experiment that cannot be a target."""
        if not self.cells[name]:
            raise UserError(f"{name} has no cells: {self._why_empty(name)}")
        for dataset in {cell.dataset for cell in self.cells[name] if cell.filtered}:
            if not self._config.datasets[dataset].filter:
                raise UserError(
                    f"experiments.{name} has filtered cells, but datasets.{dataset} has no `filter`. "
                    "Name the classes to keep."
                )

    def _why_empty(self, name: str) -> str:
        grids = self._config.experiments[name]
        wanted = dict.fromkeys(library for grid in grids for library in grid.library or self.libraries)
        if wanted.keys().isdisjoint(self.libraries):
            return f"none of its libraries ({', '.join(wanted)}) is in `libraries`."
        return "its data sets or storage are not in the config."

    def _checked(self, name: str, grid: Grid, *, is_users: bool) -> Grid:
        """Return the grid without the data sets and storage that the user has removed from the config."""
        where, config = f"experiments.{name}", self._config
        libraries = grid.library and self._library_names(f"{where}.library", grid.library)
        if is_users:
            _require(f"{where}.dataset", "data set", grid.dataset, config.datasets)
            _require(f"{where}.storage", "storage", grid.storage, config.storage)
            if left_out := [library for library in libraries or () if library not in self.libraries]:
                self.notices.append(f"{name} leaves out {', '.join(left_out)}: not in `libraries`.")
        present = {
            "library": libraries,
            "dataset": [dataset for dataset in grid.dataset if dataset in config.datasets],
            "storage": [storage for storage in grid.storage if storage in config.storage],
        }
        return grid.model_copy(update=present)

    def _library_names(self, where: str, given: list[str]) -> list[str]:
        known = self._known_libraries
        names = [match_library_name(name, known) for name in given]
        _require(where, "library", names, known)
        return list(dict.fromkeys(names))


def _require(where: str, what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{where}: {did_you_mean(what, name, known)}")
