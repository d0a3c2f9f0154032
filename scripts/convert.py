from loaderbench.stages.entry import run_stage
from loaderbench.stages.prepare import convert

run_stage(convert)
