import re
import shlex
import sys

try:
    from loaderbench.jobs.graph import ANY_KEY, Graph
    from loaderbench.jobs.order import Priorities
    from loaderbench.jobs.output.descriptions import describe_job
    from loaderbench.jobs.run import WHOLE_MACHINE, run_of
    from loaderbench.plan import layout
except ModuleNotFoundError as error:
    sys.exit(
        f"{error}. Use scripts/run.sh, or install loaderbench beside Snakemake with pip."
    )

this_run = run_of(workflow, config)
results = this_run.results
graph = Graph(this_run)
priorities = Priorities(this_run)


def run_job(name, arguments=""):
    # -P keeps a user's own random.py or config.py from being imported in place of a package.
    words = [sys.executable, "-P", "-m", "loaderbench.jobs", name, results.running_plan]
    fixed = shlex.join(map(str, words)).replace("{", "{{").replace("}", "}}")
    return f"exec {fixed} {{log:q}} {arguments}"


def by_wildcard(function):
    """Return an input function that passes on the value of a rule's only wildcard."""
    return lambda wildcards: function(*wildcards)


def get_description(name):
    return lambda wildcards: describe_job(this_run.plan, name, *wildcards)


def get_target_files(wildcards):
    return graph.target_files


def get_other_target_files(experiment):
    """Return an input function for all that a target needs beside its own figures."""
    figures = graph.figures_of(experiment)
    return lambda wildcards: [
        file for file in graph.target_files if file not in figures
    ]


def get_no_files(wildcards):
    """Make the plan, which every job reads, for a rule that needs nothing else."""
    this_run.plan
    return []


def get_samples(wildcards):
    return graph.samples_to_make


def get_figure_inputs(wildcards):
    return graph.figure_inputs


def get_table_inputs(wildcards):
    return graph.table_inputs


def get_report_inputs(wildcards):
    return graph.report_inputs


def get_figure_pattern():
    return "|".join(re.escape(name) for name in this_run.experiments.figures)
