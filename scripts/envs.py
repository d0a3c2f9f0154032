from loaderbench.stages.entry import run_stage
from loaderbench.stages.prepare import build_environments

run_stage(build_environments)
