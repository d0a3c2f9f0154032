"""The stages after measuring: tables and figures."""

from pathlib import Path

from loaderbench.analysis import ceilings, claims, tables
from loaderbench.plan.plan import Plan


def summarise(plan: Plan, log: Path) -> None:
    measurements = tables.measurements(plan, plan.cells)
    folder = plan.results.folder
    tables.write_csv(measurements, folder / "measurements.csv")
    tables.write_csv(tables.epochs(plan, measurements), folder / "epochs.csv")
    tables.write_csv(tables.summary(measurements, plan.config.speed), folder / "summary.csv")
    tables.write_csv(tables.formats(plan), folder / "formats.csv")
    tables.write_csv(ceilings.table(plan), folder / "ceilings.csv")
    tables.write_csv(claims.judge(measurements, plan.config), folder / "claims.csv")


def plot(plan: Plan, log: Path, name: str) -> None:
    from loaderbench.figures.drawing import draw  # matplotlib is slow to import

    draw(plan, name)
