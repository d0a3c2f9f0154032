"""This is what video supplies to store and describe its data."""

from loaderbench.datasets.workload import Data
from loaderbench.workloads.video.data import inspecting, size, storing
from loaderbench.workloads.video.stored import StoredVideos

DATA = Data(
    store=storing.store,
    samples=StoredVideos,
    is_whole=storing.is_whole,
    content_of=storing.content_of,
    content_if_alike=storing.content_if_alike,
    stored_size=size.stored_size,
    expected_size=size.expected_size,
    inspect=inspecting.inspect,
    describe=inspecting.describe,
)
