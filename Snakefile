include: "workflow/rules/main.smk"


rule all:
    """Measure and draw every experiment in the config's `run` list."""
    default_target: True
    input:
        get_target_files,


# This is not in workflow/Snakefile, where it would claim an importer's own files.
rule unknown_target:
    """Answer a mistyped target with the nearest one."""
    input:
        by_wildcard(graph.refuse_target),
    output:
        "{target,[^/]+}",
