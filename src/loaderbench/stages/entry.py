"""The command line that every rule's script shares: PLAN LOG [KEY]."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.plan.plan import Plan


def run_stage(stage: Callable[..., None]) -> None:
    plan_path, log_path, *keys = sys.argv[1:]
    plan, log = Plan.load(Path(plan_path)), Path(log_path)
    log.touch()
    for number in (signal.SIGINT, signal.SIGTERM):
        # An exit unwinds the stack, which stops servers and workers and removes partial files.
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with exit_on_user_error():
        try:
            stage(plan, log, *keys)
        except UserError as error:
            for path in (log, plan.results.errors):
                with path.open("a") as file:
                    print(error, file=file)
            raise


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
