"""Read Pascal VOC: an XML file of boxes for each image, as its kit, labelImg and other tools write them."""

from collections import defaultdict
from functools import cached_property
from xml.etree import ElementTree

from loaderbench.datasets.boxes import Boxes, as_number, as_size
from loaderbench.datasets.listing import Entry, Listing, Missing, Skipped, as_text
from loaderbench.datasets.readers.base import Reader, ReaderInput, common_folder, spread, stem_of, summarised
from loaderbench.datasets.readers.matching import MISSING, ImageIndex
from loaderbench.datasets.splits import split_folder, split_role
from loaderbench.datasets.trees import LFS_POINTER, folder_of

LISTS = "imagesets/main"
CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Voc(Reader):
    kind = "voc"
    holds = "images, and an XML file in Pascal VOC's format for each"

    def __init__(self, reading: ReaderInput) -> None:
        super().__init__(reading)
        self._matched: dict[str, dict[str, str]] = {}
        self._missing: dict[str, list[Skipped]] = defaultdict(list)

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Return each split's XML files, from the kit's lists or else from their folders."""
        names = self.named("xml")
        if not any(map(self._is_voc, spread(names, 10))) or not self.reading.image_names:
            return {}
        found: dict[str, list[str]] = defaultdict(list)
        known = set(map(_id, names)) if self._lists else set()
        for split, lists in self._lists.items():
            for path in lists:
                kit = path[: path.lower().rindex(LISTS)]
                lines = map(str.strip, self.text_of(path).splitlines())
                # An id may hold a space, or have a flag or another path after it.
                ids = {_id(line) if _id(line) in known else _id(line.split()[0]) for line in lines if line}
                found[split] += [name for name in names if name.startswith(kit) and _id(name) in ids]
                self._missing[split] += [
                    Missing(as_text(id), f"its XML file is missing (listed in {path})") for id in ids - known
                ]
        if not any(found.values()):
            for name in names:
                found[split_folder(name)].append(name)
        return {split: own for split, own in found.items() if own}

    def files(self, split: str) -> list[str]:
        images = self._images_of(split).values()
        unmatched = len(images) < len(self.splits[split])
        return [
            *self._lists.get(split, ()),
            *self.splits[split],
            *(self.reading.image_names if unmatched else images),
        ]

    def read(self, split: str) -> Listing:
        names, images, numbers = self.splits[split], self._images_of(split), dict[str, int]()
        entries, skipped, lost, parsed = [], list(self._missing[split]), 0, 0
        taken = set(images.values()) if len(images) < len(names) else set()
        for name, root in self.read_some(names, lambda name: (name, self._parse(name))):
            parsed += 1
            if root.tag != "annotation":
                skipped.append(Skipped(as_text(name), "it is no Pascal VOC file"))
                continue
            boxes = self._boxes(name, root, numbers)
            if (image := images.get(name, MISSING)) is MISSING:
                [image] = self._index.match([root.findtext("filename", "").strip()], folder_of(name))
                image = MISSING if image in taken else image
            if isinstance(image, str):
                entries.append(Entry(image, boxes))
                continue
            if image is MISSING:
                skipped.append(Missing(as_text(name), "its image is missing"))
            else:
                skipped.append(Skipped(as_text(name), str(image)))
            lost += len(boxes.labels)
        classes = sorted(numbers)
        places = [classes.index(name) for name in numbers]
        for _, target, _ in entries:
            assert isinstance(target, Boxes)
            target.labels = tuple(places[label] for label in target.labels)
        entries.sort(key=lambda entry: entry.source)
        lists = self._lists.get(split, [])
        return self.listing(
            list(map(as_text, classes)),
            entries,
            skipped,
            layout="Pascal VOC: an XML file of boxes for each image",
            labels=summarised(names) + (f", as listed in {summarised(lists)}" if lists else ""),
            notes=self._without_file(entries) if parsed == len(names) else [],
            lost_boxes=lost,
            share=parsed / len(names),
        )

    def _is_voc(self, name: str) -> bool:
        start = self.start_of(name, 4096)
        return b"<annotation>" in start or b"<annotation " in start or start.startswith(LFS_POINTER)

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        """Return the lists of each split, of which two kits have two. Others there are each for one class."""
        lists = defaultdict(list)
        for name in self.named("txt"):
            split = stem_of(name)
            if folder_of(name).lower().endswith(LISTS) and (split_role(split) or "_" not in split):
                lists[split].append(name)
        return dict(lists)

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(self.tree, self.reading.image_names)

    def _images_of(self, split: str) -> dict[str, str]:
        """Return each XML file's image, where one has its stem. That outlasts renaming, unlike `filename`."""
        if split not in self._matched:
            names, root = self.splits[split], common_folder(self.splits[split])
            written = [
                name.removeprefix(root).lstrip("/").replace("Annotations/", "JPEGImages/") for name in names
            ]
            images = self._index.match([name[: -len(".xml")] for name in written], root, split)
            found = zip(names, images, strict=True)
            self._matched[split] = {name: image for name, image in found if isinstance(image, str)}
        return self._matched[split]

    def _parse(self, name: str) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(self.content_of(name).lstrip())
        except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are of encodings
            raise self.unreadable(name, str(error)) from None

    def _boxes(self, name: str, root: ElementTree.Element, numbers: dict[str, int]) -> Boxes:
        size = root.find("size")
        boxes = Boxes(None if size is None else as_size(size.findtext("width"), size.findtext("height")))
        for place, thing in enumerate(root.findall("object"), 1):  # a person's parts lie deeper
            if not (label := thing.findtext("name", "").strip()):
                raise self.unreadable(name, f"its object {place} has no name")
            number = numbers.setdefault(label, len(numbers))
            if (box := thing.find("bndbox")) is None:
                boxes.note("no_box")
            else:
                boxes.add(number, [as_number(box.findtext(corner)) for corner in CORNERS])
        return boxes

    def _without_file(self, entries: list[Entry]) -> list[str]:
        folders, used = {folder_of(entry.source) for entry in entries}, {entry.source for entry in entries}
        names = [name for name in self.reading.image_names if name not in used and folder_of(name) in folders]
        stems = set(map(_id, self.named("xml"))) if names else set()
        names = [name for name in names if _id(name) not in stems]
        return [f"Images without an XML file were left out: {summarised(names)}."] if names else []


def _id(name: str) -> str:
    base = name.rpartition("/")[2]
    stem, _, extension = base.rpartition(".")
    return stem if extension.lower() in ("xml", "jpg", "jpeg", "png") else base
