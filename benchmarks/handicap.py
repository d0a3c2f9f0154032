"""Measures each adapter against its library's recipe, on the same images and with the same transform.

Run it on an idle machine. With LIBRARIES=a,b in the environment, it takes those alone.
"""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from result import Result, report
from setting import plan_of, write_class_folders

from loaderbench.advise.script import recipe_of, redefine
from loaderbench.harness.processes import run_in_library
from loaderbench.jobs import measure, prepare, transfer
from loaderbench.libraries import built_in, built_in_names
from loaderbench.libraries.shared.locations import aws_arguments
from loaderbench.plan import layout
from loaderbench.system.limits import usable_cores
from loaderbench.worker.child import PLUGIN_MODULE, AdapterCode

HERE = Path(__file__).resolve().parent
PAIRS, IMAGES, BATCH_SIZE = 15, 1024, 32
# In place of torchvision's, which is slower and would hide a handicap.
SHARED_DECODE = """\
from loaderbench.api import *
from loaderbench.libraries.shared.transform import SharedTransform
SHARED = SharedTransform({steps!r})
def decode(jpeg, label):
    return SHARED(jpeg, label)"""


def recipes() -> Iterator[Result]:
    libraries = os.environ["LIBRARIES"].split(",") if "LIBRARIES" in os.environ else built_in_names()
    grids = [
        {
            "dataset": "random",
            "library": name,
            "storage": "near" if "local" in built_in(name).unsupported else "local",
        }
        for name in libraries
    ]
    data = {"count": IMAGES, "transform": "imagenet"}
    plan = plan_of(
        libraries=libraries,
        datasets={"random": data},
        storage={"near": {"kind": "minio"}},
        experiments={"pairs": grids},
    )
    log, folder = Path("log"), Path.cwd()
    write_class_folders(plan, folder / "images")

    steps, workers = plan.config.datasets["random"].steps(), usable_cores()
    settings = {"BATCH_SIZE": f"BATCH_SIZE = {BATCH_SIZE}", "WORKERS": f"WORKERS = {workers}"}
    for planned in plan.cells:
        adapter = plan.adapters[name := planned.cell.library]
        source = redefine(
            recipe_of(name).read_text(), settings | {"decode": SHARED_DECODE.format(steps=steps)}
        )
        (folder / "recipe.py").write_text(source)
        if not layout.marker(layout.COPY, planned.copy_key).exists():
            prepare.convert(plan, log, planned.copy_key)
        if planned.upload_key:
            transfer.upload(plan, log, planned.upload_key)
        with measure.serve(plan, planned, 0, log) as served:
            request: dict[str, Any] = {
                "location": served.location,
                "s3": served.s3,
                "task": "classification",
                "count": IMAGES,
            }
            request |= {"batch_size": BATCH_SIZE, "workers": workers, "rank": 0, "ranks": 1, "seed": 0}
            request |= {"keep": None, "device": "cpu", "transform": steps}
            variables = {"CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
            if served.s3:
                variables |= {key.upper(): value for key, value in aws_arguments(served.s3).items()}
                variables |= {
                    "AWS_ENDPOINT_URL": variables["ENDPOINT_URL"],
                    "STORE_URL": "s3://loaderbench/recipe",
                }
            # As the plugin's file, pairs.py can be imported in the library's environment.
            code = AdapterCode(file=str(HERE / "pairs.py"))
            task, python = (name, request, folder, PAIRS), adapter.interpreter()
            [ratios] = run_in_library(
                python, code, PLUGIN_MODULE, task, log=log, timeout_s=120, variables=variables
            )
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        yield Result(f"{adapter.label} over its recipe", statistics.median(ratios), 0.95, detail=spread)


if __name__ == "__main__":
    report(__doc__, recipes)
