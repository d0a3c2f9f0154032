"""Generate the paper's RANDOM data set."""

from functools import partial

import numpy as np
from PIL import Image

from loaderbench.datasets.listing import Entry, Listing
from loaderbench.datasets.pictures import encode_jpeg

SIDE, JPEG_BYTES = 250, 39_500
MOST_IMAGES = 20_000_000  # listing them takes some GB of memory
CLASSES = [str(number) for number in range(20)]


def read(count: int, seed: int) -> Listing:
    entries = [Entry(index, index % len(CLASSES)) for index in range(count)]
    return Listing(CLASSES, entries, partial(_generate, seed), is_generated=True)


def _generate(seed: int, index: int) -> bytes:
    pixels = np.random.default_rng([seed, index]).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    return encode_jpeg(Image.fromarray(pixels))
