"""A working folder in which tests run the workflow as a user would."""

import contextlib
import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.datasets.standins import blotches
from loaderbench.plan.planner import Planner

PLUGINS = Path(__file__).parent / "plugins"
PAPER_LIBRARIES = ["pytorch", "torchdata", "ffcv", "hub", "deeplake", "webdataset", "squirrel"]


class Folder:
    COMMAND = (Path(sys.executable).with_name("loaderbench"),)

    def __init__(self, path, command=COMMAND):
        self.path = path
        self.command = command
        self.config_file = None
        self.results = None
        self.variables = {}

    def configure(self, **config):
        config = {"name": "test", "device": "cpu", "ceilings": False, **config}
        self.config_file = self.path / "config.yaml"
        self.config_file.write_text(yaml.safe_dump(config, sort_keys=False))
        self.results = self.path / "results" / config["name"]
        return self

    def with_own_tmpdir(self):
        (temporary := self.path / "temporary files").mkdir()
        self.variables["TMPDIR"] = str(temporary)
        return self

    def scratch_folders(self):
        return list(Path(self.variables["TMPDIR"]).glob("loaderbench-*"))

    def start(self, *arguments, wrapper=(), verb="run", **options):
        command = [*wrapper, *self.command, verb, *arguments]
        command += ["--configfile", self.config_file] if self.config_file and verb == "run" else []
        variables = os.environ | self.variables
        return subprocess.Popen(command, cwd=self.path, env=variables, stderr=subprocess.STDOUT, **options)

    def run(self, *arguments, succeeds=True, **options):
        """Returns all that the run printed."""
        with self.start(*arguments, **options, stdout=subprocess.PIPE, text=True) as process:
            output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    def plan(self):
        with contextlib.chdir(self.path):
            config, defined = load_config([self.config_file])
            experiments = Experiments(config, defined)
            return Planner(config, experiments).plan(experiments.run)

    def planned_records(self):
        return set(self.plan().by_record)

    def table(self, name="measurements.csv"):
        with (self.results / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def rows(self, **wanted):
        wanted = {column: str(value) for column, value in wanted.items()}
        return [row for row in self.table() if wanted.items() <= row.items()]

    def records(self):
        """Each record's content by its name, so that a second measurement shows."""
        return {path.name: path.read_bytes() for path in (self.results / "records").glob("*.json")}


def sample_data(name):
    """Real data in its official layout. Its licences keep it out of the repository."""
    if not (folder := os.environ.get("LOADERBENCH_SAMPLE_DATA")):
        pytest.skip("LOADERBENCH_SAMPLE_DATA does not name a folder with cifar10/ and coco/")
    return Path(folder, name).absolute()


def write_image_folder(root, count):
    """Three classes of images in several sizes, a third of them PNGs, and one file that is no image."""
    rng = np.random.default_rng(0)
    for number in range(count):
        path = (
            root / ("cat", "dog", "guinea pig")[number % 3] / f"{number}.{'jpg' if number % 9 > 2 else 'png'}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches(rng, 60 + number % 40, 70, patch=10, grain=5)).save(path)
    (root / "cat" / "broken.jpg").write_text("no image")
    return root
