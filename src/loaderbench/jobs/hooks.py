"""What happens as Snakemake reads the rules, starts a run and ends it."""

import contextlib
import logging
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from loaderbench import logs
from loaderbench.config.experiments import RULES
from loaderbench.config.loading import QUICK_FILE, load_config, read_overrides
from loaderbench.config.schema import Config
from loaderbench.errors import UserError, did_you_mean, exit_on_user_error
from loaderbench.files import remove
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch import servers
from loaderbench.harness.timing.disturbance import BUSY_NOTE
from loaderbench.jobs.graph import WHOLE_MACHINE, Graph
from loaderbench.jobs.output import console
from loaderbench.jobs.output.estimate import estimate_seconds
from loaderbench.jobs.preflight import folders, inputs, machine
from loaderbench.jobs.run_lock import claim_folder, is_run_over
from loaderbench.jobs.snakemake_internals import Snakemake
from loaderbench.plan import layout
from loaderbench.plan.adapters import resolve_adapter
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.markers import read_marker
from loaderbench.plan.stored.reencoded import keep_reencoded_results

logger = logging.getLogger(__name__)

_graphs: dict[int, Graph] = {}  # by workflow, since each `use rule` statement reads the rules again


def attach(workflow: Any, given: dict[str, Any]) -> Graph:
    """Check the config that Snakemake was given, install the hooks, and return the rules' graph."""
    if not _graphs:
        logs.log_to_console()
    with exit_on_user_error():
        snakemake = Snakemake(workflow)
        if not snakemake.is_main_process and is_run_over():
            raise UserError("this job waited in the queue while another run took its place.")
        # Snakemake reads the class `010` as 8, so the text is read again where there is one.
        files, assignments = (sources := snakemake.config_sources(given)) or ([], [])
        overrides = read_overrides(assignments) if sources else [given]
        config, defined = load_config(files, overrides)
        if sources and not files and not defined and not _was_begun_at_full_size(config):
            config, defined = load_config([QUICK_FILE], overrides)
        if not (graph := _graphs.get(id(workflow))):
            graph = _graphs[id(workflow)] = Graph(snakemake, config, defined, files, assignments)
            # A timed job takes the whole pool and every other job a share, so a timed job runs alone.
            # Threads would not do: --max-threads and --set-threads override them.
            snakemake.set_pool_size(WHOLE_MACHINE)
            if snakemake.is_main_process:
                logs.log_events_to(graph.results.events)
                snakemake.install(RunHooks(graph))
        elif graph.config != config:
            raise UserError("loaderbench is imported with two configs. Put all experiments into one.")
        graph.snakemake.note_rules([*RULES, *graph.experiments.cells])
    return graph


def _was_begun_at_full_size(config: Config) -> bool:
    """Tell whether the results folder was begun with this data and these passes, and so keeps them."""
    results = layout.Results.named(config.name)
    for path in (results.plan, results.running_plan) if results.plan.exists() else ():
        with contextlib.suppress(OSError, UserError):  # the second stands in for a first that is damaged
            earlier = Plan.load(path).config
            return (earlier.passes, earlier.datasets) == (config.passes, config.datasets)
    return False


