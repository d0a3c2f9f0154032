"""The command that every rule runs: `python -m loaderbench.jobs RULE PLAN LOG [KEY ...]`."""

import atexit
import gc
import logging
import os
import pkgutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from loaderbench import logs
from loaderbench.errors import exit_on_user_error
from loaderbench.jobs.interruption import is_exiting, repeat_lost_exits
from loaderbench.jobs.run_lock import follow_run

logger = logging.getLogger("loaderbench.jobs")

# By name, so that a job imports only what it needs.
JOBS = {
    "envs": "prepare:build_environments",
    "fetch": "prepare:fetch",
    "ingest": "prepare:ingest",
    "convert": "prepare:convert",
    "upload": "transfer:upload",
    "clean_remote": "transfer:clean_remote",
    "measure": "measure:measure",
    "ceiling": "ceiling:ceiling",
    "summarise": "publish:summarise",
    "plot": "publish:plot",
    "plot_early": "publish:plot_early",
    "report": "publish:report",
}
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(rule: str, plan_path: str, log_path: str, *keys: str) -> None:
    started = time.monotonic()
    gc.disable()  # collecting among the imports, then and at the exit, takes a quarter of a short job
    from loaderbench.jobs.output.descriptions import describe_job
    from loaderbench.plan.plan import Plan

    job = pkgutil.resolve_name(f"loaderbench.jobs.rules.{JOBS[rule]}")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    logs.log_to_console()
    with exit_on_user_error():
        plan = Plan.load(Path(plan_path))
        log = Path(log_path)
        logs.log_events_to(plan.results.events)
        follow_run()
        logs.log_to_file(log)
        logger.debug(f"{describe_job(plan, rule, *keys)} (on {os.uname().nodename})")
        job(plan, log, *keys)
    logger.debug(f"Finished in {time.monotonic() - started:.1f} s.")


def _exit_cleanly(received: int, _: object) -> None:
    """Exit, which stops servers and workers and removes partial files. No second signal may cut it short.

    A later one must still count, since an exit is lost if it is raised in a finaliser.
    """
    if not is_exiting():
        sys.exit(128 + received)


def _handle_signals(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


if __name__ == "__main__":
    repeat_lost_exits()
    _handle_signals(_exit_cleanly)
    try:
        main(*sys.argv[1:])
    finally:
        _handle_signals(signal.SIG_IGN)
