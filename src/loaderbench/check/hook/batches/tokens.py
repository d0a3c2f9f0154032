"""Find the rows of tokens in a batch."""

import re
from typing import Any

import torch

from loaderbench.check.facts import IGNORED, Rows, Tokens
from loaderbench.check.hook.fields import Fields, is_image

SHORTEST_ROW = 4
# Without a name to go by, a matrix of small numbers is more likely to hold categories.
SMALLEST_UNNAMED_VOCABULARY = 20
MOST_TOKENS_A_BATCH = 32_000
IDS = re.compile(r"\['(input_ids|input_tokens|inputs?|ids|tokens|token_ids|src|src_tokens)'\]$")
LABELS = re.compile(r"\['(labels?|targets?|target_ids|tgt|y)'\]$")
MASK = re.compile(r"\['(attention_mask|attn_mask)'\]$")
LOSS_MASK = re.compile(r"\['(loss|completion)_masks?'\]$")
POSITIONS = re.compile(r"\['position_ids'\]$")
# The short windows lie within short documents, and the long ones are no chance even for bytes.
WINDOW_LENGTHS, KEPT_WINDOWS = (12, 64), 16


def _matrices(columns: Fields) -> Fields:
    return {
        name: column
        for name, column in columns.items()
        if isinstance(column, torch.Tensor) and column.ndim == 2 and column.numel()
    }


def _named(matrices: Fields, pattern: re.Pattern[str]) -> Any:
    return next((matrix for name, matrix in matrices.items() if pattern.search(name)), None)


def _holds_ids(matrix: Any) -> bool:
    is_integer = not matrix.is_floating_point() and matrix.dtype != torch.bool
    return is_integer and matrix.shape[1] >= SHORTEST_ROW


def _ids_in(columns: Fields) -> Any:
    matrices = {name: matrix for name, matrix in _matrices(columns).items() if _holds_ids(matrix)}
    if (named := _named(matrices, IDS)) is not None:
        return named.long()
    first = matrices.get(next(iter(columns), ""))
    if first is not None and first.long().max() >= SMALLEST_UNNAMED_VOCABULARY:
        return first.long()
    return None


def tokens_in(columns: Fields, samples: int) -> Tokens | None:
    if (ids := _ids_in(columns)) is None:
        return None
    matrices = _matrices(columns)
    mask, labels = _named(matrices, MASK), _named(matrices, LABELS)
    if not any("'" in name for name in matrices):  # a tuple's fields are known by what they hold
        others = [matrix for matrix in list(matrices.values())[1:] if len(matrix) == len(ids)]
        mask = next((one for one in others if one.shape == ids.shape and _is_mask(one)), None)
        labels = next((one for one in others if _holds_ids(one) and not _is_mask(one)), None)
    if labels is not None and not (_holds_ids(labels) and len(labels) == len(ids)):
        labels = None
    counted = _named(matrices, LOSS_MASK)
    if labels is not None and counted is not None and counted.shape == labels.shape:
        labels = labels.long().masked_fill(counted == 0, IGNORED)
    rows = max(1, MOST_TOKENS_A_BATCH // ids.shape[1])

    def like_ids(matrix: Any) -> Rows | None:
        return matrix[:rows].long().tolist() if matrix is not None and matrix.shape == ids.shape else None

    return Tokens(
        ids=ids[:rows].tolist(),
        mask=like_ids(mask),
        labels=None if labels is None else labels[:rows].long().tolist(),
        positions=like_ids(_named(matrices, POSITIONS)),
        samples=max(1, round(samples * min(1, rows / len(ids)))),
        is_named=any(name.endswith("['input_ids']") for name in matrices),
        is_beside_images=any(len(column) and is_image(column[0]) for column in columns.values()),
    )


def _is_mask(matrix: Any) -> bool:
    """Tell whether it marks the real tokens with 1. One that marks the padding so begins with 0."""
    return bool(((matrix == 0) | (matrix == 1)).all() and (matrix[:, 0] + matrix[:, -1]).bool().all())


def windows_in(columns: Fields) -> dict[int, list[int]]:
    """Hash every run of so many tokens, and keep those that their hashes select.

    Two readers that pack the same documents never make equal rows, but they do make equal windows.
    """
    if (ids := _ids_in(columns)) is None:
        return {}
    ids = ids.cpu()
    pairs = _scrambled(_scrambled(ids[:, 1:]) + ids[:, :-1])
    sums, found = pairs.cumsum(1), {}
    for length in WINDOW_LENGTHS:
        hashes = sums[:, length - 1 :] - sums[:, : 1 - length]
        found[length] = hashes[hashes % KEPT_WINDOWS == 0].unique().tolist()
    return found


def _scrambled(numbers: Any) -> Any:
    product = numbers * 0x2545F4914F6CDD1D  # which wraps round
    return product ^ (product >> 29)
