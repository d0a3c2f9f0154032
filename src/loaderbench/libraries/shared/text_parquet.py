"""Write text as Parquet shards, with a column `input_ids` or, for `online` packing, `text`."""

from itertools import islice
from pathlib import Path

from ..text import Corpus

ROW_GROUP = 1000


def write_parquet(corpus: Corpus, folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    for source in corpus.sources:
        texts = corpus.texts(source)
        for number, shard in enumerate(corpus.shards(source)):
            if corpus.is_online:
                table = pa.table({"text": list(islice(texts, len(shard)))})
            else:
                tokens = corpus.blocks(source)[shard.start : shard.stop].ravel().astype("int32")
                starts = range(0, len(tokens) + 1, corpus.length)
                table = pa.table({"input_ids": pa.ListArray.from_arrays(starts, tokens)})
            pq.write_table(table, folder / source.folder / f"{number:05}.parquet", row_group_size=ROW_GROUP)
