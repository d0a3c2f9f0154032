"""Reading and tokenising a user's text, as people really save it."""

import bz2
import gzip
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from loaderbench.config.base import validate
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.ingest import are_samples_whole, ingest
from loaderbench.datasets.inspection import describe, inspect_path
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.libraries.text import Corpus
from loaderbench.workloads.text.data.documents import LONGEST_PIECE

TEXTS = ["w1 w2 w3\nw4 é w5 " * 4, "w6 w7 " * 9]
JSONL = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS).encode()
END = 9


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(root)


def tokenizer_file(folder, words=9):
    vocabulary = {f"w{number}": number for number in range(words)} | {"</s>": words, "\n": words + 1}
    tokenizer = Tokenizer(models.WordLevel(vocabulary | {"é": words + 2}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(" ", "removed"), pre_tokenizers.Split("\n", "isolated")]
    )
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.enable_truncation(5)
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder / "tokenizer.json")


def ingested(tmp_path, files, words=9, **keys):
    given = {"kind": "text", "length": 16, "tokenizer": tokenizer_file(tmp_path, words)}
    path = write(tmp_path / "text", files)
    settings = validate(Dataset, given | ({} if "sources" in keys else {"path": path}) | keys)
    summary = ingest(settings, locate(settings), tmp_path / "samples")
    return summary, Corpus.read(tmp_path / "samples")


def tokens_of(corpus):
    return corpus.tokens(corpus.sources[0]).tolist()


EXPECTED = [1, 2, 3, 10, 4, 11, 5] * 4 + [END] + [6, 7] * 9 + [END]
SAVED = {
    "text files": {"a.txt": TEXTS[0], "b.md": TEXTS[1]},
    "on Windows": {"a.TXT": TEXTS[0].replace("\n", "\r\n").encode("utf-8-sig"), "b.txt": TEXTS[1]},
    "JSONL": {"all.jsonl": JSONL, "README.md": "w8"},
    "JSONL on Windows": {"all.jsonl": b"\xef\xbb\xbf" + JSONL.replace(b"\n", b"\r\n\r\n")},
    "gzip in two members": {"c4.json.gz": gzip.compress(JSONL[:9]) + gzip.compress(JSONL[9:])},
    "zstd": {"all.jsonl.zst": pa.compress(JSONL, "zstd", asbytes=True)},
    "xz and bzip2": {
        "a.txt.xz": lzma.compress(TEXTS[0].encode()),
        "b.txt.bz2": bz2.compress(TEXTS[1].encode()),
    },
    "Parquet with splits": {
        "train-00000-of-00001.parquet": parquet(text=TEXTS),
        "test-00000-of-00001.parquet": parquet(text=["w8"]),
    },
}


@pytest.mark.parametrize("files", SAVED.values(), ids=SAVED)
def test_every_form_is_found_and_gives_the_same_tokens(tmp_path, files):
    summary, corpus = ingested(tmp_path, files)
    assert (tokens_of(corpus), summary.skipped, summary.count) == (EXPECTED, [], 3)
    found = inspect_path({"path": str(tmp_path / "text")})
    assert (found["task"], found["documents"]) == ("text", 2)
    assert "Documents: 2" in describe(found)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_and_then_read(tmp_path, encoding):
    files = {name: text.encode(encoding) for name, text in zip(("a.txt", "b.txt"), TEXTS, strict=True)}
    write(tmp_path / "one", {"a.txt": files["a.txt"]})
    with pytest.raises(
        UserError, match=r"a\.txt, it is not text in UTF-8\. Save it so, or give its `encoding`"
    ):
        inspect_path({"path": str(tmp_path / "one")})
    assert tokens_of(ingested(tmp_path, files, encoding=encoding)[1]) == EXPECTED


