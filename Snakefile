from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/results.smk"


onstart:
    hooks.on_start(graph)


onsuccess:
    hooks.on_success(graph)


onerror:
    hooks.on_error(graph)


rule all:
    """Everything in the config's `run` list."""
    default_target: True
    input:
        get_target_files,


rule download:
    """Fetch the official data."""
    input:
        graph.downloads(),


rule unknown_target:
    """Catches a mistyped target, to name the nearest one."""
    input:
        for_key(graph.refuse_target),
    output:
        "{key,[^/]+}",


for experiment in graph.experiments.cells:

    rule:
        name:
            experiment
        input:
            get_target_files,
