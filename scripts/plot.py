from loaderbench.stages.entry import run_stage
from loaderbench.stages.publish import plot

run_stage(plot)
