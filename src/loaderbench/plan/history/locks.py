"""The history of the locks in envs/, by which a cell finds what was measured with earlier packages.

Run this module after changing a lock. It adds the change to `locks.json`, whose earlier entries must stay.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loaderbench.files import digest, read_json
from loaderbench.harness.install import addons, conda_forge, environments
from loaderbench.harness.install.environments import Environment
from loaderbench.plan.adapters import BASE_LOCK

HISTORY_FILE = Path(__file__).with_name("locks.json")
MINIO = "programs/minio"


class Lock(NamedTuple):
    digest: str
    holds: tuple[str, ...] = ()  # the add-ons that a library's environment does without


Locks = dict[str, Lock]
Changed = tuple[tuple[str, str], ...]  # names and digests


@dataclass(frozen=True)
class Packages:
    """What one state of the locks puts into the keys of one cell.

    A lock that libraries share is left out while it is as it first was, so that the released keys stay.
    """

    changes: int  # how often the packages that the cell itself uses had changed until then
    environment: str  # its key
    shared: Changed
    first_decoder: str | None  # the first digest of the decoder's add-on, if it is one
    of_reading: Changed
    of_decoding: Changed


class LockHistory:
    def __init__(self) -> None:
        self._states = recorded_states()
        present = present_locks()
        if present != self._states[-1]:
            self._states.append(present)
        self._first = {name: lock for state in reversed(self._states) for name, lock in state.items()}
        self.packages = cache(self._packages)  # thousands of cells ask the same few questions

    def _packages(
        self,
        environment: Environment,
        imported: tuple[str, ...],
        for_decoder: tuple[str, ...],
        uses_minio: bool,
    ) -> list[Packages]:
        """Return a cell's packages in each state of the locks, the present one first."""
        found: list[Packages] = []
        changes = 0
        decoder_locks = list(map(_addon, for_decoder))
        servers = [MINIO] if uses_minio else []
        first_decoder = self._first[decoder_locks[0]].digest if decoder_locks else None
        for state in (self._first | state for state in self._states):
            lock = state[environment.lock]
            key = environment.key_with_lock(lock.digest)
            used = [_addon(name) for name in imported if name not in lock.holds]
            shared = self._changed(state, *used, *servers)
            if found and (key, shared) != (found[0].environment, found[0].shared):
                changes += 1
            of_reading = self._changed(state, *servers)
            of_decoding = self._changed(state, BASE_LOCK, *decoder_locks)
            found.insert(0, Packages(changes, key, shared, first_decoder, of_reading, of_decoding))
        return list(dict.fromkeys(found))

    def _changed(self, state: Locks, *names: str) -> Changed:
        digests = {name: state[name].digest for name in sorted(names) if name in state}
        return tuple((name, now) for name, now in digests.items() if now != self._first[name].digest)


def present_locks() -> Locks:
    locks = {
        path.stem: Lock(environments.lock_digest(path.stem), tuple(addons.held_by(path.stem)))
        for path in sorted(environments.LOCKS.glob("*.txt"))
    }
    locks |= {_addon(name): Lock(addons.addon_key(name)) for name in sorted(addons.ADDONS)}
    locks |= {_addon(name): Lock(digest(conda_forge.specs_of(name))) for name in addons.NATIVE}
    return locks | {MINIO: Lock(digest(conda_forge.specs_of("minio")))}


def recorded_states() -> list[Locks]:
    """Return the locks as they were after each entry of the history, which holds only what changed."""
    states: list[Locks] = [{}]
    for entry in read_json(HISTORY_FILE):
        changed = {name: Lock(first, tuple(rest)) for name, (first, *rest) in entry.items()}
        states.append(states[-1] | changed)
    return states[1:]


def unrecorded_locks() -> Locks:
    recorded = recorded_states()[-1]
    return {name: lock for name, lock in present_locks().items() if recorded.get(name) != lock}


def record_locks() -> None:
    if changed := unrecorded_locks():
        entry = {name: [lock.digest, *lock.holds] for name, lock in changed.items()}
        HISTORY_FILE.write_text(json.dumps([*read_json(HISTORY_FILE), entry], indent=1) + "\n")


def _addon(name: str) -> str:
    return f"addons/{name}"


if __name__ == "__main__":
    record_locks()
