"""Load rows or documents from ArrayRecord files with Grain."""

from pathlib import Path
from typing import Any

from ...api import Epochs, Resumable
from .. import grain as for_images
from . import Corpus, Remainder, TextLibrary, TextRequest

FILE = "text.array_record"


class GrainText(TextLibrary):
    label = for_images.Grain.label
    colour = for_images.Grain.colour
    distribution = "grain"
    format = "text_arrayrecord"
    effort = 4
    worker_kind = "threads"
    workers_mean = for_images.Grain.workers_mean
    guide = "https://google-grain.readthedocs.io/en/latest/tutorials/dataset_advanced_tutorial.html"
    stock = "`MapDataset.mix` under an `ElasticIterator`; online, `ConcatThenSplitIterDataset`"
    resumes = "Its iterator's `get_state`"
    weights_count = "documents"
    unsupported = {"remote": "ArrayRecord opens local files and gs://, but not s3://"}
    lacks = {"resume_other_ranks online": "its `ElasticIterator` rules out a packer"}
    write_options = ()
    resume_modules = ("tokenizers",)

    def load(self) -> None:
        for_images.Grain().load()

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        from array_record.python.array_record_module import ArrayRecordWriter

        for source in corpus.sources:
            writer = ArrayRecordWriter(str(folder / source.folder / FILE), "group_size:1,uncompressed")
            texts, rows = map(str.encode, corpus.texts(source)), map(bytes, corpus.blocks(source))
            for record in texts if corpus.is_online else rows:
                writer.write(record)
            writer.close()

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        import grain

        files = (grain.sources.ArrayRecordDataSource(f"{place}/{FILE}") for place in request.locations)
        sources = list(map(grain.MapDataset.source, files))
        reading = grain.ReadOptions(request.workers) if request.workers else grain.ReadOptions(0, 0)
        batches_of = _packed if request.corpus.is_online else _elastic
        states = [request.state] if request.states else []

        def epoch(number: int) -> Resumable:
            shuffled = [source.shuffle(request.seed + number) for source in sources]
            records = grain.MapDataset.mix(shuffled, request.weights) if request.is_mixed else shuffled[0]
            batches = batches_of(records, request, reading)
            if states:
                batches.set_state(states.pop())
            return Resumable(map(_as_tensors, batches), batches.get_state)

        return epoch

    def remainder(self, request: TextRequest) -> Remainder:
        if request.corpus.is_online:
            return Remainder()
        dropped = request.batch_size * request.ranks - 1
        return Remainder(dropped, reason="the `ElasticIterator` drops a last global batch that is not full")


def _elastic(records: Any, request: TextRequest, reading: Any) -> Any:
    import grain
    import numpy as np

    rows = records.map(lambda record: {"input_ids": np.frombuffer(record, request.corpus.dtype)})
    share = grain.sharding.ShardOptions(request.rank, request.ranks)
    return grain.experimental.ElasticIterator(
        rows, request.batch_size * request.ranks, share, read_options=reading
    )


def _packed(records: Any, request: TextRequest, reading: Any) -> Any:
    import grain
    import numpy as np
    from tokenizers import Tokenizer

    corpus = request.corpus
    tokenizer = Tokenizer.from_file(str(corpus.tokenizer))

    def tokenised(record: bytes) -> dict[str, Any]:
        ids = tokenizer.encode(record.decode(), add_special_tokens=False).ids
        return {"input_ids": np.array([*ids, corpus.end_token])}

    documents = records[request.rank :: request.ranks].map(tokenised).to_iter_dataset(reading)
    rows = grain.experimental.ConcatThenSplitIterDataset(
        documents, length_struct={"input_ids": corpus.length}
    )
    return iter(rows.batch(request.batch_size))


def _as_tensors(batch: dict[str, Any]) -> dict[str, Any]:
    import torch

    tensors = {"input_ids": torch.from_numpy(batch["input_ids"].astype("int64"))}
    if "input_ids_segment_ids" in batch:
        tensors["attention_mask"] = torch.from_numpy(batch["input_ids_segment_ids"] > 0)
    return tensors
