"""Copy and change the results folder that format version 1 wrote."""

import csv
import shutil
import subprocess
from pathlib import Path
from unittest import mock

from matplotlib.figure import Figure
from PIL import Image
from support import Folder

from loaderbench.jobs.publish import redraw

VERSION1 = Path(__file__).parent / "version1"


def copy_of_version1(parent, name="stored results"):
    return shutil.copytree(VERSION1, parent / name)


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def rewrite_measurements(folder, change):
    """Replace the measurements by what `change` makes of their rows, and remove the records."""
    shutil.rmtree(folder / "records")
    rows = list(change(read_table(folder / "measurements.csv")))
    with (folder / "measurements.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder


def redraw_unrendered(folder):
    """Do what `loaderbench report` does, but save blank pictures, since rendering takes most of its time."""

    def save_blank(figure, path, **options):
        Image.new("RGB", (2, 2)).save(path, "png")

    with mock.patch.object(Figure, "savefig", save_blank):
        return redraw(folder)


def command(*arguments, status=0):
    done = subprocess.run([*Folder.COMMAND, *arguments], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
    return done.stdout + done.stderr
