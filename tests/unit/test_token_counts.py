"""Counting delivered tokens, and judging a mixture, on text that repeats itself as real text does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.libraries.text import Corpus, TextSource
from loaderbench.workloads.text.checks.counting import Index
from loaderbench.workloads.text.checks.mixture import judge_mixture
from loaderbench.workloads.text.rows import kept_form

END, LENGTH = 0, 32


def index_of(folder, sources, packing="online"):
    described = []
    for number, documents in enumerate(sources):
        (folder / str(number)).mkdir(exist_ok=True)
        tokens = np.concatenate(documents).astype("uint16")
        tokens.tofile(folder / str(number) / "tokens")
        np.array(list(map(len, documents))).tofile(folder / str(number) / "lengths")
        described.append(
            TextSource(f"s{number}", str(number), len(documents), len(tokens), len(tokens) // LENGTH)
        )
    return Index(Corpus(folder, tuple(described), LENGTH, packing, "uint16", END))


def packed(documents, is_online=True):
    tokens = np.concatenate(documents)
    return [
        kept_form(tokens[start : start + LENGTH], is_online=is_online)
        for start in range(0, len(tokens), LENGTH)
    ]


def random_documents(seed, count, mean=40):
    rng = np.random.default_rng(seed)
    return [[*rng.integers(1, 5000, rng.integers(1, 2 * mean)), END] for _ in range(count)]


@given(st.lists(st.lists(st.integers(1, 2), max_size=90), min_size=1, max_size=12), st.randoms())
def test_no_order_of_documents_and_rows_feigns_a_fault(tmp_path_factory, texts, rng):
    documents = [[*text, END] for text in texts]
    index = index_of(tmp_path_factory.mktemp("text"), [documents])
    rows = packed(rng.sample(documents, len(documents)))
    assert index.difference(index.find(rng.sample(rows, len(rows)))) == (0, 0, 0)


def test_a_repeat_does_not_make_up_for_a_loss(tmp_path):
    documents = [[*range(100 * number + 1, 100 * number + 50), END] for number in range(20)]
    index = index_of(tmp_path, [documents])
    assert index.difference(index.find(packed(documents[1:]))) == (50, 0, 0)
    missing, repeated, foreign = index.difference(index.find(packed([documents[1], *documents[1:]])))
    assert (missing == repeated >= 25, foreign) == (True, 0)
    assert index.difference(index.find(packed([*documents, [7] * 40]))).foreign >= 20


def test_blocks_are_counted_exactly_even_if_some_are_alike(tmp_path):
    documents = [[5] * 3 * LENGTH, list(range(1, 2 * LENGTH + 1))]
    index, rows = index_of(tmp_path, [documents], "blocks"), packed(documents, is_online=False)
    assert index.difference(index.find(rows[::-1])) == (0, 0, 0)
    assert index.difference(index.find([rows[0], *rows[:-1], b"no block"])) == (LENGTH, LENGTH, LENGTH)


@pytest.mark.parametrize(
    ("drawn", "unit", "holds"),
    [((0.7, 0.3), "documents", True), ((0.7, 0.3), "tokens", False), ((0.6, 0.4), "documents", False)],
)
def test_a_mixture_is_judged_in_the_unit_that_its_weights_count(tmp_path, drawn, unit, holds):
    sources = [random_documents(0, 2000, mean=20), random_documents(1, 2000, mean=80)]
    index = index_of(tmp_path, sources)
    for seed in range(5):
        draws = np.random.default_rng(seed).choice(2, 2000, p=drawn)
        rows = packed([sources[source][number] for number, source in enumerate(draws)])
        outcome, evidence = judge_mixture(index, index.find(rows), (0.7, 0.3), unit)
        assert (outcome, "Of the tokens" in evidence, "Of the documents" in evidence) == (holds, True, True)
