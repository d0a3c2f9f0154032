"""Make the reference runs' photos and mosaics from the COCO images in data/raw/coco."""

import random
import shutil
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

RAW = Path("data/raw")
PHOTOS, MOSAICS = 960, 192
TILE_WIDTH, TILE_HEIGHT, TILES_A_SIDE = 500, 375, 4


def copy_photos(sources: list[Path], folder: Path) -> None:
    """Copy the photos unchanged. Too few are repeated, or starting an epoch would outweigh reading it."""
    folder.mkdir(exist_ok=True)
    for number, source in enumerate(islice(cycle(sources), PHOTOS)):
        shutil.copyfile(source, folder / f"{number}.jpg")


def make_mosaics(sources: list[Path], folder: Path) -> None:
    """Paste photos together into JPEGs of 3 megapixels, which stand in for a camera's."""
    folder.mkdir(exist_ok=True)
    for number in range(MOSAICS):
        mosaic = Image.new("RGB", (TILES_A_SIDE * TILE_WIDTH, TILES_A_SIDE * TILE_HEIGHT))
        for place, source in enumerate(random.Random(number).sample(sources, TILES_A_SIDE**2)):
            row, column = divmod(place, TILES_A_SIDE)
            with Image.open(source) as photo:
                mosaic.paste(
                    photo.resize((TILE_WIDTH, TILE_HEIGHT)), (column * TILE_WIDTH, row * TILE_HEIGHT)
                )
        mosaic.save(folder / f"{number}.jpg", quality=90)


if __name__ == "__main__":
    if not (coco := sorted(RAW.glob("coco/*2017/*.jpg"))):
        raise SystemExit(
            f"There are no images in {RAW / 'coco'}. Fetch them with `loaderbench run download`."
        )
    copy_photos(coco, RAW / "photos")
    make_mosaics(coco, RAW / "mosaics")
