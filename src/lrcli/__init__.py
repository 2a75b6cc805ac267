"""Linear regression on tables of any size: `lrcli.fit(data, "y ~ x")` and `lrcli.load(path)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lrcli.errors import DataError, LrcliError, UsageError

if TYPE_CHECKING:
    from lrcli.api.commands import biasvar, describe, fit, load, plot, simulate, tabulate
    from lrcli.api.models import Regression, Regressions

__version__ = "0.2.0"
__all__ = [
    "DataError",
    "LrcliError",
    "Regression",
    "Regressions",
    "UsageError",
    "biasvar",
    "describe",
    "fit",
    "load",
    "plot",
    "simulate",
    "tabulate",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without NumPy or pandas.
    if name in __all__:
        return getattr(import_module("lrcli.api.commands"), name)
    raise AttributeError(f"module 'lrcli' has no attribute {name!r}")
