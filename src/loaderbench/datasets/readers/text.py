"""List the files of a corpus: plain text, JSONL or Parquet, the first two also compressed."""

from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property

from loaderbench.datasets.archives import ArchiveTree
from loaderbench.datasets.listing import Entry, Listing, Skipped
from loaderbench.datasets.readers.base import Reader, summarised
from loaderbench.datasets.splits import files_by_split, match_split, split_role
from loaderbench.datasets.trees import extension_of
from loaderbench.errors import UserError
from loaderbench.hints import setting_or_option

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "xz": "xz"}
PLAIN, JSONL, PARQUET = "text files", "JSONL", "Parquet"
FORMS = {
    **dict.fromkeys(("txt", "text", "md", "rst"), PLAIN),
    **dict.fromkeys(("jsonl", "ndjson"), JSONL),
    "parquet": PARQUET,
}
ABOUT_THE_DATA = ("readme", "license", "licence")


def form_of(name: str) -> str | None:
    """Return what a file holds, by its name. Compressed `.json` files are JSONL, as C4's are."""
    if extension_of(name) in COMPRESSIONS:
        inner = extension_of(name.rpartition(".")[0])
        return JSONL if inner == "json" else FORMS.get(inner)
    return FORMS.get(extension_of(name))


class TextFiles(Reader):
    kind = "text"
    holds = "text files, JSONL or Parquet"

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """Split the files only if all have a split, since a tree of code has folders such as test/."""
        names = self.chosen
        of_data = [name for name in names if not name.rpartition("/")[2].lower().startswith(ABOUT_THE_DATA)]
        by_split = files_by_split(of_data)
        if "" not in by_split and match_split("train", by_split) is not None:
            return by_split
        return {"": names} if names else {}

    @cached_property
    def chosen(self) -> list[str]:
        """Return the files that match the pattern, or else the plain or the tabular ones, by their bytes."""
        if pattern := self.reading.pattern:
            return [
                name
                for name in self.tree.names
                if fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}")
            ]
        plain = [name for name in self.tree.names if form_of(name) == PLAIN]
        tables = [name for name in self.tree.names if form_of(name) in (JSONL, PARQUET)]
        return max(tables, plain, key=self.bytes_of) if plain and tables else plain or tables

    def bytes_of(self, names: list[str]) -> int:
        total = 0
        for name in names:
            with suppress(OSError):  # it will be skipped, with its reason
                total += self.tree.size(name)
        return total

    def find_split(self, wanted: str | None) -> str:
        if isinstance(self.tree, ArchiveTree):
            raise UserError(f"{self.tree.root} holds text, which is not read from an archive. Unpack it.")
        if not self.splits:
            lacking = (
                f"nothing that matches {self.reading.pattern}" if self.reading.pattern else f"no {self.holds}"
            )
            raise UserError(
                f"{self.tree.root} holds {lacking}. "
                f"Name its files with {setting_or_option('pattern')}, such as *.py."
            )
        return super().find_split(wanted)

    def files(self, split: str) -> list[str]:
        return self.splits[split]

    def read(self, split: str) -> Listing:
        names, notes = self.files(split), []
        if not self.reading.pattern and (others := sorted(set(self.tree.names) - set(self.chosen))):
            notes.append(
                f"Other files were left out: {summarised(others)}. "
                f"{setting_or_option('pattern')} chooses them."
            )
        if not split and {"train", "test"} <= set(map(split_role, files_by_split(names))):
            notes.append(f"Its test files were read too. {setting_or_option('pattern')} can leave those out.")
        forms = dict.fromkeys(form_of(name) or PLAIN for name in names)
        skipped = [Skipped(*unreadable) for unreadable in self.tree.unreadable.items()]
        return self.listing(
            [], [Entry(name, 0) for name in names], skipped, layout=" and ".join(forms), notes=notes
        )
