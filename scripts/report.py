from loaderbench.stages.entry import run_stage
from loaderbench.stages.publish import report

run_stage(report)
