"""What the config's typed models share."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from loaderbench.errors import unknown

T = TypeVar("T")
KEEP_SECRETS_OUT = (
    "The config is copied into the results, so leave it out. For S3, give credentials in AWS_ACCESS_KEY_ID "
    "and AWS_SECRET_ACCESS_KEY, or name a `profile`."
)
URL_PASSWORD = re.compile(r"://[^/@]*:[^/@]*@")
SECRET_KEY = re.compile(r"secret|password|token|credential|^creds$|access.?key|api.?key|^key$", re.IGNORECASE)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_secrets_and_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key, value in given.items():
                if any(isinstance(item, str) and URL_PASSWORD.search(item) for item in as_list(value)):
                    raise ValueError(f"`{key}` has a password in its URL. {KEEP_SECRETS_OUT}")
                if key not in cls.model_fields and SECRET_KEY.search(str(key)):
                    raise ValueError(f"`{key}` would hold a secret. {KEEP_SECRETS_OUT}")
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return given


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


Name = Annotated[str, AfterValidator(check_name)]
ListOf = Annotated[list[T], BeforeValidator(as_list)]
OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(as_list)]
