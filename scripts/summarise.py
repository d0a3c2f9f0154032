from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.publish import summarise

run_stage(summarise)
