"""Errors that a user can mend, and how they are shown."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


class UserError(Exception):
    """Bad input. The message names the cause and the next step."""


def did_you_mean(what: str, given: object, choices: Iterable[str]) -> str:
    """Return a message that refuses a name, and suggests the nearest of the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    message = f"unknown {what} {given!r}."
    if nearest := difflib.get_close_matches(str(given).lower(), by_lower, n=1, cutoff=0.3):
        message += f" Did you mean {by_lower[nearest[0]]!r}?"
    if 0 < len(by_lower) <= 20:
        message += f" Choices: {', '.join(by_lower.values())}."
    return message


@contextmanager
def error_context(key: str) -> Iterator[None]:
    """Name the config's key in any error of the user's, or of their files, that is raised inside."""
    try:
        yield
    except (UserError, OSError) as error:
        raise UserError(f"{key}: {error}") from None


@contextmanager
def exit_on_user_error(status: int = 1) -> Iterator[None]:
    """End the process with the message alone, in place of a traceback."""
    try:
        yield
    except UserError as error:
        logger.error(error)
        raise SystemExit(status) from None
