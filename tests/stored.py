"""Copy, change and check the results folders that the first release wrote."""

import csv
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import Folder

from loaderbench.files import PROJECT
from loaderbench.jobs.rules.publish import redraw

VERSION1 = Path(__file__).parent / "version1"
REFERENCE = [
    PROJECT / "docs" / "reference" / name
    for name in ("real", "today", "network", "resume", "bucket", "video")
]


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


def steady(parent, name, factor=1, repetitions=3, **changes):
    """Copy the results at 990, 1,000 and 1,010 samples/s, with `factor` and `changes` for WebDataset."""

    def change(rows):
        for row in rows:
            speed, is_changed = 980 + 10 * int(row["repetition"]), row["library"] == "webdataset"
            row["samples_per_s"] = row["samples_per_s"] and speed * (factor if is_changed else 1)
            if int(row["repetition"]) <= repetitions:
                yield row | (changes if is_changed else {})

    return rewrite_measurements(copy_of_version1(parent, name), change)


def assert_same_table(stored, new):
    """Check that `new` begins with the stored table's columns and values."""
    for wanted, row in zip(read_table(stored), read_table(new), strict=True):
        assert list(row)[: len(wanted)] == list(wanted), stored
        now, then = ([as_number(values[column]) for column in wanted] for values in (row, wanted))
        assert now == pytest.approx(then), stored


def as_number(text):
    try:
        return float(text) if not text.startswith("0") or "." in text else text
    except ValueError:
        return text


def copy_measurements(stored, folder):
    for name in ("plan.json", "measurements.csv", "epochs.csv"):
        shutil.copy(stored / name, folder)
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
