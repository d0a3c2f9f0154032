"""Read records and ceilings, and refuse one that is damaged or of a later format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import msgspec

from loaderbench.errors import UserError
from loaderbench.files import read_json
from loaderbench.plan.stored.upgrade import upgrade_ceiling, upgrade_record, upgrade_stored
from loaderbench.records import FORMAT_VERSION, Ceiling, Record, Stored


class DamagedResult(UserError):
    """A record or a ceiling cannot be read."""


def read_record(path: Path) -> Record:
    return cast(
        Record, _read(path, Record, upgrade_record, ("run", "versions", "timings", "checks", "costs"))
    )


def read_ceiling(path: Path) -> Ceiling:
    return cast(Ceiling, _read(path, Ceiling, upgrade_ceiling, ("samples_per_s",)))


def read_stored(path: Path) -> Stored:
    """Read either, and check only what they share."""
    return cast(Stored, _read(path, Stored, upgrade_stored, ()))


@contextmanager
def deriving_from(path: Path) -> Iterator[None]:
    """Name the record if its numbers give no statistics, as when its lists differ in length."""
    try:
        yield
    except (LookupError, ValueError, ArithmeticError) as error:
        raise _damaged(path, f"its timings do not fit together ({error})") from None


def _read(path: Path, kind: type, upgrade: Callable[[Any], Any], needed_if_ok: tuple[str, ...]) -> Any:
    try:
        stored = read_json(path)
        version = stored["format_version"]
        if version > FORMAT_VERSION:
            raise DamagedResult(f"{path} has record format {version}. Upgrade loaderbench to read it.")
        missing = [key for key in needed_if_ok if not stored.get(key)]
        if missing and stored["status"] == "ok" and not stored.get("guarantees"):
            raise _damaged(path, f"it is `ok`, but has no {missing[0]}")
        stored = upgrade(stored)
        msgspec.convert(stored, kind)  # its result would lack the keys that depend on the kind of storage
    except msgspec.ValidationError as error:
        raise _damaged(path, str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise _damaged(path, "it is not the JSON that loaderbench wrote") from None
    return stored


def _damaged(path: Path, cause: str) -> DamagedResult:
    return DamagedResult(f"{path} is damaged: {cause}. Delete it to measure that repetition again.")
