"""Samples keep each file's bytes, and each file gives the pixels that it shows."""

import io
import resource
from pathlib import Path

import layouts
import mixed_images
import numpy as np
import psutil
import pytest
from mixed_images import DEEP_WHITE, KINDS, SIZE, encoded, expected_pixels, picture
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from loaderbench.datasets.boxes import Boxes
from loaderbench.datasets.inspection import describe, find, inspect
from loaderbench.datasets.listing import Entry, Listing, Skipped
from loaderbench.datasets.pictures import examine
from loaderbench.datasets.scale import white_of
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.pipeline.images import open_image
from loaderbench.samples import StoredSamples
from loaderbench.workloads.images.data.preparing import Storing, prepare
from loaderbench.workloads.images.data.size import from_listing

PLAIN = ("plain.jpg", "progressive.jpg", "exif0.jpg")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ingested(files, **given):
    _, summary = layouts.ingested(layouts.write(Path("set"), files), Path("samples"), **given)
    return StoredSamples(Path("samples"), summary.task), summary


def prepared(content, target=0, **storing):
    return prepare(Listing([], [], lambda _: content), Entry("one", target), Storing(**storing))


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other)).mean()


def test_samples_are_the_files_bytes_with_their_upright_size():
    samples, summary = ingested(files := mixed_images.mixed_files())
    assert sorted(sample.image for sample in samples) == sorted(files.values())
    assert {(sample.width, sample.height) for sample in samples} == {SIZE}
    assert (samples.are_plain_jpegs, samples.white, summary.has_avif) == (False, None, True)


