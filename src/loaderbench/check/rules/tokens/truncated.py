"""Find out how much of the text is cut off."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from loaderbench.check.facts import Tokenized, Truncation, head_of
from loaderbench.check.report import Finding, Kind, short_place
from loaderbench.check.rules.tokens.text import Text
from loaderbench.check.rules.usage import Result

KIND: Kind = "truncated"
NOTE_SHARE = 0.1
# A classifier often reads only a text's start on purpose. A model that learns the text itself loses the rest.
FAULT_SHARE_IF_CAUSAL, FAULT_SHARE = 0.5, 0.95
KNOWN_ROWS_SHARE, FULL_ROWS_SHARE = 0.9, 0.5
FIX = "Raise the length, or split long texts into several rows, as `return_overflowing_tokens=True` does."


class Cut(NamedTuple):
    share: float  # of the tokens
    cause: str


def check(text: Text) -> Iterator[Result]:
    if not text.case.usage.is_training:
        return
    if cut := cut_of(text):
        if cut.share >= NOTE_SHARE:
            is_fault = cut.share >= (FAULT_SHARE_IF_CAUSAL if text.is_causal else FAULT_SHARE)
            yield Finding(
                KIND, "fault" if is_fault else "note", f"{cut.cause} {cut.share:.0%} of all tokens.", FIX
            )
        return
    if not (text.tokenizer or text.case.usage.loader.library == "datasets"):
        return
    lengths = [len(row.real) for row in text.rows]
    full = lengths.count(longest := max(lengths))
    if full >= FULL_ROWS_SHARE * len(lengths) and len(set(lengths)) > 3:
        evidence = (
            f"{full:,} of {len(lengths):,} rows have the full {longest:,} tokens, so they may have been cut."
        )
        why = "The tokenizing was not seen, as when `datasets` takes it from its cache."
        yield Finding(KIND, "note", evidence, f"{why} {FIX}")


def cut_of(text: Text) -> Cut | None:
    return _by_the_tokenizer(text) or _after_the_tokenizer(text)


def _by_the_tokenizer(text: Text) -> Cut | None:
    longest = max(len(row.real) for row in text.rows)
    calls = text.case.general_facts(Truncation)
    # A limit that this loader's rows exceed is that of something else, such as a summary or a prompt.
    calls = [call for call in calls if call.limit >= longest - 2]
    if not (whole := sum(call.whole for call in calls)):
        return None
    worst = max(calls, key=lambda call: call.whole - call.kept)
    place = f" at {short_place(worst.place)}" if worst.place else ""
    share = 1 - sum(call.kept for call in calls) / whole
    return Cut(share, f"The tokenizer{place} stops at {worst.limit:,} tokens, which cuts off")


def _after_the_tokenizer(text: Text) -> Cut | None:
    """Find each row's whole text by its first tokens. Blocks that are cut from a stream begin anywhere."""
    lengths: dict[int, list[int]] = defaultdict(list)
    for tokenized in text.case.general_facts(Tokenized):
        for head, length in zip(*tokenized, strict=True):
            lengths[head].append(length)
    rows = [row.text for row in text.rows if row.real]
    # The script may have put a start token before the text.
    found = [lengths.get(head_of(row)) or lengths.get(head_of(row[1:])) for row in rows]
    if not rows or sum(map(bool, found)) < KNOWN_ROWS_SHARE * len(rows):
        return None
    longest, kept = max(map(len, rows)), sum(map(len, rows))
    full = [known for row, known in zip(rows, found, strict=True) if known and len(row) == longest]
    lost = (
        sum(_mean_excess(known, longest) for known in full) if len(full) > 1 else 0
    )  # one row shows no limit
    return Cut(
        lost / (kept + lost), f"Texts are cut to {longest:,} tokens after they are tokenized, which loses"
    )


def _mean_excess(lengths: list[int], limit: int) -> float:
    """Of the texts that begin alike, a full row is one of those that are at least as long."""
    return statistics.fmean([length - limit for length in lengths if length >= limit] or [0])
