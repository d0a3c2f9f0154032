"""Make up rows of measurements.csv, for the tests of what is derived from them."""

import itertools

import pandas as pd
from support import PAPER_LIBRARIES

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED, corrected_speeds
from loaderbench.analysis.tables.raw_tables import with_every_column
from loaderbench.plan.stored.upgrade import upgrade_record

USUAL_SETTINGS = {
    **{"dataset": "random", "library": PAPER_LIBRARIES, "storage": "local", "batch_size": 64, "workers": 0},
    **{"ranks": 1, "filtered": False, "consumer": "model", "start": "warm", "epochs": 1, "max_seconds": None},
    **{"device": "cuda", "gpus": 2, "provenance": "real", "status": "ok", "checked": "full", "cores": 8},
    **{"timed_s": 10.0, "other_cores": 0.0, "idle_workers": 0, "machine": "made up", "file_system": "ext4"},
    **{"tuning": "stock", "decoder": "pillow", "resume": False, "deviation": 0.001},
    **{"method": 1, "adapter_version": 1, "outdated": False},
}
ONE_WHOLE_PASS = {"passes": 1, "disturbed_passes": 0, "disturbed": False, "sliced": False}


def made_up_record(timings, **fields):
    """Return as much of a record as its statistics need. Without `passes`, it has those of its timings."""
    return upgrade_record({"cell": {"batch_size": 10}, "run": {}, "checks": {}, "timings": timings} | fields)


def made_up(*grids, noise=(0.999, 1, 1.001)):
    """Return rows for the grids, in which a list is an axis and a function computes a column from the row."""
    rows = []
    for grid in grids:
        grid = USUAL_SETTINGS | {"samples_per_s": 1000} | grid
        axes = {name: value if isinstance(value, list) else [value] for name, value in grid.items()}
        for values in itertools.product(*axes.values()):
            row = dict(zip(axes, values, strict=True))
            row = {name: value(row) if callable(value) else value for name, value in row.items()}
            row.setdefault("paper_samples_per_s", row["samples_per_s"])
            if row["status"] == "ok":
                row = ONE_WHOLE_PASS | row
            for repetition, factor in enumerate(noise, 1):
                speeds = {name: row[name] * factor for name in ("samples_per_s", "paper_samples_per_s")}
                rows.append(row | speeds | {"repetition": repetition})
    frame = with_every_column(pd.DataFrame(rows))
    return frame.assign(**{CORRECTED_SPEED: corrected_speeds(frame).where(frame["status"] == "ok")})
