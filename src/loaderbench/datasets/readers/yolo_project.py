"""Read what a YOLO project says beside its label files: the classes' names, and each split's images."""

import posixpath
import re
from functools import cached_property
from typing import Any

from loaderbench.config.base import as_list
from loaderbench.config.yaml_files import parse_yaml
from loaderbench.datasets.listing import as_text
from loaderbench.datasets.readers.base import Reader, stem_of, summarised
from loaderbench.datasets.splits import split_folder, split_role
from loaderbench.datasets.trees import extension_of, folder_of
from loaderbench.errors import UserError
from loaderbench.hints import setting_or_option

SPLITS = ("train", "val", "test")
NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels", ".names")
NAMES_KEY = re.compile(rb"(?:^|[\r\n])\W*names\W*:")
MOST_FILES = 100


class Project:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._tree = reader, reader.tree

    @cached_property
    def settings(self) -> tuple[str, dict[str, Any]]:
        """Return the YAML file that names the classes, and its content. A checkout holds other sets' too."""
        found = {}
        for name in self._chosen(self._reader.named("yaml", "yml"))[:MOST_FILES]:
            if NAMES_KEY.search(self._reader.content_of(name).replace(b"\0", b"")):
                content = parse_yaml(self._reader.text_of(name), self._tree.full_path(name))
                if isinstance(content, dict) and content.get("names"):
                    found[name] = content
        places = {name: self._places(name, content) for name, content in found.items()}
        fitting = [name for name in found if places[name]] or list(found)
        self._refuse_doubt({name: (found[name]["names"], places[name]) for name in fitting})
        return (fitting[0], found[fitting[0]]) if fitting else ("", {})

    @cached_property
    def classes(self) -> tuple[str, list[str]]:
        """Return the file that names the classes, and their names."""
        file, settings = self.settings
        names = settings.get("names")
        if isinstance(names, dict):
            numbers = list(map(str, range(len(names))))
            if set(names) != set(numbers):
                cause = f"`names` must number the classes from 0 to {len(names) - 1}"
                raise self._reader.unreadable(file, cause)
            names = [names[number] for number in numbers]
        if isinstance(names, list):
            return file, [as_text("null" if name is None else str(name)) for name in names]
        files = self._chosen(self._tree.ending_with(*NAME_LISTS))
        lists = {name: self.lines_of(name) for name in files[:MOST_FILES]}
        self._refuse_doubt(lists)
        return (files[0], list(map(as_text, lists[files[0]]))) if files else ("", [])

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Return each split's folders and lists of images: the YAML file's, or else Darknet's lists."""
        if places := self._places(*self.settings):
            return places
        lists = (name for name in self._reader.named("txt") if split_role(stem_of(name)))
        return {stem_of(name): [name] for name in lists}

    def lines_of(self, name: str) -> list[str]:
        return [line.strip() for line in self._reader.text_of(name).splitlines() if line.strip()]

    def _chosen(self, names: list[str]) -> list[str]:
        if (wanted := self._reader.reading.labels) is None:
            return names
        return [name for name in self._reader.reading.files_named(wanted) if name in names]

    def _refuse_doubt(self, contents: dict[str, Any]) -> None:
        if any(content != next(iter(contents.values())) for content in contents.values()):
            raise UserError(
                f"{self._tree.root} is ambiguous: {summarised(list(contents))} describe different YOLO sets. "
                f"Give one set's folder as the path, or name its file with {setting_or_option('labels')}."
            )

    def _places(self, file: str, settings: dict[str, Any]) -> dict[str, list[str]]:
        found = {}
        for split in SPLITS:
            resolved = (self._resolved(file, str(place)) for place in as_list(settings.get(split) or []))
            if paths := [path for path in resolved if path]:
                found[split] = paths
        return found

    def _resolved(self, file: str, place: str) -> str | None:
        """Return the path that is the longest end of a place, which often begins on another machine."""
        parts = [part for part in re.split(r"[\\/]", place) if part not in ("", ".", "..")]
        path = "/".join(parts)
        known = set(self._reader.named("txt")) if extension_of(path) == "txt" else self._image_folders
        ends = [posixpath.join(folder_of(file), *parts[start:]) for start in range(len(parts))]
        # A bare images/ is no split's own, if the place names a split.
        ends = [end for end in ends if split_folder(f"{end}/") or not split_folder(f"{path}/")]
        elsewhere = sorted(other for other in known if f"/{other}".endswith(f"/{path}"))
        return next((one for one in (*ends, *elsewhere) if one in known), None)

    @cached_property
    def _image_folders(self) -> set[str]:
        folders = {
            tuple(folder.split("/")) for folder in set(map(folder_of, self._reader.reading.image_names))
        }
        return {"/".join(parts[:end]) for parts in folders for end in range(1, len(parts) + 1)}
