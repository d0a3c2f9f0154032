"""Small data sets in each layout. A picture's colour shows its class, and a white patch its box."""

import io
import json
import tarfile
import zipfile
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image, ImageOps

from loaderbench.datasets.ingest import ingest
from loaderbench.datasets.inspection import find
from loaderbench.datasets.sources import locate
from loaderbench.samples import StoredSamples

WIDTH, HEIGHT = 96, 64
COLOURS = {"cat": (170, 20, 20), "dog": (20, 20, 170)}
CLASSES = list(COLOURS)


class Pet(NamedTuple):
    id: str
    name: str
    box: tuple[int, int, int, int]

    @property
    def label(self):
        return CLASSES.index(self.name)

    def picture(self, scale=1):
        picture = Image.new("RGB", (WIDTH, HEIGHT), COLOURS[self.name])
        picture.paste("white", self.box)
        return picture.resize((round(WIDTH * scale), round(HEIGHT * scale)))

    def file(self, format="JPEG", scale=1):
        return encoded(self.picture(scale), format)


def pets(count, prefix="p"):
    """Return twice as many cats as dogs, each with its box elsewhere."""
    corners = ((8 + 3 * (number % 16), 6 + 2 * (number // 16 % 12)) for number in range(count))
    return [
        Pet(f"{prefix}{number:03}", CLASSES[number % 3 // 2], (left, top, left + 30, top + 24))
        for number, (left, top) in enumerate(corners)
    ]


def encoded(picture, format="JPEG", **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def members_of(files):
    """Return names and contents from a dict, or from a list of pairs, in which a name may come again."""
    return files.items() if isinstance(files, dict) else files


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members_of(files):
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members_of(files):
            (member := tarfile.TarInfo(name)).size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def parquet_file(columns, classes=None, rows_a_group=4):
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": classes}}}}
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(features)} if classes else None)
    pyarrow.parquet.write_table(table, buffer := io.BytesIO(), row_group_size=rows_a_group)
    return buffer.getvalue()


def class_folders(train, val):
    splits = {"train": train, "val": val}
    return {
        f"{split}/{split}/{pet.name}/{pet.id}.jpg": pet.file() for split in splits for pet in splits[split]
    }


def avif(train, val):
    return {f"{pet.name}/{pet.id}.avif": pet.file("AVIF") for pet in train}


def unlabelled(train, val):
    return {f"photos/{pet.id}.jpg": pet.file() for pet in train}


def csv(train, val):
    files = {f"images/{pet.id}.jpg": pet.file() for pet in train + val}
    rows = [f"{pet.id};{pet.name};{'train' if pet in train else 'valid'}\r\n" for pet in train + val]
    return files | {"labels.csv": "\ufeffOur pets;;\r\nId;Breed;Split\r\n" + "".join(rows)}


def jsonl(train, val):
    files = {}
    for split, own in (("train", train), ("validation", val)):
        files |= {f"{split}/images/{pet.id}.png": pet.file("PNG") for pet in own}
        rows = ({"file_name": f"images/{pet.id}.png", "label": pet.name} for pet in own)
        files[f"{split}/metadata.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    return files


def one_hot(train, val):
    files = {}
    for split, own in (("train", train), ("valid", val)):
        files |= {f"{split}/{pet.id}.jpg": pet.file() for pet in own}
        rows = (f"{pet.id}.jpg, {1 - pet.label}, {pet.label}\n" for pet in own)
        files[f"{split}/_classes.csv"] = "filename, cat, dog\n" + "".join(rows)
    return files


def metadata_parquet(train, val):
    files = {}
    for split, own in (("train", train), ("validation", val)):
        files |= {f"{split}/{pet.id}.jpg": pet.file() for pet in own}
        columns = {"file_name": [f"{pet.id}.jpg" for pet in own], "label": [pet.name for pet in own]}
        files[f"{split}/metadata.parquet"] = parquet_file(columns)
    return files


def parquet(train, val):
    shards = {"train-00000-of-00002": train[::2], "train-00001-of-00002": train[1::2], "validation-0": val}
    return {
        f"data/{shard}.parquet": parquet_file(
            {
                "image": [{"bytes": pet.file(), "path": None} for pet in own],
                "label": [pet.label for pet in own],
            },
            CLASSES,
        )
        for shard, own in shards.items()
    }


def shard_members(own):
    return {
        f"{pet.id}.{field}": content
        for pet in own
        for field, content in (("jpg", pet.file()), ("json", json.dumps({"label": pet.name})))
    }


def shards(train, val):
    parts = {"pets-train-000000": train[::2], "pets-train-000001": train[1::2], "pets-val-000000": val}
    return {f"{name}.tar": tarred(shard_members(own)) for name, own in parts.items()}


def coco_json(own, size=(WIDTH, HEIGHT), extension="jpg"):
    images = [
        {"id": pet.id, "file_name": f"{pet.id}.{extension}", "width": size[0], "height": size[1]}
        for pet in own
    ]
    boxes = [{"image_id": pet.id, "category_id": pet.label, "bbox": [*pet.box[:2], 30, 24]} for pet in own]
    categories = [{"id": id, "name": name} for id, name in enumerate(CLASSES)]
    return {"images": images, "annotations": boxes, "categories": categories}


def resized_coco(train, val):
    files = {}
    for split, own in (("train", train), ("valid", val)):
        files |= {f"{split}/{pet.id}.jpg": pet.file(scale=2) for pet in own}
        files[f"{split}/_annotations.coco.json"] = json.dumps(coco_json(own))
    return files


def voc_xml(pet, size=(WIDTH, HEIGHT)):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), pet.box, strict=True)
    box = "".join(f"<{corner}>{value}</{corner}>" for corner, value in corners)
    return (
        f"<annotation>\n<filename>{pet.id}.jpg</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>{pet.name}</name><bndbox>{box}</bndbox></object>\n</annotation>\n"
    )


def voc(train, val):
    files = {f"VOC2012/JPEGImages/{pet.id}.jpg": pet.file() for pet in train + val}
    files |= {f"VOC2012/SegmentationClass/{pet.id}.png": pet.file("PNG") for pet in train}
    files |= {f"VOC2012/Annotations/{pet.id}.xml": voc_xml(pet) for pet in train + val}
    for split, own in (("train", train), ("val", val), ("trainval", train + val), ("cat_train", train)):
        files[f"VOC2012/ImageSets/Main/{split}.txt"] = "".join(f"{pet.id}\n" for pet in own)
    return files


def yolo_line(pet):
    left, top, right, bottom = pet.box
    shares = (left + right) / 2 / WIDTH, (top + bottom) / 2 / HEIGHT, 30 / WIDTH, 24 / HEIGHT
    return " ".join([str(pet.label), *(f"{share:.6f}" for share in shares)]) + "\n"


def yolo(train, val):
    files = {"data.yaml": "path: /home/me/pets\ntrain: images/train\nval: images/val\nnames: [cat, dog]\n"}
    for split, own in (("train", train), ("val", val)):
        files |= {f"images/{split}/{pet.id}.jpg": pet.file() for pet in own}
        files |= {f"labels/{split}/{pet.id}.txt": yolo_line(pet) for pet in own}
    return files


# Each layout's writer, and the kind that it is found to be.
LAYOUTS = {
    **{class_folders: "imagefolder", avif: "imagefolder", unlabelled: "imagefolder"},
    **dict.fromkeys([csv, jsonl, one_hot, metadata_parquet], "table"),
    **{parquet: "parquet", shards: "webdataset"},
    **{resized_coco: "coco", voc: "voc", yolo: "yolo"},
}
PACKINGS = {"zip": zipped, "tar": tarred, "tar.gz": lambda files: tarred(files, "gz")}


def written(root, files, packing=None):
    """Write the files as a folder, or in an archive with an outer folder, and return the data's path."""
    if not packing:
        return write(root / "pets", files)
    archive = PACKINGS[packing]({f"pets-main/{name}": content for name, content in files.items()})
    return write(root, {f"pets.{packing}": archive}) / f"pets.{packing}"


def ingested(path, folder, **given):
    """Ingest what is at the path as a run would, and return the samples and their summary."""
    settings = find({"path": str(path), **given}).settings
    summary = ingest(settings, locate(settings), folder)
    return list(StoredSamples(folder, settings.task)), summary


def seen_in(content):
    """Return the class that a picture's colour shows, and the corners of its white patch as shares."""
    pixels = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))
    rows, columns = np.nonzero(pixels[..., 1] > 137)
    corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return "cat" if pixels[0, 0, 0] > pixels[0, 0, 2] else "dog", corners / (pixels.shape[1::-1] * 2)


def check_pixels(samples, classes):
    """Check that each label names the picture's colour, and that each box frames the white patch."""
    for sample in samples:
        name, corners = seen_in(sample.image)
        if isinstance(target := sample.target, dict):
            assert [classes[label] for label in target["labels"]] == [name]
            assert np.abs(target["boxes"][0] / ((sample.width, sample.height) * 2) - corners).max() < 0.02
        else:
            assert classes[target] == name if classes else target == 0
