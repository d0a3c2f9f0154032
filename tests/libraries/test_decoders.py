"""Every decoder gives each kind of file upright and in RGB, and reads by itself those that it can."""

import io
import json
import os
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from mixed_images import DEEP_WHITE, KINDS, SIZE, STORED_TURNS, deep_files, encoded, expected_pixels, picture
from PIL import Image

from loaderbench.files import PACKAGE
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch.isolation import ONE_THREAD

DECODERS = ("pillow", "draft", "simplejpeg", "opencv", "torchcodec")
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def with_exif_at_the_end(image):
    (exif := Image.Exif())[0x0112] = 6
    content, chunk = encoded(image.transpose(STORED_TURNS[6]), "PNG"), b"eXIf" + exif.tobytes()[6:]
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return content[:-12] + framed + content[-12:]


def animated(format):
    return lambda image: encoded(image, format, save_all=True, append_images=[picture(1)])


RARE_KINDS = {
    "xmp6.jpg": lambda image: encoded(image.transpose(STORED_TURNS[6]), "JPEG", xmp=XMP),
    "xmp6.webp": lambda image: encoded(image.transpose(STORED_TURNS[6]), "WEBP", xmp=XMP),
    "grey_exif7.jpg": lambda image: encoded(image.convert("L"), "JPEG", 7),
    "two_views.jpg": animated("MPO"),
    "late_exif6.png": with_exif_at_the_end,
    "keyed.png": lambda image: encoded(image, "PNG", transparency=image.getpixel((0, 0))),
    "four_bits.png": lambda image: encoded(image.quantize(16), "PNG"),
    "animated.png": animated("PNG"),
    "animated.webp": animated("WEBP"),
    "rgba.tif": lambda image: encoded(Image.open(io.BytesIO(KINDS["rgba.png"](image))), "TIFF"),
    "grey.tif": lambda image: encoded(image.convert("L"), "TIFF"),
    "grey.bmp": lambda image: encoded(image.convert("L"), "BMP"),
    "rgb.ppm": lambda image: encoded(image, "PPM"),
}
FILES = {kind: write(picture(0)) for kind, write in (KINDS | RARE_KINDS).items()}
UPRIGHT_JPEGS = {"plain.jpg", "grey.jpg", "progressive.jpg", "exif0.jpg"}
TURNED_JPEGS = {f"exif{orientation}.jpg" for orientation in range(2, 9)}
PNGS = {kind for kind in KINDS if "png" in kind and "exif" not in kind}
READ_NATIVELY = {
    "draft": UPRIGHT_JPEGS | TURNED_JPEGS | {"cmyk.jpg"},
    "simplejpeg": UPRIGHT_JPEGS,
    "opencv": UPRIGHT_JPEGS | TURNED_JPEGS | PNGS | {"lossy.webp", "rgba.webp", "rgb.bmp", "lzw.tif"},
    "torchcodec": UPRIGHT_JPEGS | TURNED_JPEGS | PNGS | {"lossy.webp", "rgba.webp"},
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Decode all files in one process, since importing torch takes longer than that does."""
    folder, (deep, deep_pixels) = tmp_path_factory.mktemp("decoders"), deep_files()
    for name, content in (FILES | deep).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
        np.save(folder / f"{name}.npy", deep_pixels[name] if name in deep else expected_pixels(content))
    whites = dict.fromkeys(FILES) | dict.fromkeys(deep, DEEP_WHITE)
    environment = Environment.from_lock("pytorch")
    paths = [PACKAGE.parent, *addon_folders([*DECODERS, "avif"], environment)]
    done = subprocess.run(
        [environment.ensure(), Path(__file__).with_name("decoder_checks.py"), folder, json.dumps(whites)],
        env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("decoder", [*DECODERS, "torchvision", "own"])
def test_a_whole_image_has_exactly_the_files_pixels(outcomes, decoder):
    assert len(outcomes) > len(FILES)
    assert {name: one[decoder]["whole"] for name, one in outcomes.items() if one[decoder]["whole"]} == {}


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_part_is_chosen_in_the_upright_image(outcomes, decoder):
    assert {name for name, one in outcomes.items() if one[decoder]["sizes"] != [list(SIZE)]} == set()
    # Another part, or another turn, is over 30 levels away.
    assert {name: one[decoder]["part"] for name, one in outcomes.items() if one[decoder]["part"] > 16} == {}


@pytest.mark.parametrize("decoder", READ_NATIVELY)
def test_a_decoder_hands_to_pillow_only_what_it_cannot_read(outcomes, decoder):
    native = {name for name in KINDS.keys() & FILES if "handed_over" not in outcomes[name][decoder]}
    assert native == READ_NATIVELY[decoder]


@pytest.mark.parametrize("decoder", ["draft", "simplejpeg"])
def test_turned_and_grey_jpegs_are_still_decoded_at_a_smaller_scale(outcomes, decoder):
    assert {tuple(outcomes[name][decoder]["resized_from"]) for name in READ_NATIVELY["draft"]} == {(36, 48)}
