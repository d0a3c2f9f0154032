"""Tell what a table's columns hold from their names, and turn a column of labels into classes."""

import re
from collections.abc import Collection, Iterable, Sequence

from loaderbench.datasets.listing import as_text
from loaderbench.datasets.readers.masks import MASK_WORD
from loaderbench.errors import UserError, did_you_mean
from loaderbench.hints import about, setting_or_option

IMAGE = re.compile(
    r"(image|img|file|photo|picture)?(file|path|name|id|url|filename|filepath)?s?|fname|idcode"
)
# The first that a table has is taken.
LABELS = (
    *("label", "labels", "class", "classname", "labelname", "category", "categoryname", "target", "cls"),
    *("classid", "labelid", "categoryid", "classindex", "breed", "species", "diagnosis", "dx", "finelabel"),
)
SPLITS = ("split", "set", "subset", "dataset", "partition", "usage")
BOXES = re.compile("xmin|x1|xcenter|(b|bounding)?box(es|x|x1|xmin|left)?|objects")
NEVER_LABELS = {"", "index", "unnamed0", "text", "caption", "captions", "prompt", "description", *SPLITS}
INTEGER = re.compile(r"-?\d{1,18}")
EXPONENT = re.compile(r"-?\d(\.\d+)?[eE]\+0\d")
NO_VALUE = re.compile(r"NaN|#N/A|#(DIV/0|VALUE|REF|NUM)!|#NAME\?")


def label_hint() -> str:
    return f"Name the labels' column with {setting_or_option('label_column')}"


def plain(name: str) -> str:
    """Return a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_image_column(name: str) -> bool:
    return bool(plain(name) and IMAGE.fullmatch(plain(name)))


def first_of(header: Sequence[str], names: Iterable[str]) -> int | None:
    plains = list(map(plain, header))
    return next((plains.index(name) for name in names if name in plains), None)


def box_column(header: Sequence[str]) -> str | None:
    """Return the name of a column that holds boxes, or a part of them."""
    plains = {plain(name): name for name in header}
    if {"x", "y"} <= plains.keys() and not plains.keys().isdisjoint({"w", "width"}):
        return plains["x"]
    return next((name for key, name in plains.items() if BOXES.fullmatch(key)), None)


def plain_label(label: str) -> str:
    """Return a label without what spreadsheets and NumPy make of it: 1.0 or 1e+00 for 1, #N/A for none."""
    if NO_VALUE.fullmatch(label):
        return ""
    if EXPONENT.fullmatch(label) and float(label).is_integer():
        return str(int(float(label)))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label) if label.endswith("0") else label


def named_column(header: Sequence[str], name: str, key: str) -> int:
    """Return the column that the user named under a config key."""
    column = header.index(name) if name in header else first_of(header, [plain(name)])
    if column is None:
        raise UserError(about(key) + did_you_mean("column", name, header))
    return column


def could_be_labels(header: Sequence[str], taken: Sequence[int | None]) -> list[int]:
    """Return the column that is plainly named as labels, or else all that might hold them."""
    header = ["" if column in taken else name for column, name in enumerate(header)]
    if (column := first_of(header, LABELS)) is not None:
        return [column]
    names = enumerate(header)
    return [column for column, name in names if plain(name) not in NEVER_LABELS and not is_image_column(name)]


def as_numbers(labels: Collection[str]) -> list[int] | None:
    """Return the labels as integers, or None unless all are."""
    return list(map(int, labels)) if labels and all(map(INTEGER.fullmatch, labels)) else None


def classes_of(labels: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    """Return the classes in their order, and each label's place among them."""
    names = {label: as_text(label) for label in set(labels)}
    classes = sorted(set(names.values()))
    classes.sort(key=int if as_numbers(classes) else str.casefold)
    places = {name: place for place, name in enumerate(classes)}
    return classes, {label: places[name] for label, name in names.items()}


def several_images(names: Sequence[str]) -> str:
    """Return the refusal of a row or a sample that holds more than one image."""
    what = "images with masks" if any(MASK_WORD.search(name.lower()) for name in names) else "several images"
    return (
        f"it holds {what} ({', '.join(names)}), where one image a sample is read. "
        f"To read one of them alone, name it with {setting_or_option('image_column')}."
    )
