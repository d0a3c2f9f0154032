from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.prepare import fetch

run_stage(fetch)
