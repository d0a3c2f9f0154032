"""The line that follows each measurement."""

import logging

from loaderbench.analysis.statistics.speeds import statistics_of
from loaderbench.config.cells import describe_cell
from loaderbench.logs import JOB_ENDED, PROGRESS, ROUTINE
from loaderbench.plan.plan import Plan
from loaderbench.records import Record
from loaderbench.terminal import time_left

logger = logging.getLogger(__name__)


def log_progress(plan: Plan, record: Record) -> None:
    """Say how a measurement ended, and how much of the run is left."""
    paths = [plan.results.record(key) for key in plan.pending]
    ends = sorted(path.stat().st_mtime for path in paths if path.exists())
    left = len(paths) - len(ends)
    duration = time_left(ends, left)
    estimate = f", {duration}" if duration else ""
    is_ok = record["status"] == "ok"
    if verdicts := record.get("guarantees"):
        failed = [verdict["guarantee"] for verdict in verdicts if verdict["outcome"] == "fails"]
        outcome = f"it keeps {sum(verdict['outcome'] == 'holds' for verdict in verdicts)} guarantees"
        outcome += f", and fails {', '.join(failed)}" if failed else ""
    elif is_ok:
        outcome = f"{statistics_of(record)['samples_per_s']:,.0f} {plan.unit}/s"
        if seconds := record.get("resumed", {}).get("first_batch_s"):
            outcome += f", resumed in {seconds:.2f} s"
    else:
        outcome = f"{record['status']}: {record['reason']}"
    line = f"[{len(ends)} done, {left} left{estimate}] {describe_cell(record['cell'])}: {outcome}"
    logger.info(line, extra=JOB_ENDED | (ROUTINE if is_ok else PROGRESS))
