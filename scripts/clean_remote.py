from loaderbench.stages.entry import run_stage
from loaderbench.stages.transfer import clean_remote

run_stage(clean_remote)
