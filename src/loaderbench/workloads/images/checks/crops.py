"""Find the part of a picture that an image shows, for a library that crops with its own operators.

Both are cut into a grid of cells. Every crop is tried with a coarse grid, and the best are then moved, an
edge at a time, under ever finer ones. That also works on pure noise, which has no features to match.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from loaderbench.api import RandomResizedCrop
from loaderbench.libraries.shared.crop_notes import Box

Array = Any
LONG_SIDE = 768  # of the picture while it is searched
COARSE_CELLS, STEPS_A_CELL, SIZE_STEP, BEST_OF_A_SIZE = 8, 3, 1.09, 2
# Each stage has so many cells a side, keeps so many crops, and moves their edges by these shares of a cell.
STAGES = (
    (8, 96, (0.2, 0.1)),
    (16, 24, (0.4, 0.2, 0.2)),
    (32, 4, (0.8, 0.4, 0.4, 0.2, 0.2)),
    (64, 1, (0.8, 0.4, 0.4, 0.2, 0.2, 0.1, 0.1, 0.05)),
)
EDGE_MOVES = np.array(
    [[0] * 4, *np.eye(4), *-np.eye(4), [1, 0, 1, 0], [-1, 0, -1, 0], [0, 1, 0, 1], [0, -1, 0, -1]]
)


def find_crop(picture: Image.Image, values: Array, crop: RandomResizedCrop) -> Box:
    """Return the box in the picture that is most like the CHW `values`, mirrored or not."""
    size = [max(1, round(side * LONG_SIDE / max(picture.size))) for side in picture.size]
    # Each channel weighs the same, so that swapped channels are found too.
    grey = picture.convert("L", (1 / 3, 1 / 3, 1 / 3, 0)).resize(
        (size[0], size[1]), Image.Resampling.BILINEAR
    )
    sums = np.pad(np.asarray(grey).cumsum(1, np.int32).cumsum(0, np.int32), ((1, 0), (1, 0)))
    shown = Image.fromarray(values.mean(axis=0, dtype=np.float32))

    def templates(cells: int) -> Array:
        plain = np.asarray(shown.resize((cells, cells), Image.Resampling.BOX))
        return np.stack([plain, plain[:, ::-1]]).reshape(2, -1)

    coarse = templates(COARSE_CELLS)
    found = [_best_places(sums, coarse, *part) for part in _sizes(size[0], size[1], crop)]
    boxes, flips, misfits = map(np.concatenate, zip(*found, strict=True))
    for cells, kept, steps in STAGES:
        best = np.argsort(misfits)[: 2 * kept]
        boxes, flips = boxes[best], flips[best]
        wanted = templates(cells)[flips][:, None]
        best = np.argsort(_misfits(sums, boxes[:, None], wanted)[:, 0])[:kept]
        boxes, flips, wanted = boxes[best], flips[best], wanted[best]
        for step in steps:
            moves = EDGE_MOVES * np.tile(boxes[:, 2:] - boxes[:, :2], 2)[:, None] * step / cells
            moved = np.clip(boxes[:, None] + moves, 0, size * 2)
            scores = _misfits(sums, moved, wanted)
            boxes, misfits = moved[np.arange(len(moved)), scores.argmin(1)], scores.min(1)
    left, top, right, bottom = boxes[0] / (size * 2) * (picture.size * 2)
    return left, top, right, bottom


def _sizes(width: int, height: int, crop: RandomResizedCrop) -> Iterator[tuple[float, float]]:
    """Yield the sizes that a crop may have, with the whole picture's and that of the largest central crop."""
    yield width, height
    yield min(width, height * crop.ratio[1]), min(height, width / crop.ratio[0])
    smallest_area, (narrowest, widest) = crop.scale[0] * width * height / SIZE_STEP**2, crop.ratio
    steps = SIZE_STEP ** np.arange(math.ceil(math.log(LONG_SIDE, SIZE_STEP)))
    for across in width / steps:
        for down in height / steps:
            if across * down > smallest_area and narrowest / SIZE_STEP < across / down < widest * SIZE_STEP:
                yield across, down


def _best_places(sums: Array, templates: Array, width: float, height: float) -> tuple[Array, Array, Array]:
    """Slide a crop of one size over the picture, and return its best boxes, their flips and their misfits."""
    span, edges = COARSE_CELLS * STEPS_A_CELL, []
    for side, whole in ((width, sums.shape[1] - 1), (height, sums.shape[0] - 1)):
        count = max(span, round(span * whole / side))
        edges.append(np.rint(np.linspace(0, whole, count + 1)).astype(int))
    xs, ys = edges
    means = _cell_means(sums, xs, ys, STEPS_A_CELL)
    windows = sliding_window_view(means, (span - STEPS_A_CELL + 1,) * 2)[..., ::STEPS_A_CELL, ::STEPS_A_CELL]
    mean = templates.mean()
    cells, templates = windows.reshape(-1, COARSE_CELLS**2) - mean, templates - mean
    squares, own = np.einsum("ij,ij->i", cells, cells), templates[0] @ templates[0]
    spread = squares - (cells @ np.ones_like(templates[0])) ** 2 / cells.shape[1] + own + cells.shape[1]
    misfits = ((squares + own - 2 * templates @ cells.T) / spread).ravel()
    best = np.argpartition(misfits, BEST_OF_A_SIZE - 1)[:BEST_OF_A_SIZE]
    flips, rows, columns = np.unravel_index(best, (2, *windows.shape[:2]))
    boxes = np.stack([xs[columns], ys[rows], xs[columns + span], ys[rows + span]], 1)
    return boxes.astype(float), flips, misfits[best]


def _misfits(sums: Array, boxes: Array, wanted: Array) -> Array:
    """Return how far each box's cells are from those wanted, relative to the contrast of both."""
    shares = np.linspace(0, 1, math.isqrt(wanted.shape[-1]) + 1)
    xs, ys = (
        np.rint(boxes[..., [low]] + (boxes[..., [low + 2]] - boxes[..., [low]]) * shares).astype(int)
        for low in (0, 1)
    )
    cells = _cell_means(sums, xs, ys, 1).reshape(*boxes.shape[:-1], -1)
    return np.square(cells - wanted).mean(-1) / (cells.var(-1) + wanted.var(-1) + 1)


def _cell_means(sums: Array, xs: Array, ys: Array, apart: int) -> Array:
    """Return the mean value between the edges that lie so many `apart`, from the picture's running sums."""
    corners = sums.take(ys[..., :, None] * sums.shape[1] + xs[..., None, :])
    strips = corners[..., apart:, :] - corners[..., :-apart, :]
    across, down = (np.maximum(e[..., apart:] - e[..., :-apart], 1).astype(np.float32) for e in (xs, ys))
    totals = (strips[..., apart:] - strips[..., :-apart]).astype(np.float32)
    return totals / (down[..., :, None] * across[..., None, :])
