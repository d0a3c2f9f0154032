"""Measures how far each decoder's and each library's own pixels lie from torchvision's, on real photos.

Name folders of JPEG photos in the variable PHOTOS, with `:` between them. The machine need not be idle.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from result import Result, report
from setting import plan_of

from loaderbench.advise.choice import Setup, has_own_operators
from loaderbench.files import PACKAGE
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.install.environments import Environment
from loaderbench.jobs.rules import prepare
from loaderbench.libraries import built_in_names
from loaderbench.workload import CLASSIFICATION

DELIVER = Path(__file__).resolve().with_name("delivered_pixels.py")
PHOTOS = [str(Path(path).resolve()) for path in os.environ.get("PHOTOS", "").split(os.pathsep) if path]
MOST_PHOTOS, MOST_LEVELS = 100, 1


def levels_of(setup: Setup, samples: Path) -> Any:
    environment = Environment.from_lock(setup.library)
    path = os.pathsep.join(map(str, [PACKAGE.parent, *addon_folders([setup.decoder], environment)]))
    command = [environment.ensure(), "-P", DELIVER, setup.library, setup.decoder, samples, "levels.npy"]
    subprocess.run(list(map(str, command)), env=os.environ | {"PYTHONPATH": path}, check=True)
    return np.load("levels.npy")


def pixels() -> Iterator[Result]:
    if not PHOTOS:
        sys.exit(__doc__)
    setups = [
        Setup("pytorch", 1, "stock", decoder)
        for decoder in CLASSIFICATION.decoders
        if decoder != "torchvision"
    ]
    setups += [Setup(library, 1) for library in filter(has_own_operators, built_in_names())]
    for path in PHOTOS:
        photos = {"kind": "unlabelled", "path": path, "limit": MOST_PHOTOS}
        plan = plan_of(datasets={"photos": photos}, experiments={"any": {"dataset": "photos"}})
        prepare.ingest(plan, Path("log"), plan.sources["photos"].key)
        samples = plan.samples_folder("photos")
        usual = levels_of(Setup("pytorch", 1, "stock", "torchvision"), samples)
        for setup in setups:
            distances = np.abs(levels_of(setup, samples) - usual)
            limits = (MOST_LEVELS, 255) if setup.changes_pixels else (0, MOST_LEVELS)
            what = f"Mean levels off, {setup.name} on {Path(path).name}"
            yield Result(what, distances.mean(), *limits, f"99% within {np.percentile(distances, 99):.0f}")


if __name__ == "__main__":
    report(__doc__, pixels)
