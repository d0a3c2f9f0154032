"""What `advise` would hand over for some data, without any measuring, and a way to run it."""

import json
import os
import subprocess
from pathlib import Path

from loaderbench.advise.choice import Setup
from loaderbench.advise.export import LISTS, write_export
from loaderbench.advise.question import ask
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch.isolation import ONE_THREAD
from loaderbench.system.scratch import scratch_folder


def question_for(path, storage="local", batch_size=2, **data):
    options = {"libraries": None, "consumer": "none", "ranks": 1, "minutes": 1}
    return ask({"path": str(path), **data}, name="advice", storage=storage, batch_size=batch_size, **options)


def export_of(path, folder="out", library="pytorch", decoder="pillow", tuning="tuned", workers=1, **asked):
    return write_export(question_for(path, **asked), Setup(library, workers, tuning, decoder), Path(folder))


def listed(folder="out", split="train"):
    """Return the name and the target of each image that an export lists."""
    return [
        tuple(json.loads(line)) for line in Path(folder, LISTS, f"{split}.jsonl").read_text().splitlines()
    ]


def run_with(library, *arguments, folder, addons=(), variables=(), status=0):
    """Run Python in a library's environment, which holds no loaderbench, and return what it printed."""
    environment = Environment.from_lock(library)
    (home := folder / "home").mkdir(exist_ok=True)
    private = {
        "HOME": str(home),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": os.pathsep.join(map(str, addon_folders(addons, environment))),
    }
    with scratch_folder() as temporary, (log := folder / "log").open("w") as output:
        done = subprocess.run(
            ["timeout", "300", environment.ensure(), *arguments],
            cwd=folder,
            env=os.environ | ONE_THREAD | private | {"TMPDIR": str(temporary)} | dict(variables),
            stdout=output,
            stderr=output,
        )
    assert done.returncode == status, log.read_text()
    return log.read_text()
