"""What a user asks of a training run, and the plan that follows. Needs no torch."""

import math
from dataclasses import dataclass

from msgspec import Struct

from ..diagnosis.selection import resolve_models
from ..errors import LeafLensError
from ..models.config import Model
from ..models.store import find_model, find_shipped_model
from ..networks.config import NetworkConfig
from ..networks.registry import BRANCH_SPECS, find_architecture
from .recipes import Recipe, adjust_recipe, find_recipe, get_for_branch, limit_views, load_recipes


class Settings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Whatever is None comes from the recipe, or from the model to start from."""

    recipe: str = "quick"
    start: str | None = None
    """A model's name or directory; a shipped one, unless an architecture or its recipe is named."""
    architecture: str | None = None
    """Start from this architecture's pretrained backbones."""
    branches: tuple[str, ...] | None = None
    alpha: tuple[float, ...] | None = None
    crop: str | None = None
    epochs: int | None = None
    rate: float | None = None
    batch: int | None = None
    input_size: int | None = None
    seed: int = 0
    device: str = "auto"
    views: int | None = None
    """Reuse this many augmented views of each photo, so that frozen stages run once on each."""


@dataclass(frozen=True)
class Plan:
    settings: Settings
    recipe: Recipe
    start: Model | None
    architecture: str
    branches: tuple[str, ...]
    input_size: int

    def get_network_config(self, class_count: int) -> NetworkConfig:
        return NetworkConfig(
            self.architecture, self.branches, class_count, self.input_size, self.recipe.head_type
        )

    @property
    def new_branches(self) -> list[str]:
        """The branches that the starting model does not provide."""
        return [b for b in self.branches if not self.start or b not in self.start.config.branches]

    def estimate_seconds(self, photo_count: int, slowdown: float = 1.0) -> float:
        """Return a rough duration for that many training photos. See `estimate_slowdown`."""
        forward_ms = {name: BRANCH_SPECS[name].forward_ms for name in self.branches}
        total_ms = 0.3 * sum(forward_ms.values())  # Validation.
        for phase in self.recipe.phases:
            firsts = {name: get_for_branch(phase.unfreeze_from, name) for name in self.branches}
            backward_ms = sum(
                forward_ms[name] * (2.5 if first == "first" else 0.6)
                for name, first in firsts.items()
                if first
            )
            pass_count = phase.get_view_count(photo_count) or phase.epochs
            total_ms += pass_count * (sum(forward_ms.values()) + 3)
            total_ms += phase.epochs * (backward_ms + 0.7)
        return 10 + math.ceil(photo_count * total_ms * slowdown / 1000)


def make_plan(settings: Settings) -> Plan:
    """Check the settings against each other. Raises `LeafLensError` before any work is done."""
    named = load_recipes().get(settings.recipe)
    requested = settings.architecture or (named.architecture if named else None)
    first_spec = BRANCH_SPECS.get(settings.branches[0]) if settings.branches else None
    default = find_shipped_model(first_spec.name) if first_spec else resolve_models(None).general
    from_scratch = requested or settings.recipe == "paper"
    start = find_model(settings.start) if settings.start else None if from_scratch else default
    name = start.config.architecture if start else requested or default.config.architecture
    architecture, recipe = find_architecture(name), find_recipe(settings.recipe, name)
    if {settings.architecture, recipe.architecture} - {None, name}:
        raise LeafLensError(
            "The recipe, the architecture and the model to start from do not match."
        )
    if not 0 <= settings.seed < 2**32:
        raise LeafLensError(f"The seed must be from 0 to {2**32 - 1}; got {settings.seed}.")
    if settings.views is not None:
        recipe = limit_views(recipe, settings.views)
    default_branches = start.config.branches if start else architecture.paper_branches
    default_size = start.config.input_size if start else architecture.input_size
    plan = Plan(
        settings,
        adjust_recipe(recipe, settings.epochs, settings.rate, settings.batch),
        start,
        name,
        settings.branches or recipe.branches or default_branches,
        settings.input_size or recipe.input_size or default_size,
    )
    plan.get_network_config(2).normalise_alpha(settings.alpha)
    return plan
