"""Open the samples, copies and uploads that earlier rules made.

The planner has looked for damage before the run. What is damaged since then fails the job's result, and the
next run makes it again.
"""

from pathlib import Path

from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.reuse.damage import damage_of
from loaderbench.plan.stored.markers import Marker, read_marker
from loaderbench.records import CellError


def checked_samples(plan: Plan, dataset: str) -> Path:
    """Return the folder of a data set's samples."""
    _refuse_damage(layout.SAMPLES, plan.sources[dataset].key)
    return plan.samples_folder(dataset)


def checked_outcome(pattern: str, key: str) -> Marker:
    """Return what a conversion or an upload reported. If it failed, so does each result that needs it."""
    outcome = read_marker(pattern, key)
    if outcome and outcome["status"] != "ok":
        raise CellError(outcome["status"], outcome["reason"])
    _refuse_damage(pattern, key)
    assert outcome
    return outcome


def _refuse_damage(pattern: str, key: str) -> None:
    if damage := damage_of(pattern, key):
        folder = layout.marker(pattern, key).parent
        raise CellError("failed", f"{folder} was damaged earlier in this run: {damage}")
