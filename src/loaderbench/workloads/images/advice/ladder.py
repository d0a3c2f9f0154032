"""List the set-ups between the stock DataLoader and the choice, in order of effort."""

from dataclasses import dataclass

from loaderbench.advise.choice import Candidate, best_baseline
from loaderbench.advise.question import Question
from loaderbench.analysis.statistics.estimates import Ratio
from loaderbench.libraries import BASELINE

PLAIN_DECODERS = ("torchvision", "pillow")


@dataclass(frozen=True)
class MeasuredStep:
    candidate: Candidate
    gain: Ratio | None  # over the first step


def ladder(question: Question, candidates: list[Candidate], choice: Candidate) -> list[MeasuredStep]:
    """Return the steps up to the choice. Of the decoders, it shows the one that the choice builds on."""
    at_full = [
        one for one in candidates if one.library == BASELINE and one.workers == question.cores_per_rank
    ]
    rungs = sorted(
        (one for one in at_full if one.setup.price < choice.setup.price), key=lambda one: one.setup.price
    )
    rungs = [one for one in rungs if one.setup.decoder in PLAIN_DECODERS or _leads_to(one, choice, rungs)]
    if baseline := best_baseline(candidates):
        rungs = [baseline, *(one for one in rungs if one.setup.price > baseline.setup.price)]
    rungs = [*(one for one in rungs if one.setup.price < choice.setup.price), choice]
    first = rungs[0].speed
    return [MeasuredStep(one, one.speed.over(first) if place else None) for place, one in enumerate(rungs)]


def _leads_to(rung: Candidate, choice: Candidate, rungs: list[Candidate]) -> bool:
    """Tell whether a decoder is worth a step: the choice uses it, or it surely beats all that cost less."""
    cheaper = (other for other in rungs if other.setup.price < rung.setup.price)
    is_faster = all(rung.speed.over(other.speed).verdict == "faster" for other in cheaper)
    is_best_of_its_price = rung.speed.median >= max(
        other.speed.median for other in rungs if other.setup.price == rung.setup.price
    )
    return rung.setup.decoder == choice.setup.decoder or (is_faster and is_best_of_its_price)
