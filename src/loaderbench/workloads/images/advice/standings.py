"""Show how the set-ups stand after each round, with the numbers that the advice itself will have."""

import logging

from loaderbench.advise.choice import Candidate, Setup, choose
from loaderbench.advise.question import Question
from loaderbench.workloads.images.advice.ladder import ladder

logger = logging.getLogger(__name__)


class Standings:
    """Shows speeds over step 1. Each later job moves the speeds a little, but all by one factor."""

    def __init__(self, question: Question) -> None:
        self._question, self._shown = question, dict[Setup, str]()

    def show(self, candidates: list[Candidate], measured: list[Setup]) -> None:
        """Show what is new about the set-ups that were just measured, and about the ladder's steps."""
        if not candidates:
            return
        first, *higher = (step.candidate for step in ladder(self._question, candidates, choose(candidates)))
        for one in reversed(candidates):
            text = "step 1" if one == first else f"{one.speed.over(first.speed).value:.2f} times step 1"
            if (one.setup in measured or one in (first, *higher)) and self._shown.get(one.setup) != text:
                self._shown[one.setup] = text
                logger.info(f"  {one.setup}: {text}")
