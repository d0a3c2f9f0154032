"""Have Pillow decode the files that DALI refuses or misreads, and pass their pixels on to its operators."""

import io
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from ...pipeline.decoders.fallback import PNG_MODES, orientation_if_read
from ...pipeline.images import open_image

# Its decoder gives Pillow's pixels for these, in eight bits. It turns a JPEG as its EXIF says.
MODES = {
    **dict.fromkeys(("JPEG", "MPO"), ("RGB", "L", "CMYK")),
    **dict.fromkeys(("PNG", "BMP"), PNG_MODES),
    **dict.fromkeys(("WEBP", "TIFF"), ("RGB", "RGBA", "L")),
}
METADATA_BYTES = 1 << 17


def all_readable(pool: Executor, white: float | None, files: list[Any]) -> list[Any]:
    """Return a batch's files, with a PPM of its pixels in place of each that DALI cannot read."""
    others = [row for row, file in enumerate(files) if not _is_read(file)]
    replaced = pool.map(partial(_as_ppm, white), [files[row] for row in others])
    by_row = dict(zip(others, replaced, strict=True))
    return [by_row.get(row, file) for row, file in enumerate(files)]


def _is_read(file: Any) -> bool:
    start = file[:METADATA_BYTES].tobytes()
    # One thread looks at all files, so it must not parse each of a million JPEGs for the sake of one GIF.
    if start.startswith(b"\xff\xd8") and b"tiff:Orientation" not in start:
        return True
    return orientation_if_read(file.tobytes(), MODES, applies_exif=True) == 1


def _as_ppm(white: float | None, file: Any) -> Any:
    ppm = io.BytesIO()
    open_image(file.tobytes(), white).save(ppm, "PPM")
    return np.frombuffer(ppm.getbuffer(), np.uint8)
