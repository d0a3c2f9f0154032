"""Find rows of tokens that have nothing to learn from."""

from collections.abc import Iterator

from loaderbench.check.facts import IGNORED
from loaderbench.check.report import Finding
from loaderbench.check.rules.tokens.text import Text
from loaderbench.check.rules.usage import Result

FAULT_SHARE = 0.05
# A masked model leaves about 1 in 700 rows of this length without a label, and shorter ones more often.
SHORTEST_MASKED_ROW, SHORTEST_ROW = 40, 3
CUT = "Truncation cuts the answers off. Raise the length, cut the prompt instead, or filter those rows out."
UNMATCHED = (
    "They are not cut, so the code that finds the answer fails on them. Check that a response template "
    "gives the same tokens inside the text as alone, or filter those rows out."
)


def check(text: Text) -> Iterator[Result]:
    if not text.case.usage.is_training:
        return
    rows = [row for row in text.rows if row.labelled is not None]
    is_masked_model = not text.is_causal and any(row.labelled for row in rows) and _masks_tokens(text)
    rows = [
        row for row in rows if len(row.real) >= (SHORTEST_MASKED_ROW if is_masked_model else SHORTEST_ROW)
    ]
    if not (empty := [row for row in rows if not row.labelled]):
        return
    batches = [batch.labels for batch in text.batches if batch.labels and len(batch.labels) > 1]
    whole = sum(all(label == IGNORED for row in labels for label in row) for labels in batches)
    is_fault = len(empty) > FAULT_SHARE * len(rows) or (whole > 0 and not is_masked_model)
    if is_masked_model and not is_fault:
        return
    evidence = f"{len(empty):,} of {len(rows):,} rows have no label but {IGNORED}."
    evidence += f" So have {whole} whole batches, whose loss is 0 or NaN." * bool(whole)
    longest = max(len(row.real) for row in rows)
    are_cut = 2 * sum(len(row.real) == longest for row in empty) > len(empty)
    yield Finding("no_labels", "fault" if is_fault else "note", evidence, CUT if are_cut else UNMATCHED)


def _masks_tokens(text: Text) -> bool:
    """Tell whether labels stand only here and there, as they do over a masked model's hidden tokens."""
    rows = [row for row in text.rows if row.labels and len(row.labels) == len(row.ids)]
    return 0 < sum(row.labelled or 0 for row in rows) < 0.5 * sum(len(row.real) for row in rows)
