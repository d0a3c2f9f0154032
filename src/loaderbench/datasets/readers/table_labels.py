"""Choose a table's column of labels, and match its rows to the images."""

import re
import sys
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from loaderbench.datasets.listing import Skipped, as_text
from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.readers import columns, one_hot
from loaderbench.datasets.readers.matching import ImageIndex, unmatched
from loaderbench.datasets.readers.table_files import FIRST_ROWS, BadTable, Table, TableRow, Undecided
from loaderbench.datasets.splits import split_folder, split_role, split_word
from loaderbench.datasets.trees import extension_of, folder_of
from loaderbench.hints import setting

SEVERAL = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)


@dataclass
class LabelRows:
    """Holds rows by column, which takes a third of the memory."""

    lines: "array[int]" = field(default_factory=partial(array, "q"))
    images: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def add(self, line: int, image: str, label: str) -> None:
        self.lines.append(line)
        self.images.append(image)
        self.labels.append(sys.intern(label))


@dataclass(frozen=True)
class Labels:
    """Holds what one file says about one split."""

    name: str
    columns: list[str]  # that of the labels, or one for each class
    classes: list[str]  # if the file lists them
    skipped: list[Skipped]
    rows: LabelRows = field(default_factory=LabelRows)


def label_columns(table: Table, wanted: str | None, index: ImageIndex) -> list[int]:
    """Return the column of the labels, or one for each class, or none if the table holds no labels."""
    header = table.header
    if wanted:
        return [columns.named_column(header, wanted, "label_column")]
    if flags := one_hot.class_columns(table):
        return flags
    if boxes := columns.box_column(header):
        step = f"Export them as COCO, Pascal VOC or YOLO, or set {setting('kind', 'unlabelled')}"
        raise BadTable(f"its column {boxes!r} holds boxes, which are not read from a table", step)
    rows = [row.cells for row in islice(table.rows(), FIRST_ROWS)]
    if table.has_header:
        candidates = columns.could_be_labels(header, [table.image_column])
    else:
        others = (column for column in range(len(header)) if column != table.image_column)
        candidates = [column for column in others if any(row[column] for row in rows)]
        if len(candidates) > 1 and table.delimiter == " ":  # words of a caption
            return []
        # Tiny ImageNet has a box after each label.
        words = [one for one in candidates if not all(row[one].replace(".", "").isdigit() for row in rows)]
        candidates = words or candidates
    for column in candidates:
        if all(extension_of(row[column]) in EXTENSIONS and row[column] in index for row in rows):
            cause = f"its column {header[column]!r} names images too, such as masks, which are not read"
            raise BadTable(cause, f"For the images alone, set {setting('kind', 'unlabelled')}")
    if len(candidates) > 1:
        raise Undecided(
            f"any of the columns {', '.join(header[one] for one in candidates[:10])} could be labels"
        )
    return candidates


def labels_by_split(
    name: str, table: Table, chosen: list[int], index: ImageIndex, declared: dict[str, list[str]]
) -> dict[str, Labels]:
    """Group the rows by their column of splits, or else by the file's name, or by their images' folders."""
    assert table.image_column is not None
    split = columns.first_of(table.header, columns.SPLITS)
    if split is not None and not any(map(split_role, {row.cells[split] for row in table.rows()})):
        split = None
    written: dict[str, LabelRows] = defaultdict(LabelRows)
    headings = [table.header[column] for column in chosen]
    classes = list(dict.fromkeys(headings)) if len(chosen) > 1 else declared.get(headings[0], [])
    for row in table.rows():
        label = _label_in(row, table.header, chosen, is_name=bool(classes))
        written["" if split is None else row.cells[split].lower()].add(
            row.line, row.cells[table.image_column], label
        )

    found: dict[str, Labels] = {}
    for value, rows in written.items():
        own, skipped = value or split_word(name), list[Skipped]()
        matches = index.match(rows.images, folder_of(name), own)
        for line, image, text, match in zip(rows.lines, rows.images, rows.labels, matches, strict=True):
            if not isinstance(match, str):
                skipped.append(unmatched(image, match, f"line {line} of {name}"))
            elif text in one_hot.REASONS:
                skipped.append(Skipped(as_text(image), f"{one_hot.REASONS[text]} (line {line} of {name})"))
            else:
                key = own or split_folder(match)
                if key not in found:
                    found[key] = Labels(name, headings, classes, skipped)
                found[key].rows.add(line, match, text)
    return found


def _label_in(row: TableRow, header: list[str], chosen: list[int], *, is_name: bool) -> str:
    if len(chosen) > 1:
        return one_hot.class_in(row, header, chosen)
    label = row.cells[chosen[0]]
    if is_name:
        return label
    if SEVERAL.fullmatch(label):
        step = f"{columns.label_hint()}, or set {setting('kind', 'unlabelled')}"
        raise BadTable(f"line {row.line} has several labels, where an image takes one", step)
    return columns.plain_label(label)
