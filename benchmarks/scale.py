"""Measures how the workflow's own work grows with the data and the grid.

Run it on an idle machine with 15 GB of free disk. It exits 1 if a figure misses its limit.
"""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import yaml
from cost import Cost, cost_of, cost_of_job, growth
from result import Result, report
from setting import plan_of

from loaderbench.config.figures import SUFFIXES
from loaderbench.files import PROJECT, read_json, remove
from loaderbench.jobs.launch import workflow_command
from loaderbench.plan import layout
from loaderbench.plan.reuse.dependencies import dependencies_of
from loaderbench.records import FORMAT_VERSION, Stored
from loaderbench.system.limits import usable_cores
from loaderbench.system.machine import describe_machine

FEW, MANY = 5_000, 50_000
COCO_IMAGES, COCO_BOXES, POLYGON_POINTS = 118_287, 860_001, 24
PAPER = PROJECT / "config" / "paper.yaml"
READ_COCO = (
    "from loaderbench.datasets.inspection import find\n"
    f"assert find({{'path': 'coco'}}).listing.total == {COCO_IMAGES}"
)


def conversions() -> Iterator[Result]:
    """Measure each library's conversion, or with LIBRARIES=a,b in the environment only those."""
    costs: dict[str, list[Cost]] = {}
    chosen = {"libraries": os.environ["LIBRARIES"].split(",")} if "LIBRARIES" in os.environ else {}
    for count in (FEW, MANY):
        grid = {"dataset": "random", "workers": 1}
        plan = plan_of(datasets={"random": {"count": count}}, experiments={"scale": grid}, **chosen)
        plan.save()
        costs.setdefault("Ingest", []).append(cost_of_job("ingest", plan, plan.sources["random"].key))
        for key, planned in {planned.copy_key: planned for planned in plan.cells if planned.records}.items():
            adapter = plan.adapters[planned.cell.library]
            adapter.interpreter()
            cost = cost_of_job("convert", plan, key)
            if (outcome := read_json(marker := layout.marker(layout.COPY, key)))["status"] != "ok":
                sys.exit(outcome["reason"])
            costs.setdefault(f"Conversion to {adapter.format}", []).append(cost)
            remove(marker.parent)
    for what, pair in costs.items():
        yield from growth(what, *pair)
    busy = costs["Ingest"][1].cpu_s / costs["Ingest"][1].seconds
    yield Result("Share of the cores that ingest keeps busy", busy / usable_cores(), 0.8)


def coco() -> Iterator[Result]:
    rng = random.Random(0)
    polygons = [[[round(rng.uniform(0, 640), 2) for _ in range(2 * POLYGON_POINTS)]] for _ in range(1000)]
    (folder := Path("coco", "train2017")).mkdir(parents=True)
    images = [
        {"id": id, "file_name": f"{id:012d}.jpg", "width": 640, "height": 480} for id in range(COCO_IMAGES)
    ]
    for image in images:
        (folder / str(image["file_name"])).touch()
    boxes = [
        {"segmentation": polygons[id % 1000], "area": rng.uniform(1, 1e5), "iscrowd": 0, "id": id}
        | {"image_id": id % COCO_IMAGES, "category_id": id % 80, "bbox": polygons[id % 1000][0][:4]}
        for id in range(COCO_BOXES)
    ]
    categories = [{"id": id, "name": str(id)} for id in range(80)]
    (file := Path("coco", "annotations", "instances_train2017.json")).parent.mkdir()
    file.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    cost = cost_of(sys.executable, "-c", READ_COCO)
    what = f"a generated COCO file of {file.stat().st_size / 1e6:.0f} MB and {COCO_BOXES:,} boxes"
    yield Result(f"Seconds to read {what}", cost.seconds, 0, 30)
    yield Result("GB to read it", cost.peak_bytes / 1e9, 0, 2)
    remove(folder.parent)


def planning() -> Iterator[Result]:
    command = workflow_command(["--configfile", str(PAPER)])
    yield Result("Seconds for a dry run of `paper.yaml`", cost_of(*command, "--dry-run").seconds, 0, 15)

    # Planning reads only statuses and dependencies, so small files take the place of days of results.
    plan = plan_of(PAPER)
    stored = Stored(
        format_version=FORMAT_VERSION,
        revision=1,
        status="ok",
        reason="",
        machine=describe_machine(),
        gpu_expected=False,
        dependencies=dependencies_of({}, [], {}, {}),
    )
    plan.results.records.mkdir(parents=True)
    plan.results.ceiling("").parent.mkdir()
    for path in [*map(plan.results.record, plan.by_record), *map(plan.results.ceiling, plan.by_ceiling)]:
        path.write_text(json.dumps(stored))
    listed = subprocess.run([*command, "--dry-run"], capture_output=True, text=True).stdout.split()
    stamps = {Path(word.rstrip(",;")) for word in listed if word.rstrip(",;").endswith(".stamp")}
    figures = [plan.results.figure(name, suffix) for name in plan.figures for suffix in SUFFIXES]
    for path in [*stamps, *plan.results.tables, *figures, plan.results.config, plan.results.report]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    seconds = cost_of(*command).seconds
    assert "Nothing to be done" in Path("printed").read_text()
    yield Result(f"Seconds to find nothing to do among its {len(plan.by_record):,} records", seconds, 0, 5)


def cells() -> Iterator[Result]:
    grid = {"dataset": "random", "batch_size": 16, "workers": [0, 2]}
    config = {"name": "cells", "libraries": ["pytorch"], "repetitions": 5, "experiments": {"cells": grid}}
    config["ceilings"] = False
    Path("cells.yaml").write_text(yaml.safe_dump(config | {"datasets": {"random": {"count": 400}}}))
    subprocess.run(
        workflow_command(["summarise", "--configfile", "cells.yaml"]), capture_output=True, check=True
    )
    records = sorted(
        map(read_json, layout.Results.named("cells").records.iterdir()), key=lambda record: record["ended_at"]
    )
    overheads = []
    for earlier, record in itertools.pairwise(records):
        between = datetime.fromisoformat(record["ended_at"]) - datetime.fromisoformat(earlier["ended_at"])
        [rank] = record["timings"]
        dates = [
            datetime.fromisoformat(one[end]) for one in record["passes"] for end in ("started_at", "ended_at")
        ]
        passes = (
            rank["warmup"]["ended"][-1] - rank["warmup"]["start"] + (dates[-1] - dates[0]).total_seconds()
        )
        overheads.append(between.total_seconds() - record["run"]["import_s"] - rank["setup_s"] - passes)
    what = "Seconds that a local cell costs beyond its imports, set-up and passes"
    yield Result(what, statistics.median(overheads), 0, 1.5, f"{min(overheads):.2f} to {max(overheads):.2f}")


if __name__ == "__main__":
    report(__doc__, planning, cells, coco, conversions)
