"""Point out classes that were read as they are given, but may not be what the user meant."""

import re
from collections import Counter, defaultdict

from loaderbench.datasets.listing import Entry, Listing, as_text, listed_labels
from loaderbench.datasets.media import Medium
from loaderbench.datasets.readers.columns import INTEGER
from loaderbench.datasets.trees import Tree
from loaderbench.hints import setting

NUMBERED_PART = re.compile(r".*(part|batch|shard|chunk|images?|imgs?)[\W_]*\d+", re.IGNORECASE)
SLIP_RATIO = 5  # the letters A and a are both meant, unless one is over so many times as common


def doubts_about(listing: Listing, tree: Tree, medium: Medium) -> list[str]:
    notes = _slips_of_case(listing)
    if isinstance(listing.entries[0].target, int):
        notes += _unlike_classes(listing, medium) + _in_several_classes(listing, tree.originals)
    return notes


def _slips_of_case(listing: Listing) -> list[str]:
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    for label, name in enumerate(listing.classes):
        spellings[name.casefold()][name] = label
    if not (groups := [group for group in spellings.values() if len(group) > 1]):
        return []
    frequency = Counter(label for entry in listing.entries for label in listed_labels(entry.target))
    for group in groups:
        counts = [frequency[label] for label in group.values()]
        if max(map(len, group)) > 1 or max(counts) > SLIP_RATIO * min(counts):
            names = " and ".join(map(repr, group))
            return [
                f"Classes such as {names} differ only in case, and were kept apart. Check their spelling."
            ]
    return []


def _unlike_classes(listing: Listing, medium: Medium) -> list[str]:
    count, classes = len(listing.entries), listing.classes
    unlabelled = setting("kind", medium.unlabelled_kind)
    if len(classes) == 1:
        return [f"There is only one class, {classes[0]!r}. If that is no label, set {unlabelled}."]
    if len(classes) > max(10, 0.8 * count) and listing.share == 1:
        return [
            f"There are {len(classes):,} classes for {count:,} {medium.items}. Check that these are labels."
        ]
    if classes and all(map(NUMBERED_PART.fullmatch, classes)):
        return [f"The classes, such as {classes[0]!r}, are named like parts. If so, set {unlabelled}."]
    words = [name for name in classes if not INTEGER.fullmatch(name)]
    if 0 < 2 * len(words) < len(classes) and not listing.numbers:
        return [f"Most classes are integers, but {words[0]!r} is not, so all are numbered from 0 as names."]
    return []


def _in_several_classes(listing: Listing, originals: dict[str, str]) -> list[str]:
    if not (originals and isinstance(listing.entries[0].source, str)):
        return []
    first_entries: dict[str, Entry] = {}
    pairs: dict[str, str] = {}
    for entry in listing.entries:
        file = originals.get(entry.source, entry.source)
        if (first := first_entries.setdefault(file, entry)).target != entry.target:
            pairs[file] = as_text(f"{first.source} and {entry.source}")
    if not pairs:
        return []
    return [f"Files that links put into several classes: {len(pairs):,}, such as {min(pairs.values())}."]
