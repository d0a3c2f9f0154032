"""What happens as Snakemake starts and ends a run."""

import fcntl
import logging
import os
from pathlib import Path

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.plan.adapters import resolve_adapter
from loaderbench.plan.checks import check_buckets, check_data, check_device
from loaderbench.stages import narration
from loaderbench.stages.entry import say
from loaderbench.stages.graph import Graph
from loaderbench.stages.prepare import forget_failures

LOCK = Path("results", ".lock")


def on_start(graph: Graph) -> None:
    workflow, plan = graph.workflow, graph.plan
    with exit_on_user_error():
        _claim_folder()
        jobs = list(workflow.dag.needrun_jobs())
        plan.pending = [job.wildcards.key for job in jobs if job.rule.name == "measure"]
        check_buckets(plan)
        check_data(plan)
        libraries = {plan.by_record[key][0].cell.library for key in plan.pending}
        if any(job.rule.name == "envs" for job in jobs):
            libraries.update(graph.libraries_of_run())
        environments = [resolve_adapter(library, plan.config).environment for library in libraries]
        say(narration.opening(plan, graph.config_files, graph.experiments.notices, environments))
        if workflow.local_exec:
            check_device(plan)
    plan.save()
    plan.results.errors.unlink(missing_ok=True)
    if workflow.local_exec:
        # With a rate limit, each finished job leaves a timer that runs the scheduler every second
        # from then on. After a hundred jobs that takes half a core from the loader being timed.
        workflow.scheduler.job_rate_limiter = None
        if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
            _quieten_snakemake()


def on_success(graph: Graph) -> None:
    forget_failures(graph.plan)
    if graph.plan.requested:
        with exit_on_user_error():
            say(narration.closing(graph.plan, graph.config_files))


def on_error(graph: Graph) -> None:
    forget_failures(graph.plan)
    if graph.results.errors.exists():
        for message in dict.fromkeys(graph.results.errors.read_text().splitlines()):
            say(f"loaderbench: {message}")


def _claim_folder() -> None:
    """In place of Snakemake's lock, which outlives a killed run. This one ends with the process."""
    LOCK.parent.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(LOCK, os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"another run is using {Path.cwd()}. Wait for it, since two would slow each other."
        ) from None


def _quieten_snakemake() -> None:
    """Its ten lines a job would bury the progress line. They still go to .snakemake/log/."""
    from snakemake.logging import logger

    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.WARNING)
