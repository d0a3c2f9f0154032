"""Generate a stand-in for text, of made-up words that are as unevenly common as real ones."""

from collections.abc import Iterator

import numpy as np

from loaderbench.workloads.text.data.documents import Piece

SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
WORDS, MEAN_WORDS = 2000, (160, 64, 240)  # the sources differ in their documents' lengths, as real ones do


def generated(source: int, documents: int, seed: int) -> Iterator[Piece]:
    rng = np.random.default_rng([seed, source])
    words = np.array(["".join(rng.choice(SYLLABLES, rng.integers(1, 5))) for _ in range(WORDS)])
    odds = np.cumsum(1 / np.arange(1, WORDS + 1))
    for _ in range(documents):
        count = 1 + int(rng.gamma(2, MEAN_WORDS[source % len(MEAN_WORDS)] / 2))
        yield Piece(" ".join(words[np.searchsorted(odds, rng.random(count) * odds[-1])]) + ".")