class RunHooks:
    """What the main process does at each stage of a run."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._snakemake = graph, graph.snakemake
        self._events = logs.EventReader(graph.results.events)
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        self._has_started = False

    @exit_on_user_error()
    def before_planning(self) -> None:
        snakemake, results = self._snakemake, self._graph.results
        for target in snakemake.unknown_targets():
            raise UserError(did_you_mean("target", target, snakemake.target_rules()))
        if snakemake.only_lists_files:
            snakemake.trust_files_in(results.records, results.ceilings)

    @exit_on_user_error()
    def on_protected_output(self) -> None:
        """Name the cause, if the read-only file that Snakemake has met before the start is ours."""
        folders.check_results(self._graph.results)

    @exit_on_user_error()
    def on_start(self) -> None:
        """Take the folder, check that the run can succeed, and save the plan for its jobs."""
        self._has_started = True
        if callable(self._on_sigterm):  # Snakemake has put its own in place, which waits for the running jobs
            signal.signal(signal.SIGTERM, self._on_sigterm)
        snakemake, plan = self._snakemake, self._graph.plan
        plan.pending = snakemake.jobs_to_run("measure")
        environments = self._environments_needed()
        makes_data = any(map(snakemake.jobs_to_run, ("fetch", "ingest", "convert", "upload")))
        folders.check_results(plan.results)
        folders.check_others(makes_data, environments)
        claim_folder(is_local=snakemake.is_local)
        if any(plan.results.record(key).exists() for key in plan.pending):  # Snakemake would delete it
            raise UserError("another run was still measuring when this one began. Run the command again.")
        inputs.check_buckets(plan)
        sizes = inputs.check_data(plan)
        machine.check_disks(machine.disk_needs(plan, sizes, environments))
        logger.info(self._opening(environments))
        snakemake.expect_early_outputs("plot")  # plot_early writes them
        if snakemake.is_local:  # a cluster's nodes differ from the one that submits
            machine.check_shared_memory(plan, sizes)
            machine.check_open_files(plan)
            inputs.check_device(plan)
            snakemake.keep_scheduler_idle()
            servers.keep_for_this_run()
        else:
            snakemake.set_pool_size(WHOLE_MACHINE * plan.config.nodes)
            if snakemake.uses_slurm:  # its plugin drops `mem_mb: 0`, and --exclusive brings no memory
                os.environ.setdefault("SBATCH_MEM_PER_NODE", "0")
        remove(BUSY_NOTE)
        if plan.requested:
            keep_reencoded_results(plan)
        plan.save()

    @exit_on_user_error()
    def on_success(self) -> None:
        self._tidy_up()
        if self._graph.plan.requested:
            logger.info(console.closing(self._graph.plan, self._graph.config_files, self._graph.assignments))

    def on_error(self) -> None:
        """Repeat the jobs' errors, which other lines have buried or which went to a cluster's logs."""
        self._tidy_up()
        if self._snakemake.is_local and logs.is_below_bar():
            return
        errors = (event["message"] for event in self._events.new_events() if event["kind"] == "error")
        for message in dict.fromkeys(errors):
            logger.info(f"loaderbench: {message}")

    @exit_on_user_error()
    def after_run(self) -> None:
        if self._snakemake.is_dry_run:
            self._describe_costs()
        elif not self._has_started and not any(map(self._snakemake.jobs_to_run, RULES)):  # see --no-hooks
            logger.info(console.nothing_to_do(self._graph.plan))

    def _describe_costs(self) -> None:
        """Say what a run would measure, and what time and disk it would take."""
        snakemake, plan = self._snakemake, self._graph.plan
        plan.pending = snakemake.jobs_to_run("measure")
        environments, sizes = self._environments_needed(), inputs.check_data(plan)
        other_jobs = sum(
            len(snakemake.jobs_to_run(rule)) for rule in ("ingest", "convert", "upload", "ceiling", "plot")
        )
        unbuilt = {environment for environment in environments if not environment.is_ready()}
        seconds = estimate_seconds(plan, sizes, other_jobs, len(unbuilt))
        costs = console.costs(seconds, machine.disk_needs(plan, sizes, environments))
        logger.info("\n" + self._opening(environments, costs))

    def _opening(self, environments: list[Environment], costs: Sequence[str] = ()) -> str:
        graph = self._graph
        notices = [*costs, *graph.experiments.notices, *machine.check_compiler(environments)]
        return console.opening(graph.plan, graph.config_files, notices, environments)

    def _environments_needed(self) -> list[Environment]:
        plan = self._graph.plan
        libraries = {planned.cell.library for planned in plan.pending_cells()}
        if self._snakemake.jobs_to_run("envs"):
            libraries.update(self._graph.libraries_of_run())
        others = {
            name: resolve_adapter(name, plan.config, may_build=False)
            for name in libraries - set(plan.adapters)
        }
        return [(plan.adapters | others)[name].environment for name in libraries]

    def _tidy_up(self) -> None:
        servers.stop_all()
        remove(BUSY_NOTE)
        self._remove_stale_notes()

    def _remove_stale_notes(self) -> None:
        """Remove the notes of downloads, and of failed conversions and uploads. The next run looks again."""
        plan = self._graph.plan
        remove(Path(layout.FETCHED).parent)  # Snakemake keeps a temp() file that a target asked for
        copies = {(layout.COPY, planned.copy_key) for planned in plan.cells}
        for pattern, key in copies | {(layout.UPLOAD, key) for key in plan.by_upload}:
            if not (outcome := read_marker(pattern, key)) or outcome["status"] != "ok":
                remove(layout.marker(pattern, key))
