"""Find an image and its mask that are cropped, turned or flipped apart."""

from collections.abc import Iterator

from loaderbench.check.facts import Misalignment, Pipeline
from loaderbench.check.report import Finding, short_place
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

FEWEST_LOADS, SMALLEST_SHARE = 3, 0.15
FIX = (
    "Draw once for both. Pass them to one call: `transform(image, tv_tensors.Mask(mask))` in torchvision's "
    "v2, or `transform(image=image, mask=mask)` in Albumentations."
)


def check(case: Case) -> Iterator[Result]:
    if evidence := next(filter(None, (_evidence(case, fact) for fact in case.facts(Misalignment))), None):
        yield Finding("mask_misaligned", "fault", evidence, FIX)


def _evidence(case: Case, fact: Misalignment) -> str | None:
    if fact.moves_only_the_image:
        return f"{fact.step} moves the image at random, while its mask stays as it is under 8 seeds."
    if fact.step:
        return f"{fact.step} is called 2 times for a sample, and draws apart for the image and for its mask."
    if fact.apart < max(FEWEST_LOADS, SMALLEST_SHARE * fact.compared):
        return None
    pipeline = case.fact(Pipeline)
    place = f" See {short_place(pipeline.place)}." if pipeline and pipeline.place else ""
    return (
        f"In {fact.apart} of {fact.compared} pairs of loads, the mask moved otherwise than its image.{place}"
    )
