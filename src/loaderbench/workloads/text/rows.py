"""Give the form in which a rank hands a delivered row to the checks."""

import hashlib
from typing import Any

import numpy as np

ROW_TYPE = np.int32


def fingerprint(row: Any) -> bytes:
    """Return eight bytes that tell a block from every other."""
    return hashlib.blake2b(np.asarray(row, ROW_TYPE).tobytes(), digest_size=8).digest()


def kept_form(row: Any, *, is_online: bool) -> bytes:
    """Return a block's fingerprint, or all tokens of a row that the loader packed. It has no padding."""
    return np.asarray(row, ROW_TYPE).tobytes() if is_online else fingerprint(row)
