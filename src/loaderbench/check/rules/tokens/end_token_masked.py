"""Find an end token that is never a target, so that the model never learns to stop."""

from collections import Counter
from collections.abc import Iterator

from loaderbench.check.report import Finding, Kind, Unchecked
from loaderbench.check.rules.tokens.text import Text, TokenRow
from loaderbench.check.rules.usage import Result

KIND: Kind = "end_token_masked"
FEWEST_ROWS, COMMON_END_SHARE = 4, 0.6
PAD_IS_END = (
    "The padding has the same id, and masking by id hides both, as `DataCollatorForLanguageModeling` does. "
    "Give the tokenizer another `pad_token`, or mask the labels where `attention_mask` is 0."
)
LABEL_IT = "Keep the end token among the labels, as the last token of the answer."


def check(text: Text) -> Iterator[Result]:
    rows = [row for row in text.rows if row.is_target and any(row.is_target)]
    if not (text.case.usage.is_training and rows):
        return
    targets = {token for row in rows for token, is_target in _pairs(row) if is_target}
    declared = text.tokenizer.end if text.tokenizer else None
    for end in dict.fromkeys([declared, text.pad, _common_end(rows)]):
        if end is None or end in targets:
            continue
        before = [token for row in rows for token in _labelled_before(end, row)]
        if len(before) >= FEWEST_ROWS:
            if not _stops_on_another(text, rows, end):
                evidence = f"The end token {end} follows a label {len(before):,} times, and is never one."
                yield Finding(KIND, "fault", evidence, PAD_IS_END if end == text.pad else LABEL_IT)
            return
    if not text.tokenizer:
        if text.pad is not None and _common_end(rows) is None:
            yield Unchecked(KIND, "no tokenizer of transformers was seen, and the rows have no common end.")
    elif declared is not None and declared not in targets and _never_stops(text, rows, declared):
        evidence = f"None of {len(rows):,} rows has the end token {declared} as a label."
        yield Finding(KIND, "note", evidence, "If the model should learn to stop, append it to each text.")


def _pairs(row: TokenRow) -> list[tuple[int, bool]]:
    return list(zip(row.ids, row.is_target or (), strict=True))


def _common_end(rows: list[TokenRow]) -> int | None:
    token, times = Counter(row.text[-1] if row.text else None for row in rows).most_common(1)[0]
    return token if times >= COMMON_END_SHARE * len(rows) else None


def _labelled_before(end: int, row: TokenRow) -> list[int]:
    """Return the labelled tokens that the end token follows, where that is attended to."""
    pairs, has_mask = _pairs(row), row.mask is not None
    places = (place for place in range(1, len(pairs)) if pairs[place][0] == end and pairs[place - 1][1])
    attended = (place for place in places if place in row.real or (has_mask and _ends_full_row(row, place)))
    return [pairs[place - 1][0] for place in attended]


def _ends_full_row(row: TokenRow, place: int) -> bool:
    """Under a mask of ones, `real` stops before an end token that looks like padding."""
    return all(row.mask or ()) and place == len(row.ids) - 1


def _stops_on_another(text: Text, rows: list[TokenRow], end: int) -> bool:
    """Tell whether the answers end on another special token, as in many chat formats."""
    last = [[token for token, is_target in _pairs(row) if is_target][-2:] for row in rows]
    if text.tokenizer:
        special = text.tokenizer.special - {end}
        return sum(not special.isdisjoint(tokens) for tokens in last) >= COMMON_END_SHARE * len(rows)
    # Without a tokenizer, a stop token is one that ends every answer and stands nowhere else in it.
    stops = {tokens[-1] for tokens in last}
    times = sum(token in stops and is_target for row in rows for token, is_target in _pairs(row))
    return len(stops) == 1 and times == len(rows)


def _never_stops(text: Text, rows: list[TokenRow], end: int) -> bool:
    """Blocks of one length do not end where their texts do, so they need no end token."""
    are_documents = len({len(row.real) for row in rows}) > 2
    return are_documents and not _stops_on_another(text, rows, end)
