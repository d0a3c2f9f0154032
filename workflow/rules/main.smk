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


# Since Python 3.12 a rule's docstring cannot be an f-string, so jobs/run.py describes these.
for experiment in this_run.experiments.cells:

    rule:
        name:
            experiment
        input:
            get_other_target_files(experiment),
            graph.figures_of(experiment),
