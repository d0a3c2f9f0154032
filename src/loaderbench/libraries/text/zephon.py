"""Load rows or documents from Parquet shards with Zephon, which can tokenise, pack and mix as it goes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ...api import Epochs, Resumable
from ..shared.locations import export_credentials
from ..shared.text_parquet import write_parquet
from . import Corpus, Remainder, TextLibrary, TextRequest

CHUNKS_A_LANE = 16  # the fewest, so that the lanes end nearly together
FLUSH_EVERY = 8  # chunks, which is its default


class Zephon(TextLibrary):
    label = "Zephon"
    colour = "#096361"
    distribution = "zephon"
    format = "text_zephon"
    effort = 6
    worker_kind = "threads"
    workers_mean = "its `max_workers`; 0 is 1"
    guide = "https://datologyai.github.io/zephon/"
    stock = "`StaticMixtureWorkSource` with a lane for each of the most ranks; online, `pack_flat`"
    resumes = "`Pipeline.checkpoint`"
    weights_count = "documents"
    write_options = ()
    departures = {
        "Smaller chunks for a small corpus": "a lane takes whole chunks, and the default has 16,384 samples",
        '`exhausted_policy="redistribute"` for one source': "the default drops a last chunk that is not full",
        "A cache of decoded row groups": "a shuffled read would decode a whole group for a few rows",
        '`shuffle_block_size="auto"`': "the default shuffles only the shards",
    }

    @dataclass(frozen=True)
    class Options(TextLibrary.Options):
        chunk_size: int = 16384

    def load(self) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        import zephon  # noqa: F401
        from transformers import PreTrainedTokenizerFast  # noqa: F401

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        from zephon.build_index import build_index

        write_parquet(corpus, folder)
        for source in corpus.sources:
            build_index("parquet", folder / source.folder)

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from zephon import Pipeline
        from zephon.io import Dataset
        from zephon.work import StaticMixtureWorkSource

        if request.s3:
            export_credentials(request.s3)
        names = [source.folder for source in request.corpus.sources]
        datasets = list(map(Dataset.from_path, names, request.locations))
        lanes_a_rank = request.most_ranks // request.ranks
        states = [request.state] if request.states else []

        def epoch(number: int) -> Resumable:
            work = StaticMixtureWorkSource(
                datasets,
                dict(zip(names, request.weights, strict=True)),
                chunk_size=self._chunk_size(request),
                seed=request.seed + number,
                shuffle_block_size="auto",
                exhausted_policy=None if request.is_mixed else "redistribute",
            )
            rows = _packed(Pipeline(work), request.corpus) if request.corpus.is_online else Pipeline(work)
            pipeline = rows.batch(request.batch_size // lanes_a_rank, drop_last=False).options(
                world_size=request.ranks,
                global_rank=request.rank,
                canonical_replicas=request.most_ranks,
                max_workers=max(1, request.workers),
                aggregate_dir=str(request.cache_dir / "checkpoints"),
                io_options={
                    "cache": {"enabled": bool(request.s3), "root": request.cache_dir / "shards"},
                    "parquet": {"rg_cache": {"root": request.cache_dir / "row_groups"}},
                },
            )
            if states:
                pipeline.restore(states.pop())
            return Resumable(_steps(iter(pipeline), lanes_a_rank), pipeline.checkpoint)

        return epoch

    def remainder(self, request: TextRequest) -> Remainder:
        if not request.corpus.is_online:
            return Remainder()
        documents = sum(source.documents for source in request.corpus.sources)
        flushes = documents // (self._chunk_size(request) * FLUSH_EVERY) + request.most_ranks
        return Remainder(flushes, reason="each lane drops its unfinished row whenever its packer is flushed")

    def _chunk_size(self, request: TextRequest) -> int:
        corpus = request.corpus
        samples = min(
            corpus.count(one) / weight for one, weight in zip(corpus.sources, request.weights, strict=True)
        )
        fitting = int(samples / request.most_ranks / CHUNKS_A_LANE)
        return max(len(corpus.sources), min(self.options.chunk_size, fitting))


def _packed(pipeline: Any, corpus: Corpus) -> Any:
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(corpus.tokenizer))
    documents = pipeline.tokenize(
        tokenizer, field="text", add_attention_mask=False, special_tokens="eos", eos_token_id=corpus.end_token
    )
    return documents.pack_flat(corpus.length, algorithm="wrap", emit_positions=False)


def _steps(microbatches: Iterator[Any], lanes: int) -> Iterator[dict[str, Any]]:
    """Join a batch of each of this rank's lanes, since a checkpoint must come between whole steps."""
    import torch

    while step := list(islice(microbatches, lanes)):
        yield {"input_ids": torch.cat([batch.to_training()["input_ids"] for batch in step])}
