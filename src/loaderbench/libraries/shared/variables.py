"""Set environment variables for a library alone, since an adapter may run inside a user's own program."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def variables_set(**values: str) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)
