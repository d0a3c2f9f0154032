"""Fetch a file again where a network or a disk has failed, so that it is never taken for a bad one."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from loaderbench.errors import FetchError

T = TypeVar("T")
PAUSES_S = (0.1, 0.5, 1, 2, 4, 8, 16)


def with_retries(path: str, fetch: Callable[[], T], cause_of: Callable[[Exception], str | None]) -> T:
    """Call `fetch` until it succeeds. `cause_of` explains an error, or returns None to let it pass."""
    pauses = iter(PAUSES_S)
    while True:
        try:
            return fetch()
        except Exception as error:
            if not (cause := cause_of(error)):
                raise
        if (pause := next(pauses, None)) is None:
            raise FetchError(
                f"{path} could not be fetched in {len(PAUSES_S) + 1} attempts: {cause}. "
                "Run the same command again once that is over."
            )
        time.sleep(pause * random.SystemRandom().uniform(0.5, 1))  # or all threads would come back at once


def changed_error(path: str) -> FetchError:
    return FetchError(f"{path} changed while it was read. Run the same command again once it stays as it is.")
