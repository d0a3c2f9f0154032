import re
import shlex
import sys

try:
    from loaderbench.jobs.graph import WHOLE_MACHINE
    from loaderbench.jobs.hooks import attach
    from loaderbench.plan import layout
except ModuleNotFoundError as error:
    sys.exit(
        f"{error}. Use scripts/run.sh, or install loaderbench beside Snakemake with pip."
    )

graph = attach(workflow, config)
results = graph.results


def run_job(name, arguments=""):
    # -P keeps a user's own random.py or config.py from being imported in place of a package.
    words = [sys.executable, "-P", "-m", "loaderbench.jobs", name, results.running_plan]
    fixed = shlex.join(map(str, words)).replace("{", "{{").replace("}", "}}")
    return f"exec {fixed} {{log:q}} {arguments}"


def by_wildcard(function):
    """Return an input function that passes on the value of a rule's only wildcard."""
    return lambda wildcards: function(*wildcards)


def get_description(name):
    return lambda wildcards: graph.describe_job(name, *wildcards)


def get_target_files(wildcards):
    return graph.target_files


def get_samples(wildcards):
    return graph.samples_needed


def get_table_inputs(wildcards):
    return graph.table_inputs


def get_report_inputs(wildcards):
    return graph.report_inputs


def get_figure_pattern():
    return "|".join(re.escape(name) for name in graph.experiments.figures)
