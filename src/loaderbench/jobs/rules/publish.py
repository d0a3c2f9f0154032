"""The stages after measuring: tables, figures and the report."""

import logging
from pathlib import Path

import pandas as pd

from loaderbench.analysis import claims
from loaderbench.analysis.tables import ceilings, guarantees, raw_tables, summary
from loaderbench.analysis.tables.csv_files import write_csv
from loaderbench.analysis.tables.folder import ResultsFolder, read_epochs, read_measurements, rows_shown
from loaderbench.logs import JOB_ENDED, PROGRESS
from loaderbench.plan.plan import Plan

logger = logging.getLogger(__name__)


def summarise(plan: Plan, log: Path) -> None:
    measurements = raw_tables.measurements(plan)
    tabulate_records(plan, measurements)
    tabulate_measurements(plan, measurements)
    logger.debug(f"Wrote {len(measurements):,} measurements to the tables in {plan.results.folder}.")


def plot(plan: Plan, log: Path, name: str) -> None:
    from loaderbench.report.drawing import draw  # matplotlib is slow to import

    rows = rows_shown(read_measurements(plan.results.folder / "measurements.csv"), plan.figures[name])
    draw(
        plan,
        name,
        rows,
        read_epochs(plan.results.folder / "epochs.csv"),
        guarantees.read_table(plan.results.folder),
    )
    logger.debug(f"Drew {len(rows):,} measurements in {plan.results.figure(name, 'png')}.")


def plot_early(plan: Plan, log: Path, name: str) -> None:
    """Draw a figure from the records so far. Later ones may still move its yardstick and its intervals."""
    from loaderbench.report.drawing import draw

    rows = raw_tables.measurements(plan, plan.cells_shown(name))
    draw(plan, name, rows, raw_tables.epochs(plan, rows), guarantees.table(plan))
    logger.info(f"Drew {plan.results.figure(name, 'png')}", extra=PROGRESS | JOB_ENDED)


def report(plan: Plan, log: Path) -> None:
    from loaderbench.report.page import write_report

    write_report(plan, list(plan.figures))
    logger.debug(f"Wrote {plan.results.report} with {len(plan.figures)} figures.")


def redraw(path: Path) -> Path:
    """Write the tables, figures and report outside the workflow, and return the report's path."""
    from loaderbench.report.drawing import draw
    from loaderbench.report.page import write_report

    folder = ResultsFolder(path)
    plan = folder.plan
    if folder.has_records:
        tabulate_records(plan, folder.measurements)
    tabulate_measurements(plan, folder.measurements)
    # A run draws from the tables' rounded numbers, and this is to give the very same pictures.
    measurements, epochs = read_measurements(path / "measurements.csv"), read_epochs(path / "epochs.csv")
    drawn = []
    for name, figure in plan.figures.items():
        rows = rows_shown(measurements, figure)
        if len(rows):  # an interrupted run may have none yet
            draw(plan, name, rows, epochs, guarantees.read_table(path))
            drawn.append(name)
    write_report(plan, drawn)
    return plan.results.report


def tabulate_records(plan: Plan, measurements: pd.DataFrame) -> None:
    folder = plan.results.folder
    write_csv(measurements, folder / "measurements.csv")
    write_csv(raw_tables.passes(plan, measurements), folder / "passes.csv")
    write_csv(raw_tables.epochs(plan, measurements), folder / "epochs.csv")
    write_csv(raw_tables.formats(plan), folder / "formats.csv")
    write_csv(ceilings.table(plan, measurements), folder / "ceilings.csv")
    write_csv(guarantees.table(plan), folder / guarantees.FILE)


def tabulate_measurements(plan: Plan, measurements: pd.DataFrame) -> None:
    folder = plan.results.folder
    cells = summary.summary(measurements, plan.config.speed)
    write_csv(summary.for_csv(cells), folder / "summary.csv")
    write_csv(summary.comparisons(cells), folder / "comparisons.csv")
    write_csv(claims.judge(measurements, plan.config), folder / "claims.csv")
