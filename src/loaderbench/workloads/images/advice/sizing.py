"""Work out how large a sample the budget allows, from the cost of a few of the user's images."""

import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, Self

from PIL import Image

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import DATASET, Question
from loaderbench.datasets.listing import nothing_readable_error
from loaderbench.datasets.scale import white_of
from loaderbench.pipeline.images import open_image
from loaderbench.system.limits import SystemMemory, usable_cores
from loaderbench.workloads.images.data.preparing import Prepared, prepare

SMALLER, AS_JPEG = "smaller", "jpeg"  # the data sets of the offers
TIMED_IMAGES, MAX_TIMING_S = 32, 2
# These shares of the budget go to one epoch of the plain DataLoader, to the ingest, and to all conversions.
EPOCH_SHARE, INGEST_SHARE, CONVERSION_SHARE = 0.008, 0.05, 0.12
OPENING_SHARE = 0.1  # of the budget, for opening the images that the export lists
MIN_EPOCH_S, MAX_EPOCH_S, MAX_EPOCHS = 1.5, 60, 5
LONGEST_STRETCH = 3
STORE_MARGIN = 10 / 7  # a smaller copy's side over the output's, which leaves room for cropping
WORTH_SHRINKING = 1.25
# These may be rough, since later rounds are planned from what the earlier ones took.
COPY_BYTES_PER_S, COPY_SAMPLES_PER_S = 60e6, 3000
AUGMENTATION_S, REQUEST_S = 0.0005, 0.03
PREFETCHED_BATCHES, PREFETCH_MULTIPLE = 2, 10


class ImageCost(NamedTuple):
    ingest_s: float
    decode_s: float
    size: int  # in bytes
    shorter_side: int
    is_jpeg: bool


@dataclass(frozen=True)
class Sizing:
    samples: int
    epochs: int
    pass_s: float  # what the plain DataLoader should take
    start: str  # `cold` if the whole data set exceeds the memory
    budget_s_a_sample: float  # how much more budget a larger sample takes
    epoch_s: float  # what one epoch of the plain DataLoader should take
    conversion_s: float  # of the sample, to one format on the storage
    opening_s: float  # what the export will spend on opening images
    shrinking: float  # the images' shorter side over the output's
    jpeg_share: float  # of the time of decoding
    store_size: int | None  # for smaller copies, if the images are large

    @classmethod
    def for_question(cls, question: Question) -> Self:
        costs = _time_sample_images(question)
        ingest_s, decode_s, image_bytes, shorter_side, _ = map(fmean, zip(*costs, strict=True))
        ranks, storage, budget_s = question.grid["ranks"], question.storage, question.budget_s
        link_s = (storage.rtt_ms + storage.first_byte_ms) / 1000 if storage.kind == "minio" else 0
        request_s = 0 if storage.kind == "local" else link_s + REQUEST_S
        sample_s = max((decode_s + request_s) / question.cores_per_rank, question.consumer_s) / ranks
        pass_s = min(max(EPOCH_SHARE * budget_s, MIN_EPOCH_S), MAX_EPOCH_S)
        writes = 1 if storage.kind == "local" else 2
        conversion_s = writes * (image_bytes / COPY_BYTES_PER_S + 1 / COPY_SAMPLES_PER_S)
        parallel_ingests = max(usable_cores(), question.found.listing.concurrent_reads / 4)
        preparing_s = max(
            ingest_s / parallel_ingests / INGEST_SHARE,
            len(question.libraries) * conversion_s / CONVERSION_SHARE,
        )
        # A longer epoch is worth it if that gives each worker two batches.
        one_batch = ranks * question.grid["batch_size"]
        for_all_workers = min(2 * question.cores_per_rank * one_batch, LONGEST_STRETCH * pass_s / sample_s)
        affordable = min(max(pass_s / sample_s, for_all_workers), budget_s / preparing_s)
        samples = min(question.image_count, max(int(affordable), one_batch))
        epochs = min(max(round(pass_s / sample_s / samples), 1), MAX_EPOCHS)
        start = "cold" if question.image_count * image_bytes > SystemMemory().total else "warm"
        side = question.found.settings.size or shorter_side
        store_size = round(STORE_MARGIN * side)
        return cls(
            samples,
            1 if start == "cold" else epochs,  # a second would read from memory, as the whole set never can
            pass_s,
            start,
            budget_s_a_sample=max(preparing_s, sample_s / EPOCH_SHARE),
            epoch_s=samples * sample_s,
            conversion_s=samples * conversion_s,
            opening_s=min(question.image_count * ingest_s / parallel_ingests, OPENING_SHARE * budget_s),
            shrinking=shorter_side / side,
            jpeg_share=fmean([cost.is_jpeg for cost in costs], [cost.decode_s for cost in costs]),
            store_size=store_size if shorter_side >= WORTH_SHRINKING * store_size else None,
        )

    def datasets(self) -> dict[str, dict[str, Any]]:
        own = {"limit": self.samples}
        return {
            DATASET: own,
            SMALLER: own | {"store_size": self.store_size},
            AS_JPEG: own | {"store_format": "jpeg"},
        }

    def name_of(self, setup: Setup, dataset: str) -> str:
        copies = {
            SMALLER: f"copies with a shorter side of {self.store_size} pixels",
            AS_JPEG: "copies as JPEG",
        }
        return copies.get(dataset, str(setup))

    def small_sample_warning(self, question: Question) -> str | None:
        workers = question.grid["ranks"] * question.cores_per_rank
        prefetched = workers * PREFETCHED_BATCHES * question.grid["batch_size"]
        if self.samples >= PREFETCH_MULTIPLE * prefetched:
            return None
        hint = "Raise --minutes" if self.samples < question.image_count else "Your data has no more"
        return (
            f"Warning: {self.samples:,} samples are under ten times the {prefetched:,} that all workers "
            f"prefetch, so starting an epoch weighs more than it would on a large set. {hint}."
        )


def _time_sample_images(question: Question) -> list[ImageCost]:
    listing, side = question.found.listing, question.found.settings.size
    costs, skipped, deadline = [], [], time.monotonic() + MAX_TIMING_S
    for entry in listing.preview(10 * TIMED_IMAGES):
        start = time.monotonic()
        outcome = prepare(listing, entry)
        ingest_s = time.monotonic() - start
        if isinstance(outcome, Prepared):
            costs.append(_cost_of(outcome, ingest_s, side))
        else:
            skipped.append(outcome)
        if len(costs) >= TIMED_IMAGES or (costs and time.monotonic() > deadline):
            break
    if not costs:
        raise nothing_readable_error(skipped[0])
    return costs


def _cost_of(image: Prepared, ingest_s: float, side: int | None) -> ImageCost:
    """Time an image's decoding twice and keep the shorter, since one stall can outweigh all small images."""
    timings = []
    for _ in range(2):
        start = time.monotonic()
        picture = open_image(image.sample.image, white_of([image.file.values]))
        picture.resize((side, side) if side else picture.size, Image.Resampling.BILINEAR)
        timings.append(time.monotonic() - start)
    scale = (side or picture.width) / 224  # large outputs cost by their area
    decode_s = min(timings) + AUGMENTATION_S * max(scale, scale**2)
    return ImageCost(ingest_s, decode_s, image.raw_bytes, min(picture.size), image.file.format == "JPEG")
