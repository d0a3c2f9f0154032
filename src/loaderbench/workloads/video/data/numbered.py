"""Generate videos in which each frame shows its own number, so that no two frames are alike.

The number is drawn along the top, as squares that are white for its ones, with the lowest bit on the left.
Patches show wrong colours, and a white corner shows a turn. The rest is a texture that pans.
"""

import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from loaderbench.config.videos import NumberedVideoSettings
from loaderbench.datasets.listing import Entry, Listing
from loaderbench.datasets.standins import blotches
from loaderbench.workloads.video.data.encoding import encode, in_stored_colours

CLASSES = [str(number) for number in range(4)]
RATE, BITS = Fraction(30), 17
PATCHES = ((255, 0, 0), (0, 255, 0), (0, 0, 255), (32, 32, 32), (224, 224, 224))
PAN_PIXELS = 2  # a frame
FRAMES_AT_ONE_RATE = 45  # a phone halves its rate in dim light
UNSPECIFIED = 2  # FFmpeg's number for a colour space that a file does not name
BYTES_PER_PIXEL = 0.02  # of a frame, roughly


def listing(settings: NumberedVideoSettings) -> Listing:
    names = (f"{number}.{settings.container}" for number in range(settings.count))
    entries = [Entry(name, number % len(CLASSES)) for number, name in enumerate(names)]
    return Listing(CLASSES, entries, read=str.encode, is_generated=True)


def width_of(settings: NumberedVideoSettings) -> int:
    return 2 * round(settings.height * 8 / 9)


def generate(settings: NumberedVideoSettings, name: str, path: Path) -> None:
    os.environ["SVT_LOG"] = "1"  # or AV1's encoder prints its settings
    frames = _frames(settings, int(name.partition(".")[0]))
    encode(path, frames, settings.codec, RATE, settings.keyframe_interval, settings.rotation)


def _frames(settings: NumberedVideoSettings, video: int) -> Iterator[Any]:
    width, height = width_of(settings), settings.height
    texture = blotches(
        np.random.default_rng([settings.seed, video]), width, height, patch=height // 9, grain=6
    )
    texture = np.hstack([texture, texture[:, ::-1], texture])
    scaler, time = VideoReformatter(), 0
    for number in range(settings.length):
        left = PAN_PIXELS * number % (2 * width)
        picture = _marked(texture[:, left : left + width].copy(), number)
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame = in_stored_colours(scaler, frame, (width, height), settings.colours)
        if settings.colours == "bt601":
            frame.colorspace = UNSPECIFIED
        frame.pts = time
        time += 2 if settings.variable_rate and number // FRAMES_AT_ONE_RATE % 2 else 1
        yield frame


def _marked(picture: Any, number: int) -> Any:
    height, width, _ = picture.shape
    band, square = height // 6, width // BITS
    for bit in range(BITS):
        picture[:band, bit * square : (bit + 1) * square] = 255 * (number >> bit & 1)
    for place, colour in enumerate(PATCHES):
        picture[-2 * band :, place * 3 * square : (place + 1) * 3 * square] = colour
    picture[-3 * band :, -2 * square :] = 255
    return picture
