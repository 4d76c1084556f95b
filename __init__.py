"""Rootcase finds and proves the cause of a failed data check.

The names in `__all__` are the public API. They load on first use, so that `import rootcase` is free.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rootcase.cases.models.case import AssertionResult, Case, DbtOptions
    from rootcase.errors import TransientError, UserError
    from rootcase.patrolling.history import Pass
    from rootcase.preview.report import Preview
    from rootcase.proof.baseline.recorder import Recorded
    from rootcase.starter.api import (
        acknowledge,
        baseline,
        check,
        dismiss,
        get_case,
        investigate,
        list_cases,
        patrol,
        run_checks,
        validate,
    )

__all__ = [
    "AssertionResult",
    "Case",
    "DbtOptions",
    "Pass",
    "Preview",
    "Recorded",
    "TransientError",
    "UserError",
    "acknowledge",
    "baseline",
    "check",
    "dismiss",
    "get_case",
    "investigate",
    "list_cases",
    "patrol",
    "run_checks",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"rootcase.{path}") for path in ("errors", "cases.models.case", "starter.api"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
