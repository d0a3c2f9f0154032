"""What a run has yet to make: the results that are missing, and the data that they need."""

from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.reuse.damage import damage_of


@dataclass
class Pending:
    records: list[str] = field(default_factory=list)  # their keys
    ceilings: list[str] = field(default_factory=list)
    data: dict[Path, str] = field(default_factory=dict)  # each marker to write, and its pattern in `layout`
    damage: dict[Path, str] = field(default_factory=dict)  # for those that exist, why they do not count


def find_pending(plan: Plan) -> Pending:
    """Look at the results and the data on disk. Data that no missing result needs is left alone."""
    results, pending = plan.results, Pending()
    needed: list[tuple[str, str]] = []
    for planned in plan.cells_in(*plan.requested):
        attempts = filter(None, [*planned.records, planned.control])
        records = [key for key in attempts if not results.record(key).exists()]
        ceilings = {
            key: kind
            for kind, keys in planned.ceilings.items()
            for key in keys
            if not results.ceiling(key).exists()
        }
        pending.records += records
        pending.ceilings += ceilings
        if records or ceilings:
            needed.append((layout.SAMPLES, plan.sources[planned.cell.dataset].key))
        if records or "read" in ceilings.values():
            needed += planned.copies()
    pending.ceilings = list(dict.fromkeys(pending.ceilings))  # cells share them
    for pattern, key in dict.fromkeys(needed):
        marker = layout.marker(pattern, key)
        if not marker.exists():
            pending.data[marker] = pattern
        elif damage := damage_of(pattern, key):
            pending.data[marker] = pattern
            pending.damage[marker] = damage
    return pending
