"""Bring what earlier releases stored into today's format as it is read, so that other code knows only that.

Version 1 is what commit 47b518d wrote, and version 2 what 5eaf8ea wrote. Fields have also been added without
a new version, so each function supplies whatever is absent. The stored files are never changed.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loaderbench.config.cells import Cell
from loaderbench.datasets.ingest import find_summary
from loaderbench.errors import UserError
from loaderbench.harness.launch.isolation import tuning_variables
from loaderbench.hints import either
from loaderbench.notes import read_note
from loaderbench.plan import layout
from loaderbench.records import Dependencies, TimedPass, seconds_of

if TYPE_CHECKING:
    import pandas as pd  # it is slow to import, and every job reads a plan

Json = dict[str, Any]
FIRST_VERSIONS = {"method": 1, "adapter_version": 1, "outdated": False}
# Version 2 wrote this file. It holds the dependencies of version 1's results and copies, by their paths.
DEPENDENCIES_FILE = Path("results", ".dependencies.json")


def upgrade_plan(plan: Json, folder: Path) -> Json:
    """Upgrade the plan that lies in a results folder."""
    plan = {"thread_limits": {}, "variables": {}, "changed": [], "edited": [], "expects_gpu": False, **plan}
    plan["cells"] = [FIRST_VERSIONS | cell for cell in plan["cells"]]
    for adapter in plan["adapters"].values():
        declared = adapter["declared"]
        declared.setdefault("zero_workers_use_every_core", "0 is every core" in declared["workers_mean"])
    for name, source in plan["sources"].items():
        if source.get("store_format") is None:
            kind = plan["config"]["datasets"][name]["kind"]
            has_image_files = source["provenance"] == "real" and kind != "cifar10"
            source["store_format"] = _store_format(source["key"], folder) if has_image_files else ""
    return plan


def _store_format(samples_key: str, folder: Path) -> str:
    """Find out whether samples were re-encoded, which both versions did unasked to all but plain JPEGs."""
    working_folder = folder.resolve().parent.parent
    summary = find_summary(working_folder / layout.marker(layout.SAMPLES, samples_key).parent)
    if summary and (summary.was_reencoded or not summary.converted):
        return "jpeg" if summary.converted else ""
    with suppress(OSError):  # a results folder that was copied elsewhere still has the log of the ingest
        log = layout.Results(folder).log("ingest", samples_key).read_text(errors="replace")
        if "Ingested" in log:
            return "jpeg" if "converted to RGB JPEG" in log else ""
    return "unknown"


def has_records_without_store_format(samples_key: str) -> bool:
    """Tell whether any results folder has a record of these samples from a release that re-encoded."""
    records = (path.read_bytes() for path in Path("results").glob("*/records/*.json"))
    return any(f'"{samples_key}"'.encode() in text and b'"store_format"' not in text for text in records)


def upgrade_stored(stored: Json) -> Json:
    """Upgrade the fields that records and ceilings share."""
    return {"revision": 1, "gpu_expected": None} | stored


def upgrade_ceiling(ceiling: Json) -> Json:
    return {"method": 1} | upgrade_stored(ceiling)


def upgrade_record(record: Json) -> Json:
    record = upgrade_stored(record)
    record["cell"] = _axis_defaults() | record["cell"]
    if "timings" in record:
        record["run"].setdefault("reused_code", False)
        record["checks"].setdefault("fixed_parts", None)
        record.setdefault("yardstick", None)
        if "passes" not in record:
            record["passes"] = [_only_pass(record)]
        for timed in record["passes"]:
            timed.setdefault("yardstick_alone_per_s", None)
    return record


def _only_pass(record: Json) -> TimedPass:
    """Return the one pass that version 1 timed. It was never sliced, and has no dates of its own."""
    ranks = [rank["timed"] for rank in record["timings"]]
    traffic, seconds = record.get("traffic"), seconds_of(ranks)
    return TimedPass(
        started_at="",
        ended_at="",
        ranks=ranks,
        counted=True,
        disturbance="",
        yardstick_per_s=None,
        yardstick_alone_per_s=None,
        other_cores=record["costs"]["other_cpu_s"] / seconds if seconds else 0,  # no batch came
        costs=record["costs"],
        traffic=traffic["epochs"] if traffic else None,
    )


class StoredDependencies:
    """Finds the dependencies of a result or a copy, wherever its release put them."""

    def __init__(self) -> None:
        by_path = read_note(DEPENDENCIES_FILE, dict[str, Dependencies]) if DEPENDENCIES_FILE.exists() else {}
        if by_path is None:  # passing over it would hide the edits that it is there to show
            raise UserError(
                f"{DEPENDENCIES_FILE} is damaged. Delete it, and the results that it describes are trusted. "
                "If you have since edited a file that a plugin or a transform imports, also "
                + either("add --forcerun measure once.", "run it under another --name.")
            )
        self._by_path = by_path
        self._present_variables = tuning_variables()

    def of(self, path: Path, noted: Dependencies | None) -> Dependencies | None:
        """Return the dependencies of the file at `path`, given those in it. With None, it is trusted."""
        found = noted or self._by_path.get(str(path))
        return {"variables": self._present_variables, **found} if found else None


def upgrade_measurements(rows: "pd.DataFrame") -> "pd.DataFrame":
    """Add the columns of measurements.csv whose values an earlier table implies."""
    implied = _axis_defaults() | FIRST_VERSIONS
    is_ok = rows["status"] == "ok"
    for name, value in {"passes": 1, "disturbed_passes": 0, "disturbed": False, "sliced": False}.items():
        implied[name] = is_ok.map({True: value})
    implied["steady_samples_per_s"] = rows["samples_per_s"].where(is_ok)
    return rows.assign(**{name: value for name, value in implied.items() if name not in rows})


def _axis_defaults() -> Json:
    """Return the axes that were added after version 1, each with the value that all cells had until then."""
    return {axis: field.default for axis, field in Cell.model_fields.items() if not field.is_required()}
