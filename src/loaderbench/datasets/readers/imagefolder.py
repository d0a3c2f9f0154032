"""Read images from a folder for each class, or without labels, below any splits and outer folders."""

from collections import Counter, defaultdict
from functools import cached_property

from loaderbench.datasets.listing import Entry, Listing, Recipe, Skipped, as_text
from loaderbench.datasets.readers import strays
from loaderbench.datasets.readers.base import Reader, summarised
from loaderbench.datasets.readers.masks import find_masks, words_of
from loaderbench.datasets.splits import choose_split, match_split, split_role
from loaderbench.errors import UserError

NON_CLASS_FOLDERS = {"images", "imgs", "img", "jpegimages"}
DATA_FOLDERS = NON_CLASS_FOLDERS | {"data", "dataset", "datasets", "input", "inputs"}
PROJECT_FOLDERS = {
    *("docs", "doc", "assets", "figures", "figs", "plots", "screenshots", "static", "media", "resources"),
    *("notebooks", "src", "examples", "demo", "results", "output", "outputs", "runs", "logs", "reports"),
}
WHOLE = "."  # as a `split`, it says that the top folders are the classes
# Beside two or more folders, loose images must be so many times as many for those to be no classes.
LOOSE_MULTIPLE = 4
MASK_SHARE = 0.1

Groups = dict[str, list[str]]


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
        folder, is_in_split = "", False
        while True:
            children = _group_by_folder(names)
            loose = children.pop("", [])
            child = _outer_folder(children, len(loose), wanted, is_in_split)
            if child is None:
                if wanted == WHOLE or not (splits := self._splits(folder, children, wanted, is_in_split)):
                    break
                first, _, rest = (wanted or "").removeprefix(folder).partition("/")
                child = choose_split(first or None, splits, self.tree.full_path(folder.rstrip("/")))
                wanted, is_in_split = rest or None, True
            elif wanted and child == wanted.removeprefix(folder).partition("/")[0]:
                wanted = wanted.removeprefix(folder).partition("/")[2] or None
            folder, names = f"{folder}{child}/", children[child]
        if wanted not in (None, WHOLE):
            choose_split(wanted, [""], self.tree.root)
        self._is_in_split = is_in_split
        return folder.rstrip("/")

    def files(self, split: str) -> list[str]:
        return [name for name in self._images if name.startswith(f"{split}/" if split else "")]

    def read(self, split: str) -> Listing:
        prefix, names = f"{split}/" if split else "", self.files(split)
        folders = [name[len(prefix) :].rpartition("/")[0].partition("/")[0] for name in names]
        loose = (counts := Counter(folders)).pop("", 0)
        skipped = [Skipped(*one) for one in self.tree.unreadable.items() if one[0].startswith(prefix)]
        notes = self._left_out(prefix)
        if not (self.uses_folders and _are_classes(counts, loose, self._is_in_split)):
            if self.uses_folders:
                notes += _why_no_classes(counts, loose) + strays.unread_labels(self.tree)
            entries, layout = [Entry(name, 0) for name in names], "images without labels"
            recipe = Recipe("unlabelled", split, options={"mask_words": words_of(self._masks)})
            return self.listing([], entries, skipped, layout=layout, notes=notes, recipe=recipe)

        labels = {folder: label for label, folder in enumerate(sorted(counts))}
        entries = [Entry(name, labels[folder]) for name, folder in zip(names, folders, strict=True) if folder]
        entries.sort(key=lambda entry: entry.target)  # type: ignore[arg-type, return-value]
        if loose:
            reason = "it is in no class's folder"
            skipped += [
                Skipped(name, reason) for name, folder in zip(names, folders, strict=True) if not folder
            ]
            notes.append(
                f"{loose:,} loose images were skipped. `kind: unlabelled` takes all, without labels."
            )
        return self.listing(
            list(map(as_text, labels)),
            entries,
            skipped,
            layout="a folder for each class",
            labels=f"the folders' names in {as_text(prefix) or './'}",
            notes=notes,
            recipe=Recipe("", split),
        )

    @cached_property
    def _masks(self) -> dict[str, str]:
        masks = find_masks(self.reading.image_names)
        return masks if len(masks) >= MASK_SHARE * len(self.reading.image_names) else {}

    @cached_property
    def _images(self) -> list[str]:
        for mask, image in self._masks.items():
            raise UserError(
                f"{self.tree.root} holds images with segmentation masks, such as {image} with {mask}. "
                "Masks are not read. For the images alone, set `kind: unlabelled` or --kind unlabelled."
            )
        return self.reading.image_names

    def _splits(self, folder: str, children: Groups, wanted: str | None, is_in_split: bool) -> list[str]:
        """Return the folders that are splits, or none if they are classes."""
        roles = [child for child in children if split_role(child)]
        others = [child for child in children if child not in roles and child.lower() not in PROJECT_FOLDERS]
        nested = [child for child, names in children.items() if _holds_classes(names)]
        if roles and not others:
            return roles
        if is_in_split:
            return []
        if (named := (wanted or "").removeprefix(folder).partition("/")[0]) in nested:
            return nested
        if set(roles) & set(nested) or len(roles) > 1:
            if wanted is None and (flat := [child for child in others if child not in nested]):
                raise UserError(
                    f"{self.tree.root} is ambiguous: {roles[0]}/ looks like a split, and {flat[0]}/ like a "
                    f"class. Choose a split with `split`, or `split: {WHOLE}` if all are classes."
                )
            return list(children)
        if (
            len(nested) == len(children) > 1
            and self.uses_folders
            and match_split(named or None, nested) is None
        ):
            inner = Counter(name for child in nested for name in _group_by_folder(children[child]) if name)
            if shared := [
                name for name, count in inner.items() if count > 1 and name not in NON_CLASS_FOLDERS
            ]:
                raise UserError(
                    f"{self.tree.root} is ambiguous: {summarised(nested)} could be "
                    f"splits or classes, since several hold a folder {shared[0]}/. "
                    f"Choose one with `split`, or `split: {WHOLE}` if they are classes."
                )
        return nested if named and match_split(named, nested) else []

    def _left_out(self, prefix: str) -> list[str]:
        """Point out the images that lie neither in the split nor in another."""
        outside = {name.rpartition("/")[0] for name in self._images if not name.startswith(prefix)}
        folders = sorted(f"{one or '.'}/" for one in outside if not any(map(split_role, one.split("/"))))
        return [f"The images in {summarised(folders)} lie outside {prefix}, and were left out."] * bool(
            folders
        )


