"""The stages that write to remote storage."""

import logging
from pathlib import Path

from loaderbench.config.storage import LocalSettings, S3Settings
from loaderbench.errors import error_context
from loaderbench.files import remove, write_json
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.hints import either
from loaderbench.jobs.rules.stored_data import checked_outcome
from loaderbench.logs import PROGRESS, ROUTINE
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.records import CellError
from loaderbench.signatures import sign
from loaderbench.storage.bucket import Bucket
from loaderbench.storage.remote import connect
from loaderbench.storage.removal import remove_ours

logger = logging.getLogger(__name__)


def upload(plan: Plan, log: Path, key: str) -> None:
    """Upload the objects of a copy that the storage lacks."""
    planned = plan.by_upload[key]
    cell, marker = planned.cell, layout.marker(layout.UPLOAD, key)
    storage = plan.config.storage[cell.storage]
    assert not isinstance(storage, LocalSettings)
    sign(marker.parent)
    try:
        checked_outcome(layout.COPY, planned.copy_key)
        with connect(
            storage, layout.files_of(planned.copy_key), marker.parent, log, minio_program
        ) as connection:
            copy = connection.copy
            missing = copy.missing_objects()
            subject = f"{either(cell.dataset, 'the sample')} as {plan.adapter_of(cell).format}"
            place = "the embedded MinIO" if connection.server else copy.location
            amount = f"{copy.size_of(missing) / 1e6:,.1f} MB in {len(missing):,} objects"
            if present := len(copy) - len(missing):
                amount += f" ({present:,} are there already)"
            extra = ROUTINE if connection.server else PROGRESS
            logger.info(f"Uploading {subject} to {place}: {amount}", extra=extra)
            copy.upload(missing)
        outcome = {"status": "ok"}
    except CellError as error:
        outcome = {"status": error.status, "reason": error.reason}
        logger.debug(f"Nothing was uploaded: {error.reason}")
    write_json(marker, outcome)


def clean_remote(plan: Plan, log: Path) -> None:
    """Remove what we wrote from each bucket of the config."""
    buckets = {name: place for name, place in plan.config.storage.items() if isinstance(place, S3Settings)}
    for name, settings in buckets.items():
        with error_context(f"storage.{name}"):
            bucket = Bucket.from_settings(settings)
            logger.info(f"Removed {remove_ours(bucket):,} copies from {bucket}.")
        for marker in Path().glob(layout.UPLOAD.format(key=f"*-{settings.destination}")):
            remove(marker.parent)
    if not buckets:
        logger.info(
            "This config names no bucket, so nothing was removed. The embedded MinIO's copies are in data/."
        )
