"""Read YAML with every scalar left as text, and name the line of any fault."""

import re
from pathlib import Path
from typing import Any

import yaml

from loaderbench.errors import UserError

MOST_VALUES = 100_000


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, for the models to convert. YAML would read the class `010` as 8."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Refuse what PyYAML would let through. Aliases can make a few lines endless, so this counts them."""
        nodes = [node]
        for part in nodes:
            if isinstance(part, yaml.MappingNode):
                _check_keys(part)
                nodes += [child for pair in part.value for child in pair]
            elif isinstance(part, yaml.SequenceNode):
                nodes += part.value
            elif re.search("[\0\ud800-\udfff]", part.value):
                raise _refusal(f"{part.value!r} holds a NUL, or an escape that is no character", part)
            if len(nodes) > MOST_VALUES:
                raise _refusal(f"with its aliases written out, it has over {MOST_VALUES:,} values", part)
        return super().construct_document(node)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", TextLoader.construct_scalar)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = parse_yaml(path.read_text("utf-8"), str(path))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check its path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} cannot be read: line {line} is not UTF-8. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold keys and values, such as `name: mine`.")
    return content


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, TextLoader)
    except yaml.MarkedYAMLError as error:
        marks = [(error.context, error.context_mark), (error.problem, error.problem_mark)]
        cause = ", ".join(f"{what} in line {at.line + 1}" if at else what for what, at in marks if what)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"line {line} has the character {chr(error.character)!r}"
    except (ValueError, OverflowError):
        cause = "it has an escape that is no character"
    except RecursionError:
        cause = "it is nested too deeply"
    raise UserError(f"{source} cannot be read: {cause}. Correct that.")


def _check_keys(mapping: yaml.MappingNode) -> None:
    """Refuse a repeated key, of which PyYAML would keep the last value in silence."""
    seen = set()
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            continue
        if key.value in seen:
            raise _refusal(f"{key.value!r} is given twice", key)
        seen.add(key.value)
        if key.value == "filter" and isinstance(value, yaml.SequenceNode):
            for item in value.value:  # a class may be called null
                item.tag = item.tag.replace(":null", ":str")


def _refusal(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
