"""Hold a listed image with its target, keep each class's number, and find images by their names."""

import json
import operator
import random
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

from parts.files import exists, list_files, read_file, write_file

EXTENSION = re.compile(r"\.(jpe?g?|jfif|png|webp|bmp|tiff?|gif|p[pg]m|hei[cf]|avif)$", re.IGNORECASE)
HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/|@eaDir/)")


class Sample(NamedTuple):
    path: str
    target: Any
    version: object  # changes when the file does


def list_images(source: str) -> dict[str, object]:
    files = ((name, version) for name, version in list_files(source).items() if not HIDDEN.search(name))
    return {name: version for name, version in files if EXTENSION.search(name) or "." not in name}


def class_numbers(names: list[str], store: str, *, may_add: bool) -> dict[str, int]:
    """Return each class's number from classes.json, where a class keeps its number for good."""
    path, plain = f"{store}/classes.json", {name: unicodedata.normalize("NFC", name) for name in names}
    saved = json.loads(read_file(path)) if exists(path) else []
    if new := [name for name in dict.fromkeys(plain.values()) if name not in saved]:
        if not may_add:
            sys.exit(f"The class {new[0]!r} is not among the training classes in {path}.")
        write_file(path, json.dumps(saved := saved + new, indent=0).encode())
    return {name: saved.index(plain[name]) for name in names}


def numbered(samples: list[Sample], store: str, *, may_add: bool) -> list[Sample]:
    """Replace the samples' labels with their classes' numbers. Letter case makes no other class."""
    names = {sample.target.casefold(): sample.target for sample in reversed(samples)}
    order = sorted(names, key=lambda name: (len(name) if name.isdigit() else sys.maxsize, name))
    numbers = class_numbers([names[name] for name in order], store, may_add=may_add)
    return [sample._replace(target=numbers[names[sample.target.casefold()]]) for sample in samples]


def image_finder(source: str) -> Callable[[str, Any], list[Sample]]:
    """Return a function from a written name and a target to its sample. Names often hold other folders."""

    def parts_of(name: str) -> list[str]:
        *folders, base = re.split(r"[\\/]+|\?d=", unicodedata.normalize("NFC", name).lower())
        stem = EXTENSION.sub("", base)
        return [stem.lstrip("0") if stem.isdigit() else stem, *reversed(folders)]

    images, by_stem = list_images(source), defaultdict(list)
    for name in images:
        by_stem[parts_of(name)[0]].append(name)

    def find(written: str, target: Any) -> list[Sample]:
        parts = parts_of(written if parts_of(written)[0] in by_stem else unquote(written))
        ranks = {
            name: (sum(takewhile(bool, map(operator.eq, parts, parts_of(name)))), name.endswith(written[-5:]))
            for name in by_stem.get(parts[0], ())
        }
        if len(found := [name for name in ranks if ranks[name] == max(ranks.values())]) != 1:
            print(f"Skipping {written}: {len(found)} files in {source} have that name", file=sys.stderr)
            return []
        return [Sample(f"{source}/{found[0]}", target, images[found[0]])]

    return find


def lines_of(paths: Iterable[str]) -> list[str]:
    lines = (line for path in paths for line in read_file(path).decode("utf-8-sig").splitlines())
    return [line.strip() for line in lines if line.strip()]


def shuffled(samples: list[Sample], source: str) -> list[Sample]:
    """Shuffle in the same way each time, so that no part of the store holds only one class."""
    if not samples:
        sys.exit(f"{source} holds none of the images that were expected there.")
    return random.Random(0).sample(samples, len(samples))
