"""List the images with their targets, by a function for each layout."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from parts.files import exists, list_files, read_file
from parts.samples import EXTENSION, Sample, class_numbers, image_finder, lines_of, list_images, numbered
from parts.settings import (
    ANNOTATIONS,
    ARCHIVE,
    DETECTION,
    LAYOUT,
    OPTIONS,
    VALIDATION_ANNOTATIONS,
    VALIDATION_OPTIONS,
)
from parts.unpacking import extract_archive, extract_parquet, matching, unpacked


def list_class_folders(source: str, store: str, is_training: bool) -> list[Sample]:
    images = {name: version for name, version in list_images(source).items() if "/" in name}
    numbers = class_numbers(sorted({name.split("/")[0] for name in images}), store, may_add=is_training)
    return [Sample(f"{source}/{name}", numbers[name.split("/")[0]], images[name]) for name in images]


def list_unlabelled(source: str, mask_words: Sequence[str] = ()) -> list[Sample]:
    """List all images but the masks. Each has the label 0."""
    return [
        Sample(f"{source}/{name}", 0, version)
        for name, version in list_images(source).items()
        if set(mask_words).isdisjoint(re.findall("[a-z]+", name.lower()))
    ]


def list_table(
    source: str, table: str, *, delimiter: str, first_line: int, image: Any, label: Any, only: Any = None
) -> list[Sample]:
    """List a table's rows. `only` is a column, and the value that the rows of this split have in it."""
    lines = io.StringIO(read_file(table).decode("utf-8-sig"), newline="").readlines()[first_line - 1 :]
    if delimiter == "json":
        rows = [json.loads(line) for line in lines if line.strip()]
    else:
        rows = [dict(enumerate(row)) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    find, samples = image_finder(source), {}
    for row in rows:
        name, text = ("" if row.get(key) is None else str(row[key]).strip() for key in (image, label))
        text = re.sub(r"^#N/A$|(?<=\d)\.0+$", "", text)  # as spreadsheets write no label, and a number
        if name and text and not (only and str(row.get(only[0])).strip().lower() != only[1]):
            samples.update({sample.path: sample for sample in find(name, text)})
    return list(samples.values())


def list_parquet(
    source: str, store: str, limit: float, *, files: list[str], classes: list[str], **columns: Any
) -> list[Sample]:
    """List each row's image with its label, which is a number among `classes` if there are any."""
    samples: list[Sample] = []
    class_numbers(classes, store, may_add=True)
    for path in matching(source, files):
        if len(samples) < limit:
            folder = unpacked(path, store, partial(extract_parquet, **columns), columns)
            for row, label in enumerate(json.loads(read_file(f"{folder}/labels.json"))):
                if label not in (None, "", -1):
                    name = classes[label] if classes else str(label).strip()
                    samples.append(Sample(f"{folder}/{row // 1000}/{row}", name, None))
    return samples


def list_shards(
    source: str, store: str, limit: float, *, files: list[str], image: str | None, label: str | None
) -> list[Sample]:
    """List each image with its label, from a file such as `cls` or a key such as `json:label`."""
    samples: list[Sample] = []
    field, _, key = (label or "").partition(":")
    for shard in matching(source, files) if files else [source]:
        if len(samples) < limit:
            folder = unpacked(shard, store, extract_archive) if files else shard
            for name, version in list_images(folder).items():
                stem = re.sub(r"\.[^/]*$", "", name)
                if image in (None, name[len(stem) + 1 :].lower()) and (
                    not label or exists(f"{folder}/{stem}.{field}")
                ):
                    text = read_file(f"{folder}/{stem}.{field}").decode("utf-8-sig") if label else "0"
                    value = json.loads(text).get(key, "") if key else text
                    samples += [Sample(f"{folder}/{name}", str(value).strip(), version)] * bool(
                        str(value).strip()
                    )
    return samples


def list_coco(source: str, annotations: str, store: str, is_training: bool) -> list[Sample]:
    coco, find = json.loads(read_file(annotations)), image_finder(source)
    categories = coco.get("categories") or [{"id": box["category_id"]} for box in coco["annotations"]]
    names = {str(category["id"]): str(category.get("name") or category["id"]) for category in categories}
    ids = sorted(names, key=lambda id: (len(id), id))
    numbers = class_numbers([names[id] for id in ids], store, may_add=is_training)
    targets: dict[str, Any] = {
        str(image["id"]): {"boxes": [], "labels": [], "size": [image.get("width"), image.get("height")]}
        for image in coco["images"]
    }
    for box in coco.get("annotations") or ():
        if (corners := coco_corners(box)) and (target := targets.get(str(box["image_id"]))):
            target["boxes"].append(corners)
            target["labels"].append(numbers[names[str(box["category_id"])]])
    found = (
        find(image.get("file_name") or image["coco_url"], targets[str(image["id"])])
        for image in coco["images"]
    )
    return [sample for samples in found for sample in samples]


def coco_corners(annotation: dict[str, Any]) -> list[float]:
    if (box := annotation.get("bbox")) and None not in box:
        x, y, width, height = map(as_number, box)
        return [x, y, x + width, y + height]
    polygons = annotation.get("segmentation") if not box else None
    return bounds_of([value for part in polygons for value in part]) if isinstance(polygons, list) else []


def bounds_of(points: list[float]) -> list[float]:
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])] if points else []


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan  # its box is dropped later


