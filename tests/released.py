"""The working folder that release 47b518d made. tests/version1/README.md says what it holds."""

import shutil
from pathlib import Path

from support import Folder

from loaderbench.files import file_digest

ARCHIVE = Path(__file__).with_name("version1_working_folder.tar.xz")


def released_folder(path):
    """Unpack the folder, and return it ready to run with its config."""
    shutil.unpack_archive(ARCHIVE, path, filter="data")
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


def stored_files(folder, *names):
    """Return the time and the hash of each file below these folders, so that any new work shows."""
    files = (file for name in names for file in (folder.path / name).rglob("*") if file.is_file())
    # A job that only reads takes locks, and MinIO keeps notes of its own whenever it starts.
    kept = (file for file in files if file.suffix != ".lock" and ".minio.sys" not in file.parts)
    return {file: (file.stat().st_mtime_ns, file_digest(file)) for file in kept}
