"""Find the script's tokenizers of transformers, and count what they cut off."""

import os
from array import array
from functools import partial
from typing import Any

from loaderbench.check.facts import Rows, Tokenized, Tokenizer, Truncation, head_of
from loaderbench.check.hook.obstacles import noting_failure
from loaderbench.check.hook.places import users_line
from loaderbench.check.observations import log_fact
from loaderbench.check.patching import Function, around_import
from loaderbench.check.settings import CheckSettings

BASE = "transformers.tokenization_utils_base:PreTrainedTokenizerBase"
# In each process: the texts that are tokenized a second time without truncation, and those that are noted.
MOST_REPEATED_TEXTS, MOST_NOTED_TEXTS = 1000, 100_000
AS_PLAIN_LISTS = {"padding": False, "return_tensors": None, "pad_to_multiple_of": None, "verbose": False}

_tokenizers: list[Any] = []
_counts = {"repeated": 0, "noted": 0}


def watch_tokenizers(settings: CheckSettings) -> None:
    around_import(f"{BASE}.__init__", _make)
    around_import(f"{BASE}.__call__", partial(_tokenize, settings))
    around_import(f"{BASE}.encode", partial(_tokenize, settings))
    os.register_at_fork(after_in_child=lambda: _counts.update(repeated=MOST_REPEATED_TEXTS * 9 // 10))


def _make(original: Function, tokenizer: Any, *arguments: Any, **keywords: Any) -> None:
    original(tokenizer, *arguments, **keywords)
    remember(tokenizer)


def remember(tokenizer: Any) -> None:
    if hasattr(type(tokenizer), "all_special_ids") and not any(one is tokenizer for one in _tokenizers):
        _tokenizers.append(tokenizer)
        del _tokenizers[:-4]  # a script may make one for each sample


def tokenizer_for(largest_id: int) -> Any:
    """Return the latest tokenizer that can have made such an id, or None."""
    return next((one for one in reversed(_tokenizers) if largest_id < len(one)), None)


def describe(tokenizer: Any) -> Tokenizer:
    added = getattr(tokenizer, "added_tokens_decoder", {})
    start = tokenizer.bos_token_id if tokenizer.bos_token_id is not None else tokenizer.cls_token_id
    special = frozenset([*tokenizer.all_special_ids, *added])
    return Tokenizer(start, tokenizer.eos_token_id, tokenizer.pad_token_id, special)


def text_of(token: int, tokenizer: Any) -> str:
    """Return a token's text with the space before it, which most tokenizers drop from a first token."""
    once, twice = (tokenizer.decode([token] * times) for times in (1, 2))
    return str(twice[len(once) :] if twice.startswith(once) else once)


def _tokenize(
    settings: CheckSettings, original: Function, tokenizer: Any, *texts: Any, **options: Any
) -> Any:
    remember(tokenizer)
    whole = None
    if _may_cut(options) and _counts["repeated"] < MOST_REPEATED_TEXTS:
        # This comes first, so that the tokenizer is left in the state that the script expects.
        with noting_failure(settings.folder, "truncated"):
            uncut = options | AS_PLAIN_LISTS | {"truncation": False, "max_length": None}
            whole = _rows_of(original(tokenizer, *texts, **uncut))
    encoded = original(tokenizer, *texts, **options)
    with noting_failure(settings.folder, "truncated"):
        if whole:
            _counts["repeated"] += len(whole)
            log_fact(
                settings.folder, _truncation(whole, options.get("max_length") or tokenizer.model_max_length)
            )
        elif _is_plain(options) and _counts["noted"] < MOST_NOTED_TEXTS:
            rows = _rows_of(encoded)
            _counts["noted"] += len(rows)
            log_fact(settings.folder, Tokenized(array("q", map(head_of, rows)), array("q", map(len, rows))))
    return encoded


def _may_cut(options: dict[str, Any]) -> bool:
    truncation = options.get("truncation")
    if truncation is None:  # a limit alone switches it on
        truncation = options.get("max_length") is not None and not options.get("padding")
    return truncation not in (False, "do_not_truncate") and not options.get("return_overflowing_tokens")


def _is_plain(options: dict[str, Any]) -> bool:
    return not any(map(options.get, ("truncation", "max_length", "padding")))


def _rows_of(encoded: Any) -> Rows:
    ids = encoded.get("input_ids", []) if hasattr(encoded, "get") else encoded
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return ids if ids and isinstance(ids[0], list) else [ids]


def _truncation(whole: Rows, limit: int) -> Truncation:
    lengths = list(map(len, whole))
    return Truncation(sum(lengths), sum(min(length, limit) for length in lengths), limit, users_line())
