"""Load tokenised documents with Megatron Core's GPTDataset, which cuts them into rows and blends sources."""

from pathlib import Path
from typing import Any

from ...api import Epochs
from ..shared.locations import export_credentials
from . import Corpus, Remainder, TextLibrary, TextRequest

PREFIX = "text"
NO_SAMPLER = (
    "Megatron-LM's training script resumes by a count of samples, and the package has no part of that"
)


class Megatron(TextLibrary):
    label = "Megatron Core"
    colour = "#76B900"
    distribution = "megatron-core"
    format = "text_indexed"
    effort = 7
    guide = "https://docs.nvidia.com/megatron-core/developer-guide/latest/api-guide/core/datasets.html"
    stock = "`GPTDataset` and its blends, in a DataLoader. It packs at loading, but tokenises ahead"
    lacks = dict.fromkeys(("resume", "resume_other_ranks"), NO_SAMPLER)
    write_options = ()
    s3_modules = ("boto3",)
    departures = {
        "From S3, a barrier after the indexes are fetched": "other ranks assert that those are there",
        "A data set for each epoch, with its own seed": "one for the whole run shuffles its epochs together",
        "`add_extra_token_to_sequence=False`": "neighbouring rows would share a token",
    }

    def load(self) -> None:
        import megatron.core.datasets.blended_megatron_dataset_builder
        import megatron.core.datasets.gpt_dataset  # noqa: F401

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        import numpy as np
        from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

        for source in corpus.sources:
            prefix, tokens, start = folder / source.folder / PREFIX, corpus.tokens(source), 0
            builder = IndexedDatasetBuilder(f"{prefix}.bin", getattr(np, corpus.dtype))
            for length in corpus.lengths(source) if corpus.is_online else [corpus.length] * source.rows:
                builder.add_document(tokens[start : start + length], [length])
                start += length
            builder.finalize(f"{prefix}.idx")

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.tokenizers.text.libraries.null_tokenizer import NullTokenizer
        from torch.utils.data import DataLoader

        if request.s3:
            export_credentials(request.s3)
        corpus, prefixes = request.corpus, [f"{location}/{PREFIX}" for location in request.locations]
        weights, size = None, None
        if request.is_mixed:  # a blend must be given its size, here until a source runs out
            weights = list(request.weights)
            size = int(min(one.rows / weight for one, weight in zip(corpus.sources, weights, strict=True)))

        def epoch(number: int) -> Any:
            config = GPTDatasetConfig(
                random_seed=request.seed + number,
                sequence_length=corpus.length,
                blend=(prefixes, weights),
                split="1,0,0",
                tokenizer=NullTokenizer(corpus.end_token),  # it only names the end token, for the masks
                path_to_cache=str(request.cache_dir / "indexes"),
                object_storage_cache_path=str(request.cache_dir / "objects"),
                mmap_bin_files=not request.s3,
                add_extra_token_to_sequence=False,
                reset_position_ids=False,
                reset_attention_mask=False,
                eod_mask_loss=False,
                create_attention_mask=False,
            )
            if request.s3 and request.ranks > 1:
                _fetch_indexes_first(prefixes, config, request.rank)
            rows, _, _ = BlendedMegatronDatasetBuilder(GPTDataset, [size, 0, 0], lambda: True, config).build()
            share = range(request.rank, len(rows), request.ranks)
            loader = DataLoader(rows, request.batch_size, sampler=share, num_workers=request.workers)
            return ({"input_ids": batch["tokens"]} for batch in loader)

        return epoch

    def remainder(self, request: TextRequest) -> Remainder:
        return Remainder(int(request.corpus.is_online), reason="it drops a last row that is not full")


def _fetch_indexes_first(prefixes: list[str], config: Any, rank: int) -> None:
    import torch
    from megatron.core.datasets.gpt_dataset import GPTDataset

    for prefix in prefixes if rank == 0 else ():
        GPTDataset.build_low_level_dataset(prefix, config)
    torch.distributed.barrier()
