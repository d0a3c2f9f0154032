from loaderbench.stages.entry import run_stage
from loaderbench.stages.transfer import upload

run_stage(upload)
