from loaderbench.stages.entry import run_stage
from loaderbench.stages.prepare import fetch

run_stage(fetch)
