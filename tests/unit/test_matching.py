"""Comparing a delivered image with its source, and searching for its crop."""

import io
import random
from types import SimpleNamespace

import mixed_images
import numpy as np
import pytest
from layouts import encoded, pets
from PIL import Image as Pillow
from scipy import stats

from loaderbench.api import Flip, RandomResizedCrop
from loaderbench.config.dataset_bases import IMAGENET_NORMALIZE
from loaderbench.datasets.standins import blotches
from loaderbench.harness.checks.findings import FALSE_ALARM, Findings, is_beyond_chance
from loaderbench.libraries.shared.crop_notes import NOTE, mark_of
from loaderbench.worker.task import MeasureTask, SampledImage
from loaderbench.workloads.images.checks import pictures
from loaderbench.workloads.images.checks.matching import PixelFault, match

SIZE = 64
STEPS = (RandomResizedCrop(SIZE), Flip(), IMAGENET_NORMALIZE)
TASK = MeasureTask(
    code=None, location="", task="classification", count=1, classes=1, steps=STEPS, batch_size=1
)
PICTURES = {
    "noise": lambda rng: rng.integers(0, 256, (250, 250, 3), np.uint8),
    "small": lambda rng: blotches(rng, 32, 32, patch=6, grain=12),
    "photo": lambda rng: blotches(rng, 400, 300, patch=9, grain=20),
}
MEAN, STD = (255 * np.float32(values)[:, None, None] for values in vars(IMAGENET_NORMALIZE).values())


def jpeg_of(kind, seed):
    Pillow.fromarray(PICTURES[kind](np.random.default_rng(seed))).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def cropped(jpeg, seed, resampling=Pillow.Resampling.BICUBIC, through=SIZE):
    """Return a random crop, as levels, and its box. It is cut out first, as other libraries do."""
    picture, rng = Pillow.open(io.BytesIO(jpeg)), random.Random(seed)
    side = min(picture.size) * rng.uniform(0.4, 0.85)
    width, height = (round(side * rng.uniform(0.9, 1.1)) for _ in range(2))
    left, top = rng.randint(0, picture.width - width), rng.randint(0, picture.height - height)
    part = picture.crop(box := (left, top, left + width, top + height)).resize((through, through), resampling)
    return np.float32(part.resize((SIZE, SIZE), resampling)).transpose(2, 0, 1), box


def matched(levels, jpeg, noted=(), *, normalised=True):
    pixels = (levels - MEAN) / STD if normalised else levels / 255
    return match(TASK, SampledImage(0, pixels.tobytes(), pixels.shape, 0, 1, 0, 0, 0), jpeg, list(noted))


@pytest.mark.parametrize("kind", PICTURES)
@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_crop_and_the_flip(kind, seed):
    levels, box = cropped(jpeg := jpeg_of(kind, seed), seed)
    found = matched(levels[..., ::-1] if seed % 2 else levels, jpeg)
    assert (found.fault, found.flips, found.is_guess, bool(found.is_blurred)) == (
        None,
        {bool(seed % 2)},
        True,
        False,
    )
    assert found.crop == pytest.approx(box, abs=1)


