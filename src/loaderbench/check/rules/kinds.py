"""Run the rules that have a file of their own. To add one, name it here and in `report.Kind`."""

from collections.abc import Iterator

from loaderbench.check.report import TokenShares
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.samples import (
    bad_values,
    changed_in_place,
    classes_differ,
    errors_swallowed,
    idle_workers,
    leak,
    mask_misaligned,
    memory_growth,
    preprocessing_differs,
    shared_memory,
    validation_augmented,
)
from loaderbench.check.rules.tokens import (
    double_start_token,
    end_token_masked,
    no_labels,
    padding_unmasked,
    shifted_twice,
    truncated,
)
from loaderbench.check.rules.tokens.text import Text
from loaderbench.check.rules.usage import Result

ON_SAMPLES = (
    leak.check,
    validation_augmented.check,
    preprocessing_differs.check,
    classes_differ.check,
    mask_misaligned.check,
    bad_values.check,
    changed_in_place.check,
    errors_swallowed.check,
    idle_workers.check,
    shared_memory.check,
    memory_growth.check,
)
ON_TOKENS = (
    no_labels.check,
    end_token_masked.check,
    double_start_token.check,
    padding_unmasked.check,
    shifted_twice.check,
    truncated.check,
)


def check(case: Case, text: Text | None) -> Iterator[Result]:
    if case.is_training_loader_again:  # it has been judged as that
        return
    for rule in ON_SAMPLES:
        yield from rule(case)
    if text:
        for token_rule in ON_TOKENS:
            yield from token_rule(text)


def shares_of(text: Text) -> TokenShares:
    positions = sum(len(row.ids) for row in text.rows)
    labelled = [row.labelled for row in text.rows if row.labelled is not None]
    # A translation's labels have positions of their own.
    places = sum(len(row.is_target or row.labels or ()) for row in text.rows)
    cut = truncated.cut_of(text)
    return TokenShares(
        padding_share=1 - sum(len(row.real) for row in text.rows) / positions,
        labelled_share=sum(labelled) / places if labelled else None,
        truncated_share=cut.share if cut else None,
    )


def tokens_a_sample(text: Text, shares: TokenShares) -> float:
    positions = sum(len(row) for batch in text.batches for row in batch.ids)
    return (1 - shares.padding_share) * positions / sum(batch.samples for batch in text.batches)
