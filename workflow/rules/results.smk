rule stamp:
    """Note what a table or figure is to be made from, so that it is redone when that changes."""
    output:
        results.stamp("{subject}", "{key}"),
    log:
        results.log("stamp", "{subject}-{key}"),
    wildcard_constraints:
        key="[0-9a-f]+",
    localrule: True
    resources:
        machine=1,
    shell:
        'rm -f "$(dirname {output:q})"/*.stamp 2>{log:q}; touch {output:q}'


rule summarise:
    input:
        get_table_inputs,
    output:
        results.tables,
    log:
        results.log("summarise", "all"),
    resources:
        machine=1,
    shell:
        run_script("summarise", "")


rule plot:
    input:
        for_key(graph.figure_inputs),
    output:
        [results.figure("{key}", suffix) for suffix in SUFFIXES],
    log:
        results.log("plot", "{key}"),
    wildcard_constraints:
        key=get_figure_pattern(),
    resources:
        machine=1,
    shell:
        run_script("plot")


rule report:
    input:
        get_report_inputs,
    output:
        results.report,
        results.config,
    log:
        results.log("report", "all"),
    resources:
        machine=1,
    shell:
        run_script("report", "")
