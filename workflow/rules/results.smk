rule stamp:
    """Note what the tables or the report are to be made from, so that they are redone when that changes."""
    output:
        results.stamp("{subject}", "{fingerprint}"),
    log:
        results.log("stamp", "{subject}-{fingerprint}"),
    wildcard_constraints:
        fingerprint="[0-9a-f]+",
    localrule: True
    resources:
        machine=1,
    message:
        "Note the new inputs of {wildcards.subject}"
    shell:
        'rm -f "$(dirname {output:q})"/*.stamp 2>{log:q}; touch {output:q}; echo Wrote {output:q} >>{log:q}'


rule summarise:
    """Measure what is missing and write the tables, without figures."""
    input:
        get_table_inputs,
    output:
        [report(table, category="Tables") for table in results.tables],
    log:
        results.log("summarise", "all"),
    resources:
        machine=1,
    message:
        "Write the tables"
    shell:
        run_job("summarise")


rule plot:
    """Draw one figure, and write its numbers."""
    input:
        get_figure_inputs,
    output:
        report(results.figure("{figure}", "png"), category="Figures"),
        results.figure("{figure}", "pdf"),
        results.figure("{figure}", "csv"),
    log:
        results.log("plot", "{figure}"),
    wildcard_constraints:
        figure=get_figure_pattern(),
    resources:
        machine=1,
    message:
        "Draw {wildcards.figure}"
    shell:
        run_job("plot", "{wildcards.figure:q}")


rule plot_early:
    """Draw one figure as soon as its cells are in. `plot` draws it again at the end."""
    input:
        by_wildcard(graph.early_figure_inputs),
    output:
        touch(results.early_stamp("{figure}")),
    log:
        results.log("plot_early", "{figure}"),
    wildcard_constraints:
        figure=get_figure_pattern(),
    priority: priorities.first
    resources:
        machine=1,
    message:
        "Draw {wildcards.figure} from the records so far"
    shell:
        run_job("plot_early", "{wildcards.figure:q}")


rule report:
    """Put the findings, the figures and the tables on one page."""
    input:
        get_report_inputs,
    output:
        report(results.report, category="Findings"),
        results.config,
    log:
        results.log("report", "all"),
    resources:
        machine=1,
    message:
        "Write report.html"
    shell:
        run_job("report")
