import re
import shlex
import sys

try:
    from loaderbench.files import PROJECT
    from loaderbench.plan import layout
    from loaderbench.config.figures import SUFFIXES
    from loaderbench.jobs import hooks
    from loaderbench.jobs.graph import WHOLE_MACHINE, Graph, missing_keys
except ModuleNotFoundError as error:
    sys.exit(f"{error}. Use scripts/run.sh, or first `source .venv/bin/activate`.")

graph = Graph(workflow)
results = graph.results

# A timed job takes the whole pool and every other job a share, so a timed job runs alone.
# Threads would not do: --max-threads and --set-threads override them.
workflow.register_resource("machine", WHOLE_MACHINE)


def run_script(name, arguments="{wildcards.key:q}"):
    words = [sys.executable, PROJECT / "scripts" / f"{name}.py", results.running_plan]
    fixed = shlex.join(map(str, words)).replace("{", "{{").replace("}", "}}")
    return f"exec {fixed} {{log:q}} {arguments}"


def get_target_files(wildcards):
    return graph.target_files


def get_report_inputs(wildcards):
    return graph.report_inputs


def for_key(function):
    return lambda wildcards: function(wildcards.key)


def get_samples(wildcards):
    return graph.samples_needed


def get_table_inputs(wildcards):
    return graph.table_inputs


def get_figure_pattern():
    return "|".join(re.escape(name) for name in graph.experiments.figures)
