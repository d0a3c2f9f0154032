"""Define what the config's typed models share, and explain their errors."""

import re
from functools import cache
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from loaderbench.errors import UserError, did_you_mean
from loaderbench.hints import about, either, setting

T = TypeVar("T")
URL_PASSWORD = re.compile(r"://[^/@]*:[^/@]*@")
SECRET_KEY = re.compile(r"secret|password|token|credential|^creds$|access.?key|api.?key|^key$", re.IGNORECASE)


class Settings(BaseModel):
    # A job validates only the whole plan, and so need not build a validator for each of its parts.
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def refuse_secrets_and_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if any(isinstance(item, str) and URL_PASSWORD.search(item) for item in as_list(value)):
                raise ValueError(f"{setting(str(key))} has a password in its URL. {_secrets_hint()}")
            if key in cls.model_fields:
                continue
            if SECRET_KEY.search(str(key)):
                raise ValueError(f"`{key}` would hold a secret. {_secrets_hint()}")
            # Of the options of `advise`, only those about the data can be out of place.
            misplaced = f"{setting('kind', str(given.get('kind')))} takes no {setting(str(key))}."
            raise ValueError(either(did_you_mean("key", key, cls.model_fields), f"{misplaced} Leave it out."))
        return given


def _secrets_hint() -> str:
    return (
        "The config is copied into the results, so leave it out. For S3, give credentials in "
        f"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {either('name a `profile`', 'set AWS_PROFILE')}."
    )


def as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def check_name(name: str) -> str:
    # Names become parts of paths, targets and CSV cells.
    if not (name[:1].isalnum() and len(name) <= 60 and all(c.isalnum() or c in "_.-" for c in name)):
        raise ValueError(
            f"{name!r} cannot be a name. Use up to 60 letters, digits, '_', '-' and '.', "
            "and start with a letter or digit."
        )
    return name


def check_endpoint(url: str) -> str:
    if "@" in url or "?" in url:
        raise ValueError(f"it may hold no user, password or query. {_secrets_hint()}")
    if not re.fullmatch(r"https?://[a-z0-9.:\[\]-]+(/\S*)?", url, re.IGNORECASE) or urlsplit(url).port == 0:
        raise ValueError(f"{url!r} is not a URL such as https://host:9000.")
    return url.rstrip("/")


Endpoint = Annotated[str, AfterValidator(check_endpoint)]
Name = Annotated[str, AfterValidator(check_name)]
ListOf = Annotated[list[T], BeforeValidator(as_list)]
OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(as_list)]


def validate(model: Any, given: Any, heading: str = "") -> Any:
    """Return `given` as the model's type, or raise an error that names each bad key."""
    try:
        return _validator_of(model).validate_python(given)
    except ValidationError as error:
        lines = [heading, *map(_explain, error.errors())]
        raise UserError("\n  ".join(filter(None, lines))) from None


_validator_of = cache(TypeAdapter)  # building one takes longer than validating a config


def _explain(error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    if len(path) > 2 and path[0] in ("datasets", "storage"):
        del path[2]  # pydantic adds the kind
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            message = str(context["error"])
        case "union_tag_invalid":
            message = did_you_mean("kind", context["tag"], _quoted_words(context["expected_tags"]))
        case "union_tag_not_found":
            message = (
                f"{setting('kind')} is missing. Add it, or correct the entry's name to change a default one."
            )
        case "literal_error":
            message = did_you_mean("value", error["input"], _quoted_words(context["expected"]))
        case "missing":
            message = "this key is needed."
        case "too_short":
            message = "the list is empty. Give at least one value."
        case "model_type" | "model_attributes_type" | "dict_type":
            message = f"should hold keys and values, not {error['input']!r}."
        case _:
            message = f"{error['msg'].removeprefix('Input ')} (got {error['input']!r})."
    return about(".".join(path)) + message if path else message


def _quoted_words(text: str) -> list[str]:
    return text.split("'")[1::2]
