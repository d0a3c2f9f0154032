"""Explain each of our words in the part of the page where it first appears."""

import re

from markupsafe import Markup

# A pattern that finds the word, the word, and the rest of a sentence that explains it.
TERMS = (
    (r"DataLoader", "The DataLoader", "is PyTorch's own loader, reading a file for each sample."),
    (r"[Tt]un(ed|ing)", "Tuned", "is a library's best practice, such as workers that last across epochs."),
    (r"[Ss]tock", "Stock", "is a library as its docs first show it."),
    (r"RANDOM", "RANDOM", "is the paper's data set of generated noise."),
    (
        r"[Bb]y proxy",
        "By proxy",
        "means on a stand-in for the paper's set-up, which cannot refute the paper.",
    ),
    (r"cached", "Cached", "means that it read from a copy of its own, and not over the network."),
    (r"weak shuffle", "A weak shuffle", "leaves neighbouring samples together, which is cheaper to read."),
    (r"[Cc]ells?", "A cell", "is one library on one data set, at one choice of settings."),
    (r"[Rr]epetitions?", "A repetition", "measures the same again, in new processes."),
    (r"[Ss]ustained", "The sustained speed", "is that of whole epochs, and not of the first batches."),
    (r"[Cc]onsumer", "The consumer", "is what takes each batch: nothing, a model, or a wait in its place."),
    (r"[Cc]eilings?", "A ceiling", "is the speed of reading alone or of decoding alone, with no loader."),
    (r"[Rr]anks?", "A rank", "is one training process, as there is for each GPU."),
    (r"cold start", "A cold start", "begins with empty caches, and with no warm-up."),
)


class Glossary:
    """Is called with each part of a page in turn."""

    def __init__(self) -> None:
        self._unexplained = list(TERMS)

    def __call__(self, html: str) -> list[tuple[str, str]]:
        """Return the words that this part is the first to use, each with its explanation."""
        text = Markup(html).striptags()
        used = [term for term in self._unexplained if re.search(rf"\b{term[0]}\b", text)]
        self._unexplained = [term for term in self._unexplained if term not in used]
        return [(word, meaning) for _, word, meaning in used]
