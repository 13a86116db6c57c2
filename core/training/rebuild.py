"""Rebuilding every shipped model from the data directory."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ..data.manifests import list_sources
from ..data.mixture import read_mixture
from ..models.config import BACKBONES_DIRECTORY
from ..models.leaf_heads import LEAF_HEADS_DIRECTORY
from ..models.reader import read_model
from ..networks.registry import BRANCH_SPECS
from ..system.progress import ProgressCallback
from .events import EVENTS_FILE, EventCallback, ignore_event
from .leaf_heads.pipeline import train_leaf_heads
from .pipeline import train
from .recipes import load_recipes
from .settings import Settings


def rebuild_models(
    data: Path, out: Path, device: str = "auto", on_event: EventCallback = ignore_event
) -> dict[str, float]:
    """Train each shipped recipe into `out`, laid out as `models/`, and return each model's
    training time in seconds. The same call resumes, and skips the models that `out` holds."""
    seconds = {}
    for name, recipe in load_recipes().items():
        if not recipe.is_shipped:
            continue
        if not (out / name).exists():
            on_event({"kind": "stage", "doing": f"Building {name}"})
            train(data, out / name, Settings(name, device=device), on_event)
        for path in (out / name / BACKBONES_DIRECTORY).glob("*"):
            (out / BACKBONES_DIRECTORY).mkdir(exist_ok=True)
            path.replace(out / BACKBONES_DIRECTORY / path.name)
        shutil.rmtree(out / name / BACKBONES_DIRECTORY, ignore_errors=True)
        (out / name / EVENTS_FILE).unlink(missing_ok=True)
        seconds[name] = read_model(out / name).config.provenance.seconds
    return seconds


def rebuild_leaf_heads(data: Path, out: Path, on_progress: ProgressCallback) -> None:
    """Train the leaf heads into `out`, on the backbone of the model there that has patch tokens
    and on that model's own training photos. The same call resumes."""
    for name, recipe in load_recipes().items():
        has_tokens = any(BRANCH_SPECS[branch].has_tokens for branch in recipe.branches or ())
        if recipe.is_shipped and has_tokens and not (out / LEAF_HEADS_DIRECTORY).exists():
            with TemporaryDirectory() as copies:
                dataset = read_mixture(data, list_sources(recipe.sources), Path(copies))
                model = read_model(out / name)
                train_leaf_heads(data, dataset, model, out / LEAF_HEADS_DIRECTORY, on_progress)
