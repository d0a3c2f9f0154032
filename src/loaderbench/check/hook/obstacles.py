"""Keep a failure of the check's own looking from becoming one of the script."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from loaderbench.check.observations import Obstacle, log_fact

LONGEST_ERROR = 200


@contextlib.contextmanager
def noting_failure(folder: Path, what: str) -> Iterator[None]:
    """Users' data can be anything. If it cannot be looked into, the report says that it was not."""
    try:
        yield
    except Exception as error:
        log_fact(folder, Obstacle(what, f"looking failed with {describe_error(error)}"))


def describe_error(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"[:LONGEST_ERROR]
