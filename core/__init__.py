"""LeafLens's Python API. Names load on first use, so that importing this package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .diagnosis.result import PhotoResult
    from .diagnosis.service import diagnose, diagnose_many, diagnose_plant
    from .diagnosis.severity import measure_severity, measure_severity_many
    from .errors import LeafLensError
    from .evaluation.evaluate import evaluate
    from .evaluation.faithfulness import evaluate_faithfulness
    from .explain.explanation import explain_photo
    from .explain.figures import save_figure
    from .explain.plain_network import load_network
    from .explain.records import repeat_explanation
    from .io.photos import read_photo
    from .surveys.adding import add_to_survey
    from .surveys.corrections import correct_photo
    from .surveys.database import delete_survey, list_surveys
    from .surveys.exports import export_survey
    from .surveys.visits import list_visits
    from .training.pipeline import train
    from .training.settings import Settings

_MODULES = {
    "PhotoResult": "diagnosis.result",
    "LeafLensError": "errors",
    "Settings": "training.settings",
    "diagnose": "diagnosis.service",
    "diagnose_many": "diagnosis.service",
    "diagnose_plant": "diagnosis.service",
    "evaluate": "evaluation.evaluate",
    "explain_photo": "explain.explanation",
    "evaluate_faithfulness": "evaluation.faithfulness",
    "save_figure": "explain.figures",
    "load_network": "explain.plain_network",
    "repeat_explanation": "explain.records",
    "read_photo": "io.photos",
    "measure_severity": "diagnosis.severity",
    "measure_severity_many": "diagnosis.severity",
    "add_to_survey": "surveys.adding",
    "correct_photo": "surveys.corrections",
    "delete_survey": "surveys.database",
    "list_surveys": "surveys.database",
    "export_survey": "surveys.exports",
    "list_visits": "surveys.visits",
    "train": "training.pipeline",
}

__all__ = [
    "LeafLensError",
    "PhotoResult",
    "Settings",
    "diagnose",
    "diagnose_many",
    "diagnose_plant",
    "evaluate",
    "explain_photo",
    "evaluate_faithfulness",
    "save_figure",
    "load_network",
    "repeat_explanation",
    "read_photo",
    "measure_severity",
    "measure_severity_many",
    "add_to_survey",
    "correct_photo",
    "delete_survey",
    "list_surveys",
    "export_survey",
    "list_visits",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
