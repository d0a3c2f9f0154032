"""Read tar shards as WebDataset writes them: the files of one sample share their name up to its first dot."""

import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

from loaderbench.datasets.archives import TAR_ENDINGS, ArchiveTree, listed_in_turn
from loaderbench.datasets.archives.tars import Tar
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.readers import columns
from loaderbench.datasets.readers.base import Reader, ReaderInput, spread, summarised
from loaderbench.datasets.splits import files_by_split, split_folder, split_word
from loaderbench.datasets.trees import Tree, extension_of, folder_of
from loaderbench.errors import UserError

LABEL_FIELDS = ("cls", "class", "label", "cls.txt", "label.txt")
ITSELF = ""  # the name of the shard that is the whole tree, such as a single tar
# With a `limit`, shards are listed in a seeded order until they hold twice as many samples, and plain tars
# on a disk, which are quick to list, for at least so many bytes. The classes' shares are kept among those.
LIMIT_MULTIPLE, QUICK_BYTES = 2, 5_000_000_000

Source = tuple[str, str]  # an image's shard, and its name there
Fields = dict[str, str]  # a sample's files, by what follows its key
Members = Iterable[tuple[str, str]]  # each file's path, and the name to read it by


class Shards(Reader):
    kind = "webdataset"
    holds = "tar shards, in which each image may have a .cls or .json file of its label"

    def __init__(self, reading: ReaderInput) -> None:
        super().__init__(reading)
        self._label_fields, self._unread = Counter[str](), set[str]()

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Return each split's shards."""
        if self.is_one_shard:
            return {split: [ITSELF] for split in sorted(set(map(split_folder, self.reading.image_names)))}
        names = self.tree.ending_with(*TAR_ENDINGS)
        return files_by_split([name for name in names if re.search(r"\d", name) or split_word(name)])

    @cached_property
    def is_one_shard(self) -> bool:
        if not self.named("json", *LABEL_FIELDS):
            return False
        keys = set(map(_key, spread(self.reading.image_names)))
        members = (member for member in self.tree.members() if _key(member[0]) in keys)
        samples = [fields for _, fields in _grouped(members)]
        # Beside loose images, a JSON file is more often some tool's own.
        is_packed = isinstance(self.tree, ArchiveTree)
        return any("cls" in fields or (is_packed and self._label(self.tree, fields)[1]) for fields in samples)

    @property
    def replaced_files(self) -> list[str]:
        return [] if self.is_one_shard and isinstance(self.tree, Tar) else super().replaced_files

    def files(self, split: str) -> list[str]:
        if self.is_one_shard:
            return [name for name in self.tree.names if split_folder(name) == split]
        return self.splits[split]

    def read(self, split: str) -> Listing:
        shards, rows, share = self._list(split)
        classes, places = columns.classes_of(label for _, label in rows if label)
        skipped = [
            Skipped(_joined((name, path)), reason)
            for name, shard in shards.items()
            for path, reason in shard.unreadable.items()
        ]
        if classes:
            skipped += [Skipped(_joined(source), "it has no label") for source, label in rows if not label]
        notes = []
        if self._unread and not classes:
            fields = ", ".join(sorted(self._unread)[:10])
            notes.append(f"No labels were taken from the samples' {fields}. {columns.label_hint()}.")
        label_field = max(self._label_fields, key=self._label_fields.__getitem__, default=None)
        return Listing(
            classes,
            [Entry(source, places.get(label, 0)) for source, label in rows if label or not classes],
            lambda source: shards[source[0]].read(source[1]),
            skipped,
            self.tree.concurrent_reads * self.is_one_shard,
            layout=f"WebDataset: {summarised(self.splits[split]) or 'one shard'}",
            labels=f"each sample's .{label_field}" if classes else "",
            notes=notes,
            share=share,
            name_of=_joined,
            is_at_hand=lambda source: shards[source[0]].is_at_hand(source[1]),
            numbers=columns.as_numbers(classes),
        )

    def _list(self, split: str) -> tuple[dict[str, Tree], list[tuple[Source, str]], float]:
        """Return the shards that were listed, each image with its label, and the share that those are."""
        if self.is_one_shard:
            members = (member for member in self.tree.members() if split_folder(member[0]) == split)
            return {ITSELF: self.tree}, sorted(self._samples(ITSELF, self.tree, members)), 1
        names, limit, budget = self.splits[split], self.reading.limit, self.reading.budget
        shards, rows, listed = dict[str, Tree](), list[tuple[Source, str]](), 0.0
        names = random.Random(self.reading.seed).sample(names, len(names))
        for name, shard in zip(names, listed_in_turn(self.tree, names, budget), strict=True):
            shards[name] = shard
            own = list(self._samples(name, shard, shard.members()))
            rows += own
            if not any(label for _, label in own):
                _refuse_plain_archive(shard)
            shard.forget_all_but([image for (_, image), _ in own])
            listed += shard.packed_bytes * shard.share
            has_enough = limit and len(rows) >= LIMIT_MULTIPLE * limit
            if (rows and budget.is_spent) or (has_enough and (shard.is_streamed or listed >= QUICK_BYTES)):
                break
        return shards, sorted(rows), listed / max(1, sum(map(self.tree.size, names)))

    @property
    def _image_field(self) -> str | None:
        return self.reading.image_column and self.reading.image_column.lower().lstrip(".")

    def _samples(self, name: str, shard: Tree, members: Members) -> Iterator[tuple[Source, str]]:
        """Yield each sample's image and its label, which is "" if it has none."""
        wanted, samples = self._image_field, _grouped(members)
        if shard.share < 1:  # the listing may have ended within a sample
            most = max((len(fields) for _, fields in samples), default=0)
            samples = [sample for sample in samples if len(sample[1]) == most]
        for key, fields in samples:
            images = [one for one in fields if one.rpartition(".")[2] in EXTENSIONS and wanted in (None, one)]
            if len(images) > 1:
                raise UserError(f"{shard.full_path(key)}: {columns.several_images(images)}")
            for last in filter(shard.replaced.__contains__, () if images else fields.values()):
                shard.unreadable[last] = "it comes again, without an image"
            for image in images:
                field, label = self._label(shard, fields)
                if label:
                    self._label_fields[field] += 1
                else:
                    self._unread.update(f".{one}" for one in fields if one != image)
                yield (name, fields[image]), sys.intern(label)

    def _label(self, shard: Tree, fields: Fields) -> tuple[str, str]:
        """Return where a sample's label is, such as `cls` or `json:label`, and that label."""
        wanted = self.reading.label_column
        for field in [wanted.lower().lstrip(".")] if wanted else LABEL_FIELDS:
            if field in fields and field != "json":
                return field, shard.read(fields[field], 1024).decode("utf-8-sig", "backslashreplace").strip()
        if "json" not in fields:
            return "", ""
        try:
            content = json.loads(shard.read(fields["json"]))
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{shard.full_path(fields['json'])} cannot be read: {error}. Correct that."
            ) from None
        if not isinstance(content, dict):
            return ("json", str(content)) if isinstance(content, int) else ("", "")
        keys = [key for key, value in content.items() if isinstance(value, int | str)]
        if (column := columns.first_of(keys, [columns.plain(wanted)] if wanted else columns.LABELS)) is None:
            return "", ""
        return f"json:{keys[column]}", str(content[keys[column]]).strip()


