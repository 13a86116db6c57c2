"""The explainers: every `Explainer` that a module of `methods` defines."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from ..errors import LeafLensError
from . import methods
from .explainer import Explainer


def discover_explainers() -> dict[str, Explainer[Any, Any]]:
    """Return the explainers by name, in the order of their `rank`."""
    names = (f"{methods.__name__}.{module.name}" for module in iter_modules(methods.__path__))
    values = (value for name in names for value in vars(import_module(name)).values())
    found = sorted((x for x in values if isinstance(x, Explainer)), key=lambda x: x.rank)
    return {explainer.name: explainer for explainer in found}


EXPLAINERS = discover_explainers()
DEFAULT_METHOD = next(iter(EXPLAINERS))


def find_explainer(method: str) -> Explainer[Any, Any]:
    if method not in EXPLAINERS:
        raise LeafLensError(f"No method '{method}'. Choose from: {', '.join(EXPLAINERS)}.")
    return EXPLAINERS[method]
