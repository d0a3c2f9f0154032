"""Load or train a tokenizer, and apply it. These functions run in the processes of a pool."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from loaderbench.config.text import CorpusSettings
from loaderbench.errors import UserError
from loaderbench.hints import about, setting

STANDIN_VOCABULARY = 8192
# The first of these that a tokenizer has as a special token ends a document.
END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]")


def save_tokenizer(settings: CorpusSettings, texts: list[str], path: Path) -> tuple[int, int]:
    """Write the tokenizer, and return its end token and its highest id. A stand-in learns from `texts`."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # the pool has a process on each core
    tokenizer = _given(settings) if settings.tokenizer else _trained(texts)
    tokenizer.no_truncation()  # some files ask for both, which would lose or add tokens
    tokenizer.no_padding()
    special = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    name = settings.end_token or next((token for token in END_TOKENS if token in special), "")
    if (end_token := tokenizer.token_to_id(name)) is None:
        examples = f" It has {', '.join(sorted(special)[:8])}." if special else ""
        raise UserError(
            f"the tokenizer has no {repr(name) if name else 'usual token'} to end a document with. "
            f"Name one with {setting('end_token')}.{examples}"
        )
    tokenizer.save(str(path), pretty=False)
    return end_token, max(tokenizer.get_vocab().values())


def _given(settings: CorpusSettings) -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    file = settings.tokenizer_file
    try:
        return Tokenizer.from_file(str(file)) if file else Tokenizer.from_pretrained(str(settings.tokenizer))
    except Exception as error:  # the library raises no narrower one
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        place = (
            f"{file} cannot be read"
            if file
            else f"{settings.tokenizer} is no file, and the Hub did not give it"
        )
        raise UserError(
            f"{about('tokenizer')}{place}: {cause}. Give a `tokenizer.json`, or a model that has one."
        ) from None


def _trained(texts: list[str]) -> Any:
    tokenizer: Any = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=STANDIN_VOCABULARY,
        special_tokens=[END_TOKENS[0]],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def encode(path: Path, texts: list[str]) -> list[Any]:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    encodings = _loaded(path).encode_batch_fast(texts, add_special_tokens=False)
    return [np.array(encoding.ids, np.int32) for encoding in encodings]


@lru_cache(1)
def _loaded(path: Path) -> Any:
    return Tokenizer.from_file(str(path))
