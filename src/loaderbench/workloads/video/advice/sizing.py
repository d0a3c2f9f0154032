"""Work out how many videos and clips the budget allows, from the cost of decoding a few frames."""

import math
import time
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import Any, Self

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import DATASET, Question
from loaderbench.config.videos import ClipSettings
from loaderbench.datasets.listing import Entry, Skipped, nothing_readable_error, until
from loaderbench.datasets.pools import forked_pool
from loaderbench.system.limits import usable_cores
from loaderbench.workloads.video.data.examining import VideoFacts, frames_of
from loaderbench.workloads.video.data.preparing import for_each, usable_facts

MORE_KEY_FRAMES, SMALLER = "keyframes", "smaller"  # the data sets of the offers
EACH_ENCODING, CLIPS_OF_AN_ENCODING = "encodings", 24  # a data set, and its clips of each in an epoch
KEYFRAME_INTERVAL, STORE_MARGIN, WORTH_SHRINKING = 16, 8 / 7, 1.25
MOST_VIDEOS, TIMED_FRAMES = 100, 24
# These shares of the budget go to this probe, to one epoch, and to the ingest with all re-encoding.
PROBING_SHARE, EPOCH_SHARE, PREPARING_SHARE = 0.02, 0.008, 0.25
# A frame's truth takes so long, and re-encoding a frame takes so many times as long as decoding it.
THUMBNAIL_S, REENCODING = 0.001, {MORE_KEY_FRAMES: 6, SMALLER: 2}
FEWEST_BATCHES = 2  # for each worker, in an epoch
CLIPS_OF_A_COPY = 3  # as a multiple, since a copy's epoch would otherwise be too short to time


@dataclass(frozen=True)
class VideoSizing:
    samples: int  # videos
    clips: int  # of each
    epoch_s: float  # what an epoch should take
    encodings: int  # among the videos that were probed
    store_size: int | None  # for smaller copies, if the videos are large
    offers_s: dict[str, float]  # for each offer that is worth trying, what making its copies should take

    @classmethod
    def for_question(cls, question: Question) -> Self:
        settings = question.found.settings
        assert isinstance(settings, ClipSettings)
        files, frame_s = _probe(question, settings)
        frames, interval = fmean(one.frames for one in files), median(one.keyframe_interval for one in files)
        store_size = 2 * round(STORE_MARGIN * settings.clip.size / 2)
        is_large = median(min(one.size) for one in files) >= WORTH_SHRINKING * store_size
        offers = [MORE_KEY_FRAMES] * (interval > 2 * KEYFRAME_INTERVAL) + [SMALLER] * is_large
        video_s = {name: frames * (REENCODING[name] * frame_s + THUMBNAIL_S) for name in offers}
        preparing_s = frames * (frame_s + THUMBNAIL_S) + sum(video_s.values())
        affordable = int(PREPARING_SHARE * question.budget_s * usable_cores() / preparing_s)
        encodings = len({one.encoding for one in files})
        videos = min(question.image_count, max(encodings, min(affordable, MOST_VIDEOS)))
        workers = question.grid["ranks"] * question.cores_per_rank
        decoding_s = (interval / 2 + settings.clip.span) * frame_s / workers
        clip_s = max(decoding_s, question.consumer_s / question.grid["ranks"])
        wanted = max(
            EPOCH_SHARE * question.budget_s / clip_s, FEWEST_BATCHES * workers * question.grid["batch_size"]
        )
        clips = min(math.ceil(wanted / videos), 1000)
        offers_s = {name: seconds * math.ceil(videos / usable_cores()) for name, seconds in video_s.items()}
        return cls(
            videos, clips, videos * clips * clip_s, encodings, store_size if is_large else None, offers_s
        )

    def changes_of(self, dataset: str) -> dict[str, int]:
        """Return the keys by which an offer's copies differ from the user's files."""
        changes = {"store_keyframe_interval": KEYFRAME_INTERVAL} if MORE_KEY_FRAMES in self.offers_s else {}
        return changes | ({"store_size": self.store_size} if dataset == SMALLER and self.store_size else {})

    def datasets(self) -> dict[str, dict[str, Any]]:
        own = {"limit": self.samples, "clips": self.clips}
        of_copies = own | {"clips": CLIPS_OF_A_COPY * self.clips}
        # A sample has each encoding once before any twice. The probe may have missed one.
        of_each = {"limit": self.encodings + 1, "clips": CLIPS_OF_AN_ENCODING}
        return {
            DATASET: own,
            EACH_ENCODING: of_each,
            **{name: of_copies | self.changes_of(name) for name in self.offers_s},
        }

    def name_of(self, setup: Setup, dataset: str) -> str:
        if dataset == DATASET:
            return setup.decoder
        if dataset == EACH_ENCODING:
            return f"{setup.decoder} on each encoding"
        words = {
            "store_keyframe_interval": "a key frame every {}",
            "store_size": "a shorter side of {} pixels",
        }
        changes = (words[key].format(value) for key, value in self.changes_of(dataset).items())
        return f"copies with {' and '.join(changes)}"


def _probe(question: Question, settings: ClipSettings) -> tuple[list[VideoFacts], float]:
    """Return the facts of some videos, and the mean seconds of decoding a frame."""
    deadline, found = time.monotonic() + PROBING_SHARE * question.budget_s, question.found
    entries = until(deadline, found.listing.preview(MOST_VIDEOS), fewest=2 * usable_cores())
    with forked_pool(usable_cores()) as pool:
        outcomes = [
            one for _, one in for_each(found.layout.reader.tree, entries, partial(_timed, settings), pool)
        ]
    usable = [one for one in outcomes if not isinstance(one, Skipped)]
    if not usable:
        raise nothing_readable_error(next(one for one in outcomes if isinstance(one, Skipped)), "videos")
    files, seconds = zip(*usable, strict=True)
    return list(files), fmean(seconds, [one.frames for one in files])


def _timed(settings: ClipSettings, entry: Entry, path: Path) -> tuple[VideoFacts, float]:
    facts, frames = usable_facts(settings, entry, path), frames_of(path)
    next(frames)  # a key frame costs far more than those after it
    start = time.monotonic()
    count = sum(1 for _ in islice(frames, TIMED_FRAMES))
    return facts, (time.monotonic() - start) / max(1, count)
