from loaderbench.jobs.ceiling import ceiling
from loaderbench.jobs.entry import run_stage

run_stage(ceiling)