def test_each_bad_document_gets_a_line_and_costs_no_other(tmp_path):
    first, second = JSONL.splitlines(keepends=True)
    bad = b'{"text": "w1\n{"text": ""}\n{"text": null}\n{"body": "w1"}\n'
    bad += b'{"text": [1]}\n{"text": "\xe9"}\n{"text": "\\ud800"}\n'
    files = {
        "a.jsonl": first + bad + second,
        "b.jsonl.gz": gzip.compress(b" " * 99)[:-9],
        "c.parquet": b"PAR1",
    }
    summary, corpus = ingested(tmp_path, files | {"d.parquet": parquet(content=TEXTS)})
    assert tokens_of(corpus) == EXPECTED
    expected = [
        "line 2: it is not an object in JSON",
        "line 3 and 1 more: it is empty",
        "line 5: it has no column 'text', but body. Name one with `text_column`",
        "line 6: its 'text' is no text",
        "line 7: it is not text in UTF-8",
        "line 8: it has half of a surrogate pair",
        "it cannot be read to its end",
        "it cannot be read to its end",
        "it has no column 'text', but content",
    ]
    assert [
        reason[: len(start)] for (_, reason), start in zip(summary.skipped, expected, strict=True)
    ] == expected


@pytest.mark.parametrize(("packing", "is_cut"), [("blocks", False), ("online", True)])
def test_a_huge_document_loses_no_token(tmp_path, packing, is_cut):
    summary, corpus = ingested(
        tmp_path, {"a.txt": "w1 w2 w3 " * LONGEST_PIECE, "empty.txt": " \n"}, packing=packing
    )
    assert [token for token in tokens_of(corpus) if token != END] == [1, 2, 3] * LONGEST_PIECE
    assert (summary.files > 1, bool(summary.notes), summary.skipped) == (
        is_cut,
        is_cut,
        [("empty.txt", "it is empty")],
    )
    assert corpus.lengths(corpus.sources[0]).sum() == corpus.sources[0].tokens


def test_a_vocabulary_beyond_sixteen_bits_keeps_its_ids(tmp_path):
    _, corpus = ingested(tmp_path, {"a.txt": "w69999 w65536 " * 8}, words=70_000)
    assert tokens_of(corpus) == [69_999, 65_536] * 8 + [70_000]


def test_sources_have_their_own_patterns_and_share_a_limit_by_weight(tmp_path):
    files = {f"{kind}/{number}.{kind}": "w1 " * 9 for kind in ("go", "txt") for number in range(30)}
    files |= {"go/test/a.go": "w1 " * 9, "go/notes.txt": "w2"}
    sources = [
        {"path": f"{tmp_path}/text/go", "weight": 3, "pattern": "*.go"},
        {"path": f"{tmp_path}/text/txt", "weight": 1},
    ]
    _, corpus = ingested(tmp_path, files, sources=sources, limit_tokens=196)
    assert [source.documents for source in corpus.sources] == [15, 5]
    assert set(tokens_of(corpus)) == {1, END}
    assert are_samples_whole(tmp_path / "samples")
    (tmp_path / "samples" / "1" / "tokens").write_bytes(b"\0\0")
    assert not are_samples_whole(tmp_path / "samples")


def test_a_stand_in_tokenizer_is_labelled_and_gives_the_text_back(tmp_path):
    summary, corpus = ingested(tmp_path, SAVED["JSONL"], tokenizer=None)
    assert "The tokenizer is a stand-in" in summary.notes[-1]
    assert Tokenizer.from_file(str(corpus.tokenizer)).decode(tokens_of(corpus)) == "".join(TEXTS)


def test_a_tokenizer_is_taken_from_the_hubs_cache_by_its_name(tmp_path, monkeypatch):
    model = tmp_path / "hub" / "models--team--model"
    write(model, {"refs/main": "a" * 40, f"snapshots/{'a' * 40}/README.md": ""})
    tokenizer_file(model / "snapshots" / ("a" * 40))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="team/other is no file, and the Hub did not give it"):
        ingested(tmp_path, SAVED["JSONL"], tokenizer="team/other")
    assert tokens_of(ingested(tmp_path, SAVED["JSONL"], tokenizer="team/model")[1]) == EXPECTED


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"text_column": "body"},
            "no text that can be read. In all.jsonl, line 1 and 1 more: it has no column 'body'",
        ),
        ({"length": 64}, "48 tokens, which fill no row of 64"),
        ({"tokenizer": "missing.json"}, "missing.json cannot be read"),
        ({"end_token": "<stop>"}, "no '<stop>' to end a document with"),
        ({"pattern": "*.py"}, r"nothing that matches \*.py"),
        ({"encoding": "klingon"}, "is no encoding"),
        ({"size": 64}, "text takes no `size`"),
        ({"sources": []}, "either `path` or `sources`"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        ingested(tmp_path, SAVED["JSONL"], **keys)
