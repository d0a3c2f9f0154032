"""Read images from a folder for each class, or without labels, below any splits and outer folders."""

from collections import Counter
from functools import cached_property

from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.readers import strays
from loaderbench.datasets.readers.base import Reader, summarised
from loaderbench.datasets.readers.folders import find_folder, is_split
from loaderbench.datasets.readers.masks import find_masks
from loaderbench.errors import UserError
from loaderbench.hints import setting, setting_or_option

# Beside two or more folders, loose images must be so many times as many for those to be no classes.
LOOSE_MULTIPLE = 4
MASK_SHARE = 0.1


class ImageFolder(Reader):
    kind = "imagefolder"
    holds = "images, loose or in a folder for each class"
    uses_folders = True
    _is_in_split = False  # whether `find_split` came through a split

    @cached_property
    def splits(self) -> list[str]:
        return [""] if self.reading.image_names else []

    def find_split(self, wanted: str | None) -> str:
        """Return the path from the root to the folder that holds the class folders, or the loose images."""
        if not (names := self._images):
            raise strays.no_images_error(self.tree)
        folder = None
        try:
            folder, self._is_in_split = find_folder(self.tree, names, wanted, needs_classes=self.uses_folders)
        finally:  # the masks explain more than any doubt about the folders
            if self._masks and self.uses_folders:
                self._refuse_masks(folder)
        return folder

    def files(self, split: str) -> list[str]:
        return [name for name in self._images if name.startswith(f"{split}/" if split else "")]

    def read(self, split: str) -> Listing:
        prefix, names = f"{split}/" if split else "", self.files(split)
        folders = [name[len(prefix) :].rpartition("/")[0].partition("/")[0] for name in names]
        counts = Counter(folders)
        loose, items = counts.pop("", 0), self.reading.medium.items
        skipped = [Skipped(*one) for one in self.tree.unreadable.items() if one[0].startswith(prefix)]
        notes = self._left_out(prefix) + ([] if self._is_in_split else strays.unread_splits(self.tree, items))
        if self._masks:
            notes.append(f"Masks were left out: {summarised(list(self._masks))}.")
        if not (self.uses_folders and _are_classes(counts, loose, self._is_in_split)):
            if self.uses_folders:
                notes += _why_no_classes(counts, loose, items)
                notes += strays.unread_labels(self.tree) + strays.unopened(self.tree)
            entries, layout = [Entry(name, 0) for name in names], f"{items} without labels"
            return self.listing([], entries, skipped, layout=layout, notes=notes)

        labels = {folder: label for label, folder in enumerate(sorted(counts))}
        entries = [Entry(name, labels[folder]) for name, folder in zip(names, folders, strict=True) if folder]
        entries.sort(key=lambda entry: entry.target)  # type: ignore[arg-type, return-value]
        if loose:
            reason = "it is in no class's folder"
            skipped += [
                Skipped(name, reason) for name, folder in zip(names, folders, strict=True) if not folder
            ]
            notes.append(
                f"{loose:,} loose {items} were skipped. "
                f"{setting('kind', self.reading.medium.unlabelled_kind)} takes all, without labels."
            )
        return self.listing(
            list(map(as_text, labels)),
            entries,
            skipped,
            layout="a folder for each class",
            labels=f"the folders' names in {as_text(prefix) or './'}",
            notes=notes,
        )

    @cached_property
    def _masks(self) -> dict[str, str]:
        masks = find_masks(self.tree, self.reading.image_names) if self.reading.medium.may_have_masks else {}
        return masks if len(masks) >= MASK_SHARE * len(self.reading.image_names) else {}

    @cached_property
    def _images(self) -> list[str]:
        return [name for name in self.reading.image_names if name not in self._masks]

    def _refuse_masks(self, folder: str | None) -> None:
        """Refuse a set with masks, unless they only lie beside a split that has classes."""
        if folder and self._is_in_split and not any(mask.startswith(f"{folder}/") for mask in self._masks):
            inside = (name.removeprefix(f"{folder}/").rpartition("/")[0] for name in self.files(folder))
            if len(set(inside)) > 1:
                return
        mask, image = next(iter(self._masks.items()))
        raise UserError(
            f"{self.tree.root} holds images with segmentation masks, such as {image} with {mask}. "
            f"Masks are not read. For the images alone, set {setting_or_option('kind', 'unlabelled')}."
        )

    def _left_out(self, prefix: str) -> list[str]:
        """Point out the images that lie neither in the split nor in another."""
        outside = {name.rpartition("/")[0] for name in self._images if not name.startswith(prefix)}
        folders = sorted(f"{one or '.'}/" for one in outside if not any(map(is_split, one.split("/"))))
        items = self.reading.medium.items
        note = f"The {items} in {summarised(folders)} lie outside {prefix}, and were left out."
        return [note] if folders else []


class Unlabelled(ImageFolder):
    """Takes all of a split's images but its masks, whatever their folders and label files say."""

    kind = "unlabelled"
    holds = "images"
    uses_folders = False


def _are_classes(counts: Counter[str], loose: int, is_in_split: bool) -> bool:
    if len(counts) > 1:
        return loose <= LOOSE_MULTIPLE * counts.total()
    # A single folder is a class only within a split. Elsewhere it is the one that an archive came in.
    return is_in_split and loose < counts.total()


def _why_no_classes(counts: Counter[str], loose: int, items: str) -> list[str]:
    folders = summarised([f"{folder}/" for folder in sorted(counts)])
    if loose and counts:
        return [f"{loose:,} {items} are loose, so the {counts.total():,} in {folders} have no labels either."]
    return [f"All {items} lie in {folders}, which was not taken for a single class."] if counts else []
