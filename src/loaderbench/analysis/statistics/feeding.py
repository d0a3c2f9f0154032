"""Bound the share of its time that a consumer would work in a long epoch, from a short one."""

from typing import NamedTuple

WIDEST_DOUBT = 0.05
READY_BATCHES = 3  # that a loader may have made before its epoch's clock started


class BusyShare(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, measured: float, first_wait_share: float, batches: float) -> "BusyShare":
        """Take the share of the whole time, that of each epoch's first wait, and the batches of an epoch.

        With the first wait, the share is too low, since a long epoch would dwarf it. Without, it is too
        high, since the batches that were made meanwhile then seem free.
        """
        had_a_head_start = batches <= READY_BATCHES or first_wait_share * batches < 0.5
        low = measured * max(0, 1 - READY_BATCHES / batches) if had_a_head_start else measured
        high = measured / (1 - first_wait_share) if first_wait_share < 1 and batches > 1 else 1
        return cls(min(low, 1), min(high, 1))

    @property
    def is_known(self) -> bool:
        return self.high - self.low <= WIDEST_DOUBT
