"""How a command ends on Ctrl-C or SIGTERM."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger(__name__)

CAUSES = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM"}
CARRIES_ON = "The same command carries on."
STARTS_OVER = "Run the command again to start over."
REPEAT_S = 0.1


@contextmanager
def exit_on_signals(next_step: str) -> Iterator[list[Callable[[], None]]]:
    """On a signal, unwind the block, which ends its processes and removes its partial files.

    This yields a list, whose functions are called first.
    The message and the exit status come last, since the block may have turned the exit into an error.
    """
    received: list[signal.Signals] = []
    first: list[Callable[[], None]] = []

    def unwind(number: int, _: object) -> None:
        received.append(signal.Signals(number))
        for function in first:
            function()
        sys.exit(128 + number)

    repeat_lost_exits()
    # A script's background job is started with Ctrl-C ignored.
    heeded = [number for number in CAUSES if signal.getsignal(number) != signal.SIG_IGN]
    for number in heeded:
        signal.signal(number, unwind)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, CAUSES)
        yield first
    finally:
        for number in heeded:  # nothing is left to unwind
            signal.signal(number, signal.SIG_DFL)
        if received:
            logger.info(f"\nInterrupted by {CAUSES[received[0]]}. {next_step}")
            sys.exit(128 + received[0])


def repeat_lost_exits() -> None:
    """Send a signal again if Python has dropped its exit, as it does in a finaliser or around a fork."""

    def on_lost(lost: Any) -> None:
        status = lost.exc_value.code if isinstance(lost.exc_value, SystemExit) else None
        if isinstance(status, int) and status > 128:
            timer = threading.Timer(REPEAT_S, signal.pthread_kill, [threading.get_ident(), status - 128])
            timer.daemon = True
            timer.start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = on_lost


def is_exiting() -> bool:
    """Tell a signal's handler whether the code that it interrupts is tidying up after an exit."""
    error = sys.exc_info()[1]
    while error and not isinstance(error, SystemExit):
        error = error.__context__
    return error is not None


def hold_signals() -> None:
    """Keep the signals waiting, across an exec too, until `exit_on_signals` can take them."""
    signal.pthread_sigmask(signal.SIG_BLOCK, CAUSES)
