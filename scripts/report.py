from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.publish import report

run_stage(report)
