from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.prepare import convert

run_stage(convert)
