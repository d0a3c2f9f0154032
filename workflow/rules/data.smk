rule envs:
    """Build the environments ahead of time. Otherwise jobs build them on demand."""
    output:
        temp(touch(results.folder / ".envs")),
    log:
        results.log("envs", "all"),
    localrule: True
    resources:
        machine=1,
    params:
        libraries=graph.libraries_of_run(),
    shell:
        run_script("envs", "{params.libraries:q}")


rule fetch:
    output:
        temp(touch(layout.FETCHED)),
    log:
        results.log("fetch", "{key}"),
    priority: graph.top_priority
    localrule: True
    resources:
        machine=1,
    shell:
        run_script("fetch")


rule ingest:
    input:
        for_key(graph.ingest_inputs),
    output:
        layout.SAMPLES,
    log:
        results.log("ingest", "{key}"),
    wildcard_constraints:
        key=missing_keys(layout.SAMPLES),
    priority: graph.top_priority
    resources:
        machine=1,
    shell:
        run_script("ingest")


rule convert:
    """Write one library's format. It is timed, so it runs alone."""
    input:
        get_samples,
    output:
        layout.COPY,
    log:
        results.log("convert", "{key}"),
    wildcard_constraints:
        key=missing_keys(layout.COPY),
    priority: graph.top_priority
    resources:
        machine=WHOLE_MACHINE,
    shell:
        run_script("convert")


rule upload:
    """Put a copy into a bucket, or into the embedded MinIO that serves every emulated link."""
    input:
        for_key(graph.upload_inputs),
    output:
        layout.UPLOAD,
    log:
        results.log("upload", "{key}"),
    wildcard_constraints:
        key=missing_keys(layout.UPLOAD),
    priority: graph.top_priority
    resources:
        machine=1,
    shell:
        run_script("upload")


rule clean_remote:
    """Remove the copies that loaderbench wrote to the config's buckets."""
    output:
        temp(touch(results.folder / ".cleaned")),
    log:
        results.log("clean_remote", "all"),
    localrule: True
    resources:
        machine=1,
    shell:
        run_script("clean_remote", "")
