from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.measure import measure

run_stage(measure)
