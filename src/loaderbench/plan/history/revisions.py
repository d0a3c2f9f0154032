"""Tell which stored results a later revision of the method could change. The others stay current."""

from pathlib import Path

from loaderbench.config.cells import is_emulated_consumer
from loaderbench.plan.history.versions import REVISION, version_of
from loaderbench.plan.stored.results import read_ceiling, read_record
from loaderbench.records import Ceiling, Record, Stored


def is_revised(path: Path, stored: Stored) -> bool:
    """Tell whether a fault that has since been fixed may have touched the record or ceiling at `path`."""
    later = range(stored["revision"] + 1, version_of(REVISION) + 1)
    if stored["status"] != "ok" or not later:
        return False
    if "ceiling" in stored:
        return any(CEILINGS[revision](read_ceiling(path)) for revision in later if revision in CEILINGS)
    return any(RECORDS[revision](read_record(path)) for revision in later if revision in RECORDS)


def _record_before_2(record: Record) -> bool:
    """Revision 1 repaid stalls, saw no throttling, and ran the yardstick on all cores only."""
    passes, storage = record["passes"], record["storage"]["kind"]
    # The passes after a suspended start were abandoned, and name no cause.
    was_suspended = any(
        timed["disturbance"] == "suspended" or not (timed["counted"] or timed["disturbance"])
        for timed in passes
    )
    is_sliced = any(timed["counted"] and timed["yardstick_per_s"] for timed in passes)
    return (
        is_emulated_consumer(record["run"]["consumer"])
        or storage == "s3"
        or (storage == "minio" and was_suspended)
        or (is_sliced and record["machine"]["cores"] > 1)
    )


def _ceiling_before_2(ceiling: Ceiling) -> bool:
    """Reading may have kept to one core. Decoding uses all, as the yardstick did."""
    is_sliced = bool(ceiling.get("yardstick_per_s"))
    return ceiling["ceiling"] == "read" and is_sliced and ceiling["machine"]["cores"] > 1


def _record_before_3(record: Record) -> bool:
    """Revision 2 resumed an epoch only once."""
    return record["cell"]["resume"]


def _record_before_4(record: Record) -> bool:
    """Revision 3 held a GPU's first batch back, timed a model's start, and fed it channels-last batches."""
    if not (run := record.get("run")):  # as for text, which has no passes
        return False
    has_other_step = record["cell"]["start"] == "cold" or record["data"]["format"] == "beton"
    return run["device"] == "cuda" or (run["consumer"] == "model" and has_other_step)


# For each revision, what it outdates.
RECORDS = {2: _record_before_2, 3: _record_before_3, 4: _record_before_4}
CEILINGS = {2: _ceiling_before_2}
