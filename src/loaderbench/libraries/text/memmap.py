"""Load rows from a NumPy memmap with Torchdata's StatefulDataLoader. This is the baseline for text."""

from pathlib import Path
from typing import Any

from ...api import Epochs
from . import Corpus, Remainder, TextLibrary, TextRequest

FILE = "tokens.bin"


class Rows:
    def __init__(self, path: str, corpus: Corpus) -> None:
        import numpy as np

        self.rows = np.memmap(path, corpus.dtype, "r").reshape(-1, corpus.length)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"input_ids": self.rows[index].astype("int64")}


class Memmap(TextLibrary):
    label = "NumPy memmap"
    colour = "#D55E00"
    distribution = "torchdata"
    format = "memmap"
    effort = 1
    guide = "https://pytorch.org/data/0.11/stateful_dataloader_tutorial.html"
    stock = "`StatefulDataLoader` with a `StatefulDistributedSampler`"
    resumes = "`StatefulDataLoader.state_dict`"
    unsupported = {
        "remote": "a memmap needs a file system",
        "online": "it has no packer",
        "mixed": "it has no way to mix sources",
    }
    lacks = {"resume_other_ranks": "each rank's state is its own, and nothing deals it out anew"}
    write_options = ()

    def load(self) -> None:
        import torchdata.stateful_dataloader  # noqa: F401

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        for source in corpus.sources:
            corpus.blocks(source).tofile(folder / source.folder / FILE)

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from torchdata.stateful_dataloader import StatefulDataLoader
        from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

        rows = Rows(f"{request.locations[0]}/{FILE}", request.corpus)
        sampler = StatefulDistributedSampler(rows, request.ranks, request.rank, seed=request.seed)
        loader = StatefulDataLoader(rows, request.batch_size, sampler=sampler, num_workers=request.workers)
        if request.states:
            loader.load_state_dict(request.state)

        def epoch(number: int) -> Any:
            sampler.set_epoch(number)
            return loader

        return epoch

    def remainder(self, request: TextRequest) -> Remainder:
        repeated = -request.corpus.sources[0].rows % request.ranks
        return Remainder(repeated=repeated, reason="the sampler evens out the ranks")
