"""One run of the workflow: its config and plan, and what is done before its first job and after its last."""

import atexit
import contextlib
import logging
import os
import signal
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from loaderbench import logs
from loaderbench.config.cells import Cell
from loaderbench.config.experiments import RULES, Experiments
from loaderbench.config.schema import Config
from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.files import remove
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch import servers
from loaderbench.harness.timing.disturbance import BUSY_NOTE
from loaderbench.jobs import planning, snakemake_internals
from loaderbench.jobs.output import console
from loaderbench.jobs.output.descriptions import describe_experiments
from loaderbench.jobs.output.estimate import estimate_seconds
from loaderbench.jobs.preflight import folders, inputs, machine
from loaderbench.jobs.run_lock import claim_folder, is_run_over
from loaderbench.jobs.snakemake_internals import Command, ConfigSources, Workflow
from loaderbench.plan import layout
from loaderbench.plan.adapters import resolve_adapter
from loaderbench.plan.pending import Pending, find_pending
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.markers import read_marker
from loaderbench.plan.stored.reencoded import keep_reencoded_results

logger = logging.getLogger(__name__)

# A timed job takes this much of the resource `machine`, and every other job 1, so a timed job runs alone.
WHOLE_MACHINE = 1000

_runs: dict[int, "Run"] = {}  # by workflow, since each `use rule` statement reads the rules again


def run_of(workflow: Workflow, given: dict[str, Any]) -> "Run":
    """Check the config that Snakemake was given, and return the workflow's run."""
    if not _runs:
        logs.log_to_console()
    with exit_on_user_error():
        command = Command(workflow)
        if command.has_prefix:
            raise UserError(
                "loaderbench's module takes no `prefix`. Remove it, and set `name` in its config."
            )
        if command.is_in_job and is_run_over():
            raise UserError("this job waited in the queue while another run took its place.")
        sources = command.config_sources(given)
        config, defined = planning.read_config(given, sources)
        if id(workflow) not in _runs:
            _runs[id(workflow)] = Run(workflow, command, config, defined, sources or ConfigSources([], []))
        run = _runs[id(workflow)]
        if run.config != config:
            raise UserError("loaderbench is imported with two configs. Put all experiments into one.")
        run.command.note_rules([*RULES, *run.experiments.cells])
    return run


def say_if_nothing_was_done() -> None:
    """Say where the results are after a run without jobs, for which Snakemake calls no handler."""
    for run in _runs.values():
        if run.is_waiting_to_start:
            with contextlib.chdir(run.working_folder):
                logger.info(console.nothing_to_do(run.plan))


