"""Small generated images, which the checks can tell apart."""

import io

import numpy as np
from PIL import Image

from loaderbench.api import Normalize, Sample

COUNT, CLASSES, SIZE = 75, 5, 32
NORMALIZE = Normalize((0.4, 0.5, 0.6), (0.2, 0.25, 0.3))


def pictures():
    for id in range(COUNT):
        patches = np.random.default_rng(id).integers(0, 256, (6, 6, 3), "uint8")
        file = io.BytesIO()
        Image.fromarray(patches).resize((48, 48), Image.Resampling.BICUBIC).save(file, "JPEG", quality=90)
        yield Sample(id, file.getvalue(), 48, 48, id % CLASSES)
