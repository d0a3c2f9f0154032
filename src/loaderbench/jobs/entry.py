"""The command line that every rule's script shares: PLAN LOG [KEY]."""

import contextlib
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.jobs.run_lock import follow_run
from loaderbench.logs import log_to_console
from loaderbench.plan.plan import Plan

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_stage(stage: Callable[..., None]) -> None:
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _unwind)
    log_to_console()
    plan_path, log_path, *keys = sys.argv[1:]
    plan, log = Plan.load(Path(plan_path)), Path(log_path)
    with exit_on_user_error():
        try:
            follow_run()
            log.touch()
            stage(plan, log, *keys)
        except (UserError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError):
                message += ". Mend that and run the same command again, which keeps what is done."
            for path in (log, plan.results.errors):
                with contextlib.suppress(OSError), path.open("a") as file:
                    print(message, file=file)
            raise UserError(message) from None


def _unwind(received: int, _: object) -> None:
    """An exit stops servers and workers and removes partial files. A second signal must not cut it short."""
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + received)
