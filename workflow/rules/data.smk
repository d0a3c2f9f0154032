# A rule without an output runs whenever it is asked for. Snakemake would keep a target's temp() file.
rule envs:
    """Build the environments ahead of time. Otherwise jobs build them on demand."""
    input:
        get_no_files,
    log:
        results.log("envs", "all"),
    localrule: True
    resources:
        machine=1,
    params:
        libraries=this_run.libraries_to_run(),
    message:
        "Build the environments of {params.libraries}"
    shell:
        run_job("envs", "{params.libraries:q}")


rule download:
    """Fetch the official data sets."""
    input:
        graph.downloads(),


rule fetch:
    """Download one official data set."""
    input:
        get_no_files,
    output:
        temp(touch(layout.marker(layout.FETCHED, "{dataset}"))),
    log:
        results.log("fetch", "{dataset}"),
    priority: priorities.first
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
        samples=ANY_KEY,
    priority: priorities.first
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
        copy_key=ANY_KEY,
    priority: by_wildcard(priorities.convert)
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
        upload=ANY_KEY,
    priority: by_wildcard(priorities.upload)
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
    input:
        get_no_files,
    log:
        results.log("clean_remote", "all"),
    localrule: True
    resources:
        machine=1,
    message:
        "Remove loaderbench's copies from the config's buckets"
    shell:
        run_job("clean_remote")
