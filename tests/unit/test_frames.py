"""Which frame a thumbnail shows, also where the scene gives little to go on."""

import numpy as np
import pytest

from loaderbench.datasets.standins import blotches
from loaderbench.workloads.video.checks.frames import FrameFault, Truth, Verdict, judge

SCENE = blotches(np.random.default_rng(0), 32, 32, patch=4, grain=4).astype(float)


def with_a_small_thing_that_moves():
    frames = np.stack([SCENE] * 12)
    for number, frame in enumerate(frames):
        frame[10:13, 2 * number : 2 * number + 3] = 255
    return frames


SCENES = {
    "moving": with_a_small_thing_that_moves(),
    "still": np.stack([SCENE] * 12),
    "fade": np.stack([SCENE * (1 - 0.012 * number) for number in range(12)]),
    "flat fade": np.stack([np.full_like(SCENE, 3 * number) for number in range(12)]),
}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("bias", [-4, 0, 3])
def test_rounding_and_noise_are_no_fault_and_a_still_scene_tells_nothing(scene, bias):
    frames, rng = SCENES[scene], np.random.default_rng(1)
    verdicts = {
        judge(frames[place] + bias + rng.normal(0, 1, SCENE.shape), Truth(frames), place)
        for place in range(12)
    }
    assert verdicts == {Verdict(is_told=scene == "moving")}


FRAMES = SCENES["moving"]


@pytest.mark.parametrize(
    ("delivered", "fault"),
    [
        (FRAMES[6], FrameFault.OTHER_FRAME),
        (np.rot90(FRAMES[5]), FrameFault.TURNED),
        (FRAMES[5][:, ::-1], FrameFault.TURNED),
        (FRAMES[5][..., ::-1], FrameFault.SWAPPED_CHANNELS),
        (np.zeros_like(SCENE), FrameFault.COLOURS),
        (blotches(np.random.default_rng(5), 32, 32, patch=4, grain=4), FrameFault.UNKNOWN),
    ],
)
def test_each_fault_is_named(delivered, fault):
    assert judge(delivered, Truth(FRAMES), 5).fault == fault