@pytest.mark.parametrize("is_noted", [True, False])
@pytest.mark.parametrize("kind", ["noise", "photo"])
def test_each_fault_has_its_name_under_a_crop(kind, is_noted):
    levels, box = cropped(jpeg := jpeg_of(kind, 0), 0, Pillow.Resampling.BILINEAR)
    noted = [box] * is_noted
    assert matched(levels * 0, jpeg, noted).fault == PixelFault.CONSTANT
    assert matched(levels, jpeg_of(kind, 1), noted).fault == PixelFault.WRONG
    assert matched(levels[::-1], jpeg, noted).fault == PixelFault.SWAPPED_CHANNELS
    assert matched(levels, jpeg, noted, normalised=False).fault == PixelFault.NOT_NORMALISED
    coarse = matched(cropped(jpeg, 0, Pillow.Resampling.BILINEAR, through=SIZE // 4)[0], jpeg, noted)
    assert coarse.fault == PixelFault.BLURRED or coarse.is_blurred


def cropped_drawing():
    """Return a drawing, a crop of it as levels, that crop's box, and other boxes near it."""
    jpeg, box = pets(1)[0].file(), (2, 2, 62, 50)
    part = Pillow.open(io.BytesIO(jpeg)).resize((SIZE, SIZE), Pillow.Resampling.BILINEAR, box)
    return jpeg, np.float32(part).transpose(2, 0, 1), box, [(n, n, 60 + n, 48 + n) for n in range(3, 9)]


def test_another_noted_crop_does_not_make_a_drawing_seem_blurred():
    jpeg, levels, box, others = cropped_drawing()
    assert any(matched(levels, jpeg, [other]).is_blurred for other in others)
    for other in others:
        found = matched(levels, jpeg, [other, box])
        assert (found.fault, found.is_blurred) == (None, False)


def test_the_crops_of_identical_files_do_not_hide_an_images_own():
    jpeg, levels, box, others = cropped_drawing()
    misleading = next(other for other in others if matched(levels, jpeg, [other]).is_blurred)
    notes = b"".join(NOTE.pack(0, mark_of(jpeg), *crop) for crop in [box, *[misleading] * 20])
    image = SampledImage(0, ((levels - MEAN) / STD).tobytes(), levels.shape, 0, 1, 0, 0, 1)

    class Samples(list):
        def describe(self, id):
            return *Pillow.open(io.BytesIO(jpeg)).size, 0

    report = SimpleNamespace(images=[image], notes=notes)
    [(_, _, found)] = pictures._matches(TASK, Samples([SimpleNamespace(image=jpeg)]), report, rank=0)
    assert (found.fault, found.is_blurred, found.crop) == (None, False, box)


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF"])
def test_flat_pictures_of_one_size_have_marks_of_their_own(format):
    marks = set()
    for number in range(100):
        left, top = 20 * (number % 10), 20 * (number // 10)
        (picture := Pillow.new("RGB", (256, 256), "white")).paste("black", (left, top, left + 24, top + 24))
        marks.add(mark_of(encoded(picture, format)))
    assert len(marks) == 100


@pytest.mark.parametrize("is_noted", [True, False])
@pytest.mark.parametrize("is_rotation_ignored", [True, False])
def test_a_loader_that_ignores_the_rotation_of_a_few_images_is_caught(is_noted, is_rotation_ignored):
    seen = []
    for number, orientation in enumerate([*range(3, 9), 6, *[None] * 40]):
        if orientation or number == 7:  # one upright image stands for all, since a search takes a while
            upright = Pillow.open(io.BytesIO(jpeg := jpeg_of("photo", number)))
            content = mixed_images.encoded(upright, "PNG" if number % 2 else "JPEG", orientation)
            levels, box = cropped(content if is_rotation_ignored else jpeg, number)
            found = matched(levels, content, [box] * (is_noted and box[3] <= upright.height))
        seen.append(pictures.MatchedImage(0, None, found))
    assert bool(pictures._pixel_faults(TASK, None, seen, Findings())) == is_rotation_ignored


def test_a_plain_part_of_a_picture_is_no_fault():
    array = np.full((200, 200, 3), 255, np.uint8)
    array[120:, 120:] = PICTURES["noise"](np.random.default_rng(0))[:80, :80]
    Pillow.fromarray(array).save(file := io.BytesIO(), "JPEG")
    assert matched(np.full((3, SIZE, SIZE), 255, np.float32), file.getvalue()).fault is None


@pytest.mark.parametrize(("tries", "chance"), [(0, 0.5), (8, 0.02), (30, 0.5), (100, 0.5), (1500, 0.02)])
def test_the_binomial_test_is_scipys(tries, chance):
    for hits in range(0, min(tries, 100) + 1, 1 + tries // 100):
        assert is_beyond_chance(hits, tries, chance) == (
            stats.binom.sf(hits - 1, tries, chance) < FALSE_ALARM
        )
