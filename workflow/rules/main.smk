from snakemake.utils import min_version

min_version("9.19")


report: "../report/workflow.rst"


include: "common.smk"
include: "data.smk"
include: "measure.smk"
include: "results.smk"


onstart:
    this_run.on_start()


onsuccess:
    this_run.on_success()


onerror:
    this_run.on_error()


for experiment, cells in this_run.experiments.cells.items():

    rule:
        f"""{describe_experiment(experiment, cells)}"""
        name:
            experiment
        input:
            get_other_target_files(experiment),
            graph.figures_of(experiment),
