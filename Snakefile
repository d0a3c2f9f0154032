include: "workflow/Snakefile"


# An included file cannot set the default target itself.
graph.snakemake.set_default_target("all")
