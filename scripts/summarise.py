from loaderbench.stages.entry import run_stage
from loaderbench.stages.publish import summarise

run_stage(summarise)