def list_voc(source: str, annotations: str, store: str, is_training: bool, lists: list[str]) -> list[Sample]:
    """List the images of the XML files in a folder, or of those whose stems are in the lists."""
    find, samples = image_finder(source), []
    stems = {
        EXTENSION.sub("", id.split("/")[-1]) for line in lines_of(lists) for id in (line, line.split()[0])
    }
    for path in map(Path, list_files(annotations)):
        if (
            path.suffix.lower() == ".xml"
            and not path.name.startswith(".")
            and (path.stem in stems or not lists)
        ):
            root = ElementTree.fromstring(read_file(f"{annotations}/{path}").lstrip())
            things = [thing for thing in root.findall("object") if thing.find("bndbox") is not None]
            corners = "xmin", "ymin", "xmax", "ymax"
            target = {
                "boxes": [
                    [as_number(thing.findtext(f"bndbox/{one}")) for one in corners] for thing in things
                ],
                "labels": [thing.findtext("name", "").strip() for thing in things],
                "size": [root.findtext("size/width"), root.findtext("size/height")],
            }
            name = str(path.with_suffix("")).replace("Annotations/", "JPEGImages/")
            samples += find(name, target) or find(root.findtext("filename", ""), target)
    names = sorted({name for sample in samples for name in sample.target["labels"]})
    numbers = class_numbers(names, store, may_add=is_training)
    for sample in samples:
        sample.target["labels"] = [numbers[name] for name in sample.target["labels"]]
    return samples


def list_yolo(
    source: str, annotations: str, store: str, *, lists: list[str], classes: list[str], has_keypoints: bool
) -> list[Sample]:
    """List the images in a folder, or those in the lists. One without a label file has no boxes."""
    numbers = class_numbers(classes, store, may_add=True)
    find, files = image_finder(source), {name.lower(): name for name in list_files(annotations)}
    samples = [sample for line in lines_of(lists) for sample in find(line, None)]
    samples = samples or [Sample(f"{source}/{name}", None, one) for name, one in list_images(source).items()]
    for number, sample in enumerate(samples):
        beside = EXTENSION.sub(".txt", sample.path.removeprefix(f"{source}/").lower())
        name = files.get(beside) or files.get(re.sub(r"(.*/)?(jpeg)?images/", r"\1labels/", beside))
        target: dict[str, Any] = {"boxes": [], "labels": [], "size": [1, 1]}
        for line in lines_of([f"{annotations}/{name}"] if name else []):
            label, *values = map(float, line.split())
            x, y, width, height = values[:4]
            box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            target["boxes"].append(box if len(values) < 6 or has_keypoints else bounds_of(values))
            target["labels"].append(numbers[classes[int(label)]])
        samples[number] = sample._replace(target=target)
    return samples


def within_archive(path: str, store: str) -> str:
    """Return where a path such as pets.zip/train lies once the archive is unpacked."""
    if path == ARCHIVE or path.startswith(f"{ARCHIVE}/"):
        return unpacked(ARCHIVE, store, extract_archive) + path.removeprefix(ARCHIVE)
    return path


def list_split(source: str, store: str, limit: int | None, *, is_training: bool) -> list[Sample]:
    """List the training or the validation images. Of shards, only as many are unpacked as `limit` needs."""
    if DETECTION or LAYOUT == "table":
        annotations = ANNOTATIONS if is_training else VALIDATION_ANNOTATIONS
    if LAYOUT:
        options = dict(OPTIONS if is_training else VALIDATION_OPTIONS)
    if ARCHIVE:
        source = within_archive(source, store)
        if DETECTION or LAYOUT == "table":
            annotations = within_archive(annotations, store)
        if LAYOUT in ("voc", "yolo"):
            options["lists"] = [within_archive(path, store) for path in options["lists"]]
    if LAYOUT == "unlabelled":
        return list_unlabelled(source, **options)
    elif LAYOUT == "table":
        return numbered(list_table(source, annotations, **options), store, may_add=is_training)
    elif LAYOUT == "parquet":
        return numbered(list_parquet(source, store, limit or math.inf, **options), store, may_add=is_training)
    elif LAYOUT == "shards":
        return numbered(list_shards(source, store, limit or math.inf, **options), store, may_add=is_training)
    elif LAYOUT == "voc":
        return list_voc(source, annotations, store, is_training, **options)
    elif LAYOUT == "yolo":
        return list_yolo(source, annotations, store, **options)
    elif DETECTION:
        return list_coco(source, annotations, store, is_training)
    else:
        return list_class_folders(source, store, is_training)
