"""Define the kinds of data set that hold text."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from loaderbench.api import Mix, Step
from loaderbench.config.base import OneOrMore, Settings
from loaderbench.config.dataset_bases import DatasetSettings, FileSettings
from loaderbench.files import file_digest, user_path
from loaderbench.hints import setting

ONLY_FOR_IMAGES = ("size", "store_size", "store_format", "transform", "filter", "images")
PATTERN_MEANING = "Take the files whose paths match this, such as `*.go`, and not the usual kinds."
COLUMN_MEANING = "The column of JSONL or Parquet files that holds the text."
Weight = Annotated[float, Field(gt=0)]


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is no encoding. Give one such as utf-8, utf-16 or cp1252.") from None
    # Windows puts a mark before UTF-8, which is no part of the text.
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


class CorpusSettings(DatasetSettings):
    """Holds what the kinds of text share."""

    task = "text"
    had_other_readers = False
    tokenizer: str | None = Field(
        None,
        description="A name on the Hugging Face Hub, or a `tokenizer.json` or its folder. "
        "By default a stand-in is trained on the text.",
    )
    end_token: str | None = Field(
        None, description="What ends a document, if the tokenizer has no usual one."
    )
    length: int = Field(1024, ge=16, le=1 << 20, description="How many tokens a row has.")
    packing: Literal["blocks", "online"] = Field(
        "blocks", description="`blocks` are cut once, at the ingest. `online` leaves that to the loader."
    )
    limit_tokens: int | None = Field(
        None, ge=1, description="Take about so many tokens, shared among the sources by their weights."
    )

    @model_validator(mode="after")
    def refuse_what_only_images_take(self) -> Self:
        for key in ONLY_FOR_IMAGES:
            if getattr(self, key, None):
                raise ValueError(f"text takes no {setting(key)}. Leave it out.")
        return self

    @property
    def given_weights(self) -> list[float]:
        raise NotImplementedError

    @property
    def mix(self) -> Mix:
        return Mix(tuple(weight / sum(self.given_weights) for weight in self.given_weights))

    @property
    def conditions(self) -> set[str]:
        return {self.packing, "mixed" if len(self.given_weights) > 1 else "single"}

    @property
    def tokenizer_file(self) -> Path | None:
        """Return the tokenizer's file, unless it is named on the Hub or is to be trained."""
        path = user_path(self.tokenizer or "")
        if not self.tokenizer or not (path.exists() or path.suffix == ".json"):
            return None
        return path / "tokenizer.json" if path.is_dir() else path

    @property
    def sample_settings(self) -> list[object]:
        file = self.tokenizer_file
        tokenizer = file_digest(file) if file and file.is_file() else self.tokenizer
        limit = self.limit_tokens and [self.limit_tokens, self.mix.weights]
        return [tokenizer, self.end_token, self.length, self.packing, limit]

    def describe(self) -> str:
        tokenizer = self.tokenizer or "a stand-in tokenizer, trained on the text"
        return f"A row is {self.length:,} tokens of {tokenizer}"

    def steps(self) -> tuple[Step, ...]:
        return (self.mix,)


class GeneratedTextSettings(CorpusSettings):
    """This text is a stand-in of made-up words. Each source has words and lengths of its own."""

    generated_as = "standin"
    kind: Literal["generated_text"]
    documents: int = Field(4000, ge=1, le=10_000_000, description="How many to generate, of each source.")
    weights: OneOrMore[Weight] = Field([1], description="A weight for each source that is to be generated.")

    @property
    def given_weights(self) -> list[float]:
        return self.weights

    @property
    def sample_settings(self) -> list[object]:
        return [*super().sample_settings, self.documents, len(self.weights)]


class SourceSettings(Settings):
    """This is one part of a mixture. What it leaves out comes from its data set."""

    path: str = Field(min_length=1, description="A folder or a file, on disk or at `s3://`.")
    weight: Weight = Field(description="Its share of the mixture, over the sum of all weights.")
    pattern: str | None = Field(None, description=PATTERN_MEANING)
    text_column: str | None = Field(None, description=COLUMN_MEANING)


class TextSettings(CorpusSettings, FileSettings):
    """Each text file is a document, and so is each line of JSONL and each row of Parquet."""

    kind: Literal["text"]
    path: str = Field("", description="A folder or a file, on disk or at `s3://`. It is only read.")
    sources: list[SourceSettings] = Field([], description="Several paths to mix, in place of `path`.")
    pattern: str | None = Field(None, description=PATTERN_MEANING)
    text_column: str = Field("text", description=COLUMN_MEANING)
    encoding: Annotated[str, AfterValidator(check_encoding)] = Field(
        "utf-8-sig", description="Of text files and JSONL. This is UTF-8, with or without a mark before it."
    )

    @model_validator(mode="after")
    def check_paths(self) -> Self:
        if bool(self.path) == bool(self.sources):
            raise ValueError("give either `path` or `sources`.")
        return self

    @property
    def parts(self) -> list[Self]:
        if not self.sources:
            return [self]
        own = (source.model_dump(exclude={"weight"}, exclude_none=True) for source in self.sources)
        return [self.model_copy(update={"sources": [], **keys}) for keys in own]

    @property
    def given_weights(self) -> list[float]:
        return [source.weight for source in self.sources] or [1]

    @property
    def sample_settings(self) -> list[object]:
        return [*super().sample_settings, self.text_column, self.encoding]
