"""Makes plans and images for the benchmarks to measure on."""

from pathlib import Path
from typing import Any

from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.jobs import prepare
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import Planner
from loaderbench.samples import StoredSamples


def plan_of(*files: Path, **settings: Any) -> Plan:
    config, defined = load_config(files, [settings])
    experiments = Experiments(config, defined)
    return Planner(config, experiments).plan(experiments.run)


def write_class_folders(plan: Plan, folder: Path) -> None:
    """Write the plan's RANDOM images into class folders, as a user would hold them."""
    prepare.ingest(plan, Path("log"), key := plan.sources["random"].key)
    for sample in StoredSamples(layout.marker(layout.SAMPLES, key).parent, "classification"):
        path = folder / str(sample.target) / f"{sample.id}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sample.image)
