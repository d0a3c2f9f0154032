"""Where the workflow keeps things, relative to the working folder."""

from functools import cache
from pathlib import Path

SAMPLES = "data/samples/{key}/samples.json"
COPY = "data/copies/{key}/copy.json"
UPLOAD = "data/uploads/{key}/upload.json"
FETCHED = "data/.fetched/{key}"
TABLES = (
    *("measurements.csv", "summary.csv", "formats.csv", "epochs.csv", "ceilings.csv", "claims.csv"),
    *("passes.csv", "comparisons.csv", "guarantees.csv"),
)


def marker(pattern: str, key: str) -> Path:
    """Return the file that a job writes last, which says that its folder is whole."""
    return Path(pattern.format(key=key))


def files_of(copy_key: str) -> Path:
    """Return the folder that holds what the library wrote."""
    return marker(COPY, copy_key).with_name("files")


class Results:
    """The paths in one results folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = folder / "plan.json"  # says what the folder holds; only a run of an experiment writes it
        self.running_plan = folder / ".running.json"  # every run writes it, for its jobs
        self.report = folder / "report.html"
        self.config = folder / "repeat.yaml"
        self.records = folder / "records"
        self.ceilings = folder / "ceilings"
        self.figures = folder / "figures"
        self.stamps = folder / ".stamps"
        self.events = folder / "logs" / "events.jsonl"  # the progress and the errors of every run
        self.advice = folder / "advice.json", folder / "use_loader.py"

    @staticmethod
    @cache  # a plan asks for it once for each record
    def named(name: str) -> "Results":
        return Results(Path("results", name))

    @property
    def tables(self) -> list[Path]:
        return [self.folder / name for name in TABLES]

    def record(self, key: str) -> Path:
        return self.records / f"{key}.json"

    def ceiling(self, key: str) -> Path:
        return self.ceilings / f"{key}.json"

    def figure(self, name: str, suffix: str) -> Path:
        return self.figures / f"{name}.{suffix}"

    def log(self, rule: str, key: str) -> Path:
        return self.folder / "logs" / rule / f"{key}.log"

    def early_stamp(self, figure: str) -> Path:
        return self.stamps / f"{figure}.early"

    def stamp(self, subject: str, key: str) -> Path:
        return self.stamps / subject / f"{key}.stamp"
