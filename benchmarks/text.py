"""Ingests real text, and tries the loaders' guarantees on it, with GPT-2's tokenizer from the Hub.

LOADERBENCH_TEXTS must name a folder into which Debian's packages linux-doc-6.1, python3.11-doc and
golang-1.19-src were unpacked.
"""

import json
import os
import sys
import time
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from cost import cost_of_job, growth
from result import Result, report
from setting import plan_of, start

from loaderbench.analysis.tables import guarantees
from loaderbench.libraries import built_in_names

SHARE = Path(os.environ["LOADERBENCH_TEXTS"], "usr", "share").absolute()
SOURCES: list[dict[str, Any]] = [
    {"path": str(SHARE / "doc/linux-doc-6.1/html/_sources"), "pattern": "*.rst.txt", "weight": 3},
    {"path": str(SHARE / "doc/python3.11/html/_sources"), "pattern": "*.rst.txt", "weight": 1},
    {"path": str(SHARE / "go-1.19/src"), "pattern": "*.go", "weight": 6},
]
TEXT = {"kind": "text", "tokenizer": "openai-community/gpt2"}
GRID = {"batch_size": 16, "workers": 2, "ranks": 2}


def ingest() -> Iterator[Result]:
    """Set one JSONL file of all the text against one of its first tenth, after mixing its documents."""
    files = [path for source in SOURCES for path in Path(source["path"]).rglob(source["pattern"])]
    texts = (
        path.read_text(errors="replace")
        for path in sorted(files, key=lambda path: path.name)
        if path.is_file()
    )
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    ends, costs = list(accumulate(map(len, lines))), []
    for name, count in (("tenth", bisect(ends, ends[-1] / 10)), ("whole", len(lines))):
        Path(f"{name}.jsonl").write_text("".join(lines[:count]))
        datasets, grid = {name: TEXT | {"path": f"{name}.jsonl"}}, GRID | {"dataset": name}
        plan = plan_of(name=name, libraries=["memmap"], datasets=datasets, experiments={"cells": grid})
        plan.save()
        costs.append(cost_of_job("ingest", plan, plan.sources[name].key))
    yield from growth("Ingest", costs[0], costs[1], items="text")


def real() -> Iterator[Result]:
    """A loader that tokenises does so in each of ten epochs, so it gets a tenth of the text."""
    mixture = TEXT | {"sources": SOURCES}
    datasets = {"blocks": mixture, "online": mixture | {"packing": "online", "limit_tokens": 4_000_000}}
    began, grid = time.monotonic(), GRID | {"dataset": list(datasets)}
    if start("real", grid, libraries=built_in_names("text"), datasets=datasets).wait():
        sys.exit(Path("log").read_text())
    rows = guarantees.read_table(Path("results", "real"))
    print(f"{guarantees.as_text(rows)}\n", file=sys.stderr)
    judged = rows[rows["outcome"] != "unsupported"].drop_duplicates(["library", "dataset"])
    yield Result(
        "Cells that were judged", len(judged), 9, detail=f"in {(time.monotonic() - began) / 60:.0f} minutes"
    )


if __name__ == "__main__":
    report(__doc__, ingest, real)
