"""This is what text supplies to `advise` and `export`."""

from loaderbench.advise.workload import Advising
from loaderbench.workloads.text.advice import advising, export

BATCH_SIZE = 8

ADVICE = Advising(
    advise=advising.advise,
    defaults=lambda found: ({}, BATCH_SIZE),
    export=export.export,
    fewest_ranks=2,  # or no guarantee would be tried across ranks
)
