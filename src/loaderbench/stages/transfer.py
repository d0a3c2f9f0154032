"""The stages that write to remote storage."""

from pathlib import Path

from loaderbench.errors import about
from loaderbench.files import remove, write_json
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.records import CellError
from loaderbench.stages.entry import say
from loaderbench.stages.prepare import read_outcome
from loaderbench.storage.bucket import Bucket
from loaderbench.storage.remote import connect
from loaderbench.storage.remote_copy import remove_copies
from loaderbench.storage.settings import LocalSettings, S3Settings


def upload(plan: Plan, log: Path, key: str) -> None:
    planned = plan.by_upload[key]
    cell, marker = planned.cell, layout.marker(layout.UPLOAD, key)
    storage = plan.config.storage[cell.storage]
    assert not isinstance(storage, LocalSettings)
    try:
        read_outcome(layout.COPY, planned.copy_key)
        with connect(storage, layout.files_of(planned.copy_key), marker.parent, log) as connection:
            copy = connection.copy
            lacking = copy.lacking()
            say(
                f"Uploading {cell.dataset} as {plan.adapters[cell.library].format} to "
                f"{'the embedded MinIO' if connection.server else copy.location}: "
                f"{copy.size_of(lacking) / 1e6:,.1f} MB in {len(lacking):,} objects"
                + (f" ({len(copy) - len(lacking):,} are there already)" if len(lacking) < len(copy) else "")
            )
            copy.upload(lacking)
        outcome = {"status": "ok"}
    except CellError as error:
        outcome = {"status": error.status, "reason": error.reason}
    write_json(marker, outcome)


def clean_remote(plan: Plan, log: Path) -> None:
    buckets = {name: own for name, own in plan.config.storage.items() if isinstance(own, S3Settings)}
    for name, settings in buckets.items():
        with about(f"storage.{name}"):
            bucket = Bucket.of(settings)
            say(f"Removed {remove_copies(bucket, say):,} copies from {bucket}.")
        for marker in Path().glob(layout.UPLOAD.format(key=f"*-{settings.destination}")):
            remove(marker.parent)
    if not buckets:
        say("This config names no bucket, so nothing was removed. The embedded MinIO's copies are in data/.")
