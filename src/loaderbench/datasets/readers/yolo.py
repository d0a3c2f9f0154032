"""Read YOLO: a text file of boxes for each image, as Ultralytics and Darknet lay them out."""

import re
from functools import cached_property
from itertools import islice

from loaderbench.datasets.boxes import Boxes, bounds_of
from loaderbench.datasets.listing import Entry, Listing, Missing, Skipped, as_text
from loaderbench.datasets.readers.base import Reader, ReaderInput, spread, summarised, without_extension
from loaderbench.datasets.readers.matching import ImageIndex, unmatched
from loaderbench.datasets.readers.yolo_project import Project
from loaderbench.datasets.splits import split_folder
from loaderbench.datasets.trees import LFS_POINTER, extension_of, folder_of

IMAGES_FOLDER = re.compile(r"(.*/)?(?:images|jpegimages)/", re.IGNORECASE)
BOX_LINE = re.compile(rb"(?:^|[\r\n])\W*\w+([ \t,;]+-?[\d.,]*\d[\d.e-]*){4}")
KNOWN_FOLDER = re.compile("(?:images|jpegimages|labels)/", re.IGNORECASE)
MOST_CLASSES, MOST_SHARE = 100_000, 2


class Yolo(Reader):
    kind = "yolo"
    holds = "images, and a text file of YOLO's boxes for each, beside it or in labels/"

    def __init__(self, reading: ReaderInput) -> None:
        super().__init__(reading)
        self._project, self._missing = Project(self), dict[str, list[Skipped]]()

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Return each split's images, from the project's files or else from their folders."""
        filled = (
            name
            for name in spread(list(self._label_files.values()), 5000)
            if self.tree.stamp(name) and self.tree.size(name)
        )
        if not any(map(self._is_yolo, islice(filled, 20))):
            return {}
        found = {}
        for split, places in self._project.splits.items():
            found[split], self._missing[split] = self._listed(places)
        if not any(found.values()):
            labelled = tuple({f"{folder_of(image)}/" for image in self._label_files})
            for image in self.reading.image_names:
                if image.startswith(labelled) or f"{folder_of(image)}/" in labelled:
                    found.setdefault(split_folder(image), []).append(image)
        return {split: own for split, own in found.items() if any(map(self._label_files.__contains__, own))}

    def files(self, split: str) -> list[str]:
        images = self.splits[split]
        return [*filter(None, [self._project.classes[0], *map(self._label_files.get, images)]), *images]

    def read(self, split: str) -> Listing:
        images, (names_file, classes) = self.splits[split], self._project.classes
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
            skipped + self._missing.get(split, []),
            layout="YOLO: a text file of boxes for each image",
            labels=summarised(label_files) + (f", with the classes of {names_file}" if names_file else ""),
            notes=notes,
            lost_boxes=lost,
            share=len(entries) / len(images),
            numbers=list(range(len(classes))),
        )

    @cached_property
    def _label_files(self) -> dict[str, str]:
        """Return each image's label file, if it has one."""
        if not (names := self.named("txt")):
            return {}
        images = self.reading.image_names
        # Case is ignored, as on the disks where many sets are made, unless it tells files apart.
        fold = _with_plain_folders if _has_twins(names) or _has_twins(images) else str.lower
        texts = {fold(without_extension(name)): name for name in names}
        found = {}
        for image in images:
            beside = fold(without_extension(image))
            if "images/" in beside:
                apart = IMAGES_FOLDER.sub(r"\1labels/", beside, count=1)
            else:
                apart = f"labels/{beside}"
            if name := texts.get(apart) or texts.get(beside):
                found[image] = name
        return found

    def _is_yolo(self, name: str) -> bool:
        start = self.start_of(name, 256)
        return bool(BOX_LINE.search(start)) or start.startswith(LFS_POINTER)

    def _listed(self, places: list[str]) -> tuple[list[str], list[Skipped]]:
        """Return the images of a split's folders and lists, and those that the lists name in vain."""
        images, skipped, names = set[str](), [], self.reading.image_names
        for place in places:
            if extension_of(place) != "txt":
                images.update(name for name in names if name.startswith(f"{place}/"))
                continue
            lines = self._project.lines_of(place)
            found = ImageIndex(self.tree, names).match(lines, folder_of(place))
            for line, image in zip(lines, found, strict=True):
                if isinstance(image, str):
                    images.add(image)
                else:
                    skipped.append(unmatched(line, image, f"listed in {place}"))
        return sorted(images), skipped

    @property
    def _has_keypoints(self) -> bool:
        return "kpt_shape" in self._project.settings[1]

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
        if not (label.is_integer() and 0 <= label < (len(self._project.classes[1]) or MOST_CLASSES)):
            raise ValueError(
                f"has the class {words[0]}, which {self._project.classes[0] or 'YOLO'} does not have"
            )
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
        return [Missing(as_text(name), "its image is missing") for name in names], lost


def _has_twins(names: list[str]) -> bool:
    """Tell whether any two of the names differ only in case."""
    return len(set(map(str.lower, names))) < len(names)


def _with_plain_folders(path: str) -> str:
    return KNOWN_FOLDER.sub(lambda folder: folder[0].lower(), path)
