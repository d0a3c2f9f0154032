from loaderbench.stages.entry import run_stage
from loaderbench.stages.prepare import upload

run_stage(upload)
