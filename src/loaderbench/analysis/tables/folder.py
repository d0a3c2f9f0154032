"""Read a results folder from its records or, if it has none, from its tables."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from loaderbench.analysis.statistics.noise import modelled_deviations
from loaderbench.analysis.tables import raw_tables
from loaderbench.analysis.tables.csv_files import read_csv
from loaderbench.config.cells import AXES, Cell
from loaderbench.config.figures import Figure
from loaderbench.errors import UserError
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.upgrade import upgrade_measurements


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.plan = path, Plan.from_folder(path)
        self._table = path / "measurements.csv"
        planned = (key for cell in self.plan.cells for key in cell.records)
        present = {key for key in planned if self.plan.results.record(key).exists()}
        if not (present or self._table.exists()):
            raise UserError(f"{path} holds no measurements yet. Run the workflow first.")
        # With only some of the records, a redrawn table would lose rows. Newer ones come from a run.
        listed = set(read_csv(self._table, ["record"])["record"].dropna()) if self._table.exists() else set()
        self.has_records = bool(present) and not present < listed

    @cached_property
    def measurements(self) -> pd.DataFrame:
        if self.has_records:
            return raw_tables.measurements(self.plan)
        rows = read_measurements(self._table)
        formats = {name: source.store_format or None for name, source in self.plan.sources.items()}
        return rows.assign(store_format=rows["dataset"].map(formats))


def rows_shown(rows: pd.DataFrame, figure: Figure) -> pd.DataFrame:
    # Where `auto` became a consumer that another experiment names, that one's rows are of the same cell.
    cells = rows.groupby([axis for axis in AXES if axis in rows], dropna=False).ngroup()
    shown = cells.isin(cells[in_experiment(rows, figure.experiment)])
    for axis, value in figure.only.items():
        shown &= rows[axis] == value
    return rows[shown].reset_index(drop=True)


def in_experiment(rows: pd.DataFrame, *experiments: str) -> pd.Series:
    return rows["experiments"].map(lambda names: not set(names.split()).isdisjoint(experiments)).astype(bool)


def read_epochs(path: Path) -> pd.DataFrame:
    return read_csv(path, ["record", "epoch", "samples_per_s"])


def read_measurements(path: Path) -> pd.DataFrame:
    required_axes = [axis for axis, field in Cell.model_fields.items() if field.is_required()]
    rows = read_csv(path, [*required_axes, "status", "samples_per_s", "experiments"])
    try:
        rows = raw_tables.with_every_column(upgrade_measurements(rows))
        return rows if rows["deviation"].notna().any() else rows.assign(deviation=modelled_deviations(rows))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is not as loaderbench wrote it: {error}. Copy it again.") from None
