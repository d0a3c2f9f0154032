"""Read YOLO: a text file of boxes for each image, as Ultralytics and Darknet lay them out."""

import posixpath
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from loaderbench.config.yaml_files import parse_yaml
from loaderbench.datasets.boxes import Boxes, bounds_of
from loaderbench.datasets.listing import Entry, Listing, Recipe, Skipped, as_text
from loaderbench.datasets.readers.base import Reader, common_folder, spread, summarised, without_extension
from loaderbench.datasets.readers.matching import ImageIndex
from loaderbench.datasets.splits import split_folder
from loaderbench.datasets.trees import LFS_POINTER, folder_of

IMAGES_FOLDER = re.compile(r"(.*/)?(?:images|jpegimages)/", re.IGNORECASE)
BOX_LINE = re.compile(rb"(?:^|[\r\n])\W*\w+([ \t,;]+-?[\d.,]*\d[\d.e-]*){4}")
NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels", ".names")
MOST_CLASSES, MOST_SHARE = 100_000, 2


class Yolo(Reader):
    kind = "yolo"
    holds = "images, and a text file of YOLO's boxes for each, beside it or in labels/"

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Return each split's images, from the YAML file or else from their folders."""
        if not any(map(self._is_yolo, spread(list(self._label_files.values()), 20))):
            return {}
        found = {
            split: images
            for split in ("train", "val", "test")
            if (images := self._listed(self._settings[1].get(split)))
        }
        if not found:
            labelled = {folder_of(image) for image in self._label_files}
            for image in self.reading.image_names:
                if folder_of(image) in labelled:
                    found.setdefault(split_folder(image), []).append(image)
        return {split: own for split, own in found.items() if any(map(self._label_files.__contains__, own))}

    def files(self, split: str) -> list[str]:
        images = self.splits[split]
        return [*filter(None, [self._names[0], *map(self._label_files.get, images)]), *images]

    def read(self, split: str) -> Listing:
        images, (names_file, classes) = self.splits[split], self._names
        entries = sorted(self.read_some(images, self._entry), key=lambda entry: entry.source)
        label_files = [self._label_files[image] for image in images if image in self._label_files]
        notes = []
        if not classes:
            highest = max(max(entry.target.labels, default=0) for entry in entries)  # type: ignore[union-attr]
            classes = [str(number) for number in range(highest + 1)]
            notes.append("No data.yaml or classes.txt names the classes, so they have their numbers.")
        if background := len(images) - len(label_files):
            notes.append(f"Images without a label file were kept as background: {background:,}.")
        skipped, lost = self._without_image(label_files)
        return self.listing(
            classes,
            entries,
            skipped,
            layout="YOLO: a text file of boxes for each image",
            labels=summarised(label_files) + f", with the classes of {names_file}" * bool(names_file),
            notes=notes,
            lost_boxes=lost,
            share=len(entries) / len(images),
            recipe=self._recipe(split, classes),
        )

    def _recipe(self, split: str, classes: list[str]) -> Recipe:
        source = common_folder(images := self.splits[split])
        image = next(filter(self._label_files.__contains__, images))
        depth = image.removeprefix(source).strip("/").count("/") + 1
        return Recipe(
            "yolo",
            source,
            "/".join(self._label_files[image].split("/")[:-depth]),
            {"classes": classes, "has_keypoints": self._has_keypoints},
            self._list_files(self._settings[1].get(split)),
        )

    @cached_property
    def _label_files(self) -> dict[str, str]:
        """Return each image's label file, if it has one."""
        texts = {name.lower(): name for name in self.named("txt")}
        found = {}
        for image in self.reading.image_names if texts else ():
            beside = f"{without_extension(image).lower()}.txt"
            apart = (
                IMAGES_FOLDER.sub(r"\1labels/", beside, count=1)
                if "images/" in beside
                else f"labels/{beside}"
            )
            if name := texts.get(apart) or texts.get(beside):
                found[image] = name
        return found

    def _is_yolo(self, name: str) -> bool:
        with suppress(OSError):
            start = self.tree.read(name, 256).replace(b"\0", b"")
            return bool(BOX_LINE.search(start)) or start.startswith(LFS_POINTER)
        return False

    @cached_property
    def _settings(self) -> tuple[str, dict[str, Any]]:
        """Return the YAML file that names the classes, and its content."""
        names = sorted(
            self.named("yaml", "yml"), key=lambda name: ("data" not in name, name.count("/"), name)
        )
        for name in names[:20]:
            if re.search(rb"(?:^|[\r\n])\W*names\W*:", self.content_of(name).replace(b"\0", b"")):
                content = parse_yaml(self.text_of(name), self.tree.full_path(name))
                if isinstance(content, dict) and content.get("names"):
                    return name, content
        return "", {}

    @property
    def _has_keypoints(self) -> bool:
        return "kpt_shape" in self._settings[1]

    @cached_property
    def _names(self) -> tuple[str, list[str]]:
        """Return the file that names the classes, and their names."""
        file, settings = self._settings
        if isinstance(names := settings.get("names"), dict):
            if set(names) != set(numbers := list(map(str, range(len(names))))):
                raise self.unreadable(file, f"`names` must number the classes from 0 to {len(names) - 1}")
            names = [names[number] for number in numbers]
        if isinstance(names, list):
            return file, [as_text("null" if name is None else str(name)) for name in names]
        for file in sorted((name for name in self.tree.names if name.lower().endswith(NAME_LISTS)), key=len):
            return file, [as_text(line.strip()) for line in self.text_of(file).splitlines() if line.strip()]
        return "", []

    def _listed(self, places: object) -> list[str]:
        """Return the images of a split's folders and lists. Those paths often begin on another machine."""
        images: set[str] = set()
        for name in self._list_files(places):
            lines = [line.strip() for line in self.text_of(name).splitlines() if line.strip()]
            found = ImageIndex(self.tree, self.reading.image_names).match(lines, folder_of(name))
            images.update(image for image in found if isinstance(image, str))
        for folder in self._resolved(places, self._image_folders):
            images.update(name for name in self.reading.image_names if name.startswith(f"{folder}/"))
        return sorted(images)

    def _list_files(self, places: object) -> list[str]:
        return self._resolved(places, set(self.named("txt"))) if ".txt" in str(places) else []

    @cached_property
    def _image_folders(self) -> set[str]:
        folders = {tuple(folder.split("/")) for folder in set(map(folder_of, self.reading.image_names))}
        return {"/".join(parts[:end]) for parts in folders for end in range(1, len(parts) + 1)}

    def _resolved(self, places: object, known: set[str]) -> list[str]:
        """Return for each place the known path that is the longest end of it, or else ends with all of it."""
        found = []
        for place in places if isinstance(places, list) else [places] * bool(places):
            parts = [part for part in re.split(r"[\\/]", str(place)) if part not in ("", ".", "..")]
            ends = [
                posixpath.join(folder_of(self._settings[0]), *parts[start:]) for start in range(len(parts))
            ]
            deeper = sorted(path for path in known if path.endswith(f"/{'/'.join(parts)}"))
            # A bare images/ is no split's own, if the place names a split.
            ends = [end for end in ends if split_folder(f"{end}/") or not split_folder(f"{'/'.join(parts)}/")]
            found += [path for path in [*ends, *deeper] if path in known][:1]
        return found

    def _entry(self, image: str) -> Entry:
        boxes = Boxes(are_shares=True)
        if name := self._label_files.get(image):
            for number, line in enumerate(self.text_of(name).splitlines(), 1):
                if words := line.split():
                    try:
                        self._add(boxes, words)
                    except ValueError as error:
                        raise self.unreadable(name, f"line {number} {error}") from None
        return Entry(image, boxes)

    def _add(self, boxes: Boxes, words: list[str]) -> None:
        try:
            label, *values = map(float, words)
        except ValueError:
            raise ValueError(
                f"is not numbers with spaces between them, and points for decimals: {' '.join(words)[:60]!r}"
            ) from None
        if not (label.is_integer() and 0 <= label < (len(self._names[1]) or MOST_CLASSES)):
            raise ValueError(f"has the class {words[0]}, which {self._names[0] or 'YOLO'} does not have")
        if len(values) in (4, 5) or (self._has_keypoints and len(values) > 4):  # a fifth is a confidence
            x, y, width, height = values[:4]
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        elif len(values) >= 6 and len(values) % 2 == 0:
            corners = bounds_of(values)
            boxes.note("from_polygon")
        else:
            raise ValueError(f"has {len(values)} numbers after the class, where a box has 4")
        if min(values[2:4]) > MOST_SHARE:
            raise ValueError("has pixels, where YOLO has shares of the image's sides, from 0 to 1")
        boxes.add(int(label), corners)

    def _without_image(self, used: list[str]) -> tuple[list[Skipped], int]:
        """Return the label files in the split's folders that have no image, and the count of their boxes."""
        folders, paired = set(map(folder_of, used)), set(self._label_files.values())
        names = [name for name in self.named("txt") if folder_of(name) in folders and name not in paired]
        names = [name for name in names if self._is_yolo(name)] if len(names) <= 1000 else names
        lost = sum(len(BOX_LINE.findall(self.content_of(name))) for name in names[:1000])
        return [Skipped(as_text(name), "its image is missing") for name in names], lost
