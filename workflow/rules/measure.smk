rule measure:
    """One repetition of one cell."""
    input:
        for_key(graph.measure_inputs),
    output:
        results.record("{key}"),
    log:
        results.log("measure", "{key}"),
    wildcard_constraints:
        key=missing_keys(results.record("{key}")),
    priority: for_key(graph.measure_priority)
    resources:
        machine=WHOLE_MACHINE,
        gpu=for_key(graph.gpus_needed),
    shell:
        run_script("measure")


rule ceiling:
    """One repetition of reading alone, or of decoding alone."""
    input:
        for_key(graph.ceiling_inputs),
    output:
        results.ceiling("{key}"),
    log:
        results.log("ceiling", "{key}"),
    wildcard_constraints:
        key=missing_keys(results.ceiling("{key}")),
    priority: for_key(graph.ceiling_priority)
    resources:
        machine=WHOLE_MACHINE,
    shell:
        run_script("ceiling")