@pytest.mark.parametrize("kind", KINDS)
def test_any_file_opens_as_pillow_shows_it(kind):
    opened = open_image(content := KINDS[kind](picture(0)))
    assert (opened.mode, opened.size) == ("RGB", SIZE)
    assert np.array_equal(opened, expected_pixels(content))
    assert np.array_equal(open_image(content, DEEP_WHITE), opened)
    assert np.array_equal(ImageOps.exif_transpose(opened), opened)  # as a user's transform may ask
    assert prepared(content).is_plain_jpeg == (kind in PLAIN)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_off_is_skipped(kind):
    content = KINDS[kind](picture(0))
    assert isinstance(prepared(content[: len(content) // 2]), Skipped)


def test_a_png_may_hold_much_metadata():
    (metadata := PngInfo()).add_text("history", "edited " * 500_000, zip=True)
    content = encoded(picture(0), "PNG", pnginfo=metadata, icc_profile=bytes(2_000_000))
    assert np.array_equal(open_image(prepared(content).sample.image), picture(0))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(5, 9))
@pytest.mark.parametrize("are_on_stored_pixels", [False, True])
def test_boxes_frame_the_same_pixels_in_the_upright_image(format, orientation, are_on_stored_pixels):
    (upright := Image.new("L", SIZE)).paste(255, (8, 16, 40, 32))
    labelled = upright.transpose(mixed_images.STORED_TURNS[orientation]) if are_on_stored_pixels else upright
    (boxes := Boxes(labelled.size)).add(0, labelled.getbbox())
    sample = prepared(encoded(upright, format, orientation), boxes).sample
    assert ((sample.width, sample.height), sample.target["boxes"]) == (SIZE, [[8, 16, 40, 32]])


def test_a_deep_set_has_one_scale():
    files, pixels = mixed_images.deep_files(24)
    samples, summary = ingested(files)
    assert samples.white == summary.white == DEEP_WHITE
    for name, content in files.items():
        assert np.array_equal(open_image(content, samples.white), pixels[name]), name


@pytest.mark.parametrize("white", [1023, 4095, 65_535])
def test_one_raw_value_has_one_result_in_grey_and_in_colour(white):
    values = np.arange(2**16).reshape(256, 256, 1).repeat(3, axis=2)
    for kind, write in mixed_images.DEEP_KINDS.items():
        expected = np.minimum(values * 256 // (white + 1), 255)
        assert np.array_equal(open_image(write(values), white), expected), kind


@pytest.mark.parametrize(
    ("kind", "darkest", "brightest", "white", "ends"),
    [
        (np.uint16, 0, 200, 255, (0, 200)),
        (np.uint16, 0, 60_000, 65_535, (0, 234)),
        (np.int32, -1024, 3071, -4095, (95, 223)),
        (np.float32, 0, 0, 1, (0, 0)),
        (np.float32, -0.01, 0.9, 1, (0, 230)),
        (np.float32, 0, 0.125, 0.125, (0, 255)),
        (np.float32, 0, 200, 255, (0, 200)),
        (np.float32, 0, 1e9, 1e9, (0, 255)),
        (np.float32, -1, 1, -1, (0, 255)),
        (np.float32, -30, -15, -30, (0, 64)),
    ],
)
def test_the_scale_suits_the_values_of_all_images(kind, darkest, brightest, white, ends):
    files = []
    for value in (darkest, brightest):
        values = np.full((4, 4), value, kind)
        if kind is np.float32:
            values[0] = np.nan, np.inf, -9999, np.finfo(kind).min
        files.append(encoded(Image.fromarray(values), "TIFF"))
    assert white_of(examine(content).values for content in files) == white
    assert tuple(open_image(content, white).getpixel((2, 2))[0] for content in files) == ends


@pytest.mark.parametrize("kind", KINDS)
def test_store_format_re_encodes_all_but_plain_jpegs(kind):
    outcome = prepared(content := KINDS[kind](picture(0)), format="jpeg")
    assert outcome.is_original == (outcome.sample.image == content) == (kind in PLAIN)
    assert outcome.is_plain_jpeg
    assert examine(outcome.sample.image).is_plain_jpeg
    assert distance(Image.open(io.BytesIO(outcome.sample.image)), expected_pixels(content)) < 6


@pytest.mark.parametrize("kind", KINDS)
def test_store_size_makes_no_jpeg_of_what_was_none(kind):
    content = KINDS[kind](picture(0))
    assert prepared(content, size=72).sample.image == content
    outcome = prepared(content, size=36)
    stored = Image.open(io.BytesIO(outcome.sample.image))
    assert stored.size == (outcome.sample.width, outcome.sample.height) == (48, 36)
    assert stored.format == ("JPEG" if content.startswith(b"\xff\xd8") else "PNG")
    assert (outcome.is_original, outcome.is_plain_jpeg) == (
        False,
        examine(outcome.sample.image).is_plain_jpeg,
    )
    expected = Image.fromarray(expected_pixels(content)).resize(stored.size, Image.Resampling.LANCZOS)
    assert distance(open_image(outcome.sample.image), expected) <= (8 if outcome.is_plain_jpeg else 0)
    assert examine(prepared(content, size=36, format="jpeg").sample.image).is_plain_jpeg


@pytest.mark.parametrize("given", [{"store_format": "jpeg"}, {"store_size": 16}])
def test_re_encoding_uses_the_scale_of_the_whole_set(given):
    files = {f"cat/{number}.png": encoded(Image.new("L", SIZE, 50), "PNG") for number in range(8)}
    for brightest in (800, 1000, 2000, 4000):
        (values := np.full((72, 96), 800, np.uint16))[0, 0] = brightest
        files[f"dog/{brightest}.png"] = encoded(Image.fromarray(values), "PNG")
    samples, _ = ingested(files, **given)
    assert [open_image(sample.image, samples.white).getpixel((15, 15)) for sample in samples] == [
        (50,) * 3
    ] * 12
    assert (samples.white, samples.are_plain_jpegs) == (4095, "store_format" in given)


def test_store_format_gives_another_key_and_another_estimate():
    layouts.write(Path("set"), {f"{name}/1.png": encoded(picture(0), "PNG") for name in ("cat", "dog")})
    own, jpeg = find({"path": "set"}), find({"path": "set", "store_format": "jpeg"})
    assert locate(own.settings).key != locate(jpeg.settings).key
    for found in (own, jpeg):
        samples, _ = ingested({}, store_format=found.settings.store_format)
        assert from_listing(found.settings, found.listing).image_bytes == samples.image_bytes


def test_inspect_counts_formats_and_transparency_and_states_the_scale():
    opaque = {"cat/opaque.png": encoded(picture(0).convert("RGBA"), "PNG")}
    layouts.write(Path("mixed"), files := mixed_images.mixed_files() | opaque)
    findings = inspect(find({"path": "mixed"}))
    assert (findings["converted"], findings["transparent"], findings["white"]) == (len(files) - 3, 4, None)
    assert findings["formats"] == {"JPEG": 12, "PNG": 10, "WEBP": 3, "AVIF": 2, "TIFF": 2, "BMP": 1, "GIF": 1}
    assert "4 have transparency" in describe(findings)
    mixed_images.write_deep_set(Path("deep"))
    assert "0 is black and 4,095 is white" in describe(inspect(find({"path": "deep"})))


@pytest.mark.parametrize(
    ("format", "options"), [("PNG", {}), ("JPEG", {"progressive": True}), ("WEBP", {"lossless": True})]
)
def test_a_lack_of_memory_is_no_damage(format, options):
    content = encoded(Image.new("RGB", (6000, 6000)), format, **options)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 20_000_000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"memory ran out while opening 'one'.*Free some memory"):
            prepared(content)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
