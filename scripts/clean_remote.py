from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.transfer import clean_remote

run_stage(clean_remote)
