"""This is what images supply to store and describe their data."""

from loaderbench.datasets.workload import Data
from loaderbench.samples import StoredSamples
from loaderbench.workloads.images.data import inspecting, rereading, size, storing

DATA = Data(
    store=storing.store,
    samples=StoredSamples,
    is_whole=storing.is_whole,
    content_of=rereading.content_of,
    content_if_alike=rereading.content_if_alike,
    stored_size=size.stored_size,
    expected_size=size.expected_size,
    inspect=inspecting.inspect,
    describe=inspecting.describe,
)
