"""Where the workflow keeps things, relative to the working folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

SAMPLES = "data/samples/{key}/samples.json"
COPY = "data/copies/{key}/copy.json"
UPLOAD = "data/uploads/{key}/upload.json"
FETCHED = "data/.fetched/{key}"
TABLES = (
    *("measurements.csv", "summary.csv", "formats.csv", "epochs.csv", "ceilings.csv", "claims.csv"),
    *("passes.csv", "comparisons.csv"),
)


def marker(pattern: str, key: str) -> Path:
    """Return the file that a job writes last, which says that its folder is whole."""
    return Path(pattern.format(key=key))


def files_of(copy_key: str) -> Path:
    """Return the folder that holds what the library wrote."""
    return marker(COPY, copy_key).with_name("files")


@dataclass(frozen=True)
class Results:
    """The paths in one results folder."""

    folder: Path

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(Path("results", name))

    @property
    def plan(self) -> Path:
        """This plan says what the folder holds. Only a run with an experiment as its target writes it."""
        return self.folder / "plan.json"

    @property
    def running_plan(self) -> Path:
        """Jobs read this plan, which every run writes."""
        return self.folder / ".running.json"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def config(self) -> Path:
        return self.folder / "repeat.yaml"

    @property
    def records(self) -> Path:
        return self.folder / "records"

    @property
    def ceilings(self) -> Path:
        return self.folder / "ceilings"

    @property
    def figures(self) -> Path:
        return self.folder / "figures"

    @property
    def stamps(self) -> Path:
        return self.folder / ".stamps"

    @property
    def events(self) -> Path:
        """This file holds the progress and the errors of every run, as lines of JSON."""
        return self.folder / "logs" / "events.jsonl"

    @property
    def tables(self) -> list[Path]:
        return [self.folder / name for name in TABLES]

    @property
    def advice(self) -> tuple[Path, Path]:
        return self.folder / "advice.json", self.folder / "use_loader.py"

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
