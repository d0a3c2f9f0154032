"""Each library has one adapter here. It is found by its module's name, which is also that of its lock."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Collection
from types import ModuleType

from ..api import Library

PACKAGES = ("text",)
BASELINE = "pytorch"  # the DataLoader, which the advice and the report set all others against


def built_in_names(package: str = "") -> list[str]:
    """Name the adapters for images and video, or those in the package of a workload that has its own."""
    modules = pkgutil.iter_modules([f"{__path__[0]}/{package}"])
    return [module.name for module in modules if module.name not in ("shared", *PACKAGES)]


def built_in_modules() -> list[str]:
    """Name every adapter as `built_in` takes it."""
    return [
        f"{package}.{name}".lstrip(".") for package in ("", *PACKAGES) for name in built_in_names(package)
    ]


def all_names() -> list[str]:
    return list(dict.fromkeys(module.rpartition(".")[2] for module in built_in_modules()))


def module_of(name: str, package: str = "") -> str:
    """Return a library's adapter in a workload's package. If it has none there, any tells that it cannot."""
    modules = [module for module in built_in_modules() if module.rpartition(".")[2] == name]
    return f"{package}.{name}" if f"{package}.{name}" in modules else modules[0]


def match_library_name(given: str, known: Collection[str]) -> str:
    """Return the known name that matches in any case and punctuation, or else the name as given."""
    by_letters = {re.sub(r"[\W_]", "", name.lower()): name for name in known}
    return given if given in known else by_letters.get(re.sub(r"[\W_]", "", given.lower()), given)


def built_in(name: str) -> type[Library]:
    return adapter_in(importlib.import_module(f"{__name__}.{name}"))


def adapter_in(module: ModuleType) -> type[Library]:
    """Return the one adapter that a module defines."""
    found = [
        member
        for member in vars(module).values()
        if inspect.isclass(member) and issubclass(member, Library) and member.__module__ == module.__name__
    ]
    if len(set(found)) != 1:
        raise TypeError(f"an adapter's file must define one subclass of Library, not {len(set(found))}")
    return found[0]
