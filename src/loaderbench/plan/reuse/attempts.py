"""Choose the attempt at a repetition that counts. Measuring again adds a record, and replaces none."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loaderbench.plan.history.revisions import is_revised
from loaderbench.plan.reuse.dependencies import Changes
from loaderbench.plan.reuse.devices import Devices, MeasuredOn, measured_on
from loaderbench.plan.stored.results import read_stored
from loaderbench.records import UNFINISHED, Dependencies

DEVICE = "the device (there is a GPU now)"
RECORD_KEY = re.compile(r"(?P<repetition>(?P<subject>.+)-[0-9a-f]{12}-r\d+)(?:-try(?P<attempt>\d+))?")


def earlier_attempts(key: str) -> list[str]:
    """Return the keys that the same repetition's earlier attempts have, if they are still there."""
    first, _, number = key.rpartition("-try")
    if not number.isdecimal():
        return []
    return [first, *(f"{first}-try{earlier}" for earlier in range(2, int(number)))]


def second_repetition(key: str) -> str:
    """Return the key of the first attempt at the second repetition, given any key of that cell."""
    return re.sub(r"-r\d+(-try\d+)?$", "-r2", key)


class Attempt(NamedTuple):
    dependencies: Dependencies | None
    is_finished: bool
    place: MeasuredOn
    is_revised: bool


class Attempts:
    """The files in a folder of records or ceilings, by repetition."""

    def __init__(self, folder: Path, changes: Changes, devices: Devices) -> None:
        self._folder, self._changes, self._devices = folder, changes, devices
        self._by_repetition: dict[str, dict[int, str]] = defaultdict(dict)
        self._known: dict[str, Attempt] = {}
        self.subjects = set()  # such as `cifar10-pytorch`
        self.changed: dict[str, None] = {}  # the files and variables that made some repetition stale
        for key in filter(None, (RECORD_KEY.fullmatch(path.stem) for path in folder.glob("*.json"))):
            self._by_repetition[key["repetition"]][int(key["attempt"] or 1)] = key[0]
            self.subjects.add(key["subject"])

    def __contains__(self, repetition: str) -> bool:
        return repetition in self._by_repetition

    def is_revised(self, key: str) -> bool:
        """Tell whether an attempt exists, and a later revision of the method could change it."""
        return (self._folder / f"{key}.json").exists() and self._read(key).is_revised

    def key(
        self,
        repetition: str,
        origins: list[str],
        *,
        may_measure: bool,
        retry: bool = False,
        force: bool = False,
        revise: bool = False,
    ) -> str:
        """Return the key of the attempt that counts, or of the next one if none does.

        The device, `retry`, `force` and `revise` concern only a repetition that this run may measure.
        """
        if repetition not in self:
            return repetition
        attempts = self._by_repetition[repetition]
        latest, *earlier = (attempts[number] for number in sorted(attempts, reverse=True))
        following = f"{repetition}-try{max(attempts) + 1}"
        is_due = revise and may_measure and self.is_revised(self.key(repetition, origins, may_measure=True))
        if is_due or (force and may_measure):
            return following
        changed = self._changed_since(latest, origins, may_measure)
        if not changed:
            return following if retry and may_measure and not self._read(latest).is_finished else latest
        # Someone who undoes an edit gets the results from before it.
        for key in earlier:
            then = self._read(key)
            if then.dependencies and then.is_finished and not self._changed_since(key, origins, may_measure):
                return key
        self.changed |= dict.fromkeys(changed)
        return following

    def places(self, keys: Iterable[str]) -> list[MeasuredOn]:
        """Return where those of the planned attempts that exist were measured."""
        return [self._known[key].place for key in keys if key in self._known]

    def _changed_since(self, key: str, origins: list[str], may_measure: bool) -> list[str]:
        """Return what is known to have changed since an attempt."""
        then, _, place, _ = self._read(key)
        changed = self._changes.in_code(then, origins) + self._changes.in_variables(then) if then else []
        if may_measure and self._devices.is_lacking(place):
            changed.append(DEVICE)
        return changed

    def _read(self, key: str) -> Attempt:
        """Read an attempt once, since many cells ask for the same ceiling."""
        if key not in self._known:
            path = self._folder / f"{key}.json"
            stored = read_stored(path)
            dependencies = self._changes.stored.of(path, stored.get("dependencies"))
            is_finished = stored["status"] not in UNFINISHED
            self._known[key] = Attempt(
                dependencies, is_finished, measured_on(stored), is_revised(path, stored)
            )
        return self._known[key]
