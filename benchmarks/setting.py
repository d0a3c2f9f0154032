"""Makes plans and images for the benchmarks, and runs the workflow for them."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from loaderbench.analysis.tables.folder import read_measurements
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.jobs.launch import workflow_command
from loaderbench.jobs.rules import prepare
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import Planner
from loaderbench.samples import StoredSamples


def plan_of(*files: Path, **settings: Any) -> Plan:
    config, defined = load_config(files, [settings])
    experiments = Experiments(config, defined)
    return Planner(config, experiments).plan(experiments.run)


def start(name: str, grids: Any, **config: Any) -> subprocess.Popen[bytes]:
    """Start the workflow on these grids, in the current folder."""
    config = {
        "name": name,
        "device": "cpu",
        "ceilings": False,
        "libraries": list(config.get("adapters", ())),
        **config,
    }
    Path("config.yaml").write_text(yaml.safe_dump(config | {"experiments": {"cells": grids}}))
    with Path("log").open("w") as log:
        command = workflow_command(["summarise", "--configfile", "config.yaml"])
        return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)


def finish(name: str, process: subprocess.Popen[bytes]) -> pd.DataFrame:
    """Wait for the workflow, and return its measurements, which must all be `ok`."""
    if process.wait() or set(
        (rows := read_measurements(Path("results", name, "measurements.csv")))["status"]
    ) != {"ok"}:
        sys.exit(Path("log").read_text())
    return rows


def measure(name: str, grids: Any, **config: Any) -> pd.DataFrame:
    return finish(name, start(name, grids, **config))


def write_class_folders(plan: Plan, folder: Path) -> None:
    """Write the plan's RANDOM images into class folders, as a user would hold them."""
    prepare.ingest(plan, Path("log"), key := plan.sources["random"].key)
    for sample in StoredSamples(layout.marker(layout.SAMPLES, key).parent, "classification"):
        path = folder / str(sample.target) / f"{sample.id}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sample.image)
