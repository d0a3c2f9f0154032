"""Keep credentials out of logs and records, whatever a library prints."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from loaderbench.records import CellError

HIDDEN = "[secret]"
# A long token may be cut short in a reason, so it is hidden piece by piece too.
PIECE = 20


@contextlib.contextmanager
def redacted(credentials: Iterable[str | None], log: Path) -> Iterator[None]:
    secrets = list(filter(None, credentials))
    pieces = [secret[at : at + PIECE] for secret in secrets for at in range(0, len(secret) - PIECE, PIECE)]

    def hide(text: str) -> str:
        for secret in secrets + pieces:
            text = text.replace(secret, HIDDEN)
        return text

    try:
        yield
    except CellError as error:
        raise CellError(error.status, hide(error.reason)) from None
    finally:
        if secrets and log.exists():
            log.write_text(hide(log.read_text("utf-8", "replace")), "utf-8")
