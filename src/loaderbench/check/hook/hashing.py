"""Hash samples of any structure, so that equal ones get one number in every process."""

import hashlib
import io
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

# Larger buffers get two checksums, which are several times as fast as a hash.
LARGEST_HASHED, DEEPEST = 8192, 8
MOST_BYTES_OF_A_FILE = 1 << 22
PLAIN = (str, int, float, bool, type(None))


def digest(*values: Any) -> int:
    hasher = hashlib.blake2b(digest_size=8)
    for leaf in leaves(values):
        data = _bytes_of(leaf)
        hasher.update(
            data if len(data) <= LARGEST_HASHED else b"%d %d" % (zlib.crc32(data), zlib.adler32(data))
        )
        hasher.update(b"\0")
    return int.from_bytes(hasher.digest(), "little", signed=True)


def leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the arrays, texts, numbers and flat lists in a structure."""
    if (
        isinstance(value, (*PLAIN, bytes))
        or hasattr(value, "tobytes")
        or _is_tensor(value)
        or (isinstance(value, list) and value and isinstance(value[0], (*PLAIN, bytes)))
    ):
        yield value
    elif depth < DEEPEST:
        parts = value if isinstance(value, list | tuple) else ()
        if isinstance(value, Mapping) or hasattr(value, "__dict__"):
            parts = parts or list((value if isinstance(value, Mapping) else vars(value)).values())
        elif slots := getattr(value, "__slots__", None):
            parts = parts or [getattr(value, name, None) for name in slots]
        for part in parts:
            yield from leaves(part, depth + 1)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor)


def _bytes_of(leaf: Any) -> Any:
    if _is_tensor(leaf):
        torch = sys.modules["torch"]
        flat = leaf.detach().to_dense().cpu().as_subclass(torch.Tensor).reshape(-1).contiguous()
        return flat.view(torch.uint8).numpy().data if flat.numel() else b""
    if getattr(getattr(leaf, "dtype", None), "hasobject", False):  # its bytes would be addresses
        leaf = leaf.tolist()
    if hasattr(leaf, "tobytes"):
        return leaf.tobytes()
    return leaf if isinstance(leaf, bytes) else repr(leaf).encode(errors="backslashreplace")


def rows_of(item: Any) -> list[Any]:
    """Return the samples of a batch that a stream made itself, or else the item alone."""
    parts = list(leaves(item))
    lengths = {
        len(part) if isinstance(part, list) or getattr(part, "ndim", False) else None for part in parts
    }
    is_table = any(
        getattr(part, "ndim", 0) > 1 or (isinstance(part, list) and isinstance(part[0], str | bytes))
        for part in parts
    )
    # One array of three dimensions is more often an image than a batch.
    is_image = len(parts) == 1 and getattr(parts[0], "ndim", 0) == 3
    if len(lengths) != 1 or not all(lengths) or not is_table or is_image:
        return [item]
    return list(zip(*parts, strict=True))


def path_of(source: Any) -> str | None:
    """Return the file that a decoder is given, by its name or opened at its start."""
    if isinstance(getattr(source, "raw", None), io.FileIO) and source.tell() == 0:
        source = source.name
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def path_digest(path: str) -> int:
    name = os.fsencode(os.path.abspath(path))  # noqa: PTH100 - a million of these must take seconds
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), "little", signed=True)


def file_digest(path: str) -> int:
    with io.FileIO(path) as file:
        return digest(os.fstat(file.fileno()).st_size, file.read(MOST_BYTES_OF_A_FILE))


def source_digest(source: Any) -> int | None:
    """Hash what a decoder was given: a path, bytes or a stream. Return None if that would use it up."""
    if path := path_of(source):
        return path_digest(path)
    if isinstance(getattr(source, "raw", None), io.FileIO) and isinstance(source.name, str):
        return digest(source.name, source.tell())
    if isinstance(source, io.BytesIO):
        return digest(source.getvalue())
    return None if hasattr(source, "read") else digest(source)
