"""A working folder in which tests run the workflow as a user would."""

import contextlib
import csv
import os
import shutil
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
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.harness.install.environments import Environment
from loaderbench.plan.planner import Planner

COPY_CONTENT = os.urandom(250_000)
# Tests share the machine and assert no speed, so further passes and waiting for quiet would only take time.
ONE_PASS = {"passes": 1, "min_timed_s": 0, "wait_for_quiet_s": 0}
PLUGINS = Path(__file__).parent / "plugins"
# As a command's wrapper, this makes files' permissions count for root too.
WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.geteuid() == 0)
PAPER_LIBRARIES = ["pytorch", "torchdata", "ffcv", "hub", "deeplake", "webdataset", "squirrel"]


class Folder:
    """A working folder, with the config and the variables that each run in it gets."""

    COMMAND = (Path(sys.executable).with_name("loaderbench"),)

    def __init__(self, path, command=COMMAND):
        self.path = path
        self.command = command
        self.config_file = None
        self.results = None
        self.variables = {}

    def configure(self, **config):
        """Write the config of the next runs, and return this folder."""
        config = {"name": "test", "device": "cpu", "ceilings": False, **ONE_PASS, **config}
        self.config_file = self.path / "config.yaml"
        self.config_file.write_text(yaml.safe_dump(config, sort_keys=False))
        self.results = self.path / "results" / config["name"]
        return self

    def copy_to(self, path):
        """Copy this folder with all that was made in it, so that a test can carry on without changing it."""
        shutil.copytree(self.path, path, symlinks=True, dirs_exist_ok=True)
        copy = Folder(path, self.command)
        copy.variables = dict(self.variables)
        copy.config_file = path / self.config_file.relative_to(self.path)
        copy.results = path / self.results.relative_to(self.path)
        return copy

    def with_private_tmpdir(self):
        """Keep the runs' temporary files inside this folder, and return it."""
        (temporary := self.path / "temporary files").mkdir()
        self.variables["TMPDIR"] = str(temporary)
        return self

    def scratch_folders(self):
        """List what jobs have left in the private temporary folder."""
        return list(Path(self.variables["TMPDIR"]).glob("loaderbench-*"))

    def start(self, *arguments, wrapper=(), verb="run", **options):
        """Start `loaderbench VERB` here, behind the words of `wrapper`, and return its process."""
        command = [*wrapper, *self.command, verb, *arguments]
        command += ["--configfile", self.config_file] if self.config_file and verb == "run" else []
        variables = os.environ | self.variables
        return subprocess.Popen(command, cwd=self.path, env=variables, stderr=subprocess.STDOUT, **options)

    def run(self, *arguments, succeeds=True, **options):
        """Run the command to its end, check its exit status, and return all that it printed."""
        with self.start(*arguments, **options, stdout=subprocess.PIPE, text=True) as process:
            output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    def plan(self, *targets, **options):
        """Plan the targets, or else the config's `run`, in this process. That is far quicker than a run."""
        with contextlib.chdir(self.path):
            config, defined = load_config([self.config_file])
            experiments = Experiments(config, defined)
            return Planner(config, experiments, **options).plan(list(targets) or experiments.run)

    def planned_records(self):
        """Return the names of the records that a run would need."""
        return set(self.plan().by_record)

    def table(self, name="measurements.csv"):
        """Read the rows of a CSV file in the results folder."""
        with (self.results / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def rows(self, **wanted):
        """Return the measurements that have the given values in the given columns."""
        wanted = {column: str(value) for column, value in wanted.items()}
        return [row for row in self.table() if wanted.items() <= row.items()]

    def records(self):
        """Return each record's content by its name, so that a second measurement shows."""
        return {path.name: path.read_bytes() for path in (self.results / "records").glob("*.json")}


def build_environments(libraries):
    """Build the libraries' environments and MinIO, for a run that must not be the one to do it."""
    for library in libraries:
        (environment := Environment.from_lock(library)).ensure()
        addon_folders(["avif", "boto3", "torchdata"], environment)
    minio_program()


def sample_data(name):
    """Find real data in its official layout, which its licences keep out of the repository."""
    if not (folder := os.environ.get("LOADERBENCH_SAMPLE_DATA")):
        pytest.skip("LOADERBENCH_SAMPLE_DATA does not name a folder with cifar10/ and coco/")
    return Path(folder, name).absolute()


def write_image_folder(root, count):
    """Write three classes of images in several sizes, a third of them PNGs, and a file that is no image."""
    rng = np.random.default_rng(0)
    for number in range(count):
        path = (
            root / ("cat", "dog", "guinea pig")[number % 3] / f"{number}.{'jpg' if number % 9 > 2 else 'png'}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches(rng, 60 + number % 40, 70, patch=10, grain=5)).save(path)
    (root / "cat" / "broken.jpg").write_text("no image")
    return root
