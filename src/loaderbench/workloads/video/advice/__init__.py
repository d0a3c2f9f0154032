"""This is what video supplies to `advise` and `export`."""

from loaderbench.advise.workload import Searching
from loaderbench.workloads.video.advice import advising
from loaderbench.workloads.video.advice.export import VideoLister, VideoScript
from loaderbench.workloads.video.advice.sizing import VideoSizing

BATCH_SIZE = 8

ADVICE = Searching(
    advise=advising.advise,
    defaults=lambda found: ({}, BATCH_SIZE),
    sizing=VideoSizing,
    lister=VideoLister,
    script=VideoScript,
)
