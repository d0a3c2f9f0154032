"""Read detection data in COCO's format, from any tool's export or the official set."""

from functools import cached_property

from loaderbench.datasets.coco import YEAR
from loaderbench.datasets.listing import Entry, Listing, Skipped
from loaderbench.datasets.readers import coco_json
from loaderbench.datasets.readers.base import Reader, stem_of
from loaderbench.datasets.readers.matching import ImageIndex, unmatched
from loaderbench.datasets.splits import split_role
from loaderbench.datasets.trees import folder_of
from loaderbench.errors import UserError

# The official files are too large to look into. Those of keypoints have boxes too, of people alone.
WITH_BOXES = ("instances_", "person_keypoints_")
WITHOUT_BOXES = ("captions_", "panoptic_", "stuff_", "image_info_")
MOST_FILES = 20  # among more, a JSON file with an image's stem is in another tool's format


class Coco(Reader):
    kind = "coco"
    holds = "a JSON file in COCO's format, with `images` and `annotations`, and those images"

    @cached_property
    def splits(self) -> dict[str, str]:
        """Return each split's JSON file. A single file whose path names no split belongs to the split ""."""
        names = self._json_files()
        splits = [_split_of(name) or ("" if len(names) == 1 else name[: -len(".json")]) for name in names]
        files = {
            split if splits.count(split) == 1 else name: name
            for split, name in zip(splits, names, strict=True)
        }
        # The official annotations come for all splits, whichever images were downloaded.
        official = {split for split, name in files.items() if name.endswith(_official_names(split))}
        absent = {split for split in official if f"{split}{YEAR}" not in self._folders}
        return {split: name for split, name in files.items() if split not in absent or absent == official}

    def files(self, split: str) -> list[str]:
        """Return the JSON and all images, less those in other splits' folders if this one has a folder."""
        images, own_folders = self.reading.image_names, {split.lower(), f"{split}{YEAR}".lower()}
        if not own_folders.isdisjoint(self._folders):
            others = {folder for folder in self._folders - own_folders if split_role(folder)}
            images = [name for name in images if others.isdisjoint(name.lower().split("/")[:-1])]
        return [self.splits[split], *images]

    def read(self, split: str) -> Listing:
        name, *images = self.files(split)
        try:
            parsed = coco_json.parse(coco_json.load(self.content_of(name)))
        except coco_json.DAMAGE as error:
            cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
            path = self.tree.full_path(name)
            raise UserError(f"{path} is damaged: {cause}. Fix it, or export it again.") from None
        if parsed.are_urls:  # LVIS takes each split's images from several of COCO's folders
            images = self.reading.image_names
        sizes = [boxes.size for boxes in parsed.targets]
        found = ImageIndex(self.tree, images).match(parsed.file_names, folder_of(name), split, sizes)
        entries, skipped, lost = [], [], parsed.orphans.total()
        for file_name, image, boxes in zip(parsed.file_names, found, parsed.targets, strict=True):
            if isinstance(image, str):
                entries.append(Entry(image, boxes))
            else:
                skipped.append(unmatched(file_name, image))
                lost += len(boxes.labels)
        skipped += [
            Skipped(name, f"it lists no image with the id {id}, which {count} of its boxes name")
            for id, count in parsed.orphans.items()
        ]
        return self.listing(
            parsed.classes,
            entries,
            skipped,
            layout="COCO: boxes in a JSON file",
            labels=name,
            lost_boxes=lost,
            numbers=parsed.numbers,
        )

    def _json_files(self) -> list[str]:
        names = self.named("json")
        if len(names) > MOST_FILES:
            stems = set(map(stem_of, self.reading.image_names))
            names = [name for name in names if stem_of(name) not in stems]
        by_prefix: dict[str, list[str]] = {prefix: [] for prefix in WITH_BOXES}
        for name in names:
            base = name.rpartition("/")[2]
            if prefix := next(filter(base.startswith, WITH_BOXES), None):
                by_prefix[prefix].append(name)
            elif not base.startswith(WITHOUT_BOXES) and self._is_coco(name):
                by_prefix[WITH_BOXES[0]].append(name)
        return next(filter(None, by_prefix.values()), [])

    def _is_coco(self, name: str) -> bool:
        content = self.start_of(name)
        if b'"caption"' in content and b'"category_id"' not in content:
            return False
        return b'"images"' in content and (b'"file_name"' in content or b'"coco_url"' in content)

    @cached_property
    def _folders(self) -> set[str]:
        paths = set(map(folder_of, self.tree.names))
        return {part.lower() for path in paths for part in path.split("/") if part}


def _official_names(split: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{split}{YEAR}.json" for prefix in WITH_BOXES)


def _split_of(name: str) -> str | None:
    *folders, base = name[: -len(".json")].split("/")
    if prefix := next(filter(base.startswith, WITH_BOXES), None):
        return base.removeprefix(prefix).removesuffix(YEAR)
    if base.startswith("lvis_"):
        return base.rpartition("_")[2]
    return next((part for part in (base, *reversed(folders)) if split_role(part)), None)
