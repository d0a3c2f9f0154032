from loaderbench.stages.ceiling import ceiling
from loaderbench.stages.entry import run_stage

run_stage(ceiling)
