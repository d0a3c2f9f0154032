"""Make ranks wait for each other. A gloo all-reduce at each step would slow a fast loader by a third."""

import multiprocessing


class RankBarrier:
    def __init__(self, ranks: int) -> None:
        context = multiprocessing.get_context("fork")
        self._ranks = ranks
        self._barrier = context.Barrier(ranks)
        # Two rounds of flags, since one rank may reach the next wait while another still reads.
        self._flags = context.RawArray("b", 2 * ranks)
        self._round = 0

    def wait(self, rank: int, *, busy: bool = False, out_of_time: bool = False) -> tuple[bool, bool]:
        """Wait for all ranks, and return whether any is busy and whether all are out of time."""
        if self._ranks == 1:
            return busy, out_of_time
        first = self._round * self._ranks
        self._round = 1 - self._round
        self._flags[first + rank] = busy + 2 * out_of_time
        self._barrier.wait()
        flags = self._flags[first : first + self._ranks]
        return any(flag & 1 for flag in flags), all(flag & 2 for flag in flags)
