"""The record of one repetition of one cell. Standard library only."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from loaderbench.errors import UserError
from loaderbench.files import read_json, write_json

FORMAT_VERSION = 1

Status: TypeAlias = Literal["ok", "invalid", "unsupported", "unavailable", "failed", "timeout"]
UNFINISHED: tuple[Status, ...] = ("unavailable", "failed", "timeout")


class Pass(TypedDict):
    """One rank's batches, a list entry each. Times are seconds since the first rank began set-up."""

    start: float
    epoch: list[int]
    size: list[int]
    requested: list[float]
    arrived: list[float]
    ended: list[float]


class RankTimings(TypedDict):
    setup_s: float
    warmup: Pass | None
    timed: Pass


class Traffic(TypedDict):
    bytes_fetched: int
    requests: int


class TrafficByPhase(TypedDict):
    setup: Traffic
    epochs: list[Traffic]  # of the timed pass


class Record(TypedDict):
    format_version: int
    cell: dict[str, Any]
    repetition: int
    status: Status
    reason: str
    started_at: str
    ended_at: str
    machine: dict[str, Any]
    data: dict[str, Any]
    storage: dict[str, Any]
    settings: dict[str, Any]
    # The rest is there when the loader ran to the end.
    run: NotRequired[dict[str, Any]]
    versions: NotRequired[dict[str, str]]
    timings: NotRequired[list[RankTimings]]
    checks: NotRequired[dict[str, Any]]
    costs: NotRequired[dict[str, float | None]]
    traffic: NotRequired[TrafficByPhase | None]


class CellError(Exception):
    """A cell cannot be measured. That is a result, not a fault of the run."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason


def write_record(path: Path, record: Record) -> None:
    write_json(path, record)


def read_record(path: Path) -> Record:
    try:
        record: Record = read_json(path)
        version = record["format_version"]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged. Delete it to measure that repetition again.") from None
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has record format {version}. Upgrade loaderbench to read it.")
    return record
