"""Find padding that is attended to, or is a target."""

from collections.abc import Iterator

from loaderbench.check.facts import IGNORED, Rows
from loaderbench.check.observations import Trait
from loaderbench.check.report import Finding, Kind
from loaderbench.check.rules.tokens.text import Text, TokenRow, padding_at_the_end, run_at_the_end
from loaderbench.check.rules.usage import Result

KIND: Kind = "padding_unmasked"
SMALLEST_SHARE = 0.25
IGNORE_IT = f"Set the labels to {IGNORED} where `attention_mask` is 0, or give the loss an `ignore_index`."
MASK_IT = "Give the model an `attention_mask` that is 0 on the padding, as the tokenizer's `pad` makes it."


def check(text: Text) -> Iterator[Result]:
    findings = [*_as_target(text), *_attended(text)]
    yield from sorted(findings, key=lambda finding: finding.severity)[:1]


def _as_target(text: Text) -> Iterator[Finding]:
    pad = text.tokenizer.pad if text.pad is None and text.tokenizer else text.pad
    if pad is None or not text.case.usage.is_training:
        return
    labels = [row.labels for row in text.rows if row.labels]
    if text.is_causal:
        padded = list(filter(None, map(_targets_in_padding, text.rows)))
    else:
        are_flags = {label for row in labels for label in row} <= {0, 1}  # one for each class
        is_padded = padding_at_the_end(labels) == pad and not are_flags
        padded = [run_at_the_end(row) for row in labels if is_padded and row[-1] == pad]
    if len(padded) < SMALLEST_SHARE * len(text.rows) or not padded:
        return
    evidence = f"In {len(padded):,} of {len(text.rows):,} rows the padding is a target, with the id {pad}."
    reduced = [loss.targets for loss in text.losses if not loss.is_weighted_later]
    if reduced and not _has_runs_of(pad, reduced):
        return  # the loss ignores that id
    if text.losses and not reduced:
        return  # the step weighs each token itself
    # Without a loss to read, labels under the names of transformers are taken to count as they do there.
    has_step = any(one.steps_before for one in text.case.usage.passes)
    if reduced or text.case.usage.declares(Trait.TRAINER) or (text.batches[0].is_named and not has_step):
        yield Finding(KIND, "fault", evidence, IGNORE_IT)
    else:
        yield Finding(KIND, "note", evidence, f"The loss was not seen. If it counts them: {IGNORE_IT}")


def _targets_in_padding(row: TokenRow) -> int:
    """Count them, apart from the first on the right, which may be the end token."""
    flags = row.is_target or []
    return sum(flags[: row.real.start]) + sum(flags[row.real.stop + 1 :])


def _has_runs_of(token: int, rows: Rows) -> bool:
    return any(row[place] == row[place + 1] == token for row in rows for place in range(len(row) - 1))


def _attended(text: Text) -> Iterator[Finding]:
    first = text.batches[0]
    if text.pad is None or first.is_beside_images or not (first.mask or first.is_named):
        return  # CLIP attends to its padding, and a model of the user's own may find it by its id
    rows = [row for row in text.rows if len(row.ids) - len(row.real) > 1 and all(row.mask or ())]
    if len(rows) < SMALLEST_SHARE * len(text.rows) or len({len(row.real) for row in rows}) < 3:
        return
    how = "their `attention_mask` is 1 there" if first.mask else "the batch has no `attention_mask`"
    evidence = f"{len(rows):,} of {len(text.rows):,} rows are padded with the id {text.pad}, and {how}."
    is_on_the_left = 2 * sum(row.real.start > 0 for row in rows) > len(rows)
    if text.is_causal and not is_on_the_left:
        if first.mask:
            yield Finding(
                KIND, "note", evidence, "A causal model never looks at what follows, so it does no harm."
            )
    elif first.mask or text.case.usage.declares(Trait.TRAINER):
        yield Finding(KIND, "fault", evidence, MASK_IT)
    else:
        yield Finding(KIND, "note", evidence, f"The model may find the padding by its id. If not: {MASK_IT}")
