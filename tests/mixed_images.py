"""Write data sets that mix every kind of image file, and say which pixels each should give."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageOps

CLASSES = ("cat", "dog")
SIZE = 96, 72
# The turn that each EXIF orientation undoes.
STORED_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def picture(seed, size=SIZE):
    """Return patches of colour under grain, which look different once they are turned or mirrored."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(20, 236, (6, 8, 3), np.uint8))
    smooth = np.asarray(coarse.resize(size, Image.Resampling.BILINEAR))
    return Image.fromarray((smooth + rng.integers(-12, 13, (size[1], size[0], 1))).astype(np.uint8))


def encoded(image, format, orientation=None, **options):
    """Return a file that shows the image. With an orientation, its pixels are stored turned."""
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    if orientation in STORED_TURNS:
        image = image.transpose(STORED_TURNS[orientation])
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def with_palette(image):
    return image.quantize(method=Image.Quantize.MEDIANCUT)  # the default differs between releases of Pillow


def with_alpha(image):
    image = image.copy()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


# Each kind's file name, and how to make its content from an RGB picture.
KINDS = {
    "plain.jpg": lambda image: encoded(image, "JPEG"),
    "grey.jpg": lambda image: encoded(image.convert("L"), "JPEG"),
    "cmyk.jpg": lambda image: encoded(image.convert("CMYK"), "JPEG"),
    "progressive.jpg": lambda image: encoded(image, "JPEG", progressive=True),
    **{f"exif{n}.jpg": lambda image, n=n: encoded(image, "JPEG", n) for n in (0, *range(2, 9))},
    "rgb.png": lambda image: encoded(image, "PNG"),
    "exif6.png": lambda image: encoded(image, "PNG", 6),
    "grey.png": lambda image: encoded(image.convert("L"), "PNG"),
    "palette.png": lambda image: encoded(with_palette(image), "PNG"),
    "palette_alpha.png": lambda image: encoded(with_palette(image), "PNG", transparency=bytes(range(256))),
    "rgba.png": lambda image: encoded(with_alpha(image), "PNG"),
    "grey_alpha.png": lambda image: encoded(with_alpha(image.convert("L")), "PNG"),
    "one_bit.png": lambda image: encoded(image.convert("1", dither=Image.Dither.NONE), "PNG"),
    "lossy.webp": lambda image: encoded(image, "WEBP"),
    "rgba.webp": lambda image: encoded(with_alpha(image), "WEBP", lossless=True),
    "exif8.webp": lambda image: encoded(image, "WEBP", 8),
    "rgb.avif": lambda image: encoded(image, "AVIF", speed=10),
    "exif6.avif": lambda image: encoded(image, "AVIF", 6, speed=10),
    "rgb.bmp": lambda image: encoded(image, "BMP"),
    "lzw.tif": lambda image: encoded(image, "TIFF", compression="tiff_lzw"),
    "exif6.tif": lambda image: encoded(image, "TIFF", 6),
    "palette.gif": lambda image: encoded(with_palette(image), "GIF"),
    "really_png.jpg": lambda image: encoded(image, "PNG"),
}


def deep_png(values):
    """Return a 16-bit PNG of grey and alpha, RGB or RGBA values, which Pillow cannot write."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    height, width, bands = values.shape
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[bands], 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in values.astype(">u2")))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def _grey(values, kind=np.uint16):
    return Image.fromarray(values[..., 0].astype(kind))


# The same for files of over 8 bits, from an array of RGB values. The grey ones hold the first channel.
DEEP_KINDS = {
    "grey.png": lambda values: encoded(_grey(values), "PNG"),
    "grey_exif6.png": lambda values: encoded(_grey(values), "PNG", 6),
    "grey.tif": lambda values: encoded(_grey(values), "TIFF"),
    "grey_exif8.tif": lambda values: encoded(_grey(values), "TIFF", 8),
    "grey_int32.tif": lambda values: encoded(_grey(values, np.int32), "TIFF"),
    "grey_alpha.png": lambda values: deep_png(values[..., :2]),
    "rgb.png": deep_png,
    "rgba.png": lambda values: deep_png(values[..., [0, 1, 2, 0]]),
}
DEEP_WHITE = 4095


def mixed_files(count=None, size=SIZE, without=()):
    """Return files in class folders by their paths, of each kind in turn but those that end as `without`."""
    kinds = [kind for kind in KINDS if not kind.endswith(tuple(without))]
    files = {}
    for number in range(count or len(kinds)):
        kind = kinds[number % len(kinds)]
        files[f"{CLASSES[number % 2]}/{number:03}_{kind}"] = KINDS[kind](picture(number, size))
    return files


def expected_pixels(content):
    """Return what a file of at most 8 bits should give, by Pillow's own functions."""
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


def deep_files(count=None, size=SIZE):
    """Return files of 12 bits in 16, and the pixels that each should give. Every third is a dark one."""
    files, pixels = {}, {}
    for number in range(count or len(DEEP_KINDS)):
        kind = list(DEEP_KINDS)[number % len(DEEP_KINDS)]
        values = np.asarray(picture(number, size)).astype(np.uint16) * (5 if number % 3 == 2 else 16) + 3
        name = f"{CLASSES[number % 2]}/{number:03}_{kind}"
        files[name] = DEEP_KINDS[kind](values)
        pixels[name] = (values[..., [0, 0, 0] if "grey" in kind else [0, 1, 2]] >> 4).astype(np.uint8)
    return files, pixels


def write_mixed_set(root, count=None, size=SIZE, without=()):
    """Write `mixed_files` below `root`, and return the pixels that each path should give."""
    files = mixed_files(count, size, without)
    _write(root, files)
    return {name: expected_pixels(content) for name, content in files.items()}


def write_deep_set(root, count=None, size=SIZE):
    """Do the same with `deep_files`, whose scale is DEEP_WHITE."""
    files, pixels = deep_files(count, size)
    _write(root, files)
    return pixels


def _write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
