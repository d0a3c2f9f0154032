"""Turn what Snakemake was given into the run's config and its plan."""

import contextlib
import os
import sys
from itertools import chain
from pathlib import Path
from typing import Any

from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import SUFFIXES
from loaderbench.config.loading import QUICK_FILE, load_config, read_overrides
from loaderbench.config.schema import Config
from loaderbench.config.yaml_files import read_yaml
from loaderbench.errors import UserError
from loaderbench.jobs.snakemake_internals import Command, ConfigSources
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import SOURCES, SOURCES_VARIABLE, Planner
from loaderbench.plan.reuse.cluster import Cluster

LISTING_OPTIONS = {"--summary", "-S", "--detailed-summary", "-D", "--report"}


def given_options() -> list[str]:
    return [word.partition("=")[0] for word in sys.argv]


def only_lists_files() -> bool:
    """Tell whether Snakemake's summary or its report is wanted, and no job will run."""
    options = given_options()
    return not LISTING_OPTIONS.isdisjoint(options) and "--report-after-run" not in options


def read_config(given: dict[str, Any], sources: ConfigSources | None) -> tuple[Config, list[str]]:
    """Return the validated config, and the experiments that the user defined in it."""
    for spellings in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(option in spellings for option in given_options()) > 1:  # the last would win in silence
            raise UserError(f"{spellings[0]} is given twice. Give it once, followed by all its values.")
    if not sources:
        return load_config([], [given])
    # Snakemake reads the class name `010` as 8, so the text is read again.
    overrides = read_overrides(sources.assignments)
    config, defined = load_config(sources.files, overrides)
    if sources.files or defined:
        return config, defined
    return _default_run(overrides, layout.Results.named(config.name))


def _default_run(overrides: list[dict[str, Any]], results: layout.Results) -> tuple[Config, list[str]]:
    """Take quick.yaml, unless the folder was begun at another size, whose records would leave its tables."""
    quick = read_yaml(QUICK_FILE)
    two_passes = {"passes": 2, "datasets": quick["datasets"]}
    usual = load_config([], [quick, *overrides])
    others = (load_config([], [size, *overrides]) for size in (two_passes, {}))
    for path in (results.plan, results.running_plan):  # the second stands in for a first that is damaged
        with contextlib.suppress(OSError, UserError):
            earlier = _size_of(Plan.load(path).config)
            return next((one for one in chain([usual], others) if _size_of(one[0]) == earlier), usual)
    return usual


def _size_of(config: Config) -> object:
    return config.passes, config.min_timed_s, config.datasets


def make_plan(command: Command, config: Config, experiments: Experiments) -> Plan:
    """Plan the experiments that the command's targets need."""
    planner = Planner(
        config,
        experiments,
        forced=[rule for rule in ("measure", "ceiling") if command.is_forced(rule)],
        may_build=command.executor != "dryrun",
        cluster=_cluster(command),
        located=SOURCES.validate_json(os.environ.get(SOURCES_VARIABLE, "{}")),
    )
    return planner.plan(_requested(command, experiments, layout.Results.named(config.name)))


def _cluster(command: Command) -> Cluster | None:
    """Describe the cluster that the timed jobs go to, or return None if they run here."""
    resources = command.resources_of("measure")
    if command.executor == "dryrun":  # it takes the place of the profile's executor, but keeps its resources
        uses_slurm = any(name.startswith("slurm_") for name in resources)
        is_on_cluster = uses_slurm or "placement" in resources
    else:
        uses_slurm = command.executor == "slurm"
        is_on_cluster = not command.is_local
    return Cluster(resources, uses_slurm) if is_on_cluster else None


def _requested(command: Command, experiments: Experiments, results: layout.Results) -> list[str]:
    """Return the experiments that the targets need, in the config's order."""
    experiment_of = {
        results.figure(name, suffix).absolute(): figure.experiment
        for name, figure in experiments.figures.items()
        for suffix in SUFFIXES
    }
    wanted = set()
    for target in command.targets():
        path = Path(target).absolute()
        if target in experiments.cells:
            wanted.add(target)
        elif path in experiment_of:
            wanted.add(experiment_of[path])
        elif target in ("all", "summarise", "report") or path.is_relative_to(results.folder.absolute()):
            if not experiments.run:
                raise UserError("\n".join(["there is nothing to run.", *experiments.notices]))
            wanted.update(experiments.run)
    if not wanted and command.has_importers_target():  # its input function hides what it asks for
        wanted.update(experiments.run)
    return [name for name in experiments.cells if name in wanted]