class Unlabelled(ImageFolder):
    """Takes all of a split's images but its masks, whatever their folders and label files say."""

    kind = "unlabelled"
    holds = "images"
    uses_folders = False

    @cached_property
    def _images(self) -> list[str]:
        return [name for name in self.reading.image_names if name not in self._masks]

    def read(self, split: str) -> Listing:
        listing = super().read(split)
        if not self._masks:
            return listing
        return listing.with_notes(
            f"{len(self._masks):,} masks were left out, such as {next(iter(self._masks))}."
        )


def _group_by_folder(names: list[str]) -> Groups:
    """Group the paths by their first folder, which is cut off. Files in no folder go under ""."""
    children = defaultdict(list)
    for name in names:
        folder, slash, rest = name.partition("/")
        children[folder if slash else ""].append(rest or name)
    return dict(children)


def _holds_classes(names: list[str]) -> bool:
    """Return whether most images lie in subfolders, other than the images/ of Tiny ImageNet."""
    folders = Counter(name.partition("/")[0].lower() for name in names if "/" in name)
    if folders.keys() <= NON_CLASS_FOLDERS:
        return 2 * sum(name.count("/") > 1 for name in names) > len(names) and len(folders) == 1
    return 2 * folders.total() > len(names)


def _outer_folder(children: Groups, loose: int, wanted: str | None, is_in_split: bool) -> str | None:
    """Return the folder that only wraps the data, as an archive's or a project's does, if there is one."""
    own = [child for child in children if child.lower() not in PROJECT_FOLDERS] or list(children)
    if len(own) > 1 and not is_in_split and not any(map(split_role, own)):
        with_splits = [child for child in own if _holds_splits(children[child])]
        nested = [child for child in own if _holds_classes(children[child])]
        own = with_splits or (nested if {child.lower() for child in nested} <= DATA_FOLDERS else own)
    if len(own) != 1 or loose > len(children[child := own[0]]):
        return None
    if split_role(child) and not is_in_split:
        return None
    is_data = child.lower() in DATA_FOLDERS or bool(split_role(child))
    return child if is_data or _holds_classes(children[child]) else None


def _holds_splits(names: list[str]) -> bool:
    folders = {name.partition("/")[0] for name in names if "/" in name}
    roles = set(map(split_role, folders))
    return len(roles - {None}) > 1 or roles == {"train"}


def _are_classes(counts: Counter[str], loose: int, is_in_split: bool) -> bool:
    if len(counts) > 1:
        return loose <= LOOSE_MULTIPLE * counts.total()
    # A single folder is a class only within a split. Elsewhere it is the one that an archive came in.
    return is_in_split and loose < counts.total()


def _why_no_classes(counts: Counter[str], loose: int) -> list[str]:
    folders = summarised([f"{folder}/" for folder in sorted(counts)])
    if loose and counts:
        return [f"{loose:,} images are loose, so the {counts.total():,} in {folders} have no labels either."]
    return [f"All images lie in {folders}, which was not taken for a single class."] * bool(counts)
