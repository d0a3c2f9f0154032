from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.prepare import build_environments

run_stage(build_environments)
