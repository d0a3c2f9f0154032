"""Say how much time and temporary disk the listing of a data set may take."""

import math
import time
from dataclasses import dataclass, field

from loaderbench.datasets.spool import Spool

PREVIEW_BYTES = 200_000_000


@dataclass(frozen=True)
class Budget:
    """By default all is listed, and only a preview's worth of a stream's images is kept."""

    deadline: float = math.inf  # by time.monotonic
    image_bytes: float = PREVIEW_BYTES
    spool: Spool = field(default_factory=Spool)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() > self.deadline
