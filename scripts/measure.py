from loaderbench.stages.entry import run_stage
from loaderbench.stages.measure import measure

run_stage(measure)
