"""Reword the workflow's hints, which speak of a config, for a user of `advise`, who has only its options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from loaderbench.errors import FetchError, UserError

# A record is never replaced, so only new results show what a mended machine does.
MEASURE_AGAIN = "run it under another --name"
AFTER_MENDING = f"Once you have mended a cause, {MEASURE_AGAIN}: these results keep what failed."
# The config's keys that are options of `advise` too.
OPTIONS = (
    *("kind", "split", "images", "labels", "image_column", "label_column", "size", "transform"),
    *("endpoint_url", "anonymous", "requester_pays"),
    *("name", "libraries", "consumer", "batch_size", "ranks", "device", "pins"),
)
# What takes the place of each hint that no option of the same name can follow.
REWORDED = {
    r"add (--forcerun measure|--config retry=true)": MEASURE_AGAIN,
    r"Add --config retry=true": MEASURE_AGAIN.capitalize(),
    r", or lower `workers`;": ",",
    r"Raise `repetitions` or `epochs`": "Raise --minutes",
    r"Use more samples, or raise `epochs`": "Raise --minutes, or give more images",
    r"Use more samples, smaller shards or fewer workers": "Raise --minutes, or give more images",
    r"raise `timeout_s`": "raise --minutes above 10, since the limit is a tenth of the budget",
    r"`batch_size`(, `workers` or the library's buffers| or `workers`)": "--batch-size",
    r"`workers` or `ranks`": "--ranks",
    r"\. `workers: \[0\]` runs without any": "",
    r"take fewer samples \(`limit`, `count`\) or libraries": "lower --minutes, name fewer --libraries",
    r" \(`--directory`\)": "",
    r"name its interpreter as an adapter's `python`, (.*), or": r"\1, or",
    r", run the `download` target, or set `if_missing: standin`": "",
    r"To go on with those JPEGs.*": "The advice measures such JPEGs apart, as an offer.",
    r"--all reads the rest": "`loaderbench inspect --all` reads the rest",
    r"without `s3://`\. A folder goes in `prefix`": "as in s3://bucket/prefix",
    r"(\w+): unknown key '(\w+)'\..*": r"`kind: \1` takes no `\2`. Leave it out.",
    r"the config is not valid": "the options are not valid",
    r"name a `profile`": "set AWS_PROFILE",
    r"`profile`": "AWS_PROFILE",
    r"`region`": "AWS_DEFAULT_REGION",
    r"`bucket`": "its name",
    r"`prefix`": "prefix in --storage",
    r"`path`": "PATH",
}
_KEY = "|".join(OPTIONS)
# COCO's files have a key `images` too.
SETTING = re.compile(rf"`({_KEY})(?:: ([^`]+))?`(?! and `annotations`)")
OPTION_TWICE = re.compile(r"(--[\w-]+(?: \w+)?) or \1(?![\w-])")
# An error about a value begins with the way to its key, such as `experiments.advice.batch_size: `.
WAY_TO_KEY = re.compile(rf"(?m)^( *)(?:\w+\.)*({_KEY}): ")
WAY_TO_STORAGE = re.compile(r"(?m)^( *)storage\.[\w.]+: ")
WAY_TO_DATASET = re.compile(r"(?m)^( *)datasets\.\w+: ")


def for_advise(text: str) -> str:
    for pattern, words in REWORDED.items():
        text = re.sub(pattern, words, text)
    text = WAY_TO_DATASET.sub(r"\1", WAY_TO_STORAGE.sub(r"\1--storage: ", text))
    text = WAY_TO_KEY.sub(lambda found: f"{found[1]}{_option(found[2])}: ", text)
    text = SETTING.sub(lambda found: _option(*found.groups()), text)
    return OPTION_TWICE.sub(r"\1", text)


@contextmanager
def rewording_errors() -> Iterator[None]:
    try:
        yield
    except (UserError, FetchError) as error:
        raise UserError(for_advise(str(error))) from None


def _option(key: str, value: str | None = None) -> str:
    """Return a key and its value in YAML, which may be a list or `true`, as words of a command."""
    values = [] if value in (None, "true") else str(value).strip("[]").split(", ")
    return " ".join([f"--{key.replace('_', '-')}", *values])
