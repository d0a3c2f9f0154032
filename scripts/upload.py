from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.transfer import upload

run_stage(upload)
