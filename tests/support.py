"""A working folder in which tests run the workflow as a user would."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from loaderbench.files import PROJECT

PLUGINS = Path(__file__).parent / "plugins"
PAPER_LIBRARIES = ["pytorch", "torchdata", "ffcv", "hub", "deeplake", "webdataset", "squirrel"]


class Folder:
    def __init__(self, path):
        self.path = path
        self.config_file = None
        self.results = None
        self.variables = {}

    def configure(self, **config):
        config = {"name": "test", "device": "cpu", **config}
        self.config_file = self.path / "config.yaml"
        self.config_file.write_text(yaml.safe_dump(config, sort_keys=False))
        self.results = self.path / "results" / config["name"]
        return self

    def run(self, *arguments, succeeds=True, wrapper=()):
        """Returns all that the run printed."""
        command = [sys.executable, "-m", "snakemake", "--snakefile", PROJECT / "Snakefile", "--cores", "8"]
        command += ["--directory", self.path, *arguments]
        command += ["--configfile", self.config_file] if self.config_file else []
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*wrapper, *command], env=os.environ | self.variables, **output)
        assert (done.returncode == 0) == succeeds, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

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
