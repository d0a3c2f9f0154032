"""The five things that Snakemake has no documented way to do. None replaces a method of Snakemake's.

Each says why it is needed, and names its test in tests/workflow/test_snakemake.py.
"""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

Workflow = Any  # the object that a Snakefile knows as `workflow`
POOL = "machine"


class ConfigSources(NamedTuple):
    files: list[Path]
    assignments: list[str]  # the words after `--config`


class Command:
    """Reads what Snakemake was asked to do, and changes nothing.

    One plan covers all targets, and depends on where the jobs run and on what is forced. An input function is
    told none of that, and the arguments leave out what profiles and importers add.
    Tests: test_command_*, and test_cluster.py.
    """

    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._original_names: dict[str, str] = {}  # of our rules, by the names that an importer gave them
        self.is_imported: bool = not workflow.modifier.is_main_snakefile()
        self.has_prefix: bool = workflow.modifier.modify_path("results/any") != "results/any"
        self.is_in_job: bool = not workflow.is_main_process  # a cluster's job reads the rules again

    def note_rules(self, names: Collection[str]) -> None:
        """Learn what the `use rule` statement that is being read, if any, calls our rules."""
        modifier = self._workflow.modifier
        for name in filter(modifier.avail_rulename, names):
            self._original_names[modifier.modify_rulename(name)] = name

    def config_sources(self, config: dict[str, Any]) -> ConfigSources | None:
        """Return where `config` came from, or None if an importer's code made or changed it."""
        from snakemake.common.configfile import load_configfile
        from snakemake.utils import update_config

        settings = self._workflow.config_settings
        # The files of `configfile:` directives are listed after those of the arguments, which override them.
        declared = [Path(file) for file in self._workflow.configfiles[len(settings.configfiles) :]]
        merged: dict[str, Any] = {}
        for layer in [*map(load_configfile, declared), settings.overwrite_config]:
            update_config(merged, layer)
        if repr(config) != repr(merged):  # NaN is not equal to itself
            return None
        return ConfigSources([*declared, *settings.configfiles], list(settings.config_args or ()))

    # Snakemake knows the rest only once it has read all rules.

    @property
    def executor(self) -> str | None:
        """This is `dryrun` in a dry run, and None if Snakemake only lists something."""
        plugin = self._workflow.executor_plugin
        return plugin.name if plugin else None

    @property
    def is_local(self) -> bool:
        return bool(self._workflow.local_exec)

    def targets(self) -> list[str]:
        """Return the files and our rules that are asked for. An importer's target stands for its inputs."""
        targets = [self._original_names.get(target, target) for target in self._given_targets()]
        if self.has_importers_target():
            inputs = (file for rule in self._importers_rules() for file in rule.input)
            targets += [str(file) for file in inputs if not callable(file)]
        return targets

    def has_importers_target(self) -> bool:
        return any(
            rule.name == target or rule.is_producer(target)
            for rule in self._importers_rules()
            for target in self._given_targets()
        )

    def is_forced(self, rule: str) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.forceall) or rule in map(self._original_names.get, settings.forcerun)

    def resources_of(self, name: str) -> dict[str, str]:
        """Return the resources that a profile or an option gives a rule, as they were written."""
        rules = [rule for rule in self._workflow.rules if self._original_names.get(rule.name) == name]
        return {
            key: str(resource.raw).strip("'\"")
            for rule in rules
            for key, resource in rule.resources.items()
            if isinstance(resource.raw, str | int)
        }

    def _given_targets(self) -> list[str]:
        settings = self._workflow.dag_settings
        targets = settings.targets or [self._workflow.default_target]
        return [str(target) for target in (*targets, *settings.forcerun)]

    def _importers_rules(self) -> list[Any]:
        return [rule for rule in self._workflow.rules if rule.name not in self._original_names]


def force_outputs(workflow: Workflow, paths: Collection[Path]) -> None:
    """Have these files made again if the targets need them, as `--forcerun` would.

    Snakemake takes a damaged file for finished. Deleting it instead would not do for a dry run, and would
    leave an interrupted run without its tables. Test: test_force_outputs_*.
    """
    workflow.dag.forcefiles.update(map(str, paths))


def declare_pool(workflow: Workflow, size: int) -> None:
    """Declare the resource that a timed job takes whole, and give every other rule a share of it.

    In a profile, any `--resources` would drop it, and a module gets no profile. Threads would not do either,
    since `--max-threads` and `--set-threads` override them. Test: test_declare_pool_*.
    """
    workflow.register_resource(POOL, size)
    for rule in workflow.rules:
        if POOL not in rule.resources:
            rule.resources[POOL] = 1


def keep_scheduler_idle(workflow: Workflow) -> None:
    """Switch off the limit on jobs per second, which no option can do.

    Under it, each finished job leaves a timer that runs the scheduler every second from then on. After a
    hundred jobs that takes half a core from the loader that is being timed. Test: test_keep_scheduler_idle_*.
    """
    workflow.scheduler.job_rate_limiter = None


def add_importers_handler(workflow: Workflow, event: str, handler: Callable[[], None]) -> None:
    """Run a handler on `onstart`, `onsuccess` or `onerror`, before the importer's own.

    Snakemake ignores a module's handlers, and an importer should not have to call ours.
    Test: test_add_importers_handler_*.
    """
    importers_own = workflow.globals.get(event)

    def run_both(log: object) -> None:
        handler()
        if importers_own:
            importers_own()

    getattr(workflow, event)(run_both)
