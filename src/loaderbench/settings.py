"""What the config's typed models share."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from loaderbench.errors import unknown

T = TypeVar("T")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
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
