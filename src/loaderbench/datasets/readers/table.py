"""Read images whose labels are in a CSV, TSV, JSONL or Parquet file beside them."""

import re
from collections import Counter, defaultdict
from functools import cached_property

from loaderbench.datasets.listing import Entry, Listing, as_text
from loaderbench.datasets.readers import columns, parquet_files, table_files
from loaderbench.datasets.readers.base import Reader, ReaderInput, summarised
from loaderbench.datasets.readers.matching import ImageIndex
from loaderbench.datasets.readers.strays import SPREADSHEETS
from loaderbench.datasets.readers.table_files import BadTable, Table, Undecided
from loaderbench.datasets.readers.table_labels import Labels, label_columns, labels_by_split
from loaderbench.datasets.splits import split_word
from loaderbench.datasets.trees import extension_of, folder_of
from loaderbench.errors import UserError, error_context
from loaderbench.hints import about, setting, setting_or_option

JSON_EXTENSIONS = ("jsonl", "ndjson")
OF_LABELS = re.compile("label|annotation|metadata|train|val|test|ground.?truth", re.IGNORECASE)
OF_OTHER_THINGS = re.compile("submission|prediction|readme|licen[sc]e|requirements|_boxes", re.IGNORECASE)
MOST_FILES = 30


class LabelTable(Reader):
    kind = "table"
    holds = "images, and a CSV, TSV, JSONL or Parquet file with a column of their names and one of labels"

    def __init__(self, reading: ReaderInput) -> None:
        super().__init__(reading)
        self._failures: dict[str, UserError] = {}  # by the split of the file that cannot be read

    @cached_property
    def splits(self) -> list[str]:
        found = list(self._labels)
        return found + [split for split in self._failures if split not in found and (split or not found)]

    def files(self, split: str) -> list[str]:
        labels = self._chosen(split)
        return [labels.name, *labels.rows.images]

    def read(self, split: str) -> Listing:
        labels = self._chosen(split)
        classes, places = columns.classes_of(labels.rows.labels)
        if labels.classes:
            classes = list(map(as_text, labels.classes))
            places = {label: classes.index(as_text(label)) for label in places}
        entries, notes = self._entries(labels, places), []
        numbers, taken = columns.as_numbers(classes), f"column {labels.columns[0]}"
        if len(labels.columns) > 1:
            taken = f"columns {summarised(labels.columns)}, a class each"
        elif labels.classes:  # the Hub's metadata has numbered them
            numbers = list(range(len(classes)))
        if repeated := len(labels.rows.images) - len(entries):
            notes.append(f"Rows of {labels.name} that repeat another count once: {repeated:,}.")
        if is_guess := not self._is_plain(labels):
            notes.append(f"The labels were taken from the {taken}. {setting('label_column')} names another.")
        if others := [other.name for other in self._labels[split] if other is not labels]:
            notes.append(
                f"No labels were taken from {summarised(others)}. {setting('labels')} names the file to take."
            )
        notes += [*self._without_row(entries), *self.passed_over]
        notes += [str(error) for own, error in self._failures.items() if own in (split, "")]
        return self.listing(
            classes,
            entries,
            labels.skipped,
            layout="labels in a table",
            labels=f"{labels.name}, {taken}",
            notes=notes,
            is_guess=is_guess,
            numbers=numbers,
        )

    def _entries(self, labels: Labels, places: dict[str, int]) -> list[Entry]:
        """Return an entry for each image, sorted so that the order of the rows changes no sample."""
        entries, rows = list[Entry](), labels.rows
        for row in sorted(range(len(rows.images)), key=rows.images.__getitem__):
            entry = Entry(rows.images[row], places[rows.labels[row]])
            if not entries or entry.source != entries[-1].source:
                entries.append(entry)
            elif entry != entries[-1]:
                cause = f"line {rows.lines[row]} gives {as_text(entry.source)} a second label"
                step = f"Keep one row a file, or set {setting('kind', self.reading.medium.unlabelled_kind)}"
                raise self.unreadable(labels.name, cause, step)
        return entries

    def _is_plain(self, labels: Labels) -> bool:
        """Tell whether the column is named as labels, by the file or by the user."""
        is_named = len(labels.columns) == 1 and columns.plain(labels.columns[0]) in columns.LABELS
        return is_named or bool(self.reading.label_column)

    def _chosen(self, split: str) -> Labels:
        if split not in self._labels:
            raise self._failures[split]

        def rank(labels: Labels) -> tuple[bool, int, bool]:
            return self._is_plain(labels), len(labels.rows.images), self._is_meant(labels.name)

        def pairs(labels: Labels) -> set[tuple[str, str]]:
            return set(zip(labels.rows.images, labels.rows.labels, strict=True))

        first, *others = sorted(self._labels[split], key=rank, reverse=True)
        for other in others:
            if rank(other) == rank(first) and pairs(other) != pairs(first):
                raise UserError(
                    f"{self.tree.root} is ambiguous: both {first.name} and {other.name} label its images. "
                    f"Choose one with {setting_or_option('labels')}."
                )
        return first

    def _without_row(self, entries: list[Entry]) -> list[str]:
        folders = {folder_of(entry.source) for entry in entries}
        named = {image for tables in self._labels.values() for one in tables for image in one.rows.images}
        names = [one for one in self.reading.image_names if one not in named and folder_of(one) in folders]
        items = self.reading.medium.items.capitalize()
        return [f"{items} without a label were left out: {summarised(names)}."] if names else []

    def _is_meant(self, name: str) -> bool:
        return self.reading.labels is not None or bool(OF_LABELS.search(name.rpartition("/")[2]))

    def _candidates(self) -> list[str]:
        if (wanted := self.reading.labels) is not None:
            if extension_of(wanted) in SPREADSHEETS:
                raise UserError(f"{about('labels')}{wanted} is a spreadsheet. Save it as CSV.")
            return self.reading.files_named(wanted)
        names = self.named("csv", "tsv", *JSON_EXTENSIONS, "txt") + parquet_files.label_tables(self)
        crowds = Counter((folder_of(name), extension_of(name)) for name in names)
        names = [name for name in names if crowds[folder_of(name), extension_of(name)] <= MOST_FILES]
        names = [name for name in names if not OF_OTHER_THINGS.search(name.rpartition("/")[2])]
        names = [name for name in names if extension_of(name) != "txt" or self._is_meant(name)]
        return sorted(names, key=lambda name: (name.count("/"), extension_of(name) == "txt"))[:MOST_FILES]

    @cached_property
    def _labels(self) -> dict[str, list[Labels]]:
        """Return what the tables say, by split."""
        found: dict[str, list[Labels]] = defaultdict(list)
        names = self._candidates()
        if not names or not self.reading.image_names:
            return {}
        index = ImageIndex(self.tree, self.reading.image_names, self.reading.medium.extensions)
        for name in names:
            try:
                for split, labels in self._parse(name, index).items():
                    found[split].append(labels)
            except Undecided as doubt:
                self.passed_over.append(f"In {name}, {doubt}. {columns.label_hint()}.")
            except BadTable as error:
                self._failures.setdefault(split_word(name), self.unreadable(name, *error.args))
            except UserError as error:
                self._failures.setdefault(split_word(name), error)
        return dict(found)

    def _parse(self, name: str, index: ImageIndex) -> dict[str, Labels]:
        is_parquet = extension_of(name) in parquet_files.EXTENSIONS
        text, declared = (
            parquet_files.as_json_lines(self.tree, name) if is_parquet else (self.text_of(name), {})
        )
        is_json = is_parquet or extension_of(name) in JSON_EXTENSIONS
        with error_context(self.tree.full_path(name)):
            table = table_files.parse(text, is_json, index, self.reading.image_column)
            if table.image_column is None:
                if self._is_meant(name):
                    _refuse_labels_without_images(table)
                return {}
            if not (chosen := label_columns(table, self.reading.label_column, index)):
                return {}
        found = labels_by_split(name, table, chosen, index, declared)
        for labels in found.values():  # captions, dates and the like are no classes
            is_own = len(set(labels.rows.labels)) == len(labels.rows.labels)
            if is_own and not (labels.classes or self._is_plain(labels) or self._is_meant(name)):
                raise Undecided(f"each image has its own value in the column {labels.columns[0]!r}")
        return found


def _refuse_labels_without_images(table: Table) -> None:
    has_labels = columns.first_of(table.header, columns.LABELS) is not None
    has_images = any(map(columns.is_image_column, table.header))
    if has_labels and has_images and (row := next(table.rows(), None)):
        cause = f"no row names one of the images. Line {row.line}, for one, has {row.cells}"
        raise BadTable(cause, "Give the folder that holds both it and its images")
