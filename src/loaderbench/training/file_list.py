"""Read the lists of the user's files that `loaderbench export` made."""

import io
import json
from array import array
from itertools import accumulate
from pathlib import Path
from typing import Any

from ..pipeline.dataset import read_file

FOLDER = Path(__file__).resolve().parents[1] / "files"
ABOUT = json.loads((FOLDER / "about.json").read_bytes())
CLASSES = dict(ABOUT["classes"])
PIXELS = {key: ABOUT[key] for key in ("white", "are_plain_jpegs")}


class FileList:
    """Gives each file's path and target. They stay text, which forked workers share without copying it."""

    def __init__(self, data: str | None, split: str, read: Any = read_file) -> None:
        if split not in ABOUT["counts"]:
            raise ValueError(f"{FOLDER} lists no split {split!r}. If there is one, run `loaderbench export`.")
        if data in ABOUT["earlier_paths"]:
            raise ValueError(f"{FOLDER} now lists {ABOUT['path']}, and not {data}. Correct DATA.")
        self.root = str(FOLDER / "images") if ABOUT["are_copies"] else data
        self.read = read_file if ABOUT["are_copies"] else read
        self._text = (FOLDER / f"{split}.jsonl").read_bytes()
        self._starts = array("q", accumulate(map(len, io.BytesIO(self._text)), initial=0))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> tuple[str, Any]:
        line = range(len(self))[index]
        name, target = json.loads(self._text[self._starts[line] : self._starts[line + 1]])
        return f"{self.root}/{name}", target
