"""Decoders that a user might write. Each but the first has one fault."""

import ctypes
import time
from pathlib import Path

import av
import numpy as np

from loaderbench.pipeline.video_decoders.pyav import decode


def from_the_start(path, numbers, size):
    with av.open(path) as container:
        frames = zip(range(numbers[-1] + 1), container.decode(video=0), strict=False)
        wanted = [frame for number, frame in frames if number in numbers]
    return np.stack([np.asarray(frame.to_image().resize((size, size))) for frame in wanted])


def one_off(path, numbers, size):
    return decode(path, [max(0, number - 1) for number in numbers], size)


def repeats(path, numbers, size):
    clip = decode(path, numbers, size)
    clip[-1] = clip[-2]
    return clip


def reverses(path, numbers, size):
    return decode(path, numbers, size)[::-1]


def swaps(path, numbers, size):
    return decode(path, numbers, size)[..., ::-1]


def key_frames(path, numbers, size):
    return np.concatenate([decode(path, [number - number % 20], size) for number in numbers])


def hangs(path, numbers, size):
    if Path(path).suffix == ".mkv":
        time.sleep(1000)
    return decode(path, numbers, size)


def crashes(path, numbers, size):
    return ctypes.string_at(0) if Path(path).suffix == ".mkv" else decode(path, numbers, size)
