"""The working folders that earlier releases made. tests/version1/README.md says what they hold."""

import shutil
from pathlib import Path

import yaml
from support import Folder

from loaderbench.files import file_digest, read_json, write_json
from loaderbench.plan.history.versions import REVISION, version_of

ARCHIVE = Path(__file__).with_name("version1_working_folder.tar.xz")
SECOND_ARCHIVE = Path(__file__).with_name("version2_working_folder.tar.xz")


def released_folder(path, archive=ARCHIVE):
    """Unpack the folder, and return it ready to run with its config."""
    shutil.unpack_archive(archive, path)
    folder = Folder(path)
    folder.config_file, folder.results = path / "config.yaml", path / "results" / "stored"
    return folder


def released_folder_without_plugins(path, **settings):
    """Return the same, with a config that needs no environment to be planned."""
    grid = {"dataset": "cifar10", "batch_size": 8, "workers": 0}
    return released_folder(path).configure(
        name="stored",
        libraries=["pytorch", "webdataset"],
        ceilings=True,
        datasets={"cifar10": {"limit": 32}},
        experiments={"local": grid, "remote": grid | {"library": "webdataset", "storage": "s3"}},
        **settings,
    )


def second_folder_without_plugins(path, **settings):
    """Return the folder of release 5eaf8ea in the same way. Its `device` is `auto`."""
    folder = released_folder(path, SECOND_ARCHIVE)
    config = yaml.safe_load(folder.config_file.read_text())
    del config["adapters"], config["experiments"]["twin"]
    config |= {"libraries": ["pytorch", "webdataset"], "device": "auto", "ceilings": True}
    return folder.configure(**keeping_jpegs(config) | settings)


def keeping_jpegs(config):
    """Ask for the JPEGs that release 5eaf8ea made of its data sets, so that their results still count."""
    return config | {
        "datasets": {name: one | {"store_format": "jpeg"} for name, one in config["datasets"].items()}
    }


def pretend_measured(folder, plan, **facts):
    """Write each record and ceiling that a plan lacks, as a copy of a stored one with these facts."""
    for planned in plan.cells:
        for path in (folder.path / path for path in planned.files(plan.results)):
            if not path.exists():
                stored = read_json(min(path.parent.glob("*.json")))
                if "data" in stored:
                    stored["data"]["copy"] = planned.copy_key
                write_json(path, stored | {"revision": version_of(REVISION)} | facts)


def stored_files(folder, *names):
    """Return the time and the hash of each file below these folders, so that any new work shows."""
    files = (file for name in names for file in (folder.path / name).rglob("*") if file.is_file())
    # A job that only reads takes locks, and MinIO keeps notes of its own whenever it starts.
    kept = (file for file in files if file.suffix != ".lock" and ".minio.sys" not in file.parts)
    return {file: (file.stat().st_mtime_ns, file_digest(file)) for file in kept}