class Run:
    def __init__(
        self, workflow: Workflow, command: Command, config: Config, defined: list[str], sources: ConfigSources
    ) -> None:
        self.command, self.config = command, config
        self.experiments = Experiments(config, defined)
        self.results = layout.Results.named(config.name)
        self.working_folder = Path.cwd()
        self.pending = Pending()  # filled with the plan, and left empty in a cluster's job
        self.is_waiting_to_start = False
        self._workflow, self._sources = workflow, sources
        self._events = logs.EventReader(self.results.events)
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        if not command.is_in_job:
            logs.log_events_to(self.results.events)
        if "--list-target-rules" in planning.given_options():  # this comes below Snakemake's list
            atexit.register(logger.info, describe_experiments(self.experiments.cells))

    @cached_property
    def plan(self) -> Plan:
        """The plan is made when the first input function asks, since only then are the targets known."""
        with exit_on_user_error():
            if self.command.is_in_job:
                return Plan.load(self.results.running_plan)
            plan = planning.make_plan(self.command, self.config, self.experiments)
            self.pending = find_pending(plan)
            plan.pending = self.pending.records
            self.make_again(self.pending.damage)
            if self.command.executor == "dryrun":
                atexit.register(logger.info, self._describe_costs(plan))  # below Snakemake's list of jobs
            elif self.command.executor:
                self._prepare_start()
            return plan

    @exit_on_user_error()
    def make_again(self, outputs: Collection[Path]) -> None:
        """Have the rules make outputs that exist, but are damaged or stale."""
        if not outputs or self.command.is_in_job or not self.command.executor:
            return
        if self.command.executor != "dryrun":
            folders.check_results(self.results)  # or Snakemake would stop at a read-only one, with no hint
        snakemake_internals.force_outputs(self._workflow, outputs)

    def _prepare_start(self) -> None:
        self.is_waiting_to_start = True
        machines = 1 if self.command.is_local else self.config.nodes
        snakemake_internals.declare_pool(self._workflow, WHOLE_MACHINE * machines)
        if self.command.is_imported:
            handlers = {"onstart": self.on_start, "onsuccess": self.on_success, "onerror": self.on_error}
            for event, handler in handlers.items():
                snakemake_internals.add_importers_handler(self._workflow, event, handler)

    @exit_on_user_error()
    def on_start(self) -> None:
        """Take the folder, check that the run can succeed, and save the plan for its jobs."""
        plan = self.plan
        if not self.is_waiting_to_start:  # an importer may call a module's handlers too
            return
        self.is_waiting_to_start = False
        if callable(self._on_sigterm):  # Snakemake has put its own in place, which waits for the running jobs
            signal.signal(signal.SIGTERM, self._on_sigterm)
        environments = self._environments_needed(plan)
        makes_data = bool(self.pending.data) or "download" in self.command.targets()
        folders.check_results(plan.results)
        folders.check_others(makes_data, environments)
        claim_folder(is_local=self.command.is_local)
        if any(plan.results.record(key).exists() for key in plan.pending):  # Snakemake would delete it
            raise UserError("another run was still measuring when this one began. Run the command again.")
        inputs.check_buckets(plan)
        sizes = inputs.check_data(plan)
        machine.check_disks(machine.disk_needs(plan, sizes, environments))
        logger.info(self._opening(plan, environments))
        if self.command.is_local:  # a cluster's nodes differ from the one that submits
            machine.check_shared_memory(plan, sizes)
            machine.check_open_files(plan)
            inputs.check_device(plan)
            snakemake_internals.keep_scheduler_idle(self._workflow)
            servers.keep_for_this_run()
        if self.command.executor == "slurm":  # its plugin drops `mem_mb: 0`, and --exclusive brings no memory
            os.environ.setdefault("SBATCH_MEM_PER_NODE", "0")
        remove(BUSY_NOTE)
        if plan.requested:
            keep_reencoded_results(plan)
        plan.save()

    @exit_on_user_error()
    def on_success(self) -> None:
        self._tidy_up()
        if self.plan.requested:
            logger.info(console.closing(self.plan, self._sources.files, self._sources.assignments))

    def on_error(self) -> None:
        """Repeat the jobs' errors, which other lines have buried or which went to a cluster's logs."""
        self._tidy_up()
        if self.command.is_local and logs.is_below_bar():
            return
        errors = (event["message"] for event in self._events.new_events() if event["kind"] == "error")
        for message in dict.fromkeys(errors):
            logger.info(f"loaderbench: {message}")

    def cells_to_run(self) -> list[Cell]:
        """Return the cells of the config's `run` list, whatever the targets are."""
        return [cell for name in self.experiments.run for cell in self.experiments.cells[name]]

    def libraries_to_run(self) -> list[str]:
        return list(dict.fromkeys(cell.library for cell in self.cells_to_run()))

    def _describe_costs(self, plan: Plan) -> str:
        """Say what a run would measure, and what time and disk it would take."""
        environments = self._environments_needed(plan)
        unbuilt = {environment for environment in environments if not environment.is_ready()}
        sizes = inputs.check_data(plan)
        seconds = estimate_seconds(plan, self.pending, sizes, len(unbuilt))
        costs = console.costs(seconds, machine.disk_needs(plan, sizes, environments))
        return "\n" + self._opening(plan, environments, costs)

    def _opening(self, plan: Plan, environments: list[Environment], costs: Sequence[str] = ()) -> str:
        notices = [
            *costs,
            *console.damage_lines(self.pending.damage),
            *self.experiments.notices,
            *machine.check_compiler(environments),
        ]
        return console.opening(plan, self._sources.files, notices, environments)

    def _environments_needed(self, plan: Plan) -> list[Environment]:
        libraries = {planned.cell.library for planned in plan.pending_cells()}
        if "envs" in self.command.targets():
            libraries.update(self.libraries_to_run())
        return [
            (plan.by_library.get(name) or resolve_adapter(name, plan.config, may_build=False)).environment
            for name in libraries
        ]

    def _tidy_up(self) -> None:
        """Stop the servers, and remove the markers of downloads and failures, which are tried again."""
        servers.stop_all()
        remove(BUSY_NOTE)
        remove(Path(layout.FETCHED).parent)  # Snakemake keeps a temp() file that a target asked for
        copies = {(layout.COPY, planned.copy_key) for planned in self.plan.cells}
        uploads = {(layout.UPLOAD, key) for key in self.plan.by_upload}
        for pattern, key in copies | uploads:
            outcome = read_marker(pattern, key)
            if not outcome or outcome["status"] != "ok":
                remove(layout.marker(pattern, key))
