"""Find rows that begin with two start tokens."""

from collections import Counter
from collections.abc import Iterator

from loaderbench.check.report import Finding
from loaderbench.check.rules.tokens.text import Text
from loaderbench.check.rules.usage import Result

NEARLY_ALL, FEWEST_ROWS = 0.9, 4
FIX = (
    "The text already has a start token, as from a chat template, and the tokenizer adds another. Tokenize "
    "it with `add_special_tokens=False`, or let `apply_chat_template` tokenize."
)


def check(text: Text) -> Iterator[Result]:
    rows = [row.text for row in text.rows if len(row.real) > 2]
    # A placeholder for an image makes a longer run.
    doubled = Counter(row[0] for row in rows if row[0] == row[1] != row[2])
    if (
        text.tokenizer
        and doubled[text.tokenizer.start or 0] >= FEWEST_ROWS
        and text.tokenizer.start is not None
    ):
        start, times = text.tokenizer.start, doubled[text.tokenizer.start]
        is_doubled = times >= 0.5 * len(rows)
    else:
        start, times = next(iter(doubled.most_common(1)), (0, 0))
        # Two columns of categories may be equal too, but their value also stands elsewhere.
        is_special = text.batches[0].is_named or not any(start in row[2:] for row in rows)
        is_doubled = is_special and times >= max(FEWEST_ROWS, NEARLY_ALL * len(rows))
    if is_doubled:
        evidence = f"{times:,} of {len(rows):,} rows begin with the token {start} twice."
        yield Finding("double_start_token", "fault", evidence, FIX)
