from loaderbench.stages.entry import run_stage
from loaderbench.stages.prepare import ingest

run_stage(ingest)
