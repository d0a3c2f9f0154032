"""Find out whether an image and its mask are moved apart."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from loaderbench.check.facts import Misalignment
from loaderbench.check.hook.dataset.steps import TransformStep
from loaderbench.check.hook.dataset.subject import within
from loaderbench.check.hook.dataset.variation import varying_fields
from loaderbench.check.hook.fields import Fields, has_few_values, image_and_mask, is_mask_of, planes_of
from loaderbench.check.hook.hashing import digest

MOVES = re.compile(r"crop|flip|rotat|affine|perspective|elastic|zoom|transpose|D4|distortion", re.IGNORECASE)
SMALLEST_OVERLAP, SURE_CORRELATION = 0.3, 0.9
# These are shares of the pixels that are not background in either mask.
EQUAL_MASKS, DIFFERENT_MASKS = 0.02, 0.3
SECONDS = 2


def misalignments(by_sample: list[list[Fields]], steps: list[list[TransformStep]]) -> Iterator[Misalignment]:
    pair = next(filter(None, (image_and_mask(reloads[0]) for reloads in by_sample)), None)
    if not pair:
        return
    image, mask = pair
    by_sample = [reloads for reloads in by_sample if all(image in one and mask in one for one in reloads)]
    marked = [reloads[0][mask] for reloads in by_sample if len(reloads[0][mask].unique()) > 1]
    # Under one seed, a mask that is made up, as for inpainting, is the same for all samples.
    if len(marked) < 2 or 2 * len(set(map(digest, marked))) <= len(marked):
        return
    mask_varies = any(mask in varying_fields(reloads) for reloads in by_sample)
    yield from _among_steps(steps, mask_varies)
    yield _among_pixels(by_sample, image, mask)


def _among_steps(steps: list[list[TransformStep]], mask_varies: bool) -> Iterator[Misalignment]:
    for load in steps:
        alone = [
            step for step in load if step.is_random and MOVES.search(step.name) and len(step.pictures) == 1
        ]
        for first, second in itertools.permutations(alone, 2):
            is_apart = first.name == second.name and first.states.isdisjoint(second.states)
            if is_apart and is_mask_of(second.pictures[0], first.pictures[0]):
                yield Misalignment(first.name)
        if alone and not mask_varies and not has_few_values(alone[0].pictures[0]):
            yield Misalignment(alone[0].name, moves_only_the_image=True)


class Move(NamedTuple):
    """A flip, a quarter turn or both, and then a shift."""

    turns: int
    is_flipped: bool
    down: int = 0
    right: int = 0

    def turned(self, planes: Any) -> Any:
        return (planes.flip(-1) if self.is_flipped else planes).rot90(self.turns, (-2, -1))

    def overlap(self, moved: Any, fixed: Any) -> tuple[Any, Any]:
        """Return the parts of the two that lie on each other after the move."""
        height, width = fixed.shape[-2:]

        def part(planes: Any, down: int, right: int) -> Any:
            return planes[..., max(0, down) : height + min(0, down), max(0, right) : width + min(0, right)]

        return part(self.turned(moved), -self.down, -self.right), part(fixed, self.down, self.right)


def _among_pixels(by_sample: list[list[Fields]], image: str, mask: str) -> Misalignment:
    """Find how the image moved between two seeds, and see whether the mask moved in another way."""
    apart = compared = 0
    pairs = [
        (reloads[seed], reloads[seed + 1]) for seed in range(len(by_sample[0]) - 1) for reloads in by_sample
    ]
    for pair in within(SECONDS, pairs):
        images = [planes_of(fields[image]).float().mean(0) for fields in pair]
        masks = [planes_of(fields[mask]).float() for fields in pair]
        if len({one.shape[-2:] for one in (*images, *masks)}) > 1:
            continue
        moves = [move for move in _likely_moves(*images) if _edges_agree(*move.overlap(*images))]
        if not moves:
            continue
        compared += 1
        if all(_difference(*move.overlap(*masks)) > DIFFERENT_MASKS for move in moves):
            own_moves = _likely_moves(masks[0].sum(0), masks[1].sum(0))
            apart += any(_is_same_mask(*move.overlap(*masks)) for move in own_moves)
    return Misalignment(apart=apart, compared=compared)


def _likely_moves(moved: Any, fixed: Any) -> Iterator[Move]:
    """Yield each flip and turn, without a shift and with the one that phase correlation finds."""
    height, width = fixed.shape
    for move in itertools.starmap(Move, itertools.product(range(4), (False, True))):
        if (turned := move.turned(moved)).shape != fixed.shape:
            continue
        yield move
        spectra = [torch.fft.rfft2(one - one.mean(), (2 * height, 2 * width)) for one in (fixed, turned)]
        product = spectra[0] * spectra[1].conj()
        # Evening the frequencies out only halfway keeps the edges of the frame from winning.
        peak = int(torch.fft.irfft2(product / (product.abs().sqrt() + 1e-9)).argmax())
        down, right = divmod(peak, 2 * width)
        down, right = (down + height) % (2 * height) - height, (right + width) % (2 * width) - width
        if (height - abs(down)) * (width - abs(right)) >= SMALLEST_OVERLAP * height * width:
            yield move._replace(down=down, right=right)


def _edges_agree(first: Any, second: Any) -> bool:
    """Compare the differences of neighbouring pixels, which a change of colours leaves in their places."""
    edges = [torch.cat([one.diff(dim=0).flatten(), one.diff(dim=1).flatten()]) for one in (first, second)]
    return bool(torch.nn.functional.cosine_similarity(*edges, dim=0) >= SURE_CORRELATION)


def _foreground(first: Any, second: Any) -> int:
    background = torch.cat([first.flatten(), second.flatten()]).mode().values
    return int(((first != background) | (second != background)).sum())


def _difference(first: Any, second: Any) -> float:
    return int((first != second).sum()) / max(1, _foreground(first, second))


def _is_same_mask(first: Any, second: Any) -> bool:
    return _foreground(first, second) > 0 and _difference(first, second) <= EQUAL_MASKS
