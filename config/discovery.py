"""Finds the modules of a package, so that a new explainer, detector or notifier needs no list."""

import pkgutil
from importlib import import_module
from types import ModuleType


def names_in(package: str) -> list[str]:
    """Imports none of them."""
    return sorted(each.name for each in pkgutil.iter_modules(import_module(package).__path__))


def modules_with(package: str, attribute: str) -> dict[str, ModuleType]:
    modules = {name: import_module(f"{package}.{name}") for name in names_in(package)}
    return {name: module for name, module in modules.items() if hasattr(module, attribute)}