def _refuse_plain_archive(shard: Tree) -> None:
    """Refuse a tar whose labels, in folders or in files of their own, would go unread."""
    folders = {folder_of(name) for name in shard.names if extension_of(name) in EXTENSIONS}
    if len(folders) > 1 or any(extension_of(name) in ("xml", "csv", "yaml") for name in shard.names):
        raise UserError(f"{shard.root} is an archive, and no WebDataset shard. Give it as the path.")


def _key(name: str) -> str:
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


def _grouped(members: Members) -> list[tuple[str, Fields]]:
    """Return each sample's key and its files.

    As in WebDataset, consecutive files are one sample, so a key may come again. In a tar that was not sorted,
    though, they may only hold what the key's last sample lacks, and then belong to that.
    """
    samples, latest = [], dict[str, Fields]()
    for key, fields in _runs(members):
        if key in latest and _roles(latest[key]).isdisjoint(_roles(fields)):
            latest[key] |= fields
        else:
            latest[key] = fields
            samples.append((key, fields))
    return samples


def _runs(members: Members) -> Iterator[tuple[str, Fields]]:
    """Yield consecutive files that have one key, up to where a field comes again."""
    for key, run in groupby(members, lambda member: _key(member[0])):
        fields: Fields = {}
        for path, name in run:
            if (field := path[len(key) + 1 :].lower()) in fields:
                yield key, fields
                fields = {}
            fields[field] = name
        yield key, fields


def _roles(fields: Fields) -> set[str]:
    return {"image" if field in EXTENSIONS else field for field in fields}


def _joined(source: Source) -> str:
    return as_text("/".join(filter(None, source)))
