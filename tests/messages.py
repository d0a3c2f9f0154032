"""Reads the messages out of the source, so that a test can search all of them."""

import ast

from loaderbench import hints
from loaderbench.config.json_schema import json_schema

HINT_FUNCTIONS = ("either", "setting", "setting_or_option", "about", "retry_hint")


def texts_in(node, filler="X"):
    """Yield the texts below a syntax node, but for descriptions, with the filler for each value."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.JoinedStr) or is_hint(node):
        yield _filled(node, filler)
    elif isinstance(node, ast.Constant):
        yield from [node.value] * isinstance(node.value, str)
    elif not is_docstring and not (isinstance(node, ast.keyword) and node.arg in ("description", "help")):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child, filler)


def messages_in(path, filler="X"):
    """Yield a module's texts that have several words, and each setting that it names through hints.py."""
    tree = ast.parse(path.read_bytes())
    yield from (text for text in texts_in(tree, filler) if " " in text.strip())
    yield from (_filled(node, filler) for node in ast.walk(tree) if is_hint(node))


def is_hint(node):
    """Tell whether a node calls one of the functions whose words depend on the command."""
    return isinstance(node, ast.Call) and ast.unparse(node.func) in HINT_FUNCTIONS


def _filled(node, filler):
    if is_hint(node):
        return getattr(hints, node.func.id)(*(_filled(argument, filler) for argument in node.args))
    match node:
        case ast.Constant():
            return str(node.value)
        case ast.JoinedStr():
            return "".join(_filled(part, filler) for part in node.values)
        case ast.FormattedValue():
            return _filled(node.value, filler)
    return "loaderbench" if ast.unparse(node) == "own_command()" else filler


def config_keys():
    """Return each key of the config, at any depth, with the schema of its value in each place."""
    schema, keys = json_schema(), {}
    for model in (schema, *schema["$defs"].values()):
        for key, value in model.get("properties", {}).items():
            keys.setdefault(key, []).append(value | {"$defs": schema["$defs"]})
    return keys
