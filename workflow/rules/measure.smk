rule measure:
    """Measure one repetition of one cell."""
    input:
        by_wildcard(graph.measure_inputs),
    output:
        results.record("{record}"),
    log:
        results.log("measure", "{record}"),
    wildcard_constraints:
        record=graph.missing_keys(results.record("{key}")),
    priority: by_wildcard(priorities.measure)
    resources:
        machine=WHOLE_MACHINE,
        gpu=by_wildcard(graph.gpus_needed),
    params:
        description=get_description("measure"),
    message:
        "{params.description}"
    shell:
        run_job("measure", "{wildcards.record:q}")


rule ceiling:
    """Measure one repetition of reading alone, or of decoding alone."""
    input:
        by_wildcard(graph.ceiling_inputs),
    output:
        results.ceiling("{ceiling}"),
    log:
        results.log("ceiling", "{ceiling}"),
    wildcard_constraints:
        ceiling=graph.missing_keys(results.ceiling("{key}")),
    priority: by_wildcard(priorities.ceiling)
    resources:
        machine=WHOLE_MACHINE,
    params:
        description=get_description("ceiling"),
    message:
        "{params.description}"
    shell:
        run_job("ceiling", "{wildcards.ceiling:q}")
