"""This is what text supplies to store and describe its data."""

from loaderbench.datasets.workload import Data
from loaderbench.workloads.text.data import inspecting, size, storing

DATA = Data(
    store=storing.store,
    is_whole=storing.is_whole,
    content_of=storing.content_of,
    content_if_alike=storing.content_if_alike,
    stored_size=size.stored_size,
    expected_size=size.expected_size,
    inspect=inspecting.inspect,
    describe=inspecting.describe,
)
