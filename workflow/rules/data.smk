# A rule without an output runs whenever it is asked for. Snakemake would keep a target's temp() file.
rule envs:
    """Build the environments ahead of time. Otherwise jobs build them on demand."""
    log:
        results.log("envs", "all"),
    localrule: True
    resources:
        machine=1,
    params:
        libraries=graph.libraries_of_run(),
    message:
        "Build the environments of {params.libraries}"
    shell:
        run_job("envs", "{params.libraries:q}")


rule fetch:
    """Download one official data set."""
    output:
        temp(touch(layout.marker(layout.FETCHED, "{dataset}"))),
    log:
        results.log("fetch", "{dataset}"),
    priority: graph.top_priority
    localrule: True
    resources:
        machine=1,
    message:
        "Download {wildcards.dataset}"
    shell:
        run_job("fetch", "{wildcards.dataset:q}")


rule ingest:
    """Turn one data set into the samples that every format is written from."""
    input:
        by_wildcard(graph.ingest_inputs),
    output:
        layout.marker(layout.SAMPLES, "{samples}"),
    log:
        results.log("ingest", "{samples}"),
    wildcard_constraints:
        samples=graph.missing_data(layout.SAMPLES),
    priority: graph.top_priority
    resources:
        machine=1,
    params:
        description=get_description("ingest"),
    message:
        "{params.description}"
    shell:
        run_job("ingest", "{wildcards.samples:q}")


rule convert:
    """Write one library's format. It is timed, so it runs alone."""
    input:
        get_samples,
    output:
        layout.marker(layout.COPY, "{copy_key}"),
    log:
        results.log("convert", "{copy_key}"),
    wildcard_constraints:
        # Snakemake keeps the name `copy` for itself.
        copy_key=graph.missing_data(layout.COPY),
    priority: by_wildcard(graph.convert_priority)
    resources:
        machine=WHOLE_MACHINE,
    params:
        description=get_description("convert"),
    message:
        "{params.description}"
    shell:
        run_job("convert", "{wildcards.copy_key:q}")


rule upload:
    """Put a copy into a bucket, or into the embedded MinIO that serves every emulated link."""
    input:
        by_wildcard(graph.upload_inputs),
    output:
        layout.marker(layout.UPLOAD, "{upload}"),
    log:
        results.log("upload", "{upload}"),
    wildcard_constraints:
        upload=graph.missing_data(layout.UPLOAD),
    priority: by_wildcard(graph.upload_priority)
    resources:
        machine=1,
    params:
        description=get_description("upload"),
    message:
        "{params.description}"
    shell:
        run_job("upload", "{wildcards.upload:q}")


rule clean_remote:
    """Remove the copies that loaderbench wrote to the config's buckets."""
    log:
        results.log("clean_remote", "all"),
    localrule: True
    resources:
        machine=1,
    message:
        "Remove loaderbench's copies from the config's buckets"
    shell:
        run_job("clean_remote")
