"""Find the number that each class's name is delivered with."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from loaderbench.check.facts import ClassNumbers
from loaderbench.check.hook.attributes import attributes_of
from loaderbench.check.hook.dataset.subject import Subject
from loaderbench.check.hook.fields import Fields, fields_of

# So many samples must share a name with an earlier one, before that name counts as their class.
FEWEST_REPEATS = 4
LONGEST_NAME = 100


class Classes:
    """Collects each sample's labels and the names that may be its class: its folder, and its stored texts."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._pairs: dict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)

    def add(self, key: Any, sample: Fields, paths: list[str]) -> None:
        names = ({"folder": PurePath(paths[0]).parent.name} if paths else {}) | self._stored_names(key)
        labels = {field: value for field, value in sample.items() if type(value) is int}
        for source, name in names.items():
            for field, label in labels.items():
                self._pairs[source, field].append((name, label))

    def _stored_names(self, key: Any) -> dict[str, str]:
        if not isinstance(row := self._subject.row_of(key), int):
            return {}
        stored: Fields = {}
        for number, column in enumerate(self._subject.columns):
            if hasattr(column, "iloc"):
                entry = column.iloc[row]
                stored |= fields_of(entry.to_dict() if hasattr(entry, "to_dict") else entry, str(number))
            elif isinstance(column, list | tuple) or getattr(column, "ndim", 0) == 1:
                stored |= fields_of(column[row], str(number))
        names = {
            key: text for key, text in stored.items() if isinstance(text, str) and len(text) < LONGEST_NAME
        }
        base = self._subject.base
        for column, feature in _class_features(base).items():
            names[column] = feature.names[base.with_format(None, [column])[row][column]]
        return names

    def numbers(self) -> ClassNumbers | None:
        """Return the first kind of name that goes with a label one to one."""
        for pairs in self._pairs.values():
            distinct = set(pairs)
            names, labels = map(set, zip(*distinct, strict=True))
            is_one_to_one = len(distinct) == len(names) == len(labels)
            if is_one_to_one and len(names) > 1 and len(pairs) - len(distinct) >= FEWEST_REPEATS:
                return ClassNumbers({str(name): label for name, label in distinct})
        return None


def _class_features(dataset: Any) -> dict[str, Any]:
    """Return the `ClassLabel` columns of a data set of `datasets`."""
    features = getattr(dataset, "features", None) if hasattr(dataset, "with_format") else None
    if not isinstance(features, Mapping):
        return {}
    return {column: feature for column, feature in features.items() if hasattr(feature, "int2str")}


def class_names_of(dataset: Any) -> Sequence[str]:
    """Return the names that a data set declares, in the order of their numbers."""
    declared = [
        attributes_of(dataset).get("classes"),
        *(one.names for one in _class_features(dataset).values()),
    ]
    lists = (names for names in declared if isinstance(names, list))
    return [str(name) for name in next(lists, ())]
