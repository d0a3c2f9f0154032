"""What happens as Snakemake starts and ends a run."""

import logging

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.jobs import console
from loaderbench.jobs.graph import WHOLE_MACHINE, Graph
from loaderbench.jobs.preflight.inputs import check_buckets, check_data, check_device
from loaderbench.jobs.preflight.machine import (
    check_compiler,
    check_disks,
    check_open_files,
    check_shared_memory,
)
from loaderbench.jobs.prepare import forget_failures
from loaderbench.jobs.run_lock import claim_folder
from loaderbench.plan.adapters import resolve_adapter

logger = logging.getLogger(__name__)


def on_start(graph: Graph) -> None:
    workflow, plan = graph.workflow, graph.plan
    jobs = list(workflow.dag.needrun_jobs())
    plan.pending = [job.wildcards.key for job in jobs if job.rule.name == "measure"]
    libraries = {planned.cell.library for planned in plan.pending_cells()}
    with exit_on_user_error():
        claim_folder(is_local=workflow.local_exec)
        if any(plan.results.record(key).exists() for key in plan.pending):  # Snakemake would delete it
            raise UserError("another run was still measuring when this one began. Run the command again.")
        if any(job.rule.name == "envs" for job in jobs):
            libraries.update(graph.libraries_of_run())
        adapters = [plan.adapters.get(name) or resolve_adapter(name, plan.config) for name in libraries]
        environments = [adapter.environment for adapter in adapters]

        check_buckets(plan)
        sizes = check_data(plan)
        check_disks(plan, sizes, environments)
        notices = graph.experiments.notices + check_compiler(environments)
        logger.info(console.opening(plan, graph.config_files, notices, environments))
        if workflow.local_exec:  # a cluster's nodes differ from the one that submits
            check_shared_memory(plan, sizes)
            check_open_files(plan)
            check_device(plan)
    plan.save()
    plan.results.errors.unlink(missing_ok=True)
    if workflow.local_exec:
        # With a rate limit, each finished job leaves a timer that runs the scheduler every second
        # from then on. After a hundred jobs that takes half a core from the loader being timed.
        workflow.scheduler.job_rate_limiter = None
        if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
            _quieten_snakemake()
    else:
        workflow.register_resource("machine", WHOLE_MACHINE * plan.config.nodes)


def on_success(graph: Graph) -> None:
    forget_failures(graph.plan)
    if graph.plan.requested:
        with exit_on_user_error():
            logger.info(console.closing(graph.plan, graph.config_files))


def on_error(graph: Graph) -> None:
    forget_failures(graph.plan)
    if graph.results.errors.exists():
        for message in dict.fromkeys(graph.results.errors.read_text().splitlines()):
            logger.info(f"loaderbench: {message}")


def _quieten_snakemake() -> None:
    """Its ten lines a job would bury the progress line. They still go to .snakemake/log/."""
    from snakemake.logging import logger

    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.setLevel(logging.WARNING)
