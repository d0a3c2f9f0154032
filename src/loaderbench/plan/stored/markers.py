"""Read what a conversion or an upload wrote into its marker."""

from typing import NotRequired

from loaderbench.notes import read_note
from loaderbench.plan import layout
from loaderbench.records import Conversion, Dependencies, Status


class Marker(Conversion):
    status: Status
    reason: NotRequired[str]  # why it is not `ok`
    dependencies: NotRequired[Dependencies]


def read_marker(pattern: str, key: str) -> Marker | None:
    """Return a copy's or an upload's marker, or None if it is missing or damaged."""
    outcome = read_note(layout.marker(pattern, key), Marker)
    if not outcome:
        return None
    if outcome["status"] != "ok":
        return outcome if "reason" in outcome else None
    needed = Conversion.__annotations__ if pattern == layout.COPY else {}
    return outcome if outcome.keys() >= needed.keys() else None
