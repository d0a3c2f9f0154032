"""Read what the page shows of advice.json."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from loaderbench.errors import UserError
from loaderbench.notes import read_note


class ShownAdvice(TypedDict):
    ladder: list[dict[str, str]]
    lines: dict[str, str]
    own_code: NotRequired[str]
    remarks: list[str]


class LadderStep(TypedDict):
    library: str
    samples_per_s: float
    ci_low: float
    ci_high: float


class Advice(TypedDict):
    library: str
    shown: NotRequired[ShownAdvice]  # an earlier release's advice has neither
    ladder: NotRequired[list[LadderStep]]


def read_advice(path: Path) -> dict[str, Any]:
    """Return a folder's advice, which is empty if `advise` has given none."""
    if not path.exists():
        return {}
    advice = read_note(path, Advice)
    if not advice or ("shown" in advice and "Choice" not in advice["shown"]["lines"]):
        raise UserError(f"{path} is damaged. Repeat its `loaderbench advise` command, or delete the file.")
    return dict(advice)
