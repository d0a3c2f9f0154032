from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.publish import plot

run_stage(plot)
