"""Turn a loader's batches of tokens into rows, in which each token is known to be padding or a target."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from loaderbench.check.facts import IGNORED, LossTargets, Rows, Tokenizer, Tokens
from loaderbench.check.rules.case import Case

FEWEST_MATCHES, MOST_COMPARED, AGREEMENT = 4, 400, 0.95
PADDED_ROWS_SHARE = 0.25


@dataclass(frozen=True)
class TokenRow:
    """Holds one row, or one document of a packed one."""

    ids: list[int]
    mask: list[int] | None
    labels: list[int] | None  # as the batch has them
    # For a model that predicts the next token: whether each token is what it learns to predict.
    is_target: list[bool] | None
    real: range  # the positions that are no padding

    @property
    def text(self) -> list[int]:
        return self.ids[self.real.start : self.real.stop]

    @property
    def labelled(self) -> int | None:
        if self.is_target is not None:
            return sum(self.is_target)
        return None if self.labels is None else sum(label != IGNORED for label in self.labels)


def shift_of(ids: Rows, targets: Rows) -> int | None:
    """Return k if the target at each position is the token that comes k later."""
    compared, matches = 0, Counter[int]()
    for tokens, wanted in zip(ids, targets, strict=True):
        for position, (before, target) in enumerate(pairwise([IGNORED, *wanted[: len(tokens) - 2]])):
            if target not in (IGNORED, before):  # a run of padding would match any shift
                compared += 1
                matches.update(shift for shift in (0, 1, 2) if tokens[position + shift] == target)
        if compared >= MOST_COMPARED:
            break
    shift, most = next(iter(matches.most_common(1)), (0, 0))
    return shift if most >= max(FEWEST_MATCHES, AGREEMENT * compared) else None


def run_at_the_end(row: list[int]) -> int:
    return sum(1 for _ in takewhile(lambda token: token == row[-1], reversed(row)))


def padding_at_the_end(rows: Rows) -> int | None:
    """Return the id in whose runs of different lengths many rows end."""
    runs = [(row[-1], length) for row in rows if row and 1 < (length := run_at_the_end(row)) < len(row)]
    token, times = next(iter(Counter(token for token, _ in runs).most_common(1)), (None, 0))
    lengths = {length for one, length in runs if one == token}
    return token if times >= PADDED_ROWS_SHARE * len(rows) and len(lengths) > 2 else None


@dataclass(frozen=True)
class Text:
    case: Case
    batches: list[Tokens]

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        return self.case.fact(Tokenizer)

    @cached_property
    def losses(self) -> list[LossTargets]:
        return self.case.facts(LossTargets)

    @cached_property
    def label_shift(self) -> int | None:
        """Return by how much the batches' own labels are shifted, or None if they are not the tokens."""
        labelled = [batch for batch in self.batches if batch.labels]
        if any(abs(len(batch.labels[0]) - len(batch.ids[0])) > 2 for batch in labelled if batch.labels):
            return None  # they are another text, however like the first
        ids = [row for batch in labelled for row in batch.ids]
        return shift_of(ids, [row for batch in labelled for row in batch.labels or ()])

    @cached_property
    def scored(self) -> dict[int, tuple[int, Rows]]:
        """Return, by a batch's number, the shift and the rows of the targets that a loss took from it."""
        found: dict[int, tuple[int, Rows]] = {}
        for loss in (loss for loss in self.losses if not loss.is_weighted_later or self.label_shift):
            for number, batch in enumerate(self.batches):
                rows = _as_rows_of(batch, loss.targets) if found.get(number, (0,))[0] != 1 else None
                shift = shift_of(batch.ids, rows) if rows else None
                # A model may also predict the token after the next, so a shift of 1 takes precedence.
                if rows and shift and (shift == 1 or number not in found):
                    found[number] = shift, rows
        return found

    @property
    def is_causal(self) -> bool:
        """Tell whether the model learns to predict each next token."""
        return bool(self.scored) or self.label_shift is not None

    @cached_property
    def pad(self) -> int | None:
        masked = Counter(
            token
            for batch in self.batches
            for ids, mask in zip(batch.ids, batch.mask or (), strict=False)
            for token, is_real in zip(ids, mask, strict=True)
            if not is_real
        )
        if masked:
            return masked.most_common(1)[0][0]
        rows = [row for batch in self.batches for row in batch.ids]
        at_the_end = padding_at_the_end(rows)
        return padding_at_the_end([row[::-1] for row in rows]) if at_the_end is None else at_the_end

    @cached_property
    def rows(self) -> list[TokenRow]:
        """Return the rows. What the loss took counts before the labels, since a step may mask more."""
        is_exact = not any(loss.is_weighted_later for loss in self.losses)
        scored = {number: rows for number, (shift, rows) in self.scored.items() if shift == 1 and is_exact}
        if scored:
            # No loss can be matched with a batch that has no label.
            scored |= {
                number: batch.labels
                for number, batch in enumerate(self.batches)
                if batch.labels and all(label == IGNORED for row in batch.labels for label in row)
            }
            return [row for number, rows in scored.items() for row in self._rows_of(number, rows, 1)]
        shift = self.label_shift
        targets = [batch.labels if shift is not None else None for batch in self.batches]
        return [row for number, rows in enumerate(targets) for row in self._rows_of(number, rows, shift or 0)]

    def _rows_of(self, number: int, targets: Rows | None, shift: int) -> Iterator[TokenRow]:
        batch = self.batches[number]
        for place, ids in enumerate(batch.ids):
            mask = batch.mask[place] if batch.mask else None
            labels = batch.labels[place] if batch.labels else None
            is_target = None
            if targets:
                flags = (
                    [False] * shift + [target != IGNORED for target in targets[place]] + [False] * len(ids)
                )
                is_target = [False, *flags[1 : len(ids)]]  # nothing comes before the first token
            is_packed = batch.positions and not mask and (labels is None or len(labels) == len(ids))
            for part in (
                _documents(batch.positions[place]) if batch.positions and is_packed else [slice(None)]
            ):
                real = self._real_positions(ids[part], mask)
                yield TokenRow(ids[part], mask, labels and labels[part], is_target and is_target[part], real)

    def _real_positions(self, ids: list[int], mask: list[int] | None) -> range:
        flags = mask if mask and not all(mask) else [token != self.pad for token in ids]
        real = [position for position, is_real in enumerate(flags) if is_real]
        return range(real[0], real[-1] + 1) if real else range(0)


def _as_rows_of(batch: Tokens, targets: list[int]) -> Rows | None:
    """Cut a loss's flat targets into the batch's rows, if their number allows that."""
    width = len(batch.ids[0])
    for length in (width, width - 1, width - 2):
        if len(targets) % length == 0 and len(targets) // length >= len(batch.ids):
            rows = [targets[row * length : (row + 1) * length] for row in range(len(batch.ids))]
            if len(targets) // length == len(batch.ids) or shift_of(batch.ids, rows):
                return rows
    return None


def _documents(positions: list[int]) -> list[slice]:
    """Return the documents of a packed row. Padding has the position 0 throughout, and begins none."""
    starts = [place for place, (one, after) in enumerate(pairwise(positions)) if (one, after) == (0, 1)]
    edges = [0, *filter(None, starts), len(positions)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def text_of(case: Case) -> Text | None:
    batches = case.facts(Tokens)
    return Text(case, batches) if batches else None
