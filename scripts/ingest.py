from loaderbench.jobs.entry import run_stage
from loaderbench.jobs.prepare import ingest

run_stage(ingest)
