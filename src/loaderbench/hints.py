"""Name a setting in a message as its reader can change it: by a config key, or by an option of `advise`.

Call these functions when the message is made. A module's constant would keep the words of its import.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "LOADERBENCH_HINTS_NAME_OPTIONS"  # a variable, so that the workflow's jobs inherit it
# The config's keys that are options of `advise` too.
OPTIONS = (
    *("kind", "split", "images", "labels", "image_column", "label_column", "size", "transform"),
    *("tokenizer", "end_token", "length", "packing", "pattern", "text_column", "encoding"),
    *("endpoint_url", "anonymous", "requester_pays"),
    *("name", "libraries", "consumer", "batch_size", "ranks", "device", "pins"),
)


@contextmanager
def naming_options() -> Iterator[None]:
    """Word the messages of this process and its children for a user of `advise`, who has no config."""
    was_set = VARIABLE in os.environ
    os.environ[VARIABLE] = "1"
    try:
        yield
    finally:
        if not was_set:
            del os.environ[VARIABLE]


def either(with_config: str, with_options: str) -> str:
    """Return the words for a user who has a config, or those for a user of `advise`."""
    return with_options if VARIABLE in os.environ else with_config


def setting(key: str, value: str = "") -> str:
    """Return a setting as `kind: voc` or as --kind voc."""
    return either(f"`{key}: {value}`" if value else f"`{key}`", _option(key, value))


def setting_or_option(key: str, value: str = "") -> str:
    """Return a setting in both spellings, for a message that `inspect` shows as well as `run`."""
    option = _option(key, value)
    return either(f"{setting(key, value)} or {option}", option)


def about(key: str) -> str:
    """Return the start of an error about a config key, such as `experiments.fig7.batch_size`."""
    parts = key.split(".")
    if parts[0] == "storage":
        return either(f"{key}: ", "--storage: ")
    return either(f"{key}: ", f"{_option(parts[-1])}: " if parts[-1] in OPTIONS else "")


def retry_hint() -> str:
    """Say how to measure again what failed. Under `advise`, only new results can replace a record."""
    return either("add --config retry=true", "run it under another --name")


def _option(key: str, value: str = "") -> str:
    option = "PATH" if key == "path" else f"--{key.replace('_', '-')}"
    return option if value in ("", "true") else f"{option} {value}"
